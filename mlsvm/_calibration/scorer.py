"""Score a problem's own rows by one of its solutions."""

from functools import lru_cache
from typing import Any

import numpy as np
from scipy.sparse import issparse

from mlsvm._calibration.own_scores import own_scores
from mlsvm._kernels.expansion import KernelExpansion
from mlsvm._kernels.kernel import Kernel
from mlsvm._model.decoders import split_rows
from mlsvm._native.team import Team
from mlsvm._solvers.problem import Problem, Solution
from mlsvm._solvers.solutions import expansion_over
from mlsvm._typing import Floats, Indices

# The bound on rounding has all errors aligned, and is about this many times the true error.
_BOUND_PER_ERROR = 100


class Scorer:
    """A solution, ready to score rows given as places in the problem, to within `tol`."""

    def __init__(
        self, kernel: Kernel, X: Any, problem: Problem, solution: Solution, tol: float, team: Team
    ) -> None:
        self.kernel, self.X, self.problem, self.solution = kernel, X, problem, solution
        self.tol, self.team = tol, team
        self.expansion = expansion_over(solution, problem)

    def split(self, rows: Indices, own_machines_only: bool) -> list[Indices]:
        """Split rows into blocks that take little memory to score."""
        row_size = self.expansion.values_per_row
        if own_machines_only:
            row_size += self.problem.n_classes - self.expansion.n_outputs
        if self.kernel.function in ("linear", "precomputed") and not issparse(self.X):
            row_size += self.X.shape[1]  # the block is a copy
        return [rows[block] for block in split_rows(self.X, len(rows), row_size)]

    def scores(self, rows: Indices) -> Floats:
        """Return the rows' raw scores."""
        return self.expansion.scores(self._samples(rows), self.team)

    def own_pair_scores(self, rows: Indices) -> Floats:
        """Return the scores of rows, grouped by class, in only the pairs of their own class."""
        X, labels = self._samples(rows), self.problem.class_start.searchsorted(rows, "right") - 1
        machines = machines_by_class(self.problem.n_classes)
        if isinstance(self.expansion, KernelExpansion):
            return self._own_kernel_scores(self.expansion, X, machines, labels)
        return self._own_linear_scores(X, machines, labels)

    def _samples(self, rows: Indices) -> Any:
        return self.X[self.problem.rows[rows]]

    def _own_kernel_scores(
        self, expansion: KernelExpansion, X: Any, machines: Indices, labels: Indices
    ) -> Floats:
        """Use float32 where its error is within the tolerance."""
        for single in (True, False):
            gram = expansion.basis.gram_with(X, self.team, single, as_sources=True)
            scores, bound = own_scores(expansion.coefficients, gram, machines, labels)
            if not gram.single or bound <= _BOUND_PER_ERROR * self.tol:
                break
        return scores

    def _own_linear_scores(self, X: Any, machines: Indices, labels: Indices) -> Floats:
        assert self.solution.coef is not None
        scores = self.solution.intercept[machines[labels]]
        present, starts = np.unique(labels, return_index=True)
        for label, start, stop in zip(present, starts, [*starts[1:], len(labels)], strict=True):
            product = self.solution.coef[machines[label]] @ X[start:stop].T
            scores[start:stop] += (product.toarray() if issparse(product) else product).T
        return scores


@lru_cache(maxsize=1)  # every block of every fold asks for the same
def machines_by_class(n_classes: int) -> Indices:
    """Return the numbers of each class's pairs, of shape (n_classes, n_classes - 1)."""
    first, second = np.triu_indices(n_classes, 1)
    machines = np.empty((n_classes, n_classes - 1), np.intp)
    machines[first, second - 1] = machines[second, first] = np.arange(len(first))
    return machines
