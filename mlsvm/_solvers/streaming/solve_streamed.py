"""Share out a problem's machines among threads, memory and passes over the rows."""

import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import batched
from typing import Any

import numpy as np

from mlsvm._native.team import Team
from mlsvm._solvers.problem import Machines, Problem, Settings, Solution, with_intercepts
from mlsvm._solvers.solutions import stack_outputs
from mlsvm._solvers.streaming.attempt import Asking
from mlsvm._solvers.streaming.curvature import MOST_ENTRIES, choose_form
from mlsvm._solvers.streaming.gathering import SolveLinear
from mlsvm._solvers.streaming.passes import HeldRows, Question
from mlsvm._solvers.streaming.posing import Features, Posing
from mlsvm._typing import Indices

_GATHERED_SHARE = 0.25  # of the cache; the rest keeps the values of blocks
_MOST_ROW_VALUES = 2**13  # over all machines of a group, each of which may fetch a thousand rows
_MOST_SENT_BYTES = 2**25  # of rows, from a population in one pass


def stream_all_machines(
    problem: Problem,
    features: Features,
    n_columns: int,
    solve_linear: SolveLinear,
    settings: Settings,
    team: Team,
) -> list[Solution]:
    """Return a solution for each set of costs, where every machine has the same features."""
    widths = np.full(problem.n_problems, features.feature_map.width)
    solver = StreamedSolver(
        problem, lambda _: features, widths, n_columns, solve_linear, settings, team
    )
    return solver.solve(np.arange(problem.n_problems))


class StreamedSolver:
    """Solves some of a problem's machines for all its sets of costs. A joint machine is number 0.

    `features_of` a machine must be the same object for all machines, unless they are pairs. It has
    at most `widths[machine]` values, among the `n_columns` of `coef`.
    """

    def __init__(
        self,
        problem: Problem,
        features_of: Callable[[int], Features],
        widths: Indices,
        n_columns: int,
        solve_linear: SolveLinear,
        settings: Settings,
        team: Team,
    ) -> None:
        self._problem, self._settings, self._team = problem, settings, team
        self._features_of, self._widths, self._n_columns = features_of, widths, n_columns
        self._solve_linear = solve_linear

    def solve(self, machines: Indices) -> list[Solution]:
        """Return these machines' solutions, with a sparse `coef` and no `dual_coef` entries."""
        groups = list(self._groups(machines.tolist()))
        n_lanes = self._count_lanes(machines, len(groups))
        room = self._settings.cache_bytes // n_lanes
        waiting, solved = iter(enumerate(groups)), {}

        def work(_lane: int) -> None:
            for turn, group in waiting:
                share = min(n_lanes / (len(groups) - turn), 1)
                deadline = time.monotonic() + share * self._team.time_left()
                solved[turn] = self._solve_group(group, room, deadline)

        self._team.map(work, range(n_lanes))
        by_group = [solved[turn] for turn in range(len(groups))]
        return list(map(stack_outputs, zip(*by_group, strict=True)))

    def _groups(self, machines: list[int]) -> Iterator[Sequence[int]]:
        """Yield machines that share passes, as many as their sums leave room for."""
        problem = self._problem
        if problem.is_pairwise and problem.population is None:  # each keeps its own values
            return batched(machines, 1, strict=False)
        width = int(self._widths[machines].max()) + 1
        _, n_entries = choose_form(1, width, problem.landmarks is not None)
        row_size = width if problem.landmarks else 1 + problem.n_values // len(problem.rows)
        size = min(MOST_ENTRIES // n_entries, _MOST_ROW_VALUES // row_size)
        return batched(machines, max(size, 1), strict=False)

    def _count_lanes(self, machines: Indices, n_groups: int) -> int:
        """Return how many groups to solve at once: as many as can all keep their values."""
        problem = self._problem
        if problem.population is not None or not isinstance(problem.strategy, Machines):
            return 1
        n_rows = problem.strategy.code.count_rows(np.diff(problem.class_start))
        n_bytes = 4 * int((n_rows * self._widths)[machines].max())
        n_fitting = int((1 - _GATHERED_SHARE) * self._settings.cache_bytes / max(n_bytes, 1))
        return max(min(n_fitting, self._team.n_threads, n_groups), 1)

    def _solve_group(self, group: Sequence[int], room: int, deadline: float) -> list[Solution]:
        problem = self._problem
        features = [self._features_of(machine) for machine in group]
        gathered_bytes = _GATHERED_SHARE * room
        if problem.population is None:
            ask = self._held_rows(group, int(room - gathered_bytes)).ask
        else:
            ask, gathered_bytes = problem.population.ask, min(gathered_bytes, _MOST_SENT_BYTES)

        solutions: list[Solution] = []
        for index, parent in enumerate(problem.parents):
            guess = problem.initial_weights
            if parent >= 0:
                guess = with_intercepts(solutions[parent].coef, solutions[parent].intercept)
            elif guess is not None and isinstance(problem.strategy, Machines):
                guess = guess[list(group)]
            variant = problem.variant(index, None)
            posing = Posing(
                variant,
                guess,
                self._n_columns,
                gathered_bytes / len(group),
                deadline,
                self._solve_linear,
                self._settings,
                self._team,
            )
            run = partial(_in_shared_passes, posing, partial(ask, costs=variant.costs[0]))
            if isinstance(problem.strategy, Machines):
                solvers = map(posing.two_class, group, range(len(group)), features, strict=True)
                solutions.append(stack_outputs(run(list(solvers))))
            else:
                solutions.append(posing.joint(features[0], run))
        return solutions

    def _held_rows(self, group: Sequence[int], room: int) -> HeldRows:
        problem, starts = self._problem, self._problem.class_start
        places = np.arange(len(problem.rows))
        if isinstance(problem.strategy, Machines) and problem.is_pairwise:
            pair = problem.strategy.code.classes[group[0]]
            places = np.concatenate([places[starts[c] : starts[c + 1]] for c in pair])
        return HeldRows(problem, places, room, self._team)


def _in_shared_passes(
    posing: Posing, ask: Callable[[Sequence[Question]], list[Any]], solvers: list[Asking[Solution]]
) -> list[Solution]:
    """Run the solvers side by side, with one pass for the questions of them all."""
    answers: dict[int, Any] = dict.fromkeys(range(len(solvers)))
    solutions = {}
    while True:
        questions = {}
        for place, answer in answers.items():
            try:
                questions[place] = solvers[place].send(answer)
            except StopIteration as finished:
                solutions[place] = finished.value
        if not questions:
            return [solutions[place] for place in range(len(solvers))]
        posing.note_progress()
        answers = dict(zip(questions, ask(list(questions.values())), strict=True))
