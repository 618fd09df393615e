from mlsvm._native.team import Team
from mlsvm._solvers.joint.formulation import Formulation
from mlsvm._solvers.linear.design import Samples
from mlsvm._solvers.linear.solve import Settings
from mlsvm._solvers.problem import Problem, Solution

def train_joint(
    samples: Samples, problem: Problem, formulation: Formulation, settings: Settings, team: Team
) -> Solution: ...
