"""Bound the influence of any one score on a calibration, by winsorising.

A score beyond a fence is brought in to it, and its weight shrinks by the same factor, so that the
farther out it was, the less it counts.
"""

import numpy as np

from libc.math cimport INFINITY

from mlsvm._native.vector cimport vector

# The fence, in mean sizes of the scores as it clips them. Up to a third of the weight may be
# outliers. No score counts as smaller than the margin of 1, so bounded kernels seldom reach it.
cdef double FENCE = 3
cdef double SETTLED = 1.1  # a fence that grows by less than this factor is near enough


def winsorising_factors(const double[::1] sizes, const double[::1] weights):
    """Return the factor on each row's scores and weight, and the clipped rows' usual size."""
    cdef vector[Example] rows
    cdef Py_ssize_t i
    rows.resize(len(sizes))
    for i in range(len(sizes)):
        rows[i] = Example(sizes[i], weights[i], 0)
    cdef double unit = winsorise(rows.data(), rows.size())
    factors = np.ones(len(sizes))
    cdef double[::1] out = factors
    for i in range(len(sizes)):
        if rows[i].score < sizes[i]:
            out[i] = rows[i].score / sizes[i]
    return factors, unit


cdef double winsorise(Example* rows, Py_ssize_t n_rows) noexcept nogil:
    """Apply the fence, and return the scores' mean size, or the margin if they are all zero."""
    cdef double fence = find_fence(rows, n_rows), factor
    cdef Py_ssize_t i
    for i in range(n_rows):
        if abs(rows[i].score) > fence:
            factor = fence / abs(rows[i].score)
            rows[i].score *= factor
            rows[i].weight *= factor
    return mean_size(rows, n_rows, 0, INFINITY) or 1


cdef double find_fence(Example* rows, Py_ssize_t n_rows) noexcept nogil:
    """Widen the fence from within until it settles, as in Huber's estimate of scale."""
    cdef double fence = FENCE, previous = 0
    while fence > SETTLED * previous:
        previous, fence = fence, FENCE * mean_size(rows, n_rows, 1, fence)
    return fence


cdef double mean_size(Example* rows, Py_ssize_t n_rows, double least, double most) noexcept nogil:
    cdef double weight = 0, total = 0
    cdef Example row
    for row in rows[:n_rows]:
        weight += row.weight
        total += row.weight * min(max(abs(row.score), least), most)
    return total / weight
