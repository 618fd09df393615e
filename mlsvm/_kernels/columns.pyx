"""How a CSR matrix uses its columns. Its structure must have been checked."""

import numpy as np

from libc.stdint cimport int32_t, int64_t

ctypedef fused index:
    int32_t
    int64_t


def count_by_column(X):
    """Return how many entries each column stores."""
    counts = np.zeros(X.shape[1], np.intp)
    _count(X.indices[:X.nnz], counts)
    return counts


def has_repeats(X):
    """Return whether a row stores some column twice, whatever the order of its entries."""
    return _has_repeats(X.indices, X.indptr.astype(np.intp), np.zeros(X.shape[1], np.intc))


def _count(const index[::1] columns, Py_ssize_t[::1] counts):
    cdef Py_ssize_t entry
    with nogil:
        for entry in range(columns.shape[0]):
            counts[columns[entry]] += 1


def _has_repeats(const index[::1] columns, const Py_ssize_t[::1] row_ends, int[::1] last_row):
    cdef Py_ssize_t row, entry
    cdef bint found = False
    with nogil:
        for row in range(1, row_ends.shape[0]):
            for entry in range(row_ends[row - 1], row_ends[row]):
                found |= last_row[columns[entry]] == row
                last_row[columns[entry]] = row
    return found
