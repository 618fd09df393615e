"""Train a joint machine when its costs, as a fold's may, leave whole classes out."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array

from mlsvm._solvers.problem import Problem, Solution
from mlsvm._solvers.status import Status


def solve_without_absent_classes(
    solve: Callable[[Problem], Solution], problem: Problem, n_features: int
) -> Solution:
    """Score the absent classes -1. They never win, since the others' scores sum to zero."""
    is_present = np.maximum.reduceat(problem.costs[0], problem.class_start[:-1]) > 0
    if is_present.all():
        return solve(problem)

    (classes,) = is_present.nonzero()
    if len(classes) < 2:
        zeros = np.zeros(len(classes))
        solution = Solution(
            csr_array((len(classes), len(problem.rows))),
            zeros,
            zeros,
            n_iter=np.ones(1, np.int64),
            duality_gap=np.zeros(1),
            status=np.full(1, Status.CONVERGED, np.int8),
            coef=np.zeros((len(classes), n_features)),
        )
    else:  # the absent rows join a neighbouring class, where they still cost nothing
        class_start = np.r_[0, problem.class_start[classes[1:]], len(problem.rows)]
        initial = None if problem.initial is None else problem.initial[classes]
        solution = solve(replace(problem, class_start=class_start, initial=initial))

    spread = csr_array(np.eye(problem.n_classes)[:, classes])
    return replace(
        solution,
        dual_coef=(spread @ solution.dual_coef).sorted_indices(),
        intercept=spread @ solution.intercept - ~is_present,
        squared_norm=spread @ solution.squared_norm,
        coef=spread @ solution.coef,
    )
