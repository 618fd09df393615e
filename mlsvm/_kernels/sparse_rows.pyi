from typing import Any

from numpy.typing import NDArray

from mlsvm._kernels.rows import Rows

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
