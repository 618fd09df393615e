cimport cython

from mlsvm._kernels.matrix cimport KernelMatrix
from mlsvm._kernels.sum_loops cimport Outputs, Term
from mlsvm._native.vector cimport vector


@cython.final
cdef class PairMatrix(KernelMatrix):
    cdef vector[Py_ssize_t] classes_of_output  # two each; the solver sets them
    cdef vector[Py_ssize_t] class_start  # among the targets
    cdef const Py_ssize_t[::1] labels  # of the Gram's rows
    cdef list owners
    cdef vector[void*] pieces
    cdef vector[vector[Term]] class_terms

    cdef int _add_class(self, Py_ssize_t label, int thread) except -1 nogil
