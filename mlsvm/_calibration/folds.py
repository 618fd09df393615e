"""Deal the training rows to the folds that calibration learns from."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from mlsvm._calibration.shrinkage import Mask
from mlsvm._typing import Floats, Indices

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
        The set that each row was dealt with, which is usually its class.
    dealt, scored : ndarray
        The rows that matter, by stratum, and shuffled within each; and those that are held out.
    """

    of_row: Indices
    trains_on: Mask
    strata: Indices
    dealt: Indices
    scored: Indices

    def in_sampling_order(self) -> Indices:
        """Order the scored rows so that any first few are a sample, in which small strata count."""
        strata = self.strata[self.scored]
        turns = _ranks(strata) / np.sqrt(np.bincount(strata))[strata]
        return self.scored[turns.argsort(kind="stable")]

    def sampled(self, n_rows: int) -> Folds:
        """Return the same folds, scoring only a sample of the rows."""
        of_row = self.of_row.copy()
        of_row[self.in_sampling_order()[n_rows:]] = NO_FOLD
        return replace(self, of_row=of_row)

    def rows_stood_for(self, sample: Indices) -> Floats:
        """Return how many of the scored rows each row of a sample represents."""
        strata = self.strata[sample]
        return np.bincount(self.strata[self.scored])[strata] / np.bincount(strata)[strata]

    def some_of_each(self, n_rows: int) -> Indices:
        """Return a table with `n_rows` rows of each stratum. Small strata repeat theirs."""
        sizes = np.bincount(self.strata[self.dealt])[:, None]
        return self.dealt[sizes.cumsum(axis=0) - sizes + np.arange(n_rows) % sizes]


def deal_folds(strata: Indices, weights: Floats, seed: int, n_folds: int) -> Folds:
    """Deal each stratum's rows to the folds in turn.

    Every deal starts at the first fold, so that small classes of one size stay balanced. A row
    that is nearly all of its stratum is never left out, since a model that lacks a class says
    nothing about it.
    """
    dealt = _shuffled(strata, weights, seed)
    of_row = np.full(len(strata), NO_FOLD, np.intp)
    of_row[dealt] = _ranks(strata[dealt]) % n_folds
    folds = np.arange(of_row.max() + 1)[:, None]
    is_nearly_all = _shares(strata, weights) > _NEARLY_ALL
    return Folds(of_row, (of_row != folds) | is_nearly_all, strata, dealt, dealt)


def deal_groups(
    strata: Indices, weights: Floats, seed: int, n_folds: int, groups: Indices
) -> Folds:
    """Deal whole groups to the folds in turn: by their rarest stratum, and the largest first."""
    _, groups, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    rarity = np.bincount(strata).argsort(kind="stable").argsort()
    rarest = np.full(len(sizes), len(rarity))
    np.minimum.at(rarest, groups, rarity[strata])
    lots = np.random.default_rng(seed).random(len(sizes))
    of_row = (np.lexsort([lots, -sizes, rarest]).argsort() % n_folds)[groups]
    splits = ((of_row != fold, of_row == fold) for fold in range(of_row.max() + 1))
    return given_folds(strata, weights, seed, splits)


def given_folds(
    strata: Indices, weights: Floats, seed: int, splits: Iterable[tuple[Mask, Mask]]
) -> Folds:
    """Score each row by the first split that holds it out and trains on its stratum."""
    dealt = _shuffled(strata, weights, seed)
    trains_on: list[Mask] = []
    of_row = np.full(len(strata), NO_FOLD, np.intp)
    for trains, tests in splits:
        is_known = np.bincount(strata, trains) > 0
        rows = dealt[(tests & is_known[strata] & (of_row == NO_FOLD))[dealt]]
        if len(rows):
            of_row[rows] = len(trains_on)
            trains_on.append(trains)
    return Folds(of_row, np.array(trains_on), strata, dealt, dealt[of_row[dealt] != NO_FOLD])


def _shuffled(strata: Indices, weights: Floats, seed: int) -> Indices:
    """Return the rows by stratum, but none of negligible weight, which must not change a deal."""
    (rows,) = (_shares(strata, weights) * np.bincount(strata)[strata] >= _NEGLIGIBLE).nonzero()
    rows = np.random.default_rng(seed).permutation(rows)
    return rows[strata[rows].argsort(kind="stable")]


def _shares(strata: Indices, weights: Floats) -> Floats:
    return weights / np.bincount(strata, weights)[strata]


def _ranks(strata: Indices) -> Indices:
    """Return each row's place in its stratum. The strata are sorted."""
    sizes = np.bincount(strata)
    return np.arange(len(strata)) - np.repeat(sizes.cumsum() - sizes, sizes)
