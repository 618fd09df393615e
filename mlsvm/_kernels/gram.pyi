from collections.abc import Callable
from typing import Any

from numpy.typing import NDArray

from mlsvm._kernels.kernel import Kernel
from mlsvm._kernels.prepared import PreparedRows
from mlsvm._native.team import Team
from mlsvm._typing import Floats, Indices

def read_kernel_values(values: Any, shape: tuple[int, int]) -> Floats: ...

class Gram:
    team: Team
    n_sources: int
    n_targets: int
    single: bool
    cost: float
    least_rounding_error: float
    def write_values(self, values: NDArray[Any]) -> None: ...

class FormulaGram(Gram):
    def __init__(
        self, team: Team, sources: PreparedRows, targets: PreparedRows, kernel: Kernel
    ) -> None: ...

class StoredGram(Gram):
    def __init__(
        self, team: Team, values: NDArray[Any], source_offsets: Indices, target_offsets: Indices
    ) -> None: ...

class CallableGram(Gram):
    def __init__(
        self,
        team: Team,
        function: Callable[[Indices, Indices], Any],
        n_rows: int,
        n_columns: int,
        transpose: bool = False,
    ) -> None: ...
