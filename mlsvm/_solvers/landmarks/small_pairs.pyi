from mlsvm._kernels.gram import Gram
from mlsvm._native.team import Team
from mlsvm._solvers.problem import Problem, Settings, Solution
from mlsvm._typing import Indices

def train_pairs(
    problem: Problem,
    machines: Indices,
    lists: tuple[Indices, Indices],
    grams: tuple[Gram, Gram],
    settings: Settings,
    aim: float,
    team: Team,
) -> Solution: ...
