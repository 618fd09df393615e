from mlsvm._data.rows cimport Row, View
from mlsvm._native.costs cimport DENSE_ENTRY, ROW_VISIT, SPARSE_ENTRY
from mlsvm._native.memory cimport whole_lines
from mlsvm._native.team cimport Team

# Where the weights of several outputs are kept: apart for dense rows, side by side for sparse ones.
cdef struct Layout:
    Py_ssize_t n_outputs
    Py_ssize_t feature_stride
    Py_ssize_t output_stride
    Py_ssize_t size


cdef int score_rows(
    const View* view, const Row* rows, Py_ssize_t count, const double* weights,
    Py_ssize_t n_outputs, double* scores, Team team, int thread,
) except -1 nogil


cdef inline Layout layout_for(const View* view, Py_ssize_t n_outputs) noexcept nogil:
    cdef Py_ssize_t width = view.n_features + 1
    if view.columns == NULL:
        return Layout(n_outputs, 1, whole_lines(width), whole_lines(width) * n_outputs)
    return Layout(n_outputs, n_outputs, 1, width * n_outputs)


cdef inline double product_cost(const View* view, double row_length) noexcept nogil:
    return ROW_VISIT + row_length * (DENSE_ENTRY if view.columns == NULL else SPARSE_ENTRY)


cdef inline double scoring_in_products(Py_ssize_t n_outputs) noexcept nogil:
    """Return the work of scoring a row. Outputs after the first come at a quarter of the price."""
    return 1 + (n_outputs - 1) / 4.0
