"""Compute each kernel value once: for all the folds of a path, and for all of its Cs."""

import copy
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from mlsvm._data.objects import take_rows
from mlsvm._estimators.predictor import RawScores
from mlsvm._estimators.samples import read_samples
from mlsvm._estimators.targets import Targets
from mlsvm._estimators.training import Training
from mlsvm._kernels.basis import make_basis
from mlsvm._kernels.expansion import KernelExpansion
from mlsvm._model.decoders import split_rows
from mlsvm._native.team import Team
from mlsvm._search.data import Data, Fold, count_rows
from mlsvm._search.plan import Path
from mlsvm._solvers.problem import Problem, Solution
from mlsvm._solvers.solutions import renumber_rows, stack_outputs
from mlsvm._typing import Floats, Indices

_BYTES_PER_COEFFICIENT = 12
_BYTES_PER_VALUE = 4
_SHARE_OF_ROWS_NEEDED = 0.75  # of a fold's, by the support vectors of any fold at any C

# What a kernel value costs, in terms of adding it to a score.
_SUMS_PER_FORMULA = 4
_SUMS_PER_FEATURE = 0.25


def prepare(path: Path, train: Data, team: Team) -> Training:
    model = path.model._copy(fitted=False)
    model.random_state = copy.deepcopy(model.random_state)  # every fold draws as a clone would
    return model._prepare(train.X, train.y, path.Cs, team, **train.fit_params)


def solve_together(
    path: Path, data: Data, folds: Sequence[Fold], team: Team
) -> dict[int, list[Solution]]:
    """Solve as one problem the folds that can be, and return their solutions by fold number.

    A fold is then a set of costs that are zero outside its training rows. Those rows cannot touch
    its optimum, so nothing leaks, even though it starts from another fold's solution.
    """
    members: dict[int, Problem] = {}
    leader, n_bytes = None, 0
    for fold in folds:
        training = prepare(path, data.part(fold.train), team)
        training = replace(training, X=None, problem=replace(training.problem, X=None))
        problem = replace(training.problem, X=None, rows=fold.train[training.problem.rows])
        n_bytes += _BYTES_PER_COEFFICIENT * problem.costs.size * problem.n_classes
        if n_bytes > training.limits.cache_bytes or type(training.targets) is not Targets:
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
    X = take_rows(data.X, merged.rows)  # rows that no fold trains on need not be valid
    X = read_samples(leader.model, X, leader.kernel.function, reset=False)
    together = replace(leader, X=X, problem=replace(merged, X=X, rows=np.arange(len(merged.rows))))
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
        sizes, n_at_once = np.sort(sizes)[-2:], min(n_threads, training.model._count_outputs())
    n_bytes = n_at_once * _BYTES_PER_VALUE * _SHARE_OF_ROWS_NEEDED * int(sizes.sum()) ** 2
    return n_bytes <= training.limits.cache_bytes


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


def score_together(training: Training, solutions: list[Solution], X: Any, team: Team) -> list[Any]:
    """Return what each C's model should predict from: its raw scores for X, or just X."""
    n_models, n_outputs = len(training.Cs), len(solutions[0].intercept)
    n_bytes = 8 * n_models * n_outputs * count_rows(X)
    if n_models == 1 or solutions[0].coef is not None or n_bytes > training.limits.cache_bytes:
        return [X] * n_models

    stacked = stack_outputs(solutions[:: len(solutions) // n_models])  # not calibration's folds
    (support, dual_coef), kernel = stacked.support(), training.kernel
    if not callable(kernel.function):
        features_per_row = training.X.size / training.X.shape[0]
        sums_per_value = _SUMS_PER_FORMULA + _SUMS_PER_FEATURE * features_per_row
        if dual_coef.nnz > sums_per_value * len(support) * n_models:
            return [X] * n_models  # of many pairs, `predict` needs only a few for each row

    basis = make_basis(kernel, training.X, training.problem.rows[support])
    expansion = KernelExpansion(basis, dual_coef, stacked.intercept)
    tolerance = training.limits.tol / _noise_per_bound(dual_coef)

    X = read_samples(training.model, X, kernel.function, reset=False)
    scores = np.empty((expansion.n_outputs, X.shape[0])).T
    for rows in split_rows(X, X.shape[0], expansion.values_per_row):
        scores[rows] = _scores_within(tolerance, expansion, X[rows], team)
    return [RawScores(part) for part in np.split(scores, n_models, axis=1)]


def _noise_per_bound(dual_coef: Any) -> float:
    """Return the share of the bound on a score's error that independent roundings can reach.

    The bound has all errors aligned, at twice their typical size. This is four deviations.
    """
    if not dual_coef.nnz:
        return 1.0
    starts = dual_coef.indptr[:-1][np.diff(dual_coef.indptr) > 0]
    longest = np.sqrt(np.add.reduceat(dual_coef.data**2, starts).max())
    heaviest = np.add.reduceat(np.abs(dual_coef.data), starts).max()
    return min(1.0, 2 * longest / heaviest)


def _scores_within(tolerance: float, expansion: KernelExpansion, X: Any, team: Team) -> Floats:
    """Score in float32, and again in float64 the rows whose bound on the error is too large."""
    scores, bounds = expansion.rough_scores(X, team)
    (doubtful,) = np.nonzero(np.broadcast_to(bounds, len(scores)) > tolerance)
    if len(doubtful):
        scores[doubtful] = expansion.scores(X[doubtful], team)
    return scores
