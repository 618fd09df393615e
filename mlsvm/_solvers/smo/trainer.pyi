from mlsvm._kernels.basis import Basis
from mlsvm._native.team import Team
from mlsvm._solvers.problem import Machines, Problem, Settings, Solution

def solve_machines(
    basis: Basis, problem: Problem, machines: Machines, limits: Settings, team: Team
) -> list[Solution]: ...
