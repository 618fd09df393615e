"""Score many rows for many outputs, on all threads."""

import numpy as np

from mlsvm._data.row_loops cimport LOOKAHEAD, dot_each, dot_with_all, prefetch_weights, write_dense
from mlsvm._data.rows cimport Rows, prefetch
from mlsvm._native.blas cimport Strided, multiply_by_transpose
from mlsvm._native.buffers cimport address_of
from mlsvm._native.memory cimport Scratch, scratch
from mlsvm._native.team cimport items_per_task

cdef struct Scoring:
    const View* view
    const Row* rows
    const double* weights
    Py_ssize_t n_outputs
    double* scores


def sparse_scores(X, const double[:, ::1] weights, Team team):
    """Return ``X @ weights``. SciPy's product has one thread and no vector loop."""
    cdef Rows rows = Rows(X)
    scores = np.empty((X.shape[0], weights.shape[1]))
    cdef double* out = <double*>address_of(scores)
    cdef int thread = team.current_thread()
    with nogil:
        score_rows(&rows.view, rows.rows.data(), rows.rows.size(), &weights[0, 0], weights.shape[1],
                   out, team, thread)
    return scores


cdef int score_rows(
    const View* view, const Row* rows, Py_ssize_t count, const double* weights,
    Py_ssize_t n_outputs, double* scores, Team team, int thread,
) except -1 nogil:
    """Fill `scores`, of shape (count, n_outputs). The weights are as `layout_for` has them."""
    cdef Scoring scoring = Scoring(view, rows, weights, n_outputs, scores)
    cdef double cost = product_cost(view, rows[count // 2].length) * scoring_in_products(n_outputs)
    cdef Py_ssize_t size = max(items_per_task(cost), 2 * LOOKAHEAD)
    return team.for_ranges(score_range, &scoring, count, size, thread)


cdef int score_range(void* context, Py_ssize_t first, Py_ssize_t stop, int _thread) except -1 nogil:
    cdef Scoring* job = <Scoring*>context
    cdef Py_ssize_t i, n_outputs = job.n_outputs
    if n_outputs == 1:
        dot_each(job.view, job.rows + first, stop - first, job.weights, job.scores + first)
    elif job.view.columns == NULL:
        score_with_blas(job, job.rows + first, stop - first, job.scores + first * n_outputs)
    else:
        for i in range(first, stop):
            prefetch(job.view, job.rows[min(i + LOOKAHEAD, stop - 1)])
            prefetch_weights(
                job.view, job.rows[min(i + 2, stop - 1)], job.weights, n_outputs, n_outputs
            )
            dot_with_all(job.view, job.rows[i], job.weights, n_outputs, job.scores + i * n_outputs)
    return 0


cdef int score_with_blas(
    const Scoring* job, const Row* rows, Py_ssize_t count, double* scores
) except -1 nogil:
    cdef Py_ssize_t i, stride = layout_for(job.view, job.n_outputs).output_stride
    cdef Scratch memory
    cdef double* tile = <double*>scratch(memory, count * stride * sizeof(double))
    for i in range(count):
        write_dense(job.view, rows[i], 1, tile + i * stride)
    multiply_by_transpose(
        Strided(<char*>tile, stride), Strided(<char*>job.weights, stride),
        Strided(<char*>scores, job.n_outputs), count, job.n_outputs, job.view.n_features + 1,
        add=False, single=False,
    )
    return 0
