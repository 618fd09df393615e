"""Drop the empty columns of sparse rows, as hashing or a sample of a corpus leaves them."""

import numpy as np
from scipy.sparse import csr_array

from mlsvm._data.columns import count_by_column
from mlsvm._typing import Floats

_WIDE = 16  # columns for each entry, beyond which a table of them all costs more than a search


class UsedColumns:
    """The columns that X stores, renumbered. All others share a last one, where it is needed."""

    def __init__(self, X: csr_array) -> None:
        self.n_columns = X.shape[1]
        is_wide = self.n_columns > _WIDE * X.nnz
        self.used = np.unique(X.indices) if is_wide else np.flatnonzero(count_by_column(X))
        self._places = None
        if not is_wide:
            self._places = np.full(self.n_columns, len(self.used), np.intc)
            self._places[self.used] = np.arange(len(self.used))

    def narrow(self, X: csr_array) -> csr_array:
        """Return rows over the used columns, and one more."""
        if self._places is None:
            places = self.used.searchsorted(X.indices)
            places[np.r_[self.used, np.intp(-1)][places] != X.indices] = len(self.used)
        else:
            places = self._places.take(X.indices)
        return csr_array((X.data, places, X.indptr), (X.shape[0], len(self.used) + 1))

    def widen(self, weights: Floats | csr_array) -> Floats | csr_array:
        """Return weights over all the columns."""
        shape = weights.shape[0], self.n_columns
        if isinstance(weights, csr_array):
            columns = self.used.astype(weights.indices.dtype).take(weights.indices)
            return csr_array((weights.data, columns, weights.indptr), shape)
        wide = np.zeros(shape, order="F")  # as predictions read it
        wide[:, self.used] = weights[:, :-1]
        return wide
