"""Solve a path for several folds at once, so that each kernel value is computed once."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from mlsvm._data.objects import take_rows
from mlsvm._estimators.multilabel import LabelSets
from mlsvm._estimators.training import Training
from mlsvm._native.team import Team
from mlsvm._search.dataset import Dataset, Fold, count_rows
from mlsvm._search.plan import GridPath
from mlsvm._solvers.problem import Problem, Solution
from mlsvm._solvers.solutions import renumber_rows
from mlsvm._typing import Indices

_BYTES_PER_COEFFICIENT = 12  # a float64 and its index
_BYTES_PER_VALUE = 4  # the cache holds float32 where it can
_SHARE_OF_ROWS_NEEDED = 0.75  # of a fold's, by the support vectors of any fold at any C


def solve_together(
    path: GridPath, data: Dataset, folds: Sequence[Fold], team: Team
) -> dict[int, list[Solution]]:
    """Solve as one problem the folds that can be, and return their solutions by fold number.

    A fold is then a set of costs that are zero outside its training rows. Those rows cannot touch
    its optimum, so nothing leaks, even though it starts from another fold's solution.
    """
    members: dict[int, Problem] = {}
    leader, n_bytes = None, 0
    for fold in folds:
        training = path.pose(data.part(fold.train), team)
        problem = replace(training.problem, X=None, rows=fold.train[training.problem.rows])
        training = replace(training, problem=problem)  # lets the fold's copy of X go
        n_bytes += _BYTES_PER_COEFFICIENT * problem.costs.size * problem.n_classes
        if n_bytes > training.settings.cache_bytes or isinstance(training.targets, LabelSets):
            break  # the solutions might not fit, or the rows are grouped by more than one label
        if not fits_cache(training, team.n_threads):
            break  # no value would last until the next fold, and the rows would only be longer
        leader = leader or training
        if _has_same_classes(training, leader) and np.bincount(problem.rows).max() == 1:
            members[fold.number] = problem
    if leader is None or len(members) < 2:
        return {}

    n_samples = count_rows(data.X)
    merged = _merge(list(members.values()), n_samples)
    X = leader.read(take_rows(data.X, merged.rows))  # rows that no fold trains on may be invalid
    together = replace(leader, problem=replace(merged, X=X, rows=np.arange(len(merged.rows))))
    solutions = iter(together.solve(team))
    solved = {}
    for number, problem in members.items():
        places = _places(problem.rows, n_samples)[merged.rows]
        solved[number] = [
            renumber_rows(next(solutions), places, len(problem.rows)) for _ in problem.costs
        ]
    return solved


def fits_cache(training: Training, n_threads: int) -> bool:
    """Return whether the cache is likely to keep all the kernel rows that the machines need."""
    sizes, n_at_once = np.diff(training.problem.class_start), 1
    if training.problem.is_pairwise:
        sizes, n_at_once = np.sort(sizes)[-2:], min(n_threads, training.problem.n_problems)
    n_bytes = n_at_once * _BYTES_PER_VALUE * _SHARE_OF_ROWS_NEEDED * int(sizes.sum()) ** 2
    return n_bytes <= training.settings.cache_bytes


def _has_same_classes(a: Training, b: Training) -> bool:
    return np.array_equal(
        a.targets.classes[a.targets.trained], b.targets.classes[b.targets.trained]
    )


def _places(rows: Indices, n_samples: int) -> Indices:
    """Return each sample's place among `rows`, or -1."""
    places = np.full(n_samples, -1)
    places[rows] = np.arange(len(rows))
    return places


def _merge(problems: list[Problem], n_samples: int) -> Problem:
    """Return one problem with all their sets of costs. Their rows are of the same samples."""
    labels = np.full(n_samples, -1)
    for problem in problems:
        labels[problem.rows] = problem.labels
    rows = labels.argsort(kind="stable")[np.count_nonzero(labels < 0) :]
    class_start = labels[rows].searchsorted(np.arange(problems[0].n_classes + 1))
    places = _places(rows, n_samples)

    costs = np.zeros((sum(len(problem.costs) for problem in problems), len(rows)))
    parents: list[int] = []
    last_root = -1
    for problem in problems:
        root = len(parents)
        costs[root : root + len(problem.costs), places[problem.rows]] = problem.costs
        parents += [last_root if parent < 0 else root + parent for parent in problem.parents]
        last_root = root
    return replace(
        problems[0], rows=rows, class_start=class_start, costs=costs, parents=tuple(parents)
    )
