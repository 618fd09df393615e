from mlsvm._kernels.basis import Basis
from mlsvm._native.team import Team
from mlsvm._solvers.problem import Problem, Settings, Solution

def solve_machines(
    basis: Basis, problem: Problem, settings: Settings, team: Team
) -> list[Solution]: ...
