from mlsvm._losses.formulation cimport DualRow, Formulation
from mlsvm._native.memory cimport LINE, padded
from mlsvm._native.vector cimport vector
from mlsvm._solvers.momentum cimport Momentum


cdef class DualPoint:
    cdef Formulation formulation
    cdef Py_ssize_t n_rows, n_classes, stride
    cdef vector[Py_ssize_t] labels
    cdef vector[double] costs, projections

    cdef double* multipliers
    cdef double* scores
    cdef double* imbalance
    cdef double* intercept
    cdef Momentum momentum

    cdef vector[double] errors, row_scratch

    cdef int lay_out(self, double* memory, Py_ssize_t n_rows, Py_ssize_t n_classes) except -1 nogil
    cdef DualRow view_row(self, Py_ssize_t i, double imbalance_weight) noexcept nogil
    cdef void read_scores(self, Py_ssize_t i, double* scores) noexcept nogil
    cdef double largest_imbalance(self) noexcept nogil
    cdef int push(self) except -1 nogil
    cdef void move_intercept(self, double rate) noexcept nogil
    cdef void go_back(self) noexcept nogil


cdef inline Py_ssize_t stride_for(Py_ssize_t n_rows) noexcept nogil:
    return padded(n_rows) | LINE  # an odd number of cache lines spreads over the cache


cdef inline Py_ssize_t count_values(Py_ssize_t n_rows, Py_ssize_t n_classes) noexcept nogil:
    return n_classes * (padded(n_rows) + stride_for(n_rows) + 2)
