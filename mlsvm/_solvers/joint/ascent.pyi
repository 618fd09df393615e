from mlsvm._kernels.gram import Gram
from mlsvm._native.team import Team
from mlsvm._solvers.joint.formulation import Formulation
from mlsvm._typing import Floats, Indices

class Ascent:
    multipliers: Floats
    scores: Floats
    intercept: Floats
    imbalance: Floats
    rounding_errors: Floats
    kernel_scale: float
    single: bool
    fit_intercept: bool
    team: Team
    def __init__(self, gram: Gram, fit_intercept: bool, cache_bytes: int) -> None: ...
    def start(
        self, formulation: Formulation, labels: Indices, costs: Floats, seed: int
    ) -> None: ...
    def add_coefficients(self, rows: Indices, changes: Floats) -> None: ...
    def survey(self) -> tuple[Floats, Floats]: ...
    @property
    def imbalance_violation(self) -> float: ...
    def improve(self, rows: Indices, worst: float, target: float, max_steps: int) -> int: ...
