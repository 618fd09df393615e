"""The weighted variance of all the entries of some rows, in one pass and without a copy."""

import numpy as np
from scipy.sparse import issparse

cimport cython
from cython cimport floating

from mlsvm._native.buffers cimport address_of
from mlsvm._native.memory cimport count_pieces
from mlsvm._native.team cimport Team

cdef enum:
    VALUES_PER_TASK = 1 << 17
    N_SUMS = 8  # separate running sums, since the compiler may not reorder a single one

cdef struct Moments:
    double first
    double second


def variance(X, rows, weights, Team team):
    """Return the variance of ``X[rows]``, where each row has a weight."""
    cdef Survey survey = Survey(X, rows, weights / weights.sum())
    cdef Py_ssize_t n_tasks = len(survey.results)
    cdef int thread = team.current_thread()
    with nogil:
        team.for_each(survey_rows, <void*>survey, n_tasks, thread)
    cdef Moments total = Moments(0, 0)
    cdef Py_ssize_t task
    for task in range(n_tasks):
        total.first += survey.results[task, 0] / survey.n_features
        total.second += survey.results[task, 1] / survey.n_features
    return max(total.second - total.first * total.first, 0)


@cython.final
cdef class Survey:
    cdef object owner
    cdef const void* values
    cdef bint single, is_sparse
    cdef Py_ssize_t n_features, rows_per_task
    cdef const Py_ssize_t[::1] rows, row_start
    cdef const double[::1] shares
    cdef double origin
    cdef double[:, ::1] results

    def __init__(self, X, rows, shares):
        self.is_sparse, self.single = issparse(X), X.dtype == np.float32
        self.owner = X.data if self.is_sparse else X
        self.values = address_of(self.owner)
        if self.is_sparse:
            self.row_start = X.indptr.astype(np.intp)
        self.n_features, self.rows, self.shares = X.shape[1], rows, shares
        self.origin = X[rows[0], 0]  # moments about an entry do not cancel, whatever the offset
        self.rows_per_task = 1 + VALUES_PER_TASK // (1 + X.size // X.shape[0])
        self.results = np.empty((count_pieces(len(rows), self.rows_per_task), 2))

    cdef Moments _of_row(self, Py_ssize_t row) noexcept nogil:
        cdef Py_ssize_t start = row * self.n_features, length = self.n_features
        if self.is_sparse:
            start, length = self.row_start[row], self.row_start[row + 1] - self.row_start[row]
        cdef Moments stored
        if self.single:
            stored = sum_deviations(<const float*>self.values + start, length, self.origin)
        else:
            stored = sum_deviations(<const double*>self.values + start, length, self.origin)
        cdef double of_zeros = (length - self.n_features) * self.origin
        return Moments(stored.first + of_zeros, stored.second - of_zeros * self.origin)

    cdef void _run(self, Py_ssize_t task) noexcept nogil:
        cdef Py_ssize_t i, first = task * self.rows_per_task
        cdef Moments each, total = Moments(0, 0)
        for i in range(first, min(first + self.rows_per_task, self.rows.shape[0])):
            each = self._of_row(self.rows[i])
            total.first += self.shares[i] * each.first
            total.second += self.shares[i] * each.second
        self.results[task, 0], self.results[task, 1] = total.first, total.second


cdef int survey_rows(void* survey, Py_ssize_t task, int _thread) except -1 nogil:
    (<Survey>survey)._run(task)
    return 0


cdef inline Moments sum_deviations(
    const floating* values, Py_ssize_t n, double origin
) noexcept nogil:
    cdef double[N_SUMS] sums, squares
    cdef Py_ssize_t strip, j, n_strips = n // N_SUMS
    cdef Moments total = Moments(0, 0)
    for j in range(N_SUMS):
        sums[j] = squares[j] = 0
    for strip in range(n_strips):
        for j in range(N_SUMS):
            sums[j] += values[strip * N_SUMS + j] - origin
            squares[j] += (values[strip * N_SUMS + j] - origin) ** 2
    for j in range(n_strips * N_SUMS, n):
        total.first += values[j] - origin
        total.second += (values[j] - origin) ** 2
    for j in range(N_SUMS if n_strips else 0):
        total.first += sums[j]
        total.second += squares[j]
    return total
