"""Solve for the linear kernel on rows that stay where they are."""

from typing import Any

import numpy as np
from scipy.sparse import csr_array, issparse

from mlsvm._data.centre import dense_centre, sparse_centre
from mlsvm._kernels.feature_maps import CentredRows, Whitening
from mlsvm._native.team import Team
from mlsvm._solvers.problem import Problem, Settings, Solution, with_intercepts
from mlsvm._solvers.streaming.gathering import SolveLinear
from mlsvm._solvers.streaming.posing import Features
from mlsvm._solvers.streaming.solve_streamed import stream_all_machines


def solve_population(
    solve_linear: SolveLinear, problem: Problem, settings: Settings, team: Team
) -> list[Solution]:
    """Return a solution for each set of costs, with `coef` as the linear solvers give it."""
    X, n_features = problem.X, problem.X.shape[1]
    centre: Any = (sparse_centre if issparse(X) else dense_centre)(X, problem.rows)
    centre = centre if problem.fit_intercept else 0 * centre
    origin = centre.toarray()[0] if issparse(X) else centre

    def from_centre(guess: csr_array) -> csr_array:
        return with_intercepts(guess[:, :-1], guess @ np.append(origin, 1))

    problem = problem.with_guesses(from_centre)
    row_size = problem.n_values / len(problem.rows)
    features = Features(CentredRows(centre), Whitening(), row_size, np.arange(n_features))
    solutions = stream_all_machines(problem, features, n_features, solve_linear, settings, team)
    for solution in solutions:
        solution.intercept -= solution.coef @ origin
        if not (issparse(X) and problem.is_pairwise):
            solution.coef = solution.coef.toarray()
    return solutions
