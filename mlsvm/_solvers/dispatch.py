"""Choose a solver for a problem, and run it."""

from typing import Any

from scipy.sparse import issparse

from mlsvm._kernels.basis import FormulaBasis, make_basis
from mlsvm._kernels.kernel import Kernel
from mlsvm._native.team import Team
from mlsvm._solvers.joint.formulation import Formulation
from mlsvm._solvers.joint.solve import solve_joint
from mlsvm._solvers.linear import solve as linear
from mlsvm._solvers.problem import Limits, Machines, Problem, Solution
from mlsvm._solvers.smo.trainer import solve_machines

LINEAR_SOLVERS = linear.METHODS
SOLVERS = ("auto", "smo", *LINEAR_SOLVERS)


def solve(
    kernel: Kernel,
    X: Any,
    problem: Problem,
    model: Machines | Formulation,
    limits: Limits,
    team: Team,
    solver: str = "auto",
) -> list[Solution]:
    """Return a solution for each of the problem's sets of costs, with `coef` if it is linear."""
    if kernel.function == "linear" and solver != "smo":
        if isinstance(model, Formulation):
            return linear.solve_joint(X, problem, model, limits, team, solver)
        return linear.solve_machines(X, problem, model, limits, team, solver)
    basis = make_basis(kernel, X, problem.rows, any_origin=problem.fit_intercept)
    if isinstance(model, Formulation):
        solutions = solve_joint(basis, problem, model, limits, team)
    else:
        solutions = solve_machines(basis, problem, model, limits, team)
    if kernel.function == "linear":
        assert isinstance(basis, FormulaBasis)
        are_pairs = isinstance(model, Machines) and model.code is None
        for solution in solutions:
            _add_weights(solution, basis, keep_sparse=are_pairs)
    return solutions


def _add_weights(solution: Solution, basis: FormulaBasis, keep_sparse: bool) -> None:
    """Derive `coef` from the dual, and move the intercept from the basis's centre to the origin."""
    support, dual_coef = solution.support()
    coef = dual_coef @ basis.centred(basis.X[basis.rows[support]])
    shift = coef @ basis.centre.T
    solution.intercept = solution.intercept - (shift.toarray()[:, 0] if issparse(shift) else shift)
    solution.coef = coef.toarray() if issparse(coef) and not keep_sparse else coef
