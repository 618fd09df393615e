"""Score a problem's own rows by a model."""

from typing import Any

import numpy as np
from scipy.sparse import issparse

from mlsvm._calibration.own_scores import own_scores
from mlsvm._codes.code import Code
from mlsvm._kernels.expansion import Expansion, KernelExpansion, LinearExpansion
from mlsvm._model.decoders import split_rows
from mlsvm._native.team import Team
from mlsvm._solvers.problem import Machines, Problem
from mlsvm._typing import Floats, Indices

# The bound on rounding has all errors aligned, and is about this many times the true error.
_BOUND_PER_ERROR = 100


class Scorer:
    """An expansion, ready to score rows given as places in the problem, to within `tol`."""

    def __init__(self, problem: Problem, expansion: Expansion, tol: float, team: Team) -> None:
        self.problem, self.expansion, self.tol, self.team = problem, expansion, tol, team

    def split(self, rows: Indices, own_pairs_only: bool) -> list[Indices]:
        """Split rows into blocks that take little memory to score."""
        X, row_size = self.problem.X, self.expansion.values_per_row
        if own_pairs_only:
            row_size += self.problem.n_classes - self.expansion.n_outputs
        if self.problem.kernel.function in ("linear", "precomputed") and not issparse(X):
            row_size += X.shape[1]  # the block is a copy
        return [rows[block] for block in split_rows(X, len(rows), row_size)]

    def scores(self, rows: Indices) -> Floats:
        """Return the rows' raw scores."""
        return self.expansion.scores(self.problem.X[self.problem.rows[rows]], self.team)

    def own_pair_scores(self, rows: Indices) -> Floats:
        """Return the scores of rows, grouped by class, in only the pairs of their own class."""
        X, machines = self.problem.X[self.problem.rows[rows]], pairs_of(self.problem).pairs_by_class
        labels = self.problem.class_start.searchsorted(rows, "right") - 1
        if not isinstance(self.expansion, KernelExpansion):
            return self._own_linear_scores(X, machines, labels)
        for single in (True, False):  # float32, if its error is within the tolerance
            gram = self.expansion.basis.gram_with(X, self.team, single, as_sources=True)
            scores, bound = own_scores(self.expansion.coefficients, gram, machines, labels)
            if not gram.single or bound <= _BOUND_PER_ERROR * self.tol:
                break
        return scores

    def _own_linear_scores(self, X: Any, machines: Indices, labels: Indices) -> Floats:
        assert isinstance(self.expansion, LinearExpansion)
        scores = self.expansion.intercept[machines[labels]]
        present, starts = np.unique(labels, return_index=True)
        for label, start, stop in zip(present, starts, [*starts[1:], len(labels)], strict=True):
            product = self.expansion.coef[machines[label]] @ X[start:stop].T
            scores[start:stop] += (product.toarray() if issparse(product) else product).T
        return scores


def pairs_of(problem: Problem) -> Code:
    """Return the code of a problem that has a machine for each pair of classes."""
    assert isinstance(problem.strategy, Machines)
    return problem.strategy.code
