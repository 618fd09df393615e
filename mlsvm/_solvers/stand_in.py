"""Under a time limit, keep the model of a sample of the rows, in case the whole is cut short.

A dual solver takes the worst violators first. On noisy rows those are the noise, so until it is
nearly done its model can be far worse than one that a small sample gives at once. The sample's
multipliers are feasible for all the rows, and so a warm start can go on from them.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from mlsvm._kernels.kernel import Kernel
from mlsvm._native.team import Team
from mlsvm._solvers.deadlines import share_of_time, unfinished
from mlsvm._solvers.joint.formulation import Formulation
from mlsvm._solvers.problem import Machines, Problem, Solution
from mlsvm._solvers.solutions import expansion_over, mix_outputs, renumber_rows
from mlsvm._solvers.status import Status
from mlsvm._typing import Floats, Indices

type _Solver = Callable[[Problem, Machines | Formulation], Solution]

_GROWTH = 4  # from one sample to the next
_FEWEST_ROWS = 200
_FEWEST_ROWS_PER_CLASS = 4
_LEAST_STRIDE = 16  # so that a fit that has time enough loses little of it
_SAMPLES_SHARE = 0.15  # of the time, while the whole may yet be solved
_OUT_OF_REACH = 4  # times the time left, if time grew only in step with the rows
_SOLVERS_SHARE = 0.93  # the rest is for judging between two models
_NEAR_GAP = 0.1  # a machine that has come this far is better than any sample's
_JUDGED_ROWS = 512
_MOST_JUDGED_SCORES = 2**21


def solve_with_stand_in(
    solve: _Solver,
    kernel: Kernel,
    X: Any,
    problem: Problem,
    model: Machines | Formulation,
    team: Team,
) -> Solution:
    """Solve for one set of costs. Machines that are cut short are replaced if that is better."""
    stride = _first_stride(problem, model)
    if stride == 1:
        return solve(problem, model)
    time_before = team.time_left()
    with share_of_time(team, _SOLVERS_SHARE):
        best = _solve_sample(solve, problem, model, stride, team)
    while stride > 1 and Status.REACHED_MAX_TIME not in best.status:
        seconds, time_before = time_before - team.time_left(), team.time_left()
        if seconds > time_before:
            break
        is_in_reach = seconds * stride < _OUT_OF_REACH * time_before
        is_cheap = stride > _LEAST_STRIDE and _GROWTH * seconds < _SAMPLES_SHARE * time_before
        stride = 1 if is_in_reach and not is_cheap else stride // _GROWTH
        with share_of_time(team, _SOLVERS_SHARE):
            latest = _solve_sample(solve, problem, model, stride, team)
        is_far = (latest.status == Status.REACHED_MAX_TIME) & (latest.duality_gap > _NEAR_GAP)
        candidates = [mix_outputs(latest, unfinished(best), is_far), latest]
        if is_far.any():
            latest = min(
                candidates, key=lambda one: _mistakes(one, kernel, X, problem, model, team)
            )
        best = latest
    return best if stride == 1 else unfinished(best)


def _first_stride(problem: Problem, model: Machines | Formulation) -> int:
    """Return the step between the rows of the smallest sample, or 1 if there are too few."""
    n_strata = 1 if _has_a_class_for_each_row(problem, model) else problem.n_classes
    widest = len(problem.rows) // max(_FEWEST_ROWS, _FEWEST_ROWS_PER_CLASS * n_strata)
    return _GROWTH ** int(math.log(widest, _GROWTH)) if widest >= _LEAST_STRIDE else 1


def _has_a_class_for_each_row(problem: Problem, model: Machines | Formulation) -> bool:
    """Return whether the targets are multilabel, or as good as that."""
    has_code = isinstance(model, Machines) and model.code is not None
    return has_code and problem.n_classes == len(problem.rows)


def _solve_sample(
    solve: _Solver, problem: Problem, model: Machines | Formulation, stride: int, team: Team
) -> Solution:
    """Solve on one in `stride` of each class's rows."""
    if stride == 1:
        return solve(problem, model)
    n_rows = len(problem.rows)
    if _has_a_class_for_each_row(problem, model):
        assert isinstance(model, Machines) and model.code is not None
        chosen = np.arange(0, n_rows, stride)
        model, class_start = replace(model, code=model.code[chosen]), np.arange(len(chosen) + 1)
    else:
        place_in_class = np.arange(n_rows) - problem.class_start[problem.labels]
        chosen = np.flatnonzero(place_in_class % stride == 0)
        class_start = chosen.searchsorted(problem.class_start)
    sample = replace(
        problem,
        rows=problem.rows[chosen],
        class_start=class_start,
        costs=problem.costs.take(chosen, axis=1),
    )
    solution = solve(sample, model)
    team.advance(-int(np.sum(solution.status != Status.REACHED_MAX_TIME)))  # no progress
    return renumber_rows(solution, chosen, n_rows)


def _mistakes(
    solution: Solution,
    kernel: Kernel,
    X: Any,
    problem: Problem,
    model: Machines | Formulation,
    team: Team,
) -> float:
    """Return the cost of the mistakes on some rows, drawn so that few are in any sample."""
    n_judged = min(_JUDGED_ROWS, 1 + _MOST_JUDGED_SCORES // len(solution.intercept))
    judged = np.random.default_rng(0).integers(len(problem.rows), size=n_judged)
    expansion = expansion_over(solution, kernel, X, problem.rows)
    scores, _ = expansion.rough_scores(X[problem.rows[judged]], team)
    labels, costs = problem.labels[judged], np.nan_to_num(problem.costs[0, judged], posinf=1)
    if isinstance(model, Formulation):
        return float(costs @ (scores.argmax(axis=1) != labels))
    sides = _sides(model, labels, problem.n_classes)
    return float(costs @ ((sides != 0) & (sides * scores <= 0)).sum(axis=1))


def _sides(machines: Machines, labels: Indices, n_classes: int) -> Floats:
    if machines.code is not None:
        return machines.code[labels].astype(float)
    first, second = np.triu_indices(n_classes, 1)
    return (labels[:, None] == first).astype(float) - (labels[:, None] == second)
