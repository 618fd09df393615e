"""A point in the midst of the rows, from which they can be measured without losing digits.

It need not be exact, but no outlier may drag it away from the other rows. So each column gets the
median of medians of three, of an evenly spaced sample. That is many times quicker than a sort. It
is one of the column's entries, and so a constant column becomes zero.
"""

import numpy as np
from scipy.sparse import csr_array

from mlsvm._data.rows cimport Rows, stored
from mlsvm._native.vector cimport vector

cdef Py_ssize_t MOST_LEVELS = 4  # of medians, which is 81 rows; fewer where they are long
cdef Py_ssize_t FEWEST_LEVELS = 2  # one level would give way to two outliers
cdef Py_ssize_t MOST_VALUES = 1 << 16  # in the sample, so that it costs little beside any fit
MOSTLY_STORED = 0.75  # centring such a sparse column adds few entries


def dense_centre(X, chosen):
    """Return the centre of ``X[chosen]``."""
    cdef Rows rows = Rows(X, chosen)
    cdef double[::1] centre = np.empty(X.shape[1])
    find_centre(&rows.view, rows.rows.data(), rows.rows.size(), &centre[0])
    return centre.base


def sparse_centre(X, chosen):
    """Return a row that is zero but in the columns that most rows store, so they stay sparse."""
    size = sample_size(X.size // X.shape[0])
    sample = X[chosen[np.arange(size) * len(chosen) // size]].tocoo()
    columns, places, counts = np.unique(sample.col, return_inverse=True, return_counts=True)
    is_centred = counts > MOSTLY_STORED * size
    table = np.zeros((size, np.count_nonzero(is_centred)))
    kept = is_centred[places]
    table[sample.row[kept], (is_centred.cumsum() - 1)[places[kept]]] = sample.data[kept]
    values = dense_centre(table, None) if table.size else np.empty(0)
    return csr_array((values, columns[is_centred], [0, len(values)]), (1, X.shape[1]))


def less_centre(X, centre):
    """Return sparse rows less a sparse centre."""
    return X - csr_array(np.ones((X.shape[0], 1))) @ centre if centre.nnz else X


cdef Py_ssize_t sample_size(Py_ssize_t row_length) noexcept nogil:
    cdef Py_ssize_t level, size = 1
    for level in range(MOST_LEVELS):
        if level < FEWEST_LEVELS or 3 * size * row_length <= MOST_VALUES:
            size *= 3
    return size


cdef int find_centre(
    const View* view, const Row* rows, Py_ssize_t n_rows, double* centre
) except -1 nogil:
    """Write the centre of some dense rows."""
    cdef Py_ssize_t i, j, n_features = view.n_features, size = sample_size(n_features)
    cdef vector[double] sample
    cdef double a, b, c
    sample.resize(size * n_features)
    for i in range(size):
        for j in range(n_features):
            sample[i * n_features + j] = stored(view, rows[i * n_rows // size], j)
    size *= n_features
    while size > n_features:
        size //= 3
        for j in range(size):
            a, b, c = sample[j], sample[size + j], sample[2 * size + j]
            sample[j] = max(min(a, b), min(max(a, b), c))
    for j in range(n_features):
        centre[j] = sample[j]
    return 0
