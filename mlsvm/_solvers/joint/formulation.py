"""The four joint problems, and their duals.

With scores ``f_c(x) = w_c . phi(x) + b_c``, each minimises ``|W|^2 / 2 + sum_i C_i loss(z_i)``.
Row i, of class y, has a margin error z_c and a multiplier a_c >= 0 for each wrong class c::

                    z_c                  loss(z)        feasible a
    Crammer-Singer  1 - f_y + f_c        max [z_c]+     sum a_c <= C
    Weston-Watkins  the same             sum [z_c]+     a_c <= C
    GenSVM          the same             |huber(z)|_p   |a|_q <= C, where 1/p + 1/q = 1
    Lee-Lin-Wahba   1 / (k - 1) + f_c    sum [z_c]+     a_c <= C

The dual maximises ``margin * sum(a) - |W|^2 / 2``, less a penalty on a for GenSVM, where
``w_c = sum_i T_ic phi(x_i)`` and T, the coefficients, is linear in a. An intercept adds the
constraint that each column of T sums to zero.

Scores, errors, multipliers and coefficients all have shape (n_rows, n_classes). In a row's own
class the multiplier is zero and the error is minus infinity.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mlsvm._solvers.joint.row_steps import Kind
from mlsvm._typing import Floats, Indices


class Objectives(NamedTuple):
    """The two bounds on the optimum."""

    primal: float
    dual: float

    @property
    def relative_gap(self) -> float:
        return max(0.0, 1 - self.dual / self.primal) if self.primal > 0 else 0.0


@dataclass(frozen=True)
class Formulation:
    """Which joint machine to train. Only GenSVM reads `p` and `kappa`."""

    kind: Kind
    p: float = 1.0
    kappa: float = 0.0

    @property
    def huber_width(self) -> float:
        """The margin error up to which the loss is quadratic."""
        return self.kappa + 1 if self.kind == Kind.GENSVM else 0.0

    @property
    def norm_order(self) -> float:
        """The norm by which a row's loss combines its wrong classes."""
        return {Kind.CRAMMER_SINGER: np.inf, Kind.GENSVM: self.p}.get(self.kind, 1.0)

    @property
    def dual_norm_order(self) -> float:
        """The norm of a row's multipliers that its cost bounds."""
        return np.inf if self.norm_order == 1 else 1 / (1 - 1 / self.norm_order)

    def margin(self, n_classes: int) -> float:
        """Return the margin error of a model whose scores are all zero."""
        return 1 / (n_classes - 1) if self.kind == Kind.LEE_LIN_WAHBA else 1.0

    def errors(self, scores: Floats, labels: Indices) -> Floats:
        """Return the margin errors, which are negative beyond the margin."""
        own = np.arange(len(labels)), labels
        errors = scores + self.margin(scores.shape[1])
        if self.kind != Kind.LEE_LIN_WAHBA:
            errors -= scores[own][:, None]
        errors[own] = -np.inf
        return errors

    def coefficients(self, multipliers: Floats, labels: Indices) -> Floats:
        """Return T, whose rows sum to zero."""
        totals = multipliers.sum(axis=1)
        if self.kind == Kind.LEE_LIN_WAHBA:
            return totals[:, None] / multipliers.shape[1] - multipliers
        coefficients = -multipliers
        coefficients[np.arange(len(labels)), labels] = totals
        return coefficients

    def multipliers(self, coefficients: Floats, labels: Indices) -> Floats:
        """Invert `coefficients`."""
        own = np.arange(len(labels)), labels
        multipliers = -coefficients
        if self.kind == Kind.LEE_LIN_WAHBA:
            multipliers += coefficients[own][:, None]
        multipliers[own] = 0
        return multipliers

    def feasible(self, multipliers: Floats, costs: Floats) -> Floats:
        """Return nearby multipliers that are within each row's bounds."""
        multipliers = np.clip(multipliers, 0, costs[:, None])
        if self.norm_order > 1:
            norms = row_norms(multipliers, self.dual_norm_order)
            over = norms > costs
            multipliers[over] *= (costs[over] / norms[over])[:, None]
        return multipliers

    def loss(self, errors: Floats, costs: Floats) -> float:
        """Return the primal's sum over the rows of finite cost."""
        rows = (errors.max(axis=1) > 0) & np.isfinite(costs)
        hinges = np.maximum(errors[rows], 0)
        if self.kind == Kind.GENSVM:
            curved = np.minimum(hinges, self.huber_width)
            hinges = hinges - curved + curved**2 / (2 * self.huber_width)
        return float(costs[rows] @ row_norms(hinges, self.norm_order))

    def primal(self, errors: Floats, costs: Floats, squared_norm: float) -> float:
        """Return the primal objective, of the model scaled up to meet any hard margin."""
        margin = self.margin(errors.shape[1])
        shortfall = errors[np.isinf(costs)].max(initial=0)
        if shortfall >= margin:
            return np.inf
        if shortfall > 0:
            scale = margin / (margin - shortfall)
            errors, squared_norm = margin + scale * (errors - margin), scale**2 * squared_norm
        return squared_norm / 2 + self.loss(errors, costs)

    def dual(self, multipliers: Floats, costs: Floats, squared_norm: float) -> float:
        """Return the dual objective of feasible multipliers, whose ``|W|^2`` is given."""
        value = self.margin(multipliers.shape[1]) * multipliers.sum() - squared_norm / 2
        if self.kind == Kind.GENSVM:
            rows = multipliers.any(axis=1) & np.isfinite(costs)
            shares = multipliers[rows] / costs[rows, None]
            value -= self.huber_width / 2 * costs[rows] @ self._huber_penalties(shares)
        return float(value)

    def _huber_penalties(self, shares: Floats) -> Floats:
        """Return each row's least ``sum(shares^2 / u)`` over ``u >= shares`` with ``|u|_q = 1``."""
        if self.p == 1:
            return (shares**2).sum(axis=1)
        q = self.dual_norm_order
        # At the minimum u^q = max(floors, level * slopes), and these sum to one. The sum is convex
        # and piecewise linear in the level, so Newton's method from above ends exactly.
        floors, slopes = shares**q, shares ** (2 * q / (q + 1))
        raised = slopes > 0
        while True:
            spare = np.maximum(1 - floors.sum(axis=1, where=~raised), 0)
            levels = _ratio(spare, slopes.sum(axis=1, where=raised))[:, None]
            still_raised = raised & (levels * slopes > floors)
            if np.array_equal(still_raised, raised):
                break
            raised = still_raised
        u = np.where(raised, (levels * slopes) ** (1 / q), shares)
        return _ratio(shares**2, u).sum(axis=1)


def row_norms(values: Floats, order: float) -> Floats:
    """Return the norm of each row of non-negative values, safe from overflow at a high order."""
    if order == 1:
        return values.sum(axis=1)
    peaks = values.max(axis=1)
    if order == np.inf:
        return peaks
    return peaks * np.linalg.norm(_ratio(values, peaks[:, None]), order, axis=1)


def _ratio(numerators: Floats, denominators: Floats) -> Floats:
    """Divide, giving zero where the denominator is zero."""
    out = np.zeros_like(numerators)
    return np.divide(numerators, denominators, out=out, where=denominators > 0)
