cimport cython

from mlsvm._native.memory cimport Buffer
from mlsvm._solvers.linear.hessian cimport Hessian
from mlsvm._solvers.linear.method cimport Method
from mlsvm._solvers.stopping cimport Status


@cython.final
cdef class Newton(Method):
    cdef Hessian hessian
    cdef double started_at, final_deadline

    # Over the rounds.
    cdef double width, widest, narrowest
    cdef double overshoot
    cdef double expected_gap, least_gap
    cdef Py_ssize_t n_idle_rounds

    # Over the steps.
    cdef bint is_close
    cdef Py_ssize_t n_steps_at_width, n_steps_in_noise

    # For each constraint.
    cdef Buffer anchors
    cdef Buffer shifted  # the errors plus the anchors' part
    cdef Buffer gains  # in the margins, along the direction
    cdef Buffer trial_shifted, trial_multipliers
    cdef Buffer changes  # in the multipliers, at the trial

    # For each weight.
    cdef Buffer pull  # the weights of the multipliers
    cdef Buffer descent, direction

    cdef int take_over(self) except -1 nogil
    cdef int finish_early(self) except -1 nogil

    cdef void _leave_time_to_finish(self, double step_seconds) noexcept nogil
    cdef Status _review(self, double decrement) except * nogil
    cdef int _anchor(self) except -1 nogil
    cdef void _find_descent(self) noexcept nogil
    cdef double _imbalance(self) noexcept nogil
    cdef double _rounding_error(self) noexcept nogil
    cdef bint _is_stationary(self) noexcept nogil
    cdef double _descend(self) except? -1 nogil
    cdef double _search_line(self, double decrement) noexcept nogil
    cdef double _loss_slope(self, double length) noexcept nogil
    cdef double _proximal_term(self) noexcept nogil
