"""Fit ``softmax(slopes * scores + offsets)``, with a slope and an offset for each class.

It minimises a weighted cross-entropy: first plain, with one slope and no offsets, then free. A
penalty draws the free slopes towards each other, and the offsets towards the plain model's, so that
a class with few rows borrows from the rest. As in Platt's method, the targets are softened, so that
separable scores get finite slopes.

Each class's scores are measured from their mean, since at a small C they are nearly all intercept.
"""

import math
from collections.abc import Callable

import numpy as np
from scipy.optimize import Bounds, minimize

from mlsvm._calibration.outliers import winsorising_factors
from mlsvm._calibration.shrinkage import DOUBT_OF_SEEN, SLIGHT_LOGIT, Estimates
from mlsvm._model.calibration import Lines
from mlsvm._model.decoders import split_into_tasks
from mlsvm._native.team import Team
from mlsvm._typing import Floats, Indices

# The penalty is a normal prior with these deviations, on the slopes' logarithms and the offsets.
_DEVIATIONS = np.array([[0.2], [1.0]])
_LEAST_LOGIT = 1e-3  # at a usual score, so that the ranking is never lost
_GREATEST_LOGIT = 1e3  # at a usual score; only keeps the search from overflowing
_USUAL_LOGIT = 3.0  # only a start
_CURVATURE_PER_ROW = 0.1  # a rough figure, used only to scale the variables
_SHARE_OF_TIME = 0.5  # of what is left, for each fit, so that the plain one leaves the free some


def fit_softmax(
    scores: Floats, labels: Indices, weights: Floats, seen: float, steepest: float, team: Team
) -> Estimates:
    """Return the fit to the scores. Its slopes are positive.

    `seen` is the share of the scores that were not held out, and `steepest` limits the slopes.
    """
    n_classes = scores.shape[1]
    ones, zeros = np.ones(n_classes), np.zeros(n_classes)
    if not weights.any():
        return Estimates(Lines(ones, zeros), ones, zeros, zeros[:, None], zeros, ones)
    weights = weights * (weights.sum() / (weights @ weights))  # unequal rows are worth fewer
    factors, unit = winsorising_factors(np.ptp(scores, axis=1) / 2, weights)
    unit = max(unit, _USUAL_LOGIT / steepest)
    loss = _CrossEntropy(scores * factors[:, None], labels, weights * factors, seen, team)
    plain, plain_loss = _fit_plain(loss, unit, steepest)
    free, free_loss = _fit_free(loss, plain, steepest)
    totals, squares = (np.bincount(labels, terms, n_classes) for terms in (weights, weights**2))
    class_sizes = np.divide(totals**2, squares, out=np.zeros(n_classes), where=squares > 0)
    # All classes share the plain slope, so every row after a class's first is evidence for it.
    n_for_slope = 1 + np.maximum(class_sizes - 1, 0).sum()
    gain = plain_loss - free_loss
    return Estimates(
        free, plain * ones, gain * ones, class_sizes[:, None], n_for_slope * ones, unit * ones
    )


class _CrossEntropy:
    """The cross-entropy: each row's log-sum-exp, less a term that is linear in slopes and offsets.

    The scores are overwritten, to be measured from each class's `means`.
    """

    def __init__(
        self, scores: Floats, labels: Indices, weights: Floats, seen: float, team: Team
    ) -> None:
        self.scores, self.weights, self.team = scores, weights, team
        (n_rows, n_classes), total = scores.shape, weights.sum()
        self.tasks = split_into_tasks(scores)
        self.means = weights @ scores / total
        scores -= self.means
        self.spread = math.sqrt(weights @ np.einsum("ij,ij->i", scores, scores) / total / n_classes)
        self.class_weights = np.bincount(labels, weights, n_classes)
        # A share of each target is spread evenly, and for seen rows one by the classes' weights.
        even, by_weight = 1 / (total + 2), DOUBT_OF_SEEN * seen
        own_scores = np.bincount(labels, weights * scores[np.arange(n_rows), labels], n_classes)
        self.target_sums = (1 - even) * np.array([(1 - by_weight) * own_scores, self.class_weights])
        self.target_sums[1] += even * total / n_classes

    def __call__(self, slopes: Floats, offsets: Floats) -> tuple[float, Floats]:
        """Return the value, and rows of its gradient by the slopes' logarithms and the offsets."""
        parts = self.team.map(lambda rows: self._log_sum_exp(rows, slopes, offsets), self.tasks)
        value = sum(part[0] for part in parts) - np.vdot([slopes, offsets], self.target_sums)
        gradient = sum(part[1] for part in parts) - self.target_sums
        gradient[0] *= slopes
        return value, gradient

    def _log_sum_exp(self, rows: slice, slopes: Floats, offsets: Floats) -> tuple[float, Floats]:
        """Return some rows' weighted sum, and its gradient by slope and by offset."""
        scores, weights = self.scores[rows], self.weights[rows]
        terms = scores * slopes
        terms += offsets
        peaks = terms.max(axis=1)
        terms -= peaks[:, None]
        totals = np.exp(terms, out=terms).sum(axis=1)
        shares = weights / totals
        by_offset = shares @ terms
        terms *= scores
        return weights @ (peaks + np.log(totals)), np.array([shares @ terms, by_offset])


def _fit_plain(loss: _CrossEntropy, unit: float, steepest: float) -> tuple[float, float]:
    """Return the best common slope, and its loss."""

    def objective(log_slope: Floats) -> tuple[float, Floats]:
        slopes = np.exp(log_slope).repeat(len(loss.means))
        offsets = slopes * loss.means
        value, gradient = loss(slopes, offsets)
        return value, np.array([gradient[0].sum() + gradient[1] @ offsets])

    start, least, most = np.log([[_USUAL_LOGIT], [_LEAST_LOGIT], [_GREATEST_LOGIT]]) - np.log(unit)
    bounds = least, np.minimum(most, np.log(steepest))
    curvatures = _CURVATURE_PER_ROW * loss.weights.sum(keepdims=True)
    (log_slope,), value = _minimise(objective, start, bounds, curvatures, loss.team)
    return math.exp(log_slope), value


def _fit_free(loss: _CrossEntropy, plain: float, steepest: float) -> tuple[Lines, float]:
    """Return the best lines, and their penalised loss.

    The variables are the slopes' logarithms, and the offsets' distances from the plain model's.
    """
    n_classes = len(loss.means)

    def lines_at(point: Floats) -> Lines:
        return Lines(np.exp(point[:n_classes]), point[n_classes:] + plain * loss.means)

    def objective(point: Floats) -> tuple[float, Floats]:
        value, gradient = loss(*lines_at(point))
        parameters = point.reshape(2, n_classes)
        surprise = (parameters - parameters.mean(axis=1, keepdims=True)) / _DEVIATIONS
        return value + (surprise**2).sum() / 2, (gradient + surprise / _DEVIATIONS).ravel()

    # A slope far too slight for the spread has no gradient to climb by.
    start = max(plain, 1 / loss.spread) if loss.spread * steepest > 1 else plain
    least = min(SLIGHT_LOGIT / max(loss.spread, SLIGHT_LOGIT / plain), start)
    most = max(min(_GREATEST_LOGIT * start, steepest), start)
    point = np.repeat([np.log(start), 0], n_classes)
    lower = np.repeat([np.log(least), -np.inf], n_classes)
    upper = np.repeat([np.log(most), np.inf], n_classes)
    curvatures = (_DEVIATIONS**-2 + _CURVATURE_PER_ROW * loss.class_weights).ravel()
    point, value = _minimise(objective, point, (lower, upper), curvatures, loss.team)
    slopes, offsets = lines_at(point)
    offsets -= slopes * loss.means
    return Lines(slopes, offsets - offsets.mean()), value


def _minimise(
    objective: Callable[[Floats], tuple[float, Floats]],
    start: Floats,
    bounds: tuple[Floats, Floats],
    curvatures: Floats,
    team: Team,
) -> tuple[Floats, float]:
    """Return the best point that L-BFGS finds in its share of the time, and its value."""
    units, reserve = curvatures**-0.5, max((1 - _SHARE_OF_TIME) * team.time_left(), 0)

    def in_units(point: Floats) -> tuple[float, Floats]:
        value, gradient = objective(point * units)
        return value, gradient * units

    def keep_time(_: Floats) -> None:
        if team.time_left() < reserve:
            raise StopIteration

    limits = Bounds(bounds[0] / units, bounds[1] / units)
    result = minimize(
        in_units, start / units, jac=True, method="L-BFGS-B", bounds=limits, callback=keep_time
    )
    return result.x * units, result.fun
