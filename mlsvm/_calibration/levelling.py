"""Bring a fold's scores level with the full model's.

At a small C, leaving out a few rows can move an intercept by more than the scores vary. The shift
is a median over a sample, which passes over outliers and over the rows that the fold left out.
"""

from collections.abc import Callable

import numpy as np

from mlsvm._calibration.folds import Folds
from mlsvm._calibration.scorer import Scorer, pairs_of
from mlsvm._typing import Floats

WIDE_MARGIN = 0.5  # above this mean, rows on the margin pin every fold to the full model's level
_MARGIN_WIDTH = 2.0  # scores that span this are pinned too: a fold differs in scale, not in level
_SPAN = (10, 90)  # the percentiles that measure that, since outliers would widen any span
_N_ROWS = 128  # enough for a steady median, and cheap beside a fold
_LEAST_ROWS_PER_CLASS = 4  # so that a pair's median can pass over an outlier


def leveller(
    full: Callable[[], Scorer], folds: Folds, margin: float, own_pairs_only: bool, decoded: bool
) -> Callable[[Scorer], Floats]:
    """Return a function that gives the shift of each of a fold's outputs.

    An output is shifted unless the margin pins it, as the least mean `margin` or its own span may
    show. Scores to be `decoded` are compared with each other, so for them only the span counts.
    """
    if margin >= WIDE_MARGIN and not decoded:
        return lambda fold: np.zeros(fold.expansion.n_outputs)
    if own_pairs_only:
        return _pair_leveller(full(), folds)
    rows = np.sort(folds.dealt)[:: 1 + len(folds.dealt) // _N_ROWS]
    scores = full().scores(rows)
    low, high = np.percentile(scores, _SPAN, axis=0)
    is_loose = high - low < _MARGIN_WIDTH
    return lambda fold: is_loose * np.median(scores - fold.scores(rows), axis=0)


def _pair_leveller(full: Scorer, folds: Folds) -> Callable[[Scorer], Floats]:
    """Judge each pair by rows of its own two classes, which are too few to show a span."""
    first, second = pairs_of(full.problem).classes.T
    table = folds.some_of_each(max(_N_ROWS // full.problem.n_classes, _LEAST_ROWS_PER_CLASS))
    scores = full.own_pair_scores(table.ravel())

    def shifts(fold: Scorer) -> Floats:
        gaps = (scores - fold.own_pair_scores(table.ravel())).reshape(*table.shape, -1)
        return np.median(np.hstack([gaps[first, :, second - 1], gaps[second, :, first]]), axis=1)

    return shifts
