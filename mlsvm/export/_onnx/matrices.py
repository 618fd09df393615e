"""Combine the rows of a constant matrix with the columns of a tensor.

ONNX has no sparse product. So a sparse matrix's rows are grouped by length, each group is padded
with zeros to a dense table, and a gather fetches the values that the table's entries meet.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.sparse import csr_array, issparse

from mlsvm._typing import Floats
from mlsvm.export._onnx.graph import Tensor

# Fuller than this, a dense product is the faster, for a file at most a few times the size.
_LEAST_DENSE_SHARE = 1 / 8
_GROUPS_PER_DOUBLING = 2  # of a row's length, so that padding adds at most 41%


def multiply(matrix: Any, columns: Tensor) -> Tensor:
    """Return ``matrix @ columns``."""
    graph = columns.graph
    if is_worth_keeping_sparse(matrix):
        return by_groups(
            matrix, columns, lambda entries, met: graph.add("MatMul", entries[:, None], met)
        )
    graph.reserve(max(matrix.shape))
    # Before 1.26, ONNX Runtime fuses a MatMul with a Transpose into an operator without float64.
    return graph.add("Gemm", dense(matrix), columns)


def is_worth_keeping_sparse(matrix: Any) -> bool:
    """Return whether `by_groups` suits the matrix better than a dense table does."""
    return issparse(matrix) and matrix.nnz < _LEAST_DENSE_SHARE * matrix.shape[0] * matrix.shape[1]


def dense(matrix: Any) -> Floats:
    """Return the matrix as a float64 array."""
    return np.asarray(matrix.toarray() if issparse(matrix) else matrix, float)


def by_groups(matrix: Any, columns: Tensor, reduce: Callable[[Any, Tensor], Tensor]) -> Tensor:
    """Stack `reduce`'s results in the order of the matrix's rows.

    It takes a group's entries, of shape (n_rows, length), and the values that they meet, of shape
    (n_rows, length, n_columns). It returns (n_rows, 1, n_columns), to which zeros add nothing.
    """
    matrix, graph = csr_array(matrix), columns.graph
    lengths = np.maximum(np.diff(matrix.indptr), 1)
    groups = np.ceil(_GROUPS_PER_DOUBLING * np.log2(lengths))
    parts = []
    for group in np.unique(groups):
        (rows,) = (groups == group).nonzero()
        members = matrix[rows]
        is_stored = np.arange(lengths[rows].max()) < np.diff(members.indptr)[:, None]
        entries, indices = np.zeros(is_stored.shape), np.zeros(is_stored.shape, np.int32)
        entries[is_stored], indices[is_stored] = members.data, members.indices
        graph.reserve(max(entries.size, *matrix.shape))
        parts.append(reduce(entries, columns.then("Gather", indices)))
    stacked = graph.add("Concat", *parts, axis=0).then("Squeeze", [1])
    if len(parts) == 1:
        return stacked
    return stacked.then("Gather", groups.argsort(kind="stable").argsort())
