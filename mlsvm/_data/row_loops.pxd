from mlsvm._data.rows cimport Row, View
from mlsvm._native.memory cimport LINE, count_pieces, fetch_line

cdef enum:
    LOOKAHEAD = 8  # rows between a prefetch and its use, to hide the wait for memory
    CACHED_WEIGHTS = 1 << 16  # so few stay near the core without prefetching

# One output, whose weights are `stride` apart. For dense rows they must be adjacent.
cdef double dot(const View* view, Row row, const double* weights, Py_ssize_t stride) noexcept nogil
cdef void add(
    const View* view, Row row, double factor, double* weights, Py_ssize_t stride
) noexcept nogil
cdef void add_squares(
    const View* view, Row row, double factor, double* weights, Py_ssize_t stride
) noexcept nogil

# Many rows, and the only output.
cdef void dot_each(
    const View* view, const Row* rows, Py_ssize_t count, const double* weights, double* scores
) noexcept nogil
cdef void add_each(
    const View* view, const Row* rows, Py_ssize_t count, const double* factors, double* weights
) noexcept nogil

# A sparse row, and outputs whose weights for each feature lie side by side.
cdef void dot_with_all(
    const View* view, Row row, const double* weights, Py_ssize_t n_outputs, double* scores
) noexcept nogil
cdef void add_to_all(
    const View* view, Row row, const double* factors, Py_ssize_t n_outputs, double* weights
) noexcept nogil

cdef void write_dense(const View* view, Row row, double factor, double* out) noexcept nogil
cdef void add_outer(const View* view, Row row, double factor, double* matrix) noexcept nogil
cdef double squared_norm(const View* view, Row row) noexcept nogil


cdef inline void prefetch_weights(
    const View* view, Row row, const double* weights, Py_ssize_t stride, Py_ssize_t n_outputs
) noexcept nogil:
    """Start to load the weights of some adjacent outputs for a sparse row."""
    cdef Py_ssize_t j, line
    if view.n_features * stride > CACHED_WEIGHTS:
        for j in range(row.start, row.start + row.length):
            for line in range(count_pieces(n_outputs, LINE)):
                fetch_line(weights + view.columns[j] * stride + line * LINE)
