"""Deal the training rows to the folds that calibration learns from."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from mlsvm._typing import Floats, Indices

N_FOLDS = 5  # as in LIBSVM
NO_FOLD = -1

_NEGLIGIBLE = 1e-3  # of a stratum's mean weight, so all such rows together are less of its total
_NEARLY_ALL = 0.9  # of a stratum's weight; a model without that much all but lacks the stratum


@dataclass(frozen=True)
class Folds:
    """A split of the training rows.

    Attributes
    ----------
    of_row : ndarray of shape (n_rows,)
        The fold whose model scores each row, or `NO_FOLD`.
    trains_on : ndarray of shape (n_folds, n_rows)
        Whether each fold trains on each row.
    strata : ndarray of shape (n_rows,)
        The group that each row was dealt with.
    dealt : ndarray
        The rows that matter, by stratum, and shuffled within each.
    """

    of_row: Indices
    trains_on: NDArray[np.bool_]
    strata: Indices
    dealt: Indices

    def in_sampling_order(self) -> Indices:
        """Return the dealt rows so that any first few are a sample, in which small strata count."""
        strata = self.strata[self.dealt]
        turns = _ranks(strata) / np.sqrt(np.bincount(strata))[strata]
        return self.dealt[turns.argsort(kind="stable")]

    def sampled(self, n_rows: int) -> Folds:
        """Return the same folds, scoring only a sample of the rows."""
        of_row = self.of_row.copy()
        of_row[self.in_sampling_order()[n_rows:]] = NO_FOLD
        return replace(self, of_row=of_row)

    def rows_stood_for(self, sample: Indices) -> Floats:
        """Return how many of the dealt rows each row of a sample represents."""
        strata = self.strata[sample]
        return np.bincount(self.strata[self.dealt])[strata] / np.bincount(strata)[strata]

    def some_of_each(self, n_rows: int) -> Indices:
        """Return a table with `n_rows` rows of each stratum. Small strata repeat theirs."""
        sizes = np.bincount(self.strata[self.dealt])[:, None]
        return self.dealt[sizes.cumsum(axis=0) - sizes + np.arange(n_rows) % sizes]


def deal_folds(strata: Indices, seed: int, weights: Floats | None = None) -> Folds:
    """Deal each stratum's rows to the folds in turn.

    Every deal starts at the first fold, so that small classes of one size stay balanced. A row
    that is nearly all of its stratum is never left out, since a model that lacks a class says
    nothing about it. Rows of negligible weight are not dealt, so they cannot change the deal.
    """
    weights = np.ones(len(strata)) if weights is None else weights
    shares = weights / np.bincount(strata, weights)[strata]
    (dealt,) = (shares * np.bincount(strata)[strata] >= _NEGLIGIBLE).nonzero()
    dealt = np.random.default_rng(seed).permutation(dealt)
    dealt = dealt[strata[dealt].argsort(kind="stable")]
    of_row = np.full(len(strata), NO_FOLD, np.intp)
    of_row[dealt] = _ranks(strata[dealt]) % N_FOLDS
    folds = np.arange(of_row.max() + 1)[:, None]
    return Folds(of_row, (of_row != folds) | (shares > _NEARLY_ALL), strata, dealt)


def _ranks(strata: Indices) -> Indices:
    """Return each row's place in its stratum. The strata are sorted."""
    sizes = np.bincount(strata)
    return np.arange(len(strata)) - np.repeat(sizes.cumsum() - sizes, sizes)
