cimport cython

from mlsvm._native.vector cimport vector
from mlsvm._solvers.linear.hinges cimport Hinges
from mlsvm._solvers.linear.row_loops cimport Row


@cython.final
cdef class Sampler:
    cdef Hinges problem
    cdef double total_cost
    cdef vector[Py_ssize_t] run_starts  # of rows with the same label, and their end
    cdef vector[Py_ssize_t] label_counts
    cdef vector[Row] rows

    cdef int reset(self) except -1 nogil
    cdef bint draw(self, Py_ssize_t quota, bint reweigh) except -1 nogil
