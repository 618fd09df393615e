"""Bring a fold's scores level with the full model's.

At a small C, leaving out a few rows can move an intercept by more than the scores vary. The shift
is a median over a sample, which passes over outliers and over the rows that the fold left out.
"""

import numpy as np

from mlsvm._calibration.folds import Folds
from mlsvm._calibration.scorer import Scorer
from mlsvm._typing import Floats

_N_ROWS = 128
_LEAST_ROWS_PER_CLASS = 4  # so that a pair's median can pass over an outlier
# Scores that span this are pinned by the margin. A fold then differs in scale, not in level.
_MARGIN_WIDTH = 2.0


class Level:
    """The full model's scores on a sample of the rows."""

    def __init__(self, full: Scorer, folds: Folds) -> None:
        rows = np.sort(folds.dealt)
        self.rows = rows[:: 1 + len(rows) // _N_ROWS]
        self.scores = full.scores(self.rows)
        low, high = np.percentile(self.scores, [10, 90], axis=0)
        self.is_adrift = high - low < _MARGIN_WIDTH

    def shifts(self, fold: Scorer) -> Floats:
        """Return what to add to each of a fold's outputs."""
        return self.is_adrift * np.median(self.scores - fold.scores(self.rows), axis=0)


class PairLevel:
    """The same for the machines of all pairs, each of which is judged by its own two classes."""

    def __init__(self, full: Scorer, folds: Folds) -> None:
        n_classes = full.problem.n_classes
        self.table = folds.some_of_each(max(_N_ROWS // n_classes, _LEAST_ROWS_PER_CLASS))
        self.scores = full.own_pair_scores(self.table.ravel())

    def shifts(self, fold: Scorer) -> Floats:
        """Return what to add to each of a fold's machines."""
        gaps = self.scores - fold.own_pair_scores(self.table.ravel())
        gaps = gaps.reshape(*self.table.shape, -1)
        first, second = np.triu_indices(len(gaps), 1)
        return np.median(np.hstack([gaps[first, :, second - 1], gaps[second, :, first]]), axis=1)
