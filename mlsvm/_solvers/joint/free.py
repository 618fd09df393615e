"""The multipliers that are strictly within their bounds, which tie the intercepts together."""

import numpy as np
from scipy.sparse.csgraph import laplacian

from mlsvm._solvers.joint.formulation import Formulation, row_norms
from mlsvm._solvers.joint.row_steps import Kind
from mlsvm._typing import Floats, Indices

BALANCED_SHARE = 1e-10  # of a class's flow; an imbalance within it is as good as none

_ROUNDING = 1e-12
_MOST_TRADES = 6  # more than one only where multipliers meet a bound, or the bound is curved


def imbalance_and_flows(coefficients: Floats) -> tuple[Floats, Floats]:
    """Return each class's sum of coefficients, and of their sizes.

    A sum that is mere rounding counts as zero, since beside a light class it would look large.
    """
    imbalance, flows = coefficients.sum(axis=0), np.abs(coefficients).sum(axis=0)
    return np.where(np.abs(imbalance) > 16 * np.spacing(flows), imbalance, 0), flows


def traded_to_balance(
    formulation: Formulation, multipliers: Floats, costs: Floats, labels: Indices
) -> Floats | None:
    """Return multipliers whose coefficients sum to zero, or None if the free ones lack the room."""
    imbalance, flows = imbalance_and_flows(formulation.coefficients(multipliers, labels))
    for _ in range(_MOST_TRADES):
        multipliers = FreeMultipliers(formulation, multipliers, costs, labels).rebalanced(imbalance)
        imbalance, flows = imbalance_and_flows(formulation.coefficients(multipliers, labels))
        if np.all(np.abs(imbalance) <= BALANCED_SHARE * flows + np.spacing(flows.max())):
            return multipliers
    return None


class FreeMultipliers:
    """Least squares over some rows' multipliers, each weighted by its room to move.

    A multiplier trades with its row's hub: the row's own class, or if the row has spent its whole
    cost, the class with the largest share. So it is an edge in a graph of the classes, and both
    methods solve with that graph's Laplacian. Lee-Lin-Wahba's trade with all classes alike.
    """

    def __init__(
        self, formulation: Formulation, multipliers: Floats, costs: Floats, labels: Indices
    ) -> None:
        self.formulation = formulation
        self.multipliers = multipliers
        self.costs = costs
        self.labels = labels
        self.room = np.minimum(multipliers, costs[:, None] - multipliers)
        self.hubs = labels
        self.rows = np.arange(len(labels))
        if formulation.norm_order > 1:
            spare = costs - row_norms(multipliers, formulation.dual_norm_order)
            is_full = spare <= _ROUNDING * multipliers.max(axis=1)
            self.hubs = np.where(is_full, multipliers.argmax(axis=1), labels)
            self.room = np.minimum(self.room, np.where(is_full, np.inf, spare)[:, None])
            self.room[self.rows, self.hubs] = 0

    def rebalanced(self, imbalance: Floats) -> Floats:
        """Return the multipliers, moved just enough to cancel small sums of T's columns."""
        moves = self.room * np.clip(self._differences(self._potential(imbalance)), -1, 1)
        moves[self.rows, self.hubs] = (self.hubs != self.labels) * -moves.sum(axis=1)
        return self.formulation.feasible(self.multipliers + moves, self.costs)

    def intercept_shift(self, errors: Floats) -> Floats:
        """Return the change in the intercepts that brings their gradients nearest to zero."""
        gradients = errors - self.formulation.huber_width * self.multipliers / self.costs[:, None]
        gradients[self.rows, self.labels] = 0
        gradients -= gradients[self.rows, self.hubs, None]
        pulls = self.formulation.coefficients(self.room * gradients, self.hubs)
        return self._potential(pulls.sum(axis=0))

    def _differences(self, potential: Floats) -> Floats:
        if self.formulation.kind == Kind.LEE_LIN_WAHBA:
            return potential
        return potential - potential[self.hubs, None]

    def _potential(self, sources: Floats) -> Floats:
        """Solve the Laplacian for values on the classes, which sum to zero."""
        n_classes = len(sources)
        if self.formulation.kind == Kind.LEE_LIN_WAHBA:
            centring = np.eye(n_classes) - 1 / n_classes
            matrix = centring * self.room.sum(axis=0) @ centring
        else:
            edges = np.zeros((n_classes, n_classes))
            np.add.at(edges, self.hubs, self.room)
            matrix = laplacian(edges + edges.T)
        units = np.sqrt(matrix.diagonal())  # so that a light class is not taken for rounding
        units[units == 0] = 1
        scaled = matrix / units / units[:, None]
        potential = np.linalg.lstsq(scaled, sources / units, rcond=_ROUNDING)[0] / units
        return potential - potential.mean()
