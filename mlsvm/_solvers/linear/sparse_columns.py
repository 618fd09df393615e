"""Make the columns of sparse rows fit for the solvers, and undo that in their solutions."""

import numpy as np
from scipy.sparse import csr_array

from mlsvm._data.centre import MOSTLY_STORED, less_centre, sparse_centre
from mlsvm._data.columns import count_by_column
from mlsvm._solvers.problem import Solution
from mlsvm._typing import Floats, Indices


class SparseColumns:
    """Holds some rows as `X`, centred, and without their empty columns if those are most.

    Empty ones, as hashing or a sample of a corpus leaves, would cost time in every pass over the
    weights.
    """

    def __init__(self, X: csr_array, rows: Indices, may_centre: bool) -> None:
        X = X[rows]
        n_rows, self._n_columns = X.shape
        counts = count_by_column(X)
        self._used: Indices | None = None
        if 0 < 2 * np.count_nonzero(counts) < self._n_columns:
            self._used = np.flatnonzero(counts)
            places = np.empty(self._n_columns, X.indices.dtype)
            places[self._used] = np.arange(len(self._used))
            X = csr_array((X.data, places.take(X.indices), X.indptr), (n_rows, len(self._used)))
        self._offsets: Floats | None = None
        if may_centre and counts.max() > MOSTLY_STORED * n_rows:
            centre = sparse_centre(X, np.arange(n_rows))
            X, self._offsets = less_centre(X, centre), centre.toarray()[0]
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
                columns = self._used.astype(coef.indices.dtype).take(coef.indices)
                solution.coef = csr_array((coef.data, columns, coef.indptr), shape)
            else:
                solution.coef = np.zeros(shape, order="F")  # as predictions read it
                solution.coef[:, self._used] = coef
        return solution
