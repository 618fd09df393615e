cimport cython

from mlsvm._native.memory cimport Buffer


@cython.final
cdef class Momentum:
    cdef Buffer previous  # the point before the last push; empty at rest
    cdef Buffer pushed  # its multipliers after that push
    cdef Py_ssize_t n_pushes

    cdef void stop(self) noexcept nogil
    cdef double factor(self) noexcept nogil
    cdef int push(self, double* point, Py_ssize_t size, Py_ssize_t n_multipliers) except -1 nogil
