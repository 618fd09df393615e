"""Solve one machine for one set of costs by passes, and read off its `Solution`."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np
from scipy.sparse import csr_array

from mlsvm._kernels.feature_maps import FeatureMap, Whitening
from mlsvm._losses.objective import Objective
from mlsvm._losses.two_sided import two_class_loss
from mlsvm._native.team import Team
from mlsvm._solvers.present_classes import solve_present_classes
from mlsvm._solvers.problem import Machines, Problem, Settings, Solution
from mlsvm._solvers.stopping import Status
from mlsvm._solvers.streaming.attempt import Asking, Attempt
from mlsvm._solvers.streaming.descent import Descent
from mlsvm._solvers.streaming.gathering import Gathering, SolveLinear
from mlsvm._solvers.streaming.questions import StreamedMachine
from mlsvm._typing import Floats, Indices


@dataclass(frozen=True)
class Features:
    """What a machine's weights apply to.

    Attributes
    ----------
    row_size : float
        How many values the map stores for a row.
    columns : ndarray
        Of the solution's `coef`, which the map's values stand for.
    """

    feature_map: FeatureMap
    whitening: Whitening
    row_size: float
    columns: Indices

    def place(self, weights: Floats, n_columns: int) -> csr_array:
        """Return the `coef` that scores as these weights do."""
        coef = csr_array(self.whitening.coefficients(weights)[:, : len(self.columns)])
        parts = coef.data, self.columns[coef.indices], coef.indptr
        return csr_array(parts, shape=(len(weights), n_columns))


@dataclass(frozen=True)
class Posing:
    """A problem with one set of costs, and what each of its machines may spend.

    `guess` is as `Problem.initial_weights`, for the machines that are solved together.
    """

    problem: Problem
    guess: csr_array | None
    n_columns: int
    gathered_bytes: float
    deadline: float
    solve_linear: SolveLinear
    settings: Settings
    team: Team
    _underway: list[Attempt] = field(default_factory=list)

    def note_progress(self) -> None:
        """Tell the team how far the unfinished machines have come."""
        gaps = [min(attempt.gap, attempt.likely_gap) for attempt in self._underway]
        self.team.note_gap(self.team.current_thread(), len(gaps), sum(gaps) / max(len(gaps), 1))

    def two_class(self, number: int, place: int, features: Features) -> Asking[Solution]:
        """Solve a reduction's machine, which has a `place` in the guess."""
        problem, machines = self.problem, self.problem.strategy
        assert isinstance(machines, Machines)
        signed_weights = machines.take(slice(number, number + 1)).signed_weights()[:, 0]
        signs, weights = np.sign(signed_weights), np.abs(signed_weights)
        is_hard = problem.costs.max() == np.inf
        loss = two_class_loss(machines.squared, is_hard)
        sides = np.where(signs == 0, -1, signs > 0).astype(np.int8)
        machine = StreamedMachine(features.feature_map, features.row_size, loss, 1, sides, weights)

        by_class = np.add.reduceat(problem.costs[0], problem.class_start[:-1])
        by_class = machine.objective(np.arange(problem.n_classes), by_class).costs
        negative, positive = by_class[signs < 0].sum(), by_class[signs > 0].sum()
        if negative and positive:
            return (yield from self._solve(machine, features, negative + positive, [place]))
        self.team.advance(1)
        constant = np.zeros((1, features.feature_map.width + 1))  # which scores them all right
        constant[0, -1] = np.sign(positive - negative)
        return self._solution(features, constant, 1, 0, Status.CONVERGED)

    def joint(
        self, features: Features, run: Callable[[list[Asking[Solution]]], list[Solution]]
    ) -> Solution:
        """Solve a joint machine, given what runs solvers."""
        problem = self.problem

        def train(objective: Objective, _multipliers: Floats | None) -> Solution:
            k, sides = objective.n_classes, objective.labels[problem.class_start[:-1]]
            loss, weights = objective.formulation, np.ones(len(sides))
            machine = StreamedMachine(
                features.feature_map, features.row_size, loss, k, sides, weights
            )
            present = np.unique(problem.labels[objective.costs > 0]).tolist()
            return run([self._solve(machine, features, objective.costs.sum(), present)])[0]

        solution = solve_present_classes(train, problem)
        if solution.coef is None:  # there were too few classes to train on
            return replace(solution, coef=csr_array((problem.n_classes, self.n_columns)))
        return replace(solution, coef=solution.coef.sorted_indices())

    def _solve(
        self, machine: StreamedMachine, features: Features, total_cost: float, outputs: list[int]
    ) -> Asking[Solution]:
        attempt = Attempt(
            machine,
            features.whitening,
            self.problem.fit_intercept,
            total_cost,
            self.settings,
            most_gathered=int(self.gathered_bytes / 8 / max(features.row_size, 1)),
            deadline=self.deadline,
            weights=self._start(features, outputs),
        )
        self._underway.append(attempt)
        gathering, status = Gathering(attempt, self.solve_linear, self.team), Status.RUNNING
        if not machine.formulation.is_hard:  # which has few support vectors, if it has a solution
            status = yield from Descent(attempt, gathering.are_few).run()
        if status == Status.RUNNING:
            status = yield from gathering.run()
        self._underway.remove(attempt)
        self.note_progress()
        self.team.advance(status != Status.REACHED_MAX_TIME)
        return self._solution(features, attempt.weights, attempt.n_iter, attempt.gap, status)

    def _start(self, features: Features, outputs: list[int]) -> Floats:
        weights = np.zeros((len(outputs), features.feature_map.width + 1))
        if self.guess is not None and len(features.columns):
            guess = self.guess[outputs].toarray()
            guess -= guess.mean(axis=0) * (len(outputs) > 1)  # if a class has no part now
            weights[:, :-1] = features.whitening.weights(guess[:, features.columns])
            weights[:, -1] = guess[:, -1] * self.problem.fit_intercept
        return weights

    def _solution(
        self, features: Features, weights: Floats, n_iter: int, gap: float, status: Status
    ) -> Solution:
        no_duals = csr_array((len(weights), len(self.problem.rows)))
        squared_norm = np.sum(weights[:, :-1] ** 2, axis=1)
        intercept = weights[:, -1].copy()  # a view would keep all the weights in the model
        solution = Solution.of_joint(no_duals, intercept, squared_norm, n_iter, gap, status)
        return replace(solution, coef=features.place(weights[:, :-1], self.n_columns))
