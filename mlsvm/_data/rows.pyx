"""One view of rows, however they are stored."""

import numpy as np

cimport cython

from mlsvm._native.buffers cimport address_of


@cython.final
cdef class Rows:
    """The rows ``X[chosen]`` of a validated matrix, or all of them, read in place."""

    def __init__(self, X, const Py_ssize_t[:] chosen=None):
        cdef const Py_ssize_t[::1] starts
        cdef bint is_dense = isinstance(X, np.ndarray)
        values, columns = X, None
        if not is_dense:
            values, columns = X.data, X.indices.astype(np.intc, copy=False)
            starts = X.indptr.astype(np.intp, copy=False)
            self.view.columns = <const int*>address_of(columns)
        self.owners = values, columns
        self.view.values = <const char*>address_of(values)
        self.view.single, self.view.n_features = values.dtype == np.float32, X.shape[1]

        cdef Py_ssize_t i, row
        self.rows.resize(X.shape[0] if chosen is None else chosen.shape[0])
        for i in range(<Py_ssize_t>self.rows.size()):
            row = i if chosen is None else chosen[i]
            if is_dense:
                self.rows[i] = Row(row * self.view.n_features, self.view.n_features, i)
            else:
                self.rows[i] = Row(starts[row], starts[row + 1] - starts[row], i)
