cdef struct Row:
    Py_ssize_t start  # into the values and columns
    int length
    int index  # among the rows of the problem

# Dense or sparse rows, less `centre`, with one more feature equal to `constant` for the intercept.
cdef struct Layout:
    const void* values
    bint single_precision
    const int* columns  # NULL if dense
    const double* centre  # dense rows only
    double constant
    Py_ssize_t n_features
    Py_ssize_t n_outputs
    Py_ssize_t feature_stride
    Py_ssize_t output_stride

# The margin ``sign * (f_output(row) - f_rival(row))``, where a rival of -1 scores zero.
cdef struct Constraint:
    Row row
    int output
    int rival
    double sign

cdef enum:
    MOST_PADDED = 128  # outputs of dense rows that `score_rows` takes side by side

cdef double inner(const double* a, const double* b, Py_ssize_t count) noexcept nogil
cdef void scale(double* a, double factor, Py_ssize_t count) noexcept nogil
cdef void add_scaled(double* a, double factor, const double* b, Py_ssize_t count) noexcept nogil
cdef double dot(const Layout* layout, Row row, const double* weights) noexcept nogil
cdef void add(const Layout* layout, Row row, double factor, double* weights) noexcept nogil
cdef void add_squares(const Layout* layout, Row row, double factor, double* weights) noexcept nogil
cdef void add_outer(const Layout* layout, Row row, double factor, double* matrix) noexcept nogil
cdef double squared_norm(const Layout* layout, Row row) noexcept nogil
cdef void prefetch(const Layout* layout, Row row) noexcept nogil
cdef void prefetch_weights(const Layout* layout, Row row, const double* weights) noexcept nogil

cdef void prefetch_all(const Layout* layout, Row row, const double* weights) noexcept nogil
cdef void score_all(
    const Layout* layout, Row row, const double* weights, double* scores
) noexcept nogil
cdef void add_to_all(
    const Layout* layout, Row row, const double* factors, double* weights
) noexcept nogil

cdef void score_rows(
    const Layout* layout, const Row* rows, Py_ssize_t count, const double* weights, double* scores
) noexcept nogil
cdef void measure_margins(
    const Layout* layout, const Constraint* constraints, Py_ssize_t count, const double* weights,
    double* margins,
) noexcept nogil
cdef void add_constraints(
    const Layout* layout, const Constraint* constraints, Py_ssize_t count, const double* factors,
    double* weights,
) noexcept nogil
cdef void centre_outputs(const Layout* layout, double* weights) noexcept nogil


cdef inline Py_ssize_t place(
    const Layout* layout, Py_ssize_t feature, Py_ssize_t output
) noexcept nogil:
    """Return where a weight is kept."""
    return feature * layout.feature_stride + output * layout.output_stride


cdef inline Py_ssize_t row_end(
    const Constraint* constraints, Py_ssize_t first, Py_ssize_t count
) noexcept nogil:
    """Return the end of the run of constraints that have the same row as the `first`."""
    cdef Py_ssize_t stop = first + 1
    while stop < count and constraints[stop].row.index == constraints[first].row.index:
        stop += 1
    return stop
