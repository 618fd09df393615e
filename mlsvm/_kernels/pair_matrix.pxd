cimport cython

from mlsvm._kernels.matrix cimport KernelMatrix
from mlsvm._kernels.sum_loops cimport Outputs, Term
from mlsvm._native.vector cimport vector


@cython.final
cdef class PairMatrix(KernelMatrix):
    cdef vector[Py_ssize_t] classes_of_output  # two each; the solver sets them
    cdef const Py_ssize_t[::1] class_start
    cdef const Py_ssize_t[::1] class_of_row
    cdef list owners
    cdef vector[void*] pieces
    cdef vector[vector[Term]] class_terms

    cdef int _add_class(self, Py_ssize_t label, int thread) except -1 nogil
