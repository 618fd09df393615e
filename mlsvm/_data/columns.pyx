"""How a CSR matrix uses its columns. Its structure must have been checked."""

import numpy as np

from cython cimport floating
from libc.stdint cimport int32_t, int64_t

ctypedef fused index:
    int32_t
    int64_t

cdef enum:
    SHORT_ROW = 128


def count_by_column(X):
    """Return how many entries each column stores."""
    counts = np.zeros(X.shape[1], np.intp)
    _count(X.indices[:X.nnz], counts)
    return counts


def has_repeats(X):
    """Return whether a row stores some column twice, whatever the order of its entries."""
    return _has_repeats(X.indices, X.indptr.astype(np.intp), np.zeros(X.shape[1], np.intc))


def sort_columns(X):
    """Sort each row's entries in place, more quickly than SciPy where the rows are short."""
    if not X.has_sorted_indices:
        _sort_short_rows(X.data, X.indices, X.indptr)
        X.has_sorted_indices = np.diff(X.indptr).max() <= SHORT_ROW
        X.sort_indices()


def _sort_short_rows(floating[::1] values, index[::1] columns, const index[::1] row_start):
    """Count the entries that belong before each, with no branch. No column may be repeated."""
    cdef floating[SHORT_ROW] row_values
    cdef int[SHORT_ROW] row_columns
    cdef Py_ssize_t row, start, length, i, j
    cdef int place
    with nogil:
        for row in range(row_start.shape[0] - 1):
            start, length = row_start[row], row_start[row + 1] - row_start[row]
            if length > SHORT_ROW:
                continue
            for i in range(length):
                row_values[i], row_columns[i] = values[start + i], columns[start + i]
            for i in range(length):
                place = 0
                for j in range(length):
                    place += row_columns[j] < row_columns[i]
                values[start + place], columns[start + place] = row_values[i], row_columns[i]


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
