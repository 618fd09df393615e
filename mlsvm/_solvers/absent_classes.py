"""A joint machine's costs, as a fold's may, can leave whole classes out."""

from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array

from mlsvm._solvers.problem import Solution
from mlsvm._solvers.status import Status
from mlsvm._typing import Floats, Indices


def present_classes(costs: Floats, class_start: Indices) -> Indices:
    """Return the classes that have a row of positive cost."""
    return np.flatnonzero(np.maximum.reduceat(costs, class_start[:-1]))


def no_machine(n_classes: int, n_rows: int) -> Solution:
    """Return the solution for fewer than two classes, which scores zero."""
    return Solution(
        dual_coef=csr_array((n_classes, n_rows)),
        intercept=np.zeros(n_classes),
        squared_norm=np.zeros(n_classes),
        n_iter=np.ones(1, np.int64),
        duality_gap=np.zeros(1),
        status=np.full(1, Status.CONVERGED, np.int8),
    )


def with_all_classes(solution: Solution, classes: Indices, n_classes: int) -> Solution:
    """Score the absent classes -1. They never win, since the others' scores sum to zero."""
    if len(classes) == n_classes:
        return solution
    spread = csr_array(np.eye(n_classes)[:, classes])
    return replace(
        solution,
        dual_coef=(spread @ solution.dual_coef).sorted_indices(),
        intercept=spread @ solution.intercept - (spread.sum(axis=1) == 0),
        squared_norm=spread @ solution.squared_norm,
        coef=None if solution.coef is None else spread @ solution.coef,
    )
