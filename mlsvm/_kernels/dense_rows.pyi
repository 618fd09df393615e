from typing import Any

from numpy.typing import NDArray

from mlsvm._kernels.prepared import PreparedRows
from mlsvm._native.team import Team
from mlsvm._typing import Floats, Indices

def dense_rows(
    X: NDArray[Any],
    rows: Indices,
    centre: Floats,
    scale: float,
    team: Team,
    *,
    single: bool,
    manhattan: bool,
    copy: bool,
) -> PreparedRows: ...
