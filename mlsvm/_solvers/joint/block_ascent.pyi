from typing import NamedTuple

from mlsvm._kernels.gram import Gram
from mlsvm._losses.objective import Objective
from mlsvm._native.team import Team
from mlsvm._typing import Floats, Indices

class PointArrays(NamedTuple):
    multipliers: Floats
    scores: Floats
    imbalance: Floats
    intercept: Floats

class BlockAscent:
    team: Team
    rounding_errors: Floats
    kernel_scale: float
    single: bool
    fit_intercept: bool
    imbalance_violation: float
    def __init__(self, gram: Gram, fit_intercept: bool, cache_bytes: int) -> None: ...
    def start(self, objective: Objective, seed: int) -> PointArrays: ...
    def add_coefficients(self, rows: Indices, changes: Floats) -> None: ...
    def allow_imbalance(self, flows: Floats, allowances: Floats, tol: float) -> None: ...
    def out_of_time(self) -> bool: ...
    def survey(self) -> tuple[Floats, Floats]: ...
    def improve(self, rows: Indices, worst: float, target: float, max_steps: int) -> int: ...
