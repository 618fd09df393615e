"""Pose a joint machine for one set of costs, which may leave whole classes out, as a fold's can."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array

from mlsvm._losses.formulation import Formulation
from mlsvm._losses.objective import Objective
from mlsvm._solvers.problem import Problem, Solution
from mlsvm._solvers.stopping import Status
from mlsvm._typing import Floats


def solve_present_classes(
    train: Callable[[Objective, Floats | None], Solution], problem: Problem
) -> Solution:
    """Call `train` with the objective over the classes with any cost, and feasible multipliers.

    The others score -1. They never win, since the scores of the present classes sum to zero.
    """
    assert isinstance(problem.strategy, Formulation)
    (costs,) = problem.costs
    classes = np.flatnonzero(np.maximum.reduceat(costs, problem.class_start[:-1]))
    k = len(classes)
    if k < 2:
        zeros = csr_array((k, len(costs))), np.zeros(k), np.zeros(k)
        solution = Solution.of_joint(*zeros, n_iter=1, duality_gap=0, status=Status.CONVERGED)
    else:
        # The rows of an absent class join a neighbour, where they still cost nothing.
        labels = np.searchsorted(classes[1:], problem.labels, side="right")
        formulation = problem.strategy.simplest_form(k, is_hard=costs.max() == np.inf)
        if (matrix := problem.strategy.cost_matrix) is not None:
            formulation = formulation.with_cost_matrix(matrix[np.ix_(classes, classes)])
        objective = Objective(formulation, labels, np.where(costs == np.inf, 1, costs), k)
        guess = None
        if problem.initial is not None:
            guess = objective.feasible(objective.multipliers(problem.initial[classes].toarray().T))
        solution = train(objective, guess)
    if k == problem.n_classes:
        return solution

    spread = csr_array(np.eye(problem.n_classes)[:, classes])
    return replace(
        solution,
        dual_coef=(spread @ solution.dual_coef).sorted_indices(),
        intercept=spread @ solution.intercept - (spread.sum(axis=1) == 0),
        squared_norm=spread @ solution.squared_norm,
        coef=None if solution.coef is None else spread @ solution.coef,
    )
