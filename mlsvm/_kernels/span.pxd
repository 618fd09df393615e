cimport cython

from mlsvm._native.memory cimport Buffer
from mlsvm._native.vector cimport vector


@cython.final
cdef class Span:
    cdef Buffer factor, sizes, work
    cdef vector[int] pivots
    cdef int n_points
    cdef readonly int rank

    cdef double* room_for(self, int n_points) except NULL nogil
    cdef int decompose(self) except -1 nogil
    cdef void map_rows(self, double* values, int n_rows) noexcept nogil
    cdef void to_coefficients(self, double* weights) noexcept nogil
