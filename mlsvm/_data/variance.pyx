"""The weighted variance of all the entries of some rows, in one pass and without a copy."""

import numpy as np

from cython cimport floating

from mlsvm._data.rows cimport Row, Rows, View, values_of
from mlsvm._data.scores cimport product_cost
from mlsvm._native.team cimport Team, items_per_task

cdef enum:
    N_SUMS = 8  # separate running sums, since the compiler may not reorder a single one

cdef struct Moments:
    const View* view
    const Row* rows
    double origin
    double* of_row  # the sums of the deviations from the origin, and of their squares


def variance(X, chosen, weights, Team team):
    """Return the variance of ``X[chosen]``, where each row has a weight."""
    cdef Rows rows = Rows(X, chosen)
    cdef double[:, ::1] of_row = np.empty((len(chosen), 2))
    # Moments about an entry do not cancel, whatever the offset.
    cdef Moments moments = Moments(&rows.view, rows.rows.data(), X[chosen[0], 0], &of_row[0, 0])
    cdef Py_ssize_t size = items_per_task(product_cost(&rows.view, X.size / X.shape[0]))
    cdef int thread = team.current_thread()
    with nogil:
        team.for_ranges(sum_rows, &moments, rows.rows.size(), size, thread)
    first, second = ((weights / weights.sum() / X.shape[1]) @ of_row.base).tolist()
    return max(second - first * first, 0.0)


cdef int sum_rows(void* context, Py_ssize_t first, Py_ssize_t stop, int _thread) except -1 nogil:
    cdef Moments* job = <Moments*>context
    cdef Row row
    for row in job.rows[first:stop]:
        if job.view.single:
            sum_row(job, row, <const float*>values_of(job.view, row))
        else:
            sum_row(job, row, <const double*>values_of(job.view, row))
    return 0


cdef inline void sum_row(Moments* job, Row row, const floating* values) noexcept nogil:
    cdef double[N_SUMS] sums, squares
    cdef Py_ssize_t strip, j, n_whole = row.length - row.length % N_SUMS
    cdef double origin = job.origin, total = (row.length - job.view.n_features) * origin
    cdef double squared = -total * origin  # both begin with the zeros that are not stored
    for j in range(N_SUMS):
        sums[j] = squares[j] = 0
    for strip in range(n_whole // N_SUMS):
        for j in range(N_SUMS):
            sums[j] += values[strip * N_SUMS + j] - origin
            squares[j] += (values[strip * N_SUMS + j] - origin) ** 2
    for j in range(n_whole, row.length):
        total, squared = total + (values[j] - origin), squared + (values[j] - origin) ** 2
    for j in range(N_SUMS if n_whole else 0):
        total, squared = total + sums[j], squared + squares[j]
    job.of_row[2 * row.index], job.of_row[2 * row.index + 1] = total, squared
