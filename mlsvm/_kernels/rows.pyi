from typing import Any

from numpy.typing import NDArray

from mlsvm._native.team import Team
from mlsvm._typing import Floats, Indices

class Rows:
    n_rows: int
    n_features: int
    single: bool
    largest_norm: float

class DenseRows(Rows):
    def __init__(
        self,
        X: NDArray[Any],
        rows: Indices,
        centre: Floats,
        scale: float,
        team: Team,
        *,
        single: bool,
        manhattan: bool,
        copy: bool,
    ) -> None: ...

class SparseRows(Rows):
    def __init__(
        self,
        values: NDArray[Any],
        features: NDArray[Any],
        row_start: NDArray[Any],
        n_features: int,
        *,
        manhattan: bool,
    ) -> None: ...
