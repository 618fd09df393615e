from typing import Any

from numpy.typing import NDArray
from scipy.sparse import csr_array

from mlsvm._kernels.rows import Rows
from mlsvm._typing import Indices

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
    def keep_originals(self, X: csr_array, rows: Indices, scale: float) -> None: ...
