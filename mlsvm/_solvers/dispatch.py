"""Choose a solver for a problem, and run it."""

import copy
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.sparse import issparse

from mlsvm._kernels.basis import FormulaBasis, make_basis
from mlsvm._kernels.kernel import Kernel
from mlsvm._native.team import Team
from mlsvm._solvers.deadlines import solve_first_then_rest
from mlsvm._solvers.joint.formulation import Formulation
from mlsvm._solvers.joint.solve import solve_joint
from mlsvm._solvers.linear import solve as linear
from mlsvm._solvers.narrowing import NEWTON_WIDTHS, ROUGH_WIDTH, solve_or_narrow
from mlsvm._solvers.problem import Machines, Problem, Settings, Solution
from mlsvm._solvers.smo.trainer import solve_machines
from mlsvm._solvers.stand_in import solve_with_stand_in
from mlsvm._solvers.status import Status
from mlsvm._typing import Floats

LINEAR_SOLVERS = linear.METHODS
SOLVERS = ("auto", "smo", *LINEAR_SOLVERS)

# When "auto" tries SMO on the linear kernel, and how.
_FEW_ROWS = 3000
_FEW_JOINT_ROWS = 300
_FEW_ROWS_PER_FEATURE = 24
_ROWS_WORTH_FEW_PASSES = 100
_VIOLATION_PER_GAP = 1e-5  # where C is large for the data, a small violation is a large gap
_MOST_UPDATES = 100 * _FEW_ROWS


def solve(problem: Problem, settings: Settings, team: Team) -> list[Solution]:
    """Return a solution for each of the problem's sets of costs, with `coef` if it is linear."""

    def solve_in_time(part: Problem) -> list[Solution]:
        if len(part.costs) > 1 or part.initial is not None:
            return _solve(part, settings, team)
        return [solve_with_stand_in(lambda rows: _solve(rows, settings, team)[0], part, team)]

    if team.deadline == np.inf:
        return _solve(problem, settings, team)
    return solve_first_then_rest(solve_in_time, problem, team)


def _solve(problem: Problem, limits: Settings, team: Team) -> list[Solution]:
    kernel, model, solver = problem.kernel, problem.strategy, limits.solver
    if isinstance(model, Machines):
        count = model.code.n_machines
        model = copy.copy(model)
        vars(model).update(
            code=None if problem.is_pairwise else model.code.matrix(), count=lambda _: count
        )
    if kernel.function != "linear":
        return _solve_with_kernel(kernel, problem.X, problem, model, limits, team)

    def solve_linear(problem: Problem) -> list[Solution]:
        X = problem.X
        if solver == "smo":
            return _solve_with_kernel(kernel, X, problem, model, limits, team)
        if solver == "auto" and limits.max_iter < 0 and _suits_smo(X, problem, model):
            return _solve_by_smo_first(kernel, X, problem, model, limits, team)
        return linear.solve(X, problem, model, limits, team, solver)

    widths = (*(NEWTON_WIDTHS if solver in ("auto", "newton") else ()), ROUGH_WIDTH)
    return solve_or_narrow(solve_linear, problem, widths, limits.tol, team)


def _suits_smo(X: Any, problem: Problem, model: Machines | Formulation) -> bool:
    """Return whether each machine's kernel matrix costs less than the passes that it saves."""
    counts = np.sort(np.diff(problem.class_start))
    is_small = linear.count_values(X, problem) <= linear.SMALL_PROBLEM
    if isinstance(model, Formulation):  # with more weights than rows, Newton's steps are dear
        n_weights = problem.n_classes * X.shape[1]
        return is_small and len(problem.rows) <= min(n_weights, _FEW_JOINT_ROWS)
    n_rows = int(counts[-2:].sum() if model.code is None else counts.sum())
    if issparse(X) or n_rows > min(_FEW_ROWS, _FEW_ROWS_PER_FEATURE * X.shape[1]):
        return False
    n_sharing = 1 if model.code is None else model.code.shape[1]
    is_cheap = is_small or n_rows <= _ROWS_WORTH_FEW_PASSES * n_sharing
    return is_cheap or not _needs_few_passes(X, problem)


def _needs_few_passes(X: Floats, problem: Problem) -> bool:
    """Return whether no single row can sway the weights much, as with rows of unit length."""
    sample = X[problem.rows[:: 1 + len(problem.rows) // 16]].astype(float)
    if problem.fit_intercept:
        sample -= sample.mean(axis=0)
    return bool(np.vdot(sample, sample) / len(sample) < 2 / problem.costs.max())


def _solve_by_smo_first(
    kernel: Kernel,
    X: Any,
    problem: Problem,
    model: Machines | Formulation,
    limits: Settings,
    team: Team,
) -> list[Solution]:
    """Hold SMO to the linear solvers' duality gap, and let them finish where it falls short."""
    trial = replace(limits, tol=limits.tol * _VIOLATION_PER_GAP, max_iter=_MOST_UPDATES)
    solutions = _solve_with_kernel(kernel, X, problem, model, trial, team)
    for index, solution in enumerate(solutions):
        if Status.REACHED_MAX_TIME in solution.status:
            continue
        costs = problem.costs[index, None]
        if solution.status.any() or not np.all(_worst_gaps(solution, costs) <= limits.tol):
            rest = replace(problem, costs=costs, parents=(-1,), initial=solution.dual_coef)
            team.advance(-len(solution.status))
            (solutions[index],) = linear.solve(X, rest, model, limits, team, "auto")
    return solutions


def _worst_gaps(solution: Solution, costs: Floats) -> Floats:
    """Add to each gap what a huge cost can make of the rounding errors in the margins."""
    rounding = 1e-14 * costs.max(where=np.isfinite(costs), initial=0)
    dual = solution.dual_coef
    trained = np.diff(dual.indptr) > 0
    largest = np.maximum.reduceat(np.abs(dual.data), dual.indptr[:-1][trained])
    gaps = np.broadcast_to(solution.duality_gap, trained.shape)  # a joint machine has only one
    return gaps[trained] + rounding / largest


def _solve_with_kernel(
    kernel: Kernel,
    X: Any,
    problem: Problem,
    model: Machines | Formulation,
    limits: Settings,
    team: Team,
) -> list[Solution]:
    basis = make_basis(kernel, X, problem.rows, any_origin=problem.fit_intercept)
    if isinstance(model, Formulation):
        solutions = solve_joint(basis, problem, model, limits, team)
    else:
        solutions = solve_machines(basis, problem, model, limits, team)
    if kernel.function == "linear":
        assert isinstance(basis, FormulaBasis)
        are_pairs = isinstance(model, Machines) and model.code is None
        for solution in solutions:
            _add_weights(solution, basis, team, keep_sparse=are_pairs)
    return solutions


def _add_weights(solution: Solution, basis: FormulaBasis, team: Team, keep_sparse: bool) -> None:
    """Derive `coef` from the dual, and move the intercept from the basis's centre to the origin."""
    support, dual_coef = solution.support()
    coef = basis.combine(dual_coef, support, team)
    shift = coef @ basis.centre.T
    solution.intercept = solution.intercept - (shift.toarray()[:, 0] if issparse(shift) else shift)
    solution.squared_norm = (coef**2).sum(axis=1)  # the solver's own may be from float32
    solution.coef = coef.toarray() if issparse(coef) and not keep_sparse else coef
