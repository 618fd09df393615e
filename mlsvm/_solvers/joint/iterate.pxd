from mlsvm._native.memory cimport Scratch
from mlsvm._native.vector cimport vector
from mlsvm._solvers.joint.row cimport Row
from mlsvm._solvers.joint.row_steps cimport Rule


cdef class Iterate:
    cdef Rule rule
    cdef Py_ssize_t n_rows
    cdef Py_ssize_t stride
    cdef vector[Py_ssize_t] labels
    cdef vector[double] costs
    cdef vector[double] leanings

    cdef Scratch memory
    cdef Py_ssize_t n_values
    cdef double* scores
    cdef double* multipliers
    cdef double* imbalance
    cdef double* intercept

    cdef vector[double] previous
    cdef vector[double] last_push
    cdef Py_ssize_t n_pushes

    cdef vector[double] errors
    cdef vector[double] row_scratch

    cdef int allocate(self, Rule rule, Py_ssize_t n_rows) except -1 nogil
    cdef Row view_row(self, Py_ssize_t i, double imbalance_weight) noexcept nogil
    cdef void read_scores(self, Py_ssize_t i, double* scores) noexcept nogil
    cdef double largest_imbalance(self) noexcept nogil
    cdef void stop_momentum(self) noexcept nogil
    cdef int push(self) except -1 nogil
    cdef void move_intercept(self, double rate) noexcept nogil
    cdef void go_back(self) noexcept nogil
