from enum import IntEnum

from mlsvm._solvers.joint.formulation import Formulation
from mlsvm._typing import Floats

class Kind(IntEnum):
    CRAMMER_SINGER = 0
    WESTON_WATKINS = 1
    LEE_LIN_WAHBA = 2
    GENSVM = 3

def violations(
    formulation: Formulation, multipliers: Floats, errors: Floats, costs: Floats
) -> Floats: ...
def step(
    formulation: Formulation, multipliers: Floats, errors: Floats, cost: float, curvature: float
) -> Floats: ...
