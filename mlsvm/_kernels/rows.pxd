from libcpp.vector cimport vector

from mlsvm._kernels.block cimport Block, Workspace


cdef class Rows:
    cdef readonly Py_ssize_t n_rows
    cdef readonly Py_ssize_t n_features
    cdef readonly bint single
    cdef readonly bint manhattan
    cdef readonly double product_cost
    cdef readonly double largest_norm
    cdef vector[double] norm_of_row

    cdef void _find_largest_norm(self) noexcept
    cdef int multiply(self, Rows targets, Block block, Workspace* space) except -1 nogil
