"""Cross-validation folds for calibration, and each row's scores from the fold that left it out."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import issparse

from mlsvm._kernels.basis import make_basis
from mlsvm._kernels.expansion import Expansion, KernelExpansion, LinearExpansion
from mlsvm._kernels.kernel import Kernel
from mlsvm._multiclass.decoders import Decoder, split_rows
from mlsvm._multiclass.own_scores import own_scores
from mlsvm._native.team import Team
from mlsvm._solvers.problem import Problem, Solution
from mlsvm._typing import Floats, Indices

N_FOLDS = 5

# The bound on rounding has all errors aligned, and is about this many times the true error.
_BOUND_PER_ERROR = 100
_ROWS_TO_LEVEL = 128
_SHORT_ROW = 128  # NumPy's loops are slow along fewer values


@dataclass(frozen=True)
class Folds:
    """A split of the training rows.

    Attributes
    ----------
    of_row : ndarray of shape (n_rows,)
        The fold whose model scores each row.
    trains_on : ndarray of shape (n_folds, n_rows)
        Whether each fold trains on each row.
    """

    of_row: Indices
    trains_on: NDArray[np.bool_]


def deal_folds(strata: Indices, seed: int) -> Folds:
    """Deal each stratum's rows to the folds in turn.

    Every deal starts at the first fold, so that small classes of one size stay balanced. The only
    row of a stratum is never left out, since a model that lacks a class says nothing about it.
    """
    sizes = np.bincount(strata)
    order = np.random.default_rng(seed).permutation(len(strata))
    order = order[strata[order].argsort(kind="stable")]
    of_row = np.empty(len(strata), np.intp)
    of_row[order] = (np.arange(len(strata)) - np.repeat(sizes.cumsum() - sizes, sizes)) % N_FOLDS
    folds = np.arange(of_row.max() + 1)[:, None]
    return Folds(of_row, (of_row != folds) | (sizes[strata] == 1))


@dataclass(frozen=True)
class HeldOut:
    """A problem's rows, its `full` solution and that of each fold, to within `tol`."""

    kernel: Kernel
    X: Any
    problem: Problem
    folds: Folds
    full: Solution
    solutions: Sequence[Solution]
    tol: float
    team: Team

    def levelled(self) -> "HeldOut":
        """Return a copy whose folds' intercepts bring their scores level with the full model's.

        At a small C, leaving out a few rows can move an intercept by more than the scores vary.
        """
        rows = self.problem.rows
        sample = self.X[rows[:: 1 + len(rows) // _ROWS_TO_LEVEL]]
        target = self._expansion(self.full).scores(sample, self.team)

        def level(fold: Solution) -> Solution:
            gaps = target - self._expansion(fold).scores(sample, self.team)
            # The median passes over the rows that the fold left out, which are meant to differ.
            return replace(fold, intercept=fold.intercept + np.median(gaps, axis=0))

        return replace(self, solutions=[level(fold) for fold in self.solutions])

    def scores(self, decoder: Decoder | None = None) -> Floats:
        """Return each row's raw scores, or the class scores that a decoder makes of them."""
        scores = None
        for _, expansion, rows, block in self._blocks(own_machines_only=False):
            if decoder is None:
                part = expansion.scores(block, self.team)
            else:
                part = decoder.scores(expansion, block, self.team)
            if scores is None:
                order: Any = "F" if part.shape[1] < _SHORT_ROW else "C"
                scores = np.empty((len(self.problem.rows), part.shape[1]), order=order)
            scores[rows] = part
        assert scores is not None
        return scores

    def own_pair_scores(self) -> Floats:
        """Return each row's scores against its rivals, of shape (n_classes - 1, n_rows).

        The machines are those of all pairs, of which a row meets only a small share.
        """
        machines, labels = _machines_by_class(self.problem.n_classes), self.problem.labels
        scores = np.empty((machines.shape[1], len(labels)))
        for solution, expansion, rows, block in self._blocks(own_machines_only=True):
            if isinstance(expansion, KernelExpansion):
                part = self._own_kernel_scores(expansion, block, machines, labels[rows])
            else:
                part = _own_linear_scores(solution, block, machines, labels[rows])
            scores[:, rows] = part.T
        return scores

    def _own_kernel_scores(
        self, expansion: KernelExpansion, X: Any, machines: Indices, labels: Indices
    ) -> Floats:
        """Use float32 where its error is no greater than the solver's."""
        for single in (True, False):
            gram = expansion.basis.gram_with(X, self.team, single, as_sources=True)
            scores, bound = own_scores(expansion.coefficients, gram, machines, labels)
            if not gram.single or bound <= _BOUND_PER_ERROR * self.tol:
                break
        return scores

    def _blocks(
        self, own_machines_only: bool
    ) -> Iterator[tuple[Solution, Expansion, Indices, Any]]:
        """Yield each fold's model with blocks of its held-out rows, as numbers and as samples."""
        for fold, solution in enumerate(self.solutions):
            expansion = self._expansion(solution)
            row_size = expansion.values_per_row
            if own_machines_only:
                row_size += self.problem.n_classes - expansion.n_outputs
            if self.kernel.function in ("linear", "precomputed") and not issparse(self.X):
                row_size += self.X.shape[1]  # the block is a copy
            (rows,) = (self.folds.of_row == fold).nonzero()
            for block in split_rows(self.X, len(rows), row_size):
                self.team.raise_if_stopped()
                yield solution, expansion, rows[block], self.X[self.problem.rows[rows[block]]]

    def _expansion(self, solution: Solution) -> Expansion:
        if solution.coef is not None:
            return LinearExpansion(solution.coef, solution.intercept)
        support, dual_coef = solution.support()
        basis = make_basis(self.kernel, self.X, self.problem.rows[support])
        return KernelExpansion(basis, dual_coef, solution.intercept)


def _machines_by_class(n_classes: int) -> Indices:
    """Return the numbers of each class's pairs, of shape (n_classes, n_classes - 1)."""
    first, second = np.triu_indices(n_classes, 1)
    machines = np.empty((n_classes, n_classes - 1), np.intp)
    machines[first, second - 1] = machines[second, first] = np.arange(len(first))
    return machines


def _own_linear_scores(solution: Solution, X: Any, machines: Indices, labels: Indices) -> Floats:
    """Score rows that are grouped by class, in their own class's machines."""
    assert solution.coef is not None
    scores = solution.intercept[machines[labels]]
    present, starts = np.unique(labels, return_index=True)
    for label, start, stop in zip(present, starts, [*starts[1:], len(labels)], strict=True):
        product = solution.coef[machines[label]] @ X[start:stop].T
        scores[start:stop] += (product.toarray() if issparse(product) else product).T
    return scores
