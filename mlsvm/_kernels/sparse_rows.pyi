from mlsvm._data.rows import Rows
from mlsvm._kernels.prepared import PreparedRows

class SparseRows(PreparedRows):
    def __init__(
        self, originals: Rows, prepared: Rows, scale: float, *, manhattan: bool
    ) -> None: ...
