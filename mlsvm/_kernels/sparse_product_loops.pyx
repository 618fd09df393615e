"""A linear model's scores for sparse rows. SciPy's product has one thread and no vector loop."""

import numpy as np

from cython cimport floating

from mlsvm._native.buffers cimport address_of
from mlsvm._native.memory cimport count_pieces
from mlsvm._native.team cimport Team

cdef enum:
    LANES = 8
    TERMS_PER_TASK = 1 << 18

cdef struct Product:
    const void* values
    bint single
    const int* columns
    const Py_ssize_t* row_start
    Py_ssize_t n_rows
    Py_ssize_t rows_per_task
    const double* weights
    Py_ssize_t n_outputs
    double* out


def multiply(X, const double[:, ::1] weights, Team team):
    """Return ``X @ weights`` for a CSR array that has been checked."""
    columns, row_start = X.indices.astype(np.intc, copy=False), X.indptr.astype(np.intp)
    out = np.empty((X.shape[0], weights.shape[1]))
    cdef Product product = Product(
        address_of(X.data), X.dtype == np.float32, <const int*>address_of(columns),
        <const Py_ssize_t*>address_of(row_start), len(out),
        1 + TERMS_PER_TASK // ((1 + X.nnz // len(out)) * (weights.shape[1] + LANES)),
        &weights[0, 0], weights.shape[1], <double*>address_of(out),
    )
    cdef int thread = team.current_thread()
    with nogil:
        team.for_each(multiply_rows, &product, count_pieces(product.n_rows, product.rows_per_task),
                      thread)
    return out


cdef int multiply_rows(void* context, Py_ssize_t task, int _thread) except -1 nogil:
    cdef Product* product = <Product*>context
    cdef Py_ssize_t row, first = task * product.rows_per_task
    for row in range(first, min(first + product.rows_per_task, product.n_rows)):
        if product.single:
            multiply_row(product, <const float*>product.values, row)
        else:
            multiply_row(product, <const double*>product.values, row)
    return 0


cdef inline void multiply_row(
    const Product* product, const floating* values, Py_ssize_t row
) noexcept nogil:
    cdef Py_ssize_t first = 0
    while first < product.n_outputs:
        if product.n_outputs >= LANES:  # the last strip may overlap the one before
            multiply_strip(product, values, row, min(first, product.n_outputs - LANES), LANES)
            first += LANES
        else:
            multiply_strip(product, values, row, first, 1)
            first += 1


cdef inline void multiply_strip(
    const Product* product, const floating* values, Py_ssize_t row, Py_ssize_t first, int width
) noexcept nogil:
    """Score some adjacent outputs. Callers pass a constant width, so the sums stay in registers."""
    cdef double[LANES] sums
    cdef const double* weights
    cdef Py_ssize_t entry, lane
    for lane in range(width):
        sums[lane] = 0
    for entry in range(product.row_start[row], product.row_start[row + 1]):
        weights = product.weights + product.columns[entry] * product.n_outputs + first
        for lane in range(width):
            sums[lane] += values[entry] * weights[lane]
    for lane in range(width):
        product.out[row * product.n_outputs + first + lane] = sums[lane]
