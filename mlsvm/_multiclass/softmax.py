"""Fit ``softmax(slopes * scores + offsets)``, with a slope and an offset for each class.

It minimises a weighted cross-entropy, plus a penalty that draws the slopes towards each other, and
likewise the offsets, so that a class with few rows borrows from the rest. As in Platt's method,
the targets are softened, so that separable scores get finite slopes.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.optimize import Bounds, minimize
from sklearn.utils import gen_batches

from mlsvm._native.team import Team
from mlsvm._typing import Floats, Indices

# The penalty is a normal prior with these deviations, on the slopes' logarithms and the offsets.
_DEVIATIONS = np.array([[0.2], [1.0]])
_LIMITS = np.array([[7.0], [50.0]])  # on the same two, for scores of unit spread
_CURVATURE_PER_ROW = 0.1  # a rough figure, used only to scale the variables
_VALUES_PER_TASK = 2**16


def fit_softmax(
    scores: Floats, labels: Indices, weights: Floats, team: Team
) -> tuple[Floats, Floats]:
    """Return the slopes, which are positive, and the offsets. The scores are overwritten."""
    spread = math.sqrt(np.einsum("ij,ij->", scores, scores) / scores.size) or 1.0
    scores /= spread
    weights = weights * (weights.sum() / (weights @ weights))  # unequal rows are worth fewer
    loss = _Loss(scores, labels, weights, 1 / (weights.sum() + 2), team)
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
    return np.exp(log_slopes) / spread, offsets - offsets.mean()


@dataclass
class _Loss:
    """The objective. Each target spreads a share of `doubt` evenly over all classes."""

    scores: Floats
    labels: Indices
    weights: Floats
    doubt: float
    team: Team

    def penalised(self, parameters: Floats) -> tuple[float, Floats]:
        """Return the value and the gradient, at rows of the slopes' logarithms and the offsets."""
        log_slopes, offsets = parameters
        slopes = np.exp(log_slopes)
        tasks = gen_batches(len(self.scores), 1 + _VALUES_PER_TASK // len(slopes))
        parts = self.team.map(lambda rows: self._cross_entropy(rows, slopes, offsets), tasks)
        self.team.raise_if_stopped()
        value, by_slope, by_offset = map(sum, zip(*parts, strict=True))
        surprise = (parameters - parameters.mean(axis=1, keepdims=True)) / _DEVIATIONS
        gradient = np.array([by_slope * slopes, by_offset]) + surprise / _DEVIATIONS
        return value + (surprise**2).sum() / 2, gradient

    def _cross_entropy(
        self, rows: slice, slopes: Floats, offsets: Floats
    ) -> tuple[float, Floats, Floats]:
        """Return some rows' share of the value, and of its gradient by slope and by offset."""
        scores, weights = self.scores[rows], self.weights[rows]
        own = np.arange(len(weights)), self.labels[rows]
        logits = scores * slopes
        logits += offsets
        logits -= logits.max(axis=1, keepdims=True)
        target_logits = (1 - self.doubt) * logits[own] + self.doubt * logits.mean(axis=1)
        residuals = np.exp(logits, out=logits)
        totals = residuals.sum(axis=1)
        residuals /= totals[:, None]
        residuals -= self.doubt / len(slopes)
        residuals[own] -= 1 - self.doubt
        value = weights @ (np.log(totals) - target_logits)
        return value, weights @ (residuals * scores), weights @ residuals
