"""Solve a `Problem` with the linear kernel."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import issparse

from mlsvm._native.team import Team
from mlsvm._solvers.absent_classes import no_machine, present_classes, with_all_classes
from mlsvm._solvers.joint.formulation import Formulation
from mlsvm._solvers.linear.design import Samples
from mlsvm._solvers.linear.joint_machine import train_joint
from mlsvm._solvers.linear.machines import train_machines
from mlsvm._solvers.linear.sparse_columns import SparseColumns
from mlsvm._solvers.problem import Machines, Problem, Solution
from mlsvm._solvers.problem import Settings as Limits
from mlsvm._typing import Indices, Matrix

METHODS = ("dca", "newton")

# A relative gap pins the scores down less than SMO's rule does. With so few values, where more
# digits take no time that anyone would notice, the solvers aim that much lower.
SMALL_PROBLEM = 50_000
_FEW_CLASSES = 10  # beyond which each value costs more time
_EXTRA_ACCURACY = 1e-4
_SMALLEST_GAP = 1e-12


@dataclass(frozen=True)
class Settings:
    """How `Rounds` solves: it stops at a gap of `aim`, and is content with `tol`."""

    method: str
    tol: float
    aim: float
    max_iter: int
    seed: int


def solve(
    X: Matrix,
    problem: Problem,
    model: Machines | Formulation,
    limits: Limits,
    team: Team,
    method: str,
) -> list[Solution]:
    """Train a reduction's machines, or a joint machine, for each set of costs."""
    settings = _settings(X, problem, limits, method)

    def train(samples: Samples, variant: Problem) -> Solution:
        if isinstance(model, Machines):
            return train_machines(samples, variant, model, settings, team)
        classes = present_classes(variant.costs[0], variant.class_start)
        if len(classes) < 2:
            solution = no_machine(len(classes), len(variant.rows))
            solution.coef = np.zeros((len(classes), samples.n_features))
        else:
            solution = train_joint(samples, _with_only(classes, variant), model, settings, team)
        return with_all_classes(solution, classes, variant.n_classes)

    return _solve_variants(train, X, problem, team)


def _with_only(classes: Indices, problem: Problem) -> Problem:
    """Put the other classes' rows in a neighbouring class, where they still cost nothing."""
    class_start = np.r_[0, problem.class_start[classes[1:]], len(problem.rows)]
    initial = None if problem.initial is None else problem.initial[classes]
    return replace(problem, class_start=class_start, initial=initial)


def count_values(X: Matrix, problem: Problem) -> int:
    """Return how many values the problem's rows store."""
    if isinstance(X, np.ndarray):
        return len(problem.rows) * X.shape[1]
    return int(np.diff(X.indptr)[problem.rows].sum())


def _settings(X: Matrix, problem: Problem, limits: Limits, method: str) -> Settings:
    is_small = count_values(X, problem) * max(1, problem.n_classes / _FEW_CLASSES) <= SMALL_PROBLEM
    aim = limits.tol * (_EXTRA_ACCURACY if is_small else 1)
    tol, aim = max(limits.tol, _SMALLEST_GAP), max(aim, _SMALLEST_GAP)
    return Settings(method, tol, aim, limits.max_iter, limits.seed)


def _solve_variants(
    train: Callable[[Samples, Problem], Solution], X: Matrix, problem: Problem, team: Team
) -> list[Solution]:
    """Solve for each set of costs after its parent, and side by side where they are unrelated."""
    rows = np.ascontiguousarray(problem.rows, np.intp)
    columns = SparseColumns(X, problem.rows, problem.fit_intercept) if issparse(X) else None
    samples = Samples(columns.X, np.arange(len(problem.rows))) if columns else Samples(X, rows)
    solutions: dict[int, Solution] = {}

    def solve_variant(index: int) -> Solution:
        parent = problem.parents[index]
        initial = problem.initial if parent < 0 else solutions[parent].dual_coef
        variant = replace(problem, costs=problem.costs[index, None], parents=(-1,), initial=initial)
        solution = train(samples, variant)
        return columns.restore(solution) if columns else solution

    ready = [-1]
    while ready := [index for index, parent in enumerate(problem.parents) if parent in ready]:
        solutions.update(zip(ready, team.map(solve_variant, ready), strict=True))
    return [solutions[index] for index in range(len(solutions))]
