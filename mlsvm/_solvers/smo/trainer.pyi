from mlsvm._kernels.basis import Basis
from mlsvm._native.team import Team
from mlsvm._solvers.problem import Limits, Machines, Problem, Solution

def solve_machines(
    basis: Basis, problem: Problem, machines: Machines, limits: Limits, team: Team
) -> list[Solution]: ...
