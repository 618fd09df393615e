cimport cython
from libc.stdint cimport uint64_t

from mlsvm._native.memory cimport Buffer
from mlsvm._solvers.choice cimport Standing
from mlsvm._solvers.linear.method cimport Method
from mlsvm._solvers.linear.sweeper cimport Sweeper
from mlsvm._solvers.momentum cimport Momentum
from mlsvm._solvers.stopping cimport Progress, Status


@cython.final
cdef class Ascent(Method):
    cdef Sweeper sweeper
    cdef uint64_t seed
    cdef Progress progress
    cdef double n_products, pause_at  # with rows, for this problem
    cdef Py_ssize_t n_sweeps, n_pauses

    cdef Momentum momentum
    cdef bint has_momentum
    cdef Buffer pushed

    cdef Standing standing(self, double gap) noexcept nogil
    cdef Status review(self, double gap) except * nogil
    cdef int _push(self) except -1 nogil
    cdef double _follow_multipliers(self) except? -1 nogil
    cdef bint _gains_by_stretching(self) except -1 nogil
