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
    """

    def __init__(self, objective: Objective, multipliers: Floats) -> None:
        self.objective, self.formulation = objective, objective.formulation
        self.multipliers = multipliers
        self.rows, self.hubs = np.arange(len(multipliers)), objective.labels
        self.room = np.minimum(multipliers, objective.bounds()[:, None] - multipliers)
        if not self.formulation.is_separable:
            spare = objective.bounds() - objective.dual_norms(multipliers)
            is_full = spare <= ROUNDING * multipliers.max(axis=1)
            self.hubs = np.where(is_full, multipliers.argmax(axis=1), objective.labels)
            self.room = np.minimum(self.room, np.where(is_full, np.inf, spare)[:, None])
            self.room[self.rows, self.hubs] = 0

    def rebalanced(self, imbalance: Floats) -> Floats:
        """Return the multipliers, moved just enough to cancel small sums of T's columns."""
        heights = self._potential(imbalance)
        falls = heights if self.formulation.sums_to_zero else heights - heights[self.hubs, None]
        moves = self.room * falls.clip(-1, 1)
        moves[self.rows, self.hubs] = (self.hubs != self.objective.labels) * -moves.sum(axis=1)
        return self.objective.feasible(self.multipliers + moves)

    def intercept_shift(self, errors: Floats) -> Floats:
        """Return the change in the intercepts that brings their gradients nearest to zero."""
        costs, n_classes = self.objective.costs, self.objective.n_classes
        gradients = errors - self.formulation.ridge * self.multipliers / costs[:, None]
        gradients[self.rows, self.objective.labels] = 0
        gradients -= gradients[self.rows, self.hubs, None]
        from_hubs = Objective(self.formulation, self.hubs, costs, n_classes)
        return self._potential(from_hubs.coefficients(self.room * gradients).sum(axis=0))

    def _potential(self, sources: Floats) -> Floats:
        n_classes = len(sources)
        if self.formulation.sums_to_zero:
            centring = np.eye(n_classes) - 1 / n_classes
            return solve_symmetric(centring * self.room.sum(axis=0) @ centring, sources)
        edges = np.zeros((n_classes, n_classes))
        np.add.at(edges, self.hubs, self.room)
        return potential(edges, sources)
