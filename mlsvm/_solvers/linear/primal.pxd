cimport cython

from mlsvm._data.rows cimport Row
from mlsvm._losses.formulation cimport Formulation
from mlsvm._native.memory cimport Buffer
from mlsvm._native.vector cimport vector
from mlsvm._solvers.linear.design cimport Design
from mlsvm._solvers.linear.sample cimport Sample

cdef enum:
    SMALLEST_SAMPLE = 64  # rows of each label, which show its place and spread


@cython.final
cdef class Primal(Design):
    cdef Formulation formulation
    cdef bint fit_intercept, is_hard
    cdef Py_ssize_t n_labels
    cdef double margin

    cdef vector[int] labels
    cdef Buffer costs
    cdef Sample sample
    cdef double typical_cost
    cdef double spread  # a typical row's squared norm
    cdef Buffer norms

    cdef int survey(self) except -1 nogil
    cdef double norm(self, Row row) except -1 nogil
    cdef void restrict(self, double* weights) noexcept nogil


cdef int refuse_overflow(double size) except -1 nogil
