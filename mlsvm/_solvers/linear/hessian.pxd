cimport cython

from mlsvm._native.memory cimport Buffer
from mlsvm._native.vector cimport vector
from mlsvm._solvers.linear.factor cimport Curvature, Factor
from mlsvm._solvers.linear.primal cimport Primal
from mlsvm._solvers.linear.working_set cimport WorkingSet

# How much of the matrix is inverted. Conjugate gradients make up for the rest.
cdef enum Inverted:
    DIAGONAL
    EACH_OUTPUT
    WHOLE


@cython.final
cdef class Hessian:
    cdef Primal problem
    cdef WorkingSet working
    cdef double deadline
    cdef Curvature curvature
    cdef double damping
    cdef Inverted inverted
    cdef Py_ssize_t n_steps  # of conjugate gradients, for this problem so far

    cdef Factor factor
    cdef double factored_width  # zero if the factor is not of the whole, for this working set
    cdef vector[char] is_bent  # for a separable loss: whether each constraint is in the factor
    cdef Py_ssize_t n_bent, n_corrections

    cdef Buffer residual, scaling, scaled, search, image, margins

    cdef void reset(self) noexcept nogil
    cdef void forget_factor(self) noexcept nogil
    cdef void set_damping(self, double curvature, double imbalance) noexcept nogil
    cdef int solve(
        self, const double* errors, double width, const double* target, double accuracy, double* out
    ) except -1 nogil
    cdef bint solve_afresh(self, const double* target, double accuracy, double* out) except -1 nogil

    cdef double _cost_in_time(self, double n_terms, bint by_output) noexcept nogil
    cdef int _list_changed_bends(self, double width) except -1 nogil
    cdef int _list_coupled_bends(self, const double* errors, double width) except -1 nogil
    cdef int _factor_afresh(self, bint by_output) except -1 nogil
    cdef bint _correct_factor(self, double width) except -1 nogil
    cdef bint _iterate(
        self, const double* target, double accuracy, double most_steps, double* out
    ) except -1 nogil
    cdef int _invert_diagonal(self) except -1 nogil
    cdef void _precondition(self) noexcept nogil
    cdef int _multiply(self, const double* direction, double* out) except -1 nogil
