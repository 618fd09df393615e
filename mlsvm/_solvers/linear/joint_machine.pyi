from mlsvm._data.rows import Rows
from mlsvm._losses.objective import Objective
from mlsvm._native.team import Team
from mlsvm._solvers.problem import Settings, Solution
from mlsvm._typing import Floats

def train_joint(
    rows: Rows,
    fit_intercept: bool,
    settings: Settings,
    aim: float,
    team: Team,
    objective: Objective,
    guess: Floats | None,
) -> Solution: ...
