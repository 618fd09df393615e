from mlsvm._native.team import Team
from mlsvm._typing import Floats, Indices, Matrix

def variance(X: Matrix, chosen: Indices, weights: Floats, team: Team) -> float: ...
