"""Train a joint machine with a kernel, for each of a problem's sets of costs."""

from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array

from mlsvm._kernels.basis import Basis
from mlsvm._kernels.gram import Gram
from mlsvm._native.team import Team
from mlsvm._solvers.joint.ascent import Ascent
from mlsvm._solvers.joint.formulation import Formulation
from mlsvm._solvers.joint.rounds import Rounds
from mlsvm._solvers.precision import solve_in_rising_precision
from mlsvm._solvers.problem import Limits, Problem, Solution
from mlsvm._solvers.status import Status
from mlsvm._typing import Indices


def solve_joint(
    basis: Basis, problem: Problem, formulation: Formulation, limits: Limits, team: Team
) -> list[Solution]:
    """Return a `Solution` for each set of costs, with an output for each class."""
    solutions: dict[int, Solution] = {}

    def is_pending(variant: int) -> bool:
        return variant not in solutions or solutions[variant].status[0] == Status.NEEDS_FLOAT64

    def solve_pending(gram: Gram) -> bool:
        ascent = Ascent(gram, problem.fit_intercept, limits.cache_bytes)
        for variant in filter(is_pending, range(len(problem.costs))):
            solutions[variant] = _solve(ascent, problem, variant, formulation, limits, solutions)
            team.advance(not is_pending(variant))
        return any(map(is_pending, solutions))

    solve_in_rising_precision(basis, limits, team, solve_pending)
    return list(solutions.values())


def _solve(
    ascent: Ascent,
    problem: Problem,
    variant: int,
    formulation: Formulation,
    limits: Limits,
    solutions: dict[int, Solution],
) -> Solution:
    """Solve for one set of costs, over the classes that it leaves in."""
    costs = np.ascontiguousarray(problem.costs[variant])
    is_present = np.maximum.reduceat(costs, problem.class_start[:-1]) > 0
    classes = np.flatnonzero(is_present)
    if len(classes) < 2:
        return _with_all_classes(_no_machine(len(classes), len(costs)), classes, problem.n_classes)

    labels = np.maximum(np.cumsum(is_present) - 1, 0)[problem.labels]
    rounds = Rounds(ascent, formulation, labels, costs, limits)
    start = solutions.get(variant, solutions.get(problem.parents[variant]))
    guess = problem.initial if start is None else start.dual_coef
    if guess is not None:
        rounds.start_from(guess.toarray()[classes].T)
    if variant in solutions:  # steps taken in float32 count towards max_iter
        rounds.n_iter = solutions[variant].n_iter[0]
    solution = rounds.solution(rounds.run())
    return _with_all_classes(solution, classes, problem.n_classes)


def _no_machine(n_classes: int, n_rows: int) -> Solution:
    zeros, status = np.zeros(n_classes), np.full(1, Status.CONVERGED, np.int8)
    return Solution(
        csr_array((n_classes, n_rows)), zeros, zeros, np.zeros(1, np.int64), np.zeros(1), status
    )


def _with_all_classes(solution: Solution, classes: Indices, n_classes: int) -> Solution:
    """Score the absent classes -1. They never win, since the others' scores sum to zero."""
    if len(classes) == n_classes:
        return solution
    spread = csr_array(np.eye(n_classes)[:, classes])
    return replace(
        solution,
        dual_coef=(spread @ solution.dual_coef).sorted_indices(),
        intercept=spread @ solution.intercept - (spread.sum(axis=1) == 0),
        squared_norm=spread @ solution.squared_norm,
    )
