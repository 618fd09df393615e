"""The rows of a callable kernel, which stay in the kind of container that the caller chose."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.sparse import csr_array, issparse, vstack

from mlsvm._typing import Indices


class Objects:
    """A sequence, array, table or sparse matrix, whose rows can be taken by position."""

    def __init__(self, rows: Any) -> None:
        self._sparse_type = type(rows) if issparse(rows) else None
        self._rows = rows.tocsr() if issparse(rows) else rows  # most formats cannot take rows
        self.shape = tuple(rows.shape) if hasattr(rows, "shape") else (len(rows),)
        self.size = rows.nnz if issparse(rows) else int(np.prod(self.shape))

    def __getitem__(self, positions: Indices | slice) -> Objects:
        if isinstance(positions, slice):
            positions = np.arange(*positions.indices(self.shape[0]))
        return Objects(self.take(positions))

    def take(self, positions: Indices) -> Any:
        """Return some of the rows, in the caller's kind of container."""
        rows = take_rows(self._rows, positions)
        return rows if self._sparse_type in (None, type(rows)) else self._sparse_type(rows)


def take_rows(array: Any, positions: Indices) -> Any:
    """Return rows by position, in the same kind of container; an unknown sequence's in a list."""
    # Other libraries have a `take` too, but PyTorch's and NumPy's pick from the flattened array.
    if hasattr(array, "iloc") or type(array).__module__.startswith("pyarrow."):
        return array.take(positions)
    if hasattr(array, "shape"):
        return array[positions]
    rows = [array[position] for position in positions.tolist()]
    return tuple(rows) if isinstance(array, tuple) else rows


def stack_rows(parts: Sequence[Any]) -> Any:
    """Return one array with the rows of all these, which is sparse if any of them is."""
    if any(map(issparse, parts)):
        return vstack([csr_array(part) for part in parts], format="csr")
    return np.concatenate(parts) if len(parts) > 1 else parts[0]
