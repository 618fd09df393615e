# The work of the linear solvers' parts, in the nanoseconds of `costs.pxd`.

from libc.math cimport INFINITY

from mlsvm._native.costs cimport BLAS_ENTRY, CHOLESKY_CUBE, SPARSE_ENTRY

cdef struct Size:
    double n_rows
    double width  # the features, and the constant one
    double n_outputs
    bint is_sparse
    double row_length  # on average
    double row_cost  # of a product with such a row

cdef enum:
    MOST_FACTOR_ENTRIES = 3000 * 3000  # 72 MB, held twice


cdef inline bint suits_blas(const Size* size, double row_length) noexcept nogil:
    """Return whether a row's outer product is best made dense, and given to BLAS with others."""
    return not size.is_sparse or BLAS_ENTRY * size.width**2 <= SPARSE_ENTRY * row_length**2


cdef inline double outer_product_cost(const Size* size) noexcept nogil:
    if suits_blas(size, size.row_length):
        return size.row_cost + BLAS_ENTRY * size.width**2
    return size.row_cost + SPARSE_ENTRY * size.row_length**2


cdef inline double factoring_cost(const Size* size, double n_terms, bint by_output) noexcept nogil:
    """Return the cost of forming and factoring Newton's matrix, or its block for each output."""
    cdef double n_blocks = size.n_outputs if by_output else 1
    cdef double order = size.width * size.n_outputs / n_blocks
    if n_blocks * order**2 > MOST_FACTOR_ENTRIES:
        return INFINITY
    return n_terms * outer_product_cost(size) + n_blocks * CHOLESKY_CUBE * order**3
