from mlsvm._native.team import Team
from mlsvm._solvers.linear.design import Samples
from mlsvm._solvers.linear.solve import Settings
from mlsvm._solvers.problem import Machines, Problem, Solution

def train_machines(
    samples: Samples, problem: Problem, machines: Machines, settings: Settings, team: Team
) -> Solution: ...
