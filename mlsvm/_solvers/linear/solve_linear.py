"""Solve a `Problem` with the linear kernel, for each of its sets of costs."""

from dataclasses import replace
from functools import partial

import numpy as np
from scipy.sparse import issparse

from mlsvm._data.centre import MOSTLY_STORED, less_centre, sparse_centre
from mlsvm._data.columns import count_by_column
from mlsvm._data.rows import Rows
from mlsvm._data.used_columns import UsedColumns
from mlsvm._native.team import Team
from mlsvm._solvers.linear.joint_machine import train_joint
from mlsvm._solvers.linear.machines import train_machines
from mlsvm._solvers.present_classes import solve_present_classes
from mlsvm._solvers.problem import Machines, Problem, Settings, Solution
from mlsvm._solvers.stopping import gap_to_aim_at

_SHORT_ROW = 32  # dense rows with no more features are much quicker to read in order than scattered


def solve_linear(problem: Problem, settings: Settings, team: Team) -> list[Solution]:
    """Solve for each set of costs after its parent, and side by side where they are unrelated."""
    aim = gap_to_aim_at(settings.tol, problem.n_values, problem.n_classes)
    X, columns, centre = problem.X, None, None
    if issparse(X) or X.shape[1] <= _SHORT_ROW:
        X = X[problem.rows] if issparse(X) else X.take(problem.rows, axis=0)
        problem = replace(problem, rows=np.arange(len(problem.rows)))
    if issparse(X):
        counts = count_by_column(X)
        if 2 * np.count_nonzero(counts) < X.shape[1]:  # they would cost time in every pass
            columns = UsedColumns(X)
            X = columns.narrow(X)
        if problem.fit_intercept and counts.max() > MOSTLY_STORED * X.shape[0]:
            centre = sparse_centre(X, problem.rows)
            X = less_centre(X, centre)
    problem, rows = replace(problem, X=X), Rows(X, problem.rows)
    solutions: dict[int, Solution] = {}

    def solve_variant(index: int) -> Solution:
        parent = problem.parents[index]
        part = problem.variant(
            index, problem.initial if parent < 0 else solutions[parent].dual_coef
        )
        if isinstance(problem.strategy, Machines):
            solution = train_machines(rows, part, settings, aim, team)
        else:
            train = partial(train_joint, rows, problem.fit_intercept, settings, aim, team)
            solution = solve_present_classes(train, part)
        if solution.coef is None:  # there were too few classes to train on
            solution.coef = np.zeros((problem.n_classes, X.shape[1]))
        if centre is not None:
            solution.intercept -= solution.coef @ centre.toarray()[0]
        if columns is not None:
            solution.coef = columns.widen(solution.coef)
        return solution

    ready = [-1]
    while ready := [index for index, parent in enumerate(problem.parents) if parent in ready]:
        solutions.update(zip(ready, team.map(solve_variant, ready), strict=True))
    return [solutions[index] for index in range(len(solutions))]
