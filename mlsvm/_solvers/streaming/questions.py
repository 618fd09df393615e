"""What a pass over the rows can compute. The answers of blocks are added with ``+``.

Scores are ``values @ coefficients[:, :-1].T + coefficients[:, -1]``, and the losses are those of an
`Objective`. A two-class machine is one over two classes, of which the first always scores zero.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mlsvm._kernels.feature_maps import FeatureMap
from mlsvm._losses.formulation import Formulation
from mlsvm._losses.objective import Objective
from mlsvm._native.team import Team
from mlsvm._solvers.streaming.block_sums import BlockSums
from mlsvm._solvers.streaming.curvature import Bends, CurvatureSample, are_many, sum_curvature
from mlsvm._solvers.streaming.passes import RowBlock
from mlsvm._typing import Floats, Indices

_MOST_LISTED = 2**17  # rows of a search, before all but the worst are dropped


@dataclass(frozen=True, eq=False)
class StreamedMachine:
    """One optimisation problem over the rows.

    Attributes
    ----------
    row_size : float
        How many values the map stores for a row.
    n_outputs : int
        One for a two-class machine, and otherwise `n_classes`.
    sides : ndarray
        For each of the rows' classes, its class in this machine, or -1 if it takes no part.
    weights : ndarray
        For each of the rows' classes, the factor on its costs.
    """

    feature_map: FeatureMap
    row_size: float
    formulation: Formulation
    n_outputs: int
    sides: NDArray[np.integer]
    weights: Floats

    @property
    def n_classes(self) -> int:
        return max(self.n_outputs, 2)

    def objective(self, labels: Indices, costs: Floats) -> Objective:
        sides = self.sides[labels].astype(np.intp)
        costs = np.where(costs == np.inf, 1, costs) * self.weights[labels]
        return Objective(self.formulation, sides.clip(0), costs, self.n_classes)

    def scores(self, values: Any, coefficients: Floats) -> Floats:
        scores = np.zeros((values.shape[0], self.n_classes))
        outputs = scores[:, -self.n_outputs :]
        outputs += values @ coefficients[:, :-1].T.astype(values.dtype)
        outputs += coefficients[:, -1]
        return scores


@dataclass
class Sums:
    """Sums over the rows, for the multipliers that a `Probe` gives them.

    Attributes
    ----------
    loss, gain : float
        The primal and the dual objective, each without the squared norm of its weights.
    pull : ndarray of shape (n_outputs, width + 1)
        The values, and a one, times the rows' coefficients: the negative gradient of the loss.
    flows : ndarray of shape (n_classes, n_classes)
        As in `_losses.flows`.
    n_violated : int
        The margins that are not met.
    bending : float
        The total that a `CurvatureSample` draws from.
    bends, curvature
        The rows that it drew, until they are summed into a matrix.
    """

    loss: float
    gain: float
    pull: Floats
    flows: Floats
    n_violated: int
    bending: float
    bends: list[Bends]
    curvature: Any = 0.0

    def __add__(self, other: Sums) -> Sums:
        return Sums(*(mine + getattr(other, name) for name, mine in vars(self).items()))


@dataclass(frozen=True)
class Probe:
    """Ask for the `Sums` at a point, with the loss's corners rounded off over a `width`.

    Attributes
    ----------
    single : bool
        Whether the values may be float32.
    shift : float
        How far short of a corner its rounding begins.
    sample : CurvatureSample
        Of the rows whose curvature to sum.
    factors : ndarray or None
        On the multipliers of each flow.
    """

    machine: StreamedMachine
    coefficients: Floats
    single: bool
    width: float
    shift: float
    sample: CurvatureSample
    factors: Floats | None = None

    def answer(self, block: RowBlock, team: Team) -> Sums:
        values, k = block.values(team, self.single), self.machine.n_classes
        objective = self.machine.objective(block.labels, block.costs)
        factors = np.ones((k, k)) if self.factors is None else self.factors
        least_drawn = self.sample.least_drawn(block.numbers)
        sums = BlockSums(objective, self.width, self.shift, factors, least_drawn)
        pull, flows = sums.visit(values, self.coefficients, team)
        bends = self.sample.bends(values, objective, *sums.drawn())
        return Sums(sums.loss, sums.gain, pull, flows, sums.n_violated, sums.bending, bends)

    def settle(self, sums: Sums, is_last: bool, team: Team) -> Sums:
        if not sums.bends or not (is_last or are_many(sums.bends)):
            return sums
        curvature = sum_curvature(self.sample.form, self.machine.n_outputs, sums.bends, team)
        curvature += sums.curvature
        return replace(sums, bends=[], curvature=curvature)


@dataclass(frozen=True)
class Violators:
    """The loss of some rows, and the worst error of each of those that have the worst."""

    loss: float
    numbers: Indices
    labels: Indices
    errors: Floats

    def __add__(self, other: Violators) -> Violators:
        pairs = [(getattr(self, n), getattr(other, n)) for n in ("numbers", "labels", "errors")]
        return Violators(self.loss + other.loss, *map(np.concatenate, pairs))

    def worst(self, quota: int) -> Violators:
        """Keep only so many rows, and the worst of each class."""
        if len(self.errors) <= quota:
            return self
        is_kept = np.zeros(len(self.errors), bool)
        is_kept[self.errors.argpartition(-quota)[-quota:]] = True
        for label in np.setdiff1d(self.labels, self.labels[is_kept]):
            is_kept[np.where(self.labels == label, self.errors, -np.inf).argmax()] = True
        return Violators(
            self.loss, self.numbers[is_kept], self.labels[is_kept], self.errors[is_kept]
        )


@dataclass(frozen=True)
class Search:
    """Ask for the `Violators` at a point, among the rows that are not `held`."""

    machine: StreamedMachine
    coefficients: Floats
    single: bool
    held: Indices
    quota: int

    def answer(self, block: RowBlock, team: Team) -> Violators:
        costs = np.where(np.isin(block.numbers, self.held), 0, block.costs)
        objective = self.machine.objective(block.labels, costs)
        scores = self.machine.scores(block.values(team, self.single), self.coefficients)
        errors, (rows,) = objective.errors(scores), objective.costs.nonzero()
        worst = np.maximum.reduce(list(errors.T))[rows]
        if self.machine.formulation.is_hard:
            loss = np.inf if np.any(worst > 0) else 0
        else:
            loss = objective.primal(errors, 0)
        return Violators(loss, block.numbers[rows], objective.labels[rows], worst)

    def settle(self, found: Violators, is_last: bool, team: Team) -> Violators:
        return found.worst(self.quota) if is_last or len(found.errors) > _MOST_LISTED else found


@dataclass(frozen=True)
class Fetch:
    """Ask for a list of parts: some rows' numbers, classes, costs and float64 values."""

    machine: StreamedMachine
    single: bool
    numbers: Indices

    def answer(self, block: RowBlock, team: Team) -> list[tuple[Indices, Indices, Floats, Any]]:
        (rows,) = np.isin(block.numbers, self.numbers).nonzero()
        if len(rows) == 0:
            return []
        objective = self.machine.objective(block.labels[rows], block.costs[rows])
        values = block.feature_map.values(block.X, block.rows[rows], team, single=False)
        return [(block.numbers[rows], objective.labels, objective.costs, values)]

    def settle(self, parts: list[Any], is_last: bool, team: Team) -> list[Any]:
        return parts
