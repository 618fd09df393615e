from mlsvm._solvers.linear.iterate cimport Admission, Iterate
from mlsvm._solvers.linear.primal cimport Primal
from mlsvm._solvers.linear.working_set cimport WorkingSet
from mlsvm._solvers.stopping cimport Status


cdef class Method:
    cdef Iterate point
    cdef Primal problem
    cdef WorkingSet working
    cdef double aim  # the relative gap to reach
    cdef double deadline  # for its steps
    cdef double last_target  # for a round that should reach the aim
    cdef double target
    cdef bint is_on_sample, is_last_round
    cdef bint is_stretched  # whether the model is judged as if scaled up to meet every margin

    cdef int reset(self, double deadline) except -1 nogil
    cdef Admission admission(self) noexcept nogil
    cdef double estimate_gap(self) except -1 nogil
    cdef void note_gap(self, double gap, double primal) noexcept nogil
    cdef double next_target(self, double gap) noexcept nogil
    cdef int begin(self, double target) except -1 nogil
    cdef Status step(self) except * nogil
    cdef bint certify(self) except -1 nogil
    cdef bint try_again(self, Status status) noexcept nogil
