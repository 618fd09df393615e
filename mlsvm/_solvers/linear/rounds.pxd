cimport cython

from mlsvm._native.memory cimport Buffer
from mlsvm._solvers.linear.ascent cimport Ascent
from mlsvm._solvers.linear.design cimport Design
from mlsvm._solvers.linear.expansion cimport Expansion
from mlsvm._solvers.linear.hinges cimport Hinges
from mlsvm._solvers.linear.newton cimport Newton
from mlsvm._solvers.linear.sampler cimport Sampler
from mlsvm._solvers.status cimport Status
from mlsvm._solvers.stopping cimport Pace, Progress


@cython.final
cdef class Rounds:
    cdef Hinges problem
    cdef Design design
    cdef Ascent ascent
    cdef Newton newton
    cdef Sampler sampler
    cdef Expansion expansion

    cdef double tol
    cdef double aim
    cdef Py_ssize_t max_iter
    cdef Py_ssize_t seed
    cdef bint may_ascend
    cdef bint must_ascend

    cdef double started_at
    cdef double deadline
    cdef Progress ascent_progress
    cdef Pace ascent_pace

    cdef bint uses_newton
    cdef Buffer dual_weights

    # The outcome of `solve`.
    cdef Py_ssize_t n_iter
    cdef double gap
    cdef Status status

    cdef int solve(self, Py_ssize_t n_iter) except -1 nogil

    cdef Status _status_after(self, int progress) except Status.RUNNING nogil
    cdef int _prepare(self) except -1 nogil
    cdef int _start_cold(self) except -1 nogil
    cdef int _solve_sample(self) except -1 nogil
    cdef bint _start_warm(self) except -1 nogil
    cdef void _scale(self, double factor) noexcept nogil
    cdef int _converge(self) except -1 nogil
    cdef int _improve(self, double target, bint is_exact) except -1 nogil
    cdef int _switch_if_behind(self, double gap) except -1 nogil
    cdef int _judge_ascent(self, double gap) except -1 nogil
    cdef int _stretch_multipliers(self) except -1 nogil
    cdef void _leave_time_to_finish(self, double iteration_seconds) noexcept nogil
    cdef double _reach(self) noexcept nogil
    cdef bint _is_out_of_budget(self) noexcept nogil
    cdef int _rescore(self, bint settle) except -1 nogil
    cdef double _estimate_gap(self) except -1 nogil
    cdef bint _certify(self) except -1 nogil
    cdef int _expand_weights(self) except -1 nogil
    cdef double _feasible_dual(self) except? -1 nogil
    cdef double _scaled_dual(self) except? -1 nogil
    cdef int _adopt(self, Buffer& weights) except -1 nogil
    cdef int _measure_gap(self, double dual) except -1 nogil
