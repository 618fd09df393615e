cimport cython

from mlsvm._solvers.linear.ascent cimport Ascent
from mlsvm._solvers.linear.iterate cimport Iterate
from mlsvm._solvers.linear.method cimport Method
from mlsvm._solvers.linear.newton cimport Newton
from mlsvm._solvers.linear.primal cimport Primal
from mlsvm._solvers.stopping cimport Limits, Status


@cython.final
cdef class LinearSolver:
    cdef Primal problem
    cdef Iterate point
    cdef Ascent ascent
    cdef Newton newton
    cdef Limits limits
    cdef double aim
    cdef bint may_ascend, must_ascend
    cdef long long n_iter

    cdef Status solve(self, long long n_iter, double deadline) except * nogil

    cdef bint _start(self, Method method) except -1 nogil
    cdef int _solve_sample(self, Method method) except -1 nogil
    cdef Status _converge(self, Method method) except * nogil
    cdef Status _play_round(self, Method method, double target) except * nogil
    cdef Status _limit_reached(self, Method method) noexcept nogil
    cdef Status _conclude(self, Method method, Status status) except * nogil
