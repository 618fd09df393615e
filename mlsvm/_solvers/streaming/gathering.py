"""Solve for the few rows that matter: fetch the worst violators, solve for them, and look again.

The other rows have no multipliers, so the dual objective over the gathered rows is a bound for all.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from mlsvm._codes.code import Code
from mlsvm._data.objects import stack_rows
from mlsvm._kernels.kernel import Kernel
from mlsvm._losses.objective import Objective
from mlsvm._native.team import Team
from mlsvm._solvers.problem import Machines, Problem, Settings, Solution
from mlsvm._solvers.solutions import renumber_rows
from mlsvm._solvers.stopping import Status
from mlsvm._solvers.streaming.attempt import Asking, Attempt, penalty_of
from mlsvm._solvers.streaming.questions import Fetch, Search
from mlsvm._typing import Floats, Indices

type SolveLinear = Callable[[Problem, Settings, Team], list[Solution]]

_ROWS_PER_WEIGHT = 8  # with more, passes over all rows are quicker than the linear solver
_FEWEST_ROWS = 1000
_PASSES_PER_DOUBLING = 25  # as many as most problems need in all
_VIOLATED_SHARE = 0.7  # of the rows to gather, so that those near their margins come too
_REACH = 0.3  # of the margin; a row beyond seldom becomes a support vector
_SHARE_OF_TOL = 0.5  # the rest is for the rows that were not gathered


class Gathering:
    """Improves an `Attempt` until it is finished."""

    def __init__(self, attempt: Attempt, solve_linear: SolveLinear, team: Team) -> None:
        self._attempt, self._machine = attempt, attempt.machine
        self._solve_linear, self._team = solve_linear, team
        self._quota = self._first_quota = self._affordable(_ROWS_PER_WEIGHT * attempt.weights.size)

        self._numbers = self._labels = np.empty(0, np.intp)
        self._costs = np.empty(0)
        self._features: Any = None
        self._solution: Solution | None = None

    def are_few(self, n_violated: int, has_stalled: bool) -> bool:
        """Return whether so many violated margins had best be gathered now.

        Ever more are, the longer that passes fail to finish.
        """
        attempt = self._attempt
        wanted = self._first_quota * 2 ** (attempt.n_iter // _PASSES_PER_DOUBLING)
        self._quota = self._affordable(attempt.most_gathered if has_stalled else wanted)
        return n_violated <= _VIOLATED_SHARE * self._quota

    def _affordable(self, n_rows: int) -> int:
        return max(min(n_rows, self._attempt.most_gathered), _FEWEST_ROWS)

    def run(self) -> Asking[Status]:
        """Return why it ended."""
        attempt, machine = self._attempt, self._machine
        weights, held_loss, status = attempt.weights, 0.0, Status.RUNNING
        reach = _REACH * machine.formulation.margin(machine.n_classes)
        while True:
            if attempt.is_blurred(weights):
                attempt.raise_precision()
            coefficients = attempt.coefficients(weights)
            others = yield from attempt.ask(
                Search(machine, coefficients, attempt.single, self._numbers, self._quota)
            )
            if self._solution is None:
                wanted = others.numbers  # with a row of each class
            else:
                gap = self._solution.duality_gap[0]
                attempt.dual = max(attempt.dual, (penalty_of(weights) + held_loss) * (1 - gap))
                attempt.record(weights, held_loss + others.loss)
                if attempt.status != Status.RUNNING:
                    return attempt.status
                if others.loss == 0:
                    return status
                wanted = others.numbers[others.errors > -reach]

            self._admit((yield Fetch(machine, attempt.single, wanted)))
            solution = self._solution = self._solve()
            status = Status(solution.status[0])
            if status == Status.INSEPARABLE:
                return status
            weights = np.column_stack([solution.coef, solution.intercept])
            held_loss = self._held_loss(weights)

    def _admit(self, parts: list[tuple[Indices, Indices, Floats, Any]]) -> None:
        """Add rows to those held, which stay grouped by class."""
        numbers, labels, costs, values = zip(*parts, strict=True)
        features = [self._attempt.whitening.features(stack_rows(values))]
        n_held = len(self._numbers)
        numbers = np.concatenate([self._numbers, *numbers])
        labels = np.concatenate([self._labels, *labels])
        order = np.lexsort([numbers, labels])
        self._numbers, self._labels = numbers[order], labels[order]
        self._costs = np.concatenate([self._costs, *costs])[order]
        self._features = stack_rows([self._features, *features] if n_held else features)[order]
        if self._solution is not None:
            self._solution = renumber_rows(self._solution, order.argsort(), len(order))

    def _solve(self) -> Solution:
        attempt, machine, formulation = self._attempt, self._machine, self._machine.formulation
        two_sides = Code.of_two_classes()
        is_joint = machine.n_outputs > 1
        problem = Problem(
            X=self._features,
            kernel=Kernel("linear"),
            strategy=formulation if is_joint else Machines(two_sides, formulation.ridge > 0),
            rows=np.arange(len(self._labels)),
            class_start=self._labels.searchsorted(np.arange(machine.n_classes + 1)),
            costs=self._costs[None] * (np.inf if formulation.is_hard else 1),
            initial=self._solution and self._solution.dual_coef,
            fit_intercept=attempt.fit_intercept,
        )
        settings = replace(attempt.settings, tol=_SHARE_OF_TOL * attempt.settings.tol)
        (solution,) = self._solve_linear(problem, settings, self._team)
        if solution.status[0] != Status.REACHED_MAX_TIME:
            self._team.advance(-1)  # the solver has counted the machine as finished
        return solution

    def _held_loss(self, weights: Floats) -> float:
        machine = self._machine
        if machine.formulation.is_hard:  # the solver has scaled the weights to leave no error
            return 0
        objective = Objective(machine.formulation, self._labels, self._costs, machine.n_classes)
        return objective.primal(objective.errors(machine.scores(self._features, weights)), 0)
