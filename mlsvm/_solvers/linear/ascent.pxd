cimport cython

from mlsvm._native.memory cimport Buffer
from mlsvm._solvers.linear.design cimport Design
from mlsvm._solvers.linear.hinges cimport Hinges


@cython.final
cdef class Ascent:
    cdef Hinges problem
    cdef Design design
    cdef double target
    cdef double dual
    cdef double limit
    cdef double pause_at
    cdef Py_ssize_t n_sweeps
    cdef double n_products  # with rows, for this problem so far
    cdef Py_ssize_t n_pauses  # likewise
    cdef Buffer anchors
    cdef Buffer excesses  # of the constant's weights over their anchors

    cdef bint has_momentum
    cdef Py_ssize_t n_pushes  # since it was last at rest
    cdef Buffer previous  # the shares before the last push
    cdef Buffer pushed  # and after it
    cdef Buffer changes

    cdef int reset(self) except -1 nogil
    cdef int note_balance(self) except -1 nogil
    cdef int begin(self, double target, double n_products) except -1 nogil
    cdef int iterate(self) except -1 nogil
    cdef double _momentum(self) noexcept nogil
    cdef int _push(self) except -1 nogil
