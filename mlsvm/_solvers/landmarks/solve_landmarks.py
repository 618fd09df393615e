"""Solve a `Problem` over its landmarks: in memory where that is quick, and else by passes."""

from dataclasses import replace

import numpy as np

from mlsvm._kernels.feature_maps import span_of
from mlsvm._kernels.kernel import Kernel
from mlsvm._native.team import Team
from mlsvm._solvers.choice import suits_streaming
from mlsvm._solvers.deadlines import share_of_time
from mlsvm._solvers.landmarks.own_values import OwnValues, PairValues, bytes_to_keep
from mlsvm._solvers.landmarks.pair_landmarks import landmarks_of_pairs
from mlsvm._solvers.landmarks.small_pairs import train_pairs
from mlsvm._solvers.problem import Landmarks, Machines, Problem, Settings, Solution
from mlsvm._solvers.solutions import stack_outputs, take_outputs
from mlsvm._solvers.stopping import gap_to_aim_at
from mlsvm._solvers.streaming.gathering import SolveLinear
from mlsvm._solvers.streaming.posing import Features
from mlsvm._solvers.streaming.solve_streamed import StreamedSolver, stream_all_machines
from mlsvm._typing import Floats, Indices

_ROWS_PER_TASK = 1024  # enough for BLAS to reach its speed


def solve_with_landmarks(
    solve_linear: SolveLinear, problem: Problem, settings: Settings, team: Team
) -> list[Solution]:
    """Return a solution for each set of costs, whose `coef` is over the landmarks."""
    assert problem.landmarks is not None
    solve = _solve_pairs if problem.is_pairwise else _solve_on_one_map
    return solve(solve_linear, problem, problem.landmarks, settings, team)


def _features_over(landmarks: Landmarks, listed: Indices, team: Team) -> Features:
    places, whitening = span_of(landmarks.points.take(listed), team)
    points = landmarks.points.take(listed[places])
    return Features(points, whitening, points.width, listed[places])


def _solve_on_one_map(
    solve_linear: SolveLinear,
    problem: Problem,
    landmarks: Landmarks,
    settings: Settings,
    team: Team,
) -> list[Solution]:
    n_landmarks, n_rows = len(landmarks.owners), len(problem.rows)
    features = _features_over(landmarks, np.arange(n_landmarks), team)
    width = features.feature_map.width
    n_outputs = 1 if isinstance(problem.strategy, Machines) else problem.n_classes
    if problem.population or suits_streaming(n_rows, width, n_outputs, settings.cache_bytes):
        return stream_all_machines(problem, features, n_landmarks, solve_linear, settings, team)

    mapped = _map_rows(problem, features, team)
    linear = replace(
        problem, X=mapped, kernel=Kernel("linear"), rows=np.arange(n_rows), landmarks=None
    )
    solutions = solve_linear(linear, settings, team)
    return [replace(one, coef=features.place(one.coef, n_landmarks)) for one in solutions]


def _map_rows(problem: Problem, features: Features, team: Team) -> Floats:
    def map_some(start: int) -> None:
        some = slice(start, start + _ROWS_PER_TASK)
        values = features.feature_map.values(problem.X, problem.rows[some], team, single=False)
        mapped[some] = features.whitening.features(values)

    mapped = np.empty((len(problem.rows), features.feature_map.width))
    team.map(map_some, range(0, len(mapped), _ROWS_PER_TASK))
    return mapped


def _solve_pairs(
    solve_linear: SolveLinear,
    problem: Problem,
    landmarks: Landmarks,
    settings: Settings,
    team: Team,
) -> list[Solution]:
    assert isinstance(problem.strategy, Machines)
    lists = landmarks_of_pairs(problem)
    widths = np.diff(lists[0])
    n_rows = problem.strategy.code.count_rows(np.diff(problem.class_start))
    # The small pairs share two copies of the rows: by class, and in the form that the kernel needs.
    copied_bytes = 16 * problem.X.size * (problem.kernel.family is not None)
    room = 0 if problem.population else settings.cache_bytes - copied_bytes
    is_streamed = suits_streaming(n_rows, widths.clip(1), 1, room / team.n_threads)
    (small,), (streamed,) = np.nonzero(~is_streamed), np.nonzero(is_streamed)

    parts = []
    if len(small):
        work = n_rows * widths + 1
        with share_of_time(team, work[small].sum() / work.sum()):
            parts.append(_solve_small_pairs(problem, landmarks, small, lists, settings, team))
    if len(streamed):
        parts.append(
            _solve_streamed_pairs(solve_linear, problem, landmarks, streamed, lists, settings, team)
        )
    if len(parts) == 1:
        return parts[0]
    places = np.arange(len(widths))
    places[streamed] = len(widths) + np.arange(len(streamed))
    return [take_outputs(stack_outputs(both), places) for both in zip(*parts, strict=True)]


def _solve_streamed_pairs(
    solve_linear: SolveLinear,
    problem: Problem,
    landmarks: Landmarks,
    machines: Indices,
    lists: tuple[Indices, Indices],
    settings: Settings,
    team: Team,
) -> list[Solution]:
    starts, listed = lists
    n_kept = bytes_to_keep(problem, landmarks, settings.cache_bytes) if len(machines) > 2 else 0
    own = OwnValues(problem, landmarks, team) if n_kept else None
    settings = replace(settings, cache_bytes=settings.cache_bytes - n_kept)

    def features_of(machine: int) -> Features:
        features = _features_over(landmarks, listed[starts[machine] : starts[machine + 1]], team)
        if own is None:
            return features
        return replace(features, feature_map=PairValues(features.columns, own))

    n_landmarks, widths = len(landmarks.owners), np.diff(starts)
    solver = StreamedSolver(problem, features_of, widths, n_landmarks, solve_linear, settings, team)
    return solver.solve(machines)


def _solve_small_pairs(
    problem: Problem,
    landmarks: Landmarks,
    machines: Indices,
    lists: tuple[Indices, Indices],
    settings: Settings,
    team: Team,
) -> list[Solution]:
    if problem.kernel.family is not None:  # each pair reads its rows, many times quicker in order
        problem = replace(problem, X=problem.X[problem.rows], rows=np.arange(len(problem.rows)))
    basis = landmarks.points.basis
    grams = basis.gram(team, False), basis.gram_with(problem.X, team, False, as_sources=False)
    n_values = len(problem.rows) * np.diff(lists[0]).mean()
    aim = gap_to_aim_at(settings.tol, n_values, problem.n_classes)
    solutions: list[Solution] = []
    for index, parent in enumerate(problem.parents):
        part = problem.variant(
            index, solutions[parent].dual_coef if parent >= 0 else problem.initial
        )
        solutions.append(train_pairs(part, machines, lists, grams, settings, aim, team))
    return solutions
