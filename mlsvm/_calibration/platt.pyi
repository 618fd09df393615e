from mlsvm._calibration.shrinkage import Estimates
from mlsvm._native.team import Team
from mlsvm._typing import Floats, Indices

def fit_sigmoids(
    scores: Floats,
    weights: Floats,
    class_start: Indices,
    seen: Floats,
    steepest: Floats,
    team: Team,
) -> Estimates: ...
