"""The multipliers that are strictly within their bounds, which tie the intercepts together."""

import numpy as np

from mlsvm._losses.class_graph import ROUNDING, potential, solve_symmetric
from mlsvm._losses.objective import Objective
from mlsvm._typing import Floats

BALANCED_SHARE = 1e-10  # of a class's flow; an imbalance within it is as good as none

_MOST_TRADES = 6  # more than one only where multipliers meet a bound, or the bound is curved
_SUMMING_ERROR = 16  # in the last place of a long sum


def imbalance_and_flows(coefficients: Floats) -> tuple[Floats, Floats]:
    """Return each class's sum of coefficients, and of their sizes.

    A sum that is mere rounding counts as zero, since beside a light class it would look large.
    """
    imbalance, flows = coefficients.sum(axis=0), np.abs(coefficients).sum(axis=0)
    return np.where(np.abs(imbalance) > _SUMMING_ERROR * np.spacing(flows), imbalance, 0), flows


def traded_to_balance(objective: Objective, multipliers: Floats) -> Floats | None:
    """Return multipliers whose coefficients sum to zero, or None if the free ones lack the room."""
    imbalance, flows = imbalance_and_flows(objective.coefficients(multipliers))
    for _ in range(_MOST_TRADES):
        multipliers = FreeMultipliers(objective, multipliers).rebalanced(imbalance)
        imbalance, flows = imbalance_and_flows(objective.coefficients(multipliers))
        if np.all(np.abs(imbalance) <= BALANCED_SHARE * flows + np.spacing(flows.max())):
            return multipliers
    return None


class FreeMultipliers:
    """Least squares over some rows' multipliers, each weighted by its room to move.

    A multiplier trades with its row's hub: the row's own class, or if the row has spent its whole
    cost, the class with the largest part of it. So it is an edge in a graph of the classes. Where
    the scores sum to zero, it trades with all classes alike.

    Under a cost matrix, a hub gives up `rates` times as much, and the own class has the difference.
    """

    def __init__(self, objective: Objective, multipliers: Floats) -> None:
        self.objective, self.formulation = objective, objective.formulation
        self.multipliers = multipliers
        self.rows, self.hubs = np.arange(len(multipliers)), objective.labels
        self.room = np.minimum(multipliers, objective.ceilings() - multipliers)
        self.rates = np.ones((len(multipliers), 1))
        if self.formulation.is_separable:
            return
        weights = objective.weights()
        weights = np.where(weights > 0, weights, 1)
        shares = multipliers / weights
        spare = objective.bounds() - objective.dual_norms(multipliers)
        is_full = spare <= ROUNDING * shares.max(axis=1)
        self.hubs = np.where(is_full, shares.argmax(axis=1), objective.labels)
        self.room = np.minimum(self.room, np.where(is_full, np.inf, spare)[:, None] * weights)
        self.room[self.rows, self.hubs] = 0
        if self.formulation.cost_matrix is not None:
            rates = weights[self.rows, self.hubs, None] / weights
            self.rates = np.where(is_full[:, None], rates, 1)

    def rebalanced(self, imbalance: Floats) -> Floats:
        """Return the multipliers, moved just enough to cancel small sums of T's columns."""
        falls = heights = self._potential(imbalance)
        if not self.formulation.sums_to_zero:
            own = heights[self.objective.labels, None]
            falls = heights - self.rates * heights[self.hubs, None] - (1 - self.rates) * own
        return self.objective.feasible(self.multipliers + self._trades(falls.clip(-1, 1)))

    def intercept_shift(self, errors: Floats) -> Floats:
        """Return the change in the intercepts that brings their gradients nearest to zero."""
        is_held = self.multipliers > 0
        costs = self.objective.costs[:, None] * self.objective.weights()
        gradients = np.zeros_like(errors)
        gradients[is_held] = errors[is_held]
        gradients[is_held] -= self.formulation.ridge * self.multipliers[is_held] / costs[is_held]
        gradients -= self.rates * gradients[self.rows, self.hubs, None]
        return self._potential(self.objective.coefficients(self._trades(gradients)).sum(axis=0))

    def _trades(self, shares: Floats) -> Floats:
        """Return the changes in all multipliers, when each moves by a share of its room."""
        moves, is_full = self.room * shares, self.hubs != self.objective.labels
        moves[self.rows, self.hubs] = is_full * -(self.rates * moves).sum(axis=1)
        return moves

    def _potential(self, sources: Floats) -> Floats:
        n_classes, labels = len(sources), self.objective.labels
        if self.formulation.sums_to_zero:
            centring = np.eye(n_classes) - 1 / n_classes
            return solve_symmetric(centring * self.room.sum(axis=0) @ centring, sources)
        edges = np.zeros((n_classes, n_classes))
        np.add.at(edges, self.hubs, self.rates * self.room)
        if self.formulation.cost_matrix is not None:  # a trade among three classes is three edges
            with_own = (1 - self.rates) * self.room
            np.add.at(edges, labels, with_own)
            np.add.at(edges, (self.hubs, labels), -(self.rates * with_own).sum(axis=1))
        return potential(edges, sources)
