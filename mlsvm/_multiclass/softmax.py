"""Fit ``softmax(slopes * scores + offsets)``, with a slope and an offset for each class.

It minimises a weighted cross-entropy, plus a penalty that draws the slopes towards each other, and
likewise the offsets, so that a class with few rows borrows from the rest. As in Platt's method,
the targets are softened, so that separable scores get finite slopes.

Each class's scores are measured from their mean, since at a small C they are nearly all intercept.
"""

import math

import numpy as np
from scipy.optimize import Bounds, minimize
from sklearn.utils import gen_batches

from mlsvm._native.team import Team
from mlsvm._typing import Floats, Indices

# The penalty is a normal prior with these deviations, on the slopes' logarithms and the offsets.
_DEVIATIONS = np.array([[0.2], [1.0]])
_LIMITS = np.array([[7.0], [50.0]])  # on the same two, for scores of unit spread
_LEAST_SPREAD = 1e-3  # relative to the means, so that mere rounding is not magnified
_CURVATURE_PER_ROW = 0.1  # a rough figure, used only to scale the variables
_VALUES_PER_TASK = 2**16


def fit_softmax(
    scores: Floats, labels: Indices, weights: Floats, team: Team
) -> tuple[Floats, Floats]:
    """Return the slopes, which are positive, and the offsets. The scores are overwritten."""
    means = weights @ scores / weights.sum()
    scores -= means
    spread = math.sqrt(np.einsum("ij,ij->", scores, scores) / scores.size)
    spread = max(spread, _LEAST_SPREAD * np.abs(means).max()) or 1.0
    scores /= spread
    weights = weights * (weights.sum() / (weights @ weights))  # unequal rows are worth fewer
    loss = _Loss(scores, labels, weights, team)
    class_weights = np.bincount(labels, weights, scores.shape[1])
    units = (_DEVIATIONS**-2 + _CURVATURE_PER_ROW * class_weights) ** -0.5

    def in_units(point: Floats) -> tuple[float, Floats]:
        value, gradient = loss.penalised(point.reshape(units.shape) * units)
        return value, (gradient * units).ravel()

    limits = (_LIMITS / units).ravel()
    result = minimize(
        in_units, np.zeros(units.size), jac=True, method="L-BFGS-B", bounds=Bounds(-limits, limits)
    )
    log_slopes, offsets = result.x.reshape(units.shape) * units
    slopes = np.exp(log_slopes) / spread
    offsets -= slopes * means
    return slopes, offsets - offsets.mean()


class _Loss:
    """The objective: each row's log-sum-exp, less a term that is linear in slopes and offsets."""

    def __init__(self, scores: Floats, labels: Indices, weights: Floats, team: Team) -> None:
        self.scores, self.weights, self.team = scores, weights, team
        n_rows, n_classes = scores.shape
        self.tasks = list(gen_batches(n_rows, 1 + _VALUES_PER_TASK // n_classes))
        own_scores = scores[np.arange(n_rows), labels]
        own = [np.bincount(labels, weights * term, n_classes) for term in (own_scores, 1)]
        even = np.array([weights @ scores, np.full(n_classes, weights.sum())]) / n_classes
        doubt = 1 / (weights.sum() + 2)  # the share of each target that is spread evenly
        self.target_sums = (1 - doubt) * np.array(own) + doubt * even

    def penalised(self, parameters: Floats) -> tuple[float, Floats]:
        """Return the value and the gradient, at rows of the slopes' logarithms and the offsets."""
        lines = np.array([np.exp(parameters[0]), parameters[1]])
        parts = self.team.map(lambda rows: self._log_sum_exp(rows, *lines), self.tasks)
        value = sum(part[0] for part in parts) - (lines * self.target_sums).sum()
        gradient = sum(part[1] for part in parts) - self.target_sums
        gradient[0] *= lines[0]
        surprise = (parameters - parameters.mean(axis=1, keepdims=True)) / _DEVIATIONS
        return value + (surprise**2).sum() / 2, gradient + surprise / _DEVIATIONS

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
