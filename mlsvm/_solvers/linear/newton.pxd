cimport cython

from mlsvm._native.memory cimport Buffer
from mlsvm._solvers.linear.design cimport Design
from mlsvm._solvers.linear.hessian cimport Hessian
from mlsvm._solvers.linear.hinges cimport Hinges


@cython.final
cdef class Newton:
    cdef Hinges problem
    cdef Design design
    cdef Hessian hessian
    cdef double typical_cost
    cdef double overshoot
    cdef double width
    cdef double widest
    cdef double narrowest
    cdef double target
    cdef bint is_exact
    cdef bint is_close
    cdef bint may_settle
    cdef bint has_settled  # stopped early, so the weights of the multipliers must be adopted
    cdef Py_ssize_t n_steps_at_width
    cdef Py_ssize_t n_steps_in_noise

    # For each constraint.
    cdef Buffer anchors
    cdef Buffer pushes  # the errors plus the anchors' part: what a share responds to
    cdef Buffer gains  # in the margins, along the direction
    cdef Buffer changes  # in the multipliers, at the trial
    cdef Buffer trial_pushes
    cdef Buffer trial_shares

    # For each weight.
    cdef Buffer pull  # the weights of the multipliers
    cdef Buffer descent
    cdef Buffer direction

    cdef void reset(self, double typical_cost, double tol) noexcept nogil
    cdef void widen(self, double gap) noexcept nogil
    cdef void narrow(self, double gap) noexcept nogil
    cdef int begin(self, double target, bint is_exact) except -1 nogil
    cdef int iterate(self) except -1 nogil
    cdef double rounding_error(self) noexcept nogil

    cdef int _anchor(self) except -1 nogil
    cdef void _find_descent(self) noexcept nogil
    cdef double _imbalance(self) noexcept nogil
    cdef bint _is_stationary(self) noexcept nogil
    cdef double _cost_of_pull(self) noexcept nogil
    cdef double _step(self) except? -1 nogil
    cdef double _search_line(self, double decrement) noexcept nogil
    cdef double _loss_slope(self, double length) noexcept nogil
    cdef double _drift(self) noexcept nogil
