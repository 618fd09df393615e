from typing import Any

from mlsvm._losses.objective import Objective
from mlsvm._native.team import Team
from mlsvm._typing import Floats, Indices

class BlockSums:
    loss: float
    gain: float
    bending: float
    n_violated: int
    def __init__(
        self, objective: Objective, width: float, shift: float, factors: Floats, least_drawn: Floats
    ) -> None: ...
    def visit(self, values: Any, coefficients: Floats, team: Team) -> tuple[Floats, Floats]: ...
    def drawn(self) -> tuple[Indices, Floats, Floats]: ...
