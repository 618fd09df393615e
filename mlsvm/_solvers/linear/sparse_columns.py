"""Make the columns of sparse rows fit for the solvers, and undo that in their solutions."""

import numpy as np
from scipy.sparse import csr_array

from mlsvm._kernels.columns import count_by_column
from mlsvm._solvers.problem import Solution
from mlsvm._typing import Floats, Indices


class SparseColumns:
    """Holds `X` with its full columns centred, and without its empty ones if those are most.

    Only a column that every row stores can have a huge offset. Empty ones, as hashing or a sample
    of a corpus leaves, would cost time in every pass over the weights.
    """

    def __init__(self, X: csr_array, may_centre: bool) -> None:
        n_rows, self._n_columns = X.shape
        counts = count_by_column(X)
        self._used: Indices | None = None
        if 0 < 2 * np.count_nonzero(counts) < self._n_columns:
            self._used = np.flatnonzero(counts)
            places = np.empty(self._n_columns, X.indices.dtype)
            places[self._used] = np.arange(len(self._used))
            X = csr_array((X.data, places[X.indices], X.indptr), (n_rows, len(self._used)))
            counts = counts[self._used]
        self._offsets: Floats | None = None
        if may_centre and counts.max() == n_rows:
            means = np.bincount(X.indices, X.data, len(counts)) / n_rows
            self._offsets = np.where(counts == n_rows, means, 0)
            X = csr_array((X.data - self._offsets[X.indices], X.indices, X.indptr), X.shape)
        self.X = X

    def restore(self, solution: Solution) -> Solution:
        """Turn a solution for `X` into one for the original columns."""
        coef = solution.coef
        assert coef is not None
        if self._offsets is not None:
            solution.intercept -= coef @ self._offsets
        if self._used is not None:
            shape = (coef.shape[0], self._n_columns)
            if isinstance(coef, csr_array):
                columns = self._used.astype(coef.indices.dtype)[coef.indices]
                solution.coef = csr_array((coef.data, columns, coef.indptr), shape)
            else:
                solution.coef = np.zeros(shape, order="F")  # as predictions read it
                solution.coef[:, self._used] = coef
        return solution
