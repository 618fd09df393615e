cimport cython

from mlsvm._native.memory cimport Buffer
from mlsvm._solvers.linear.design cimport Design
from mlsvm._solvers.linear.factor cimport Factor
from mlsvm._solvers.linear.hinges cimport Curvature, Hinges

# How much of the matrix is inverted. Conjugate gradients make up for the rest.
cdef enum Inverted:
    DIAGONAL
    EACH_OUTPUT
    WHOLE


@cython.final
cdef class Hessian:
    cdef Hinges problem
    cdef Design design
    cdef Factor factor
    cdef Curvature curvature
    cdef double damping
    cdef Inverted inverted
    cdef Py_ssize_t n_steps  # of conjugate gradients, for this problem so far

    cdef double factored_width  # zero if the factor is not of the whole, for this working set
    cdef Py_ssize_t n_corrections

    cdef Buffer residual
    cdef Buffer scaling
    cdef Buffer scaled
    cdef Buffer search
    cdef Buffer image
    cdef Buffer margins

    cdef int solve(
        self, double width, const double* target, double accuracy, double* out
    ) except -1 nogil
    cdef bint solve_afresh(self, const double* target, double accuracy, double* out) except -1 nogil

    cdef double _work_in_time(self, double n_terms, bint by_output) noexcept nogil
    cdef int _linearise(self, double width) except -1 nogil
    cdef int _factor_afresh(self, bint by_output) except -1 nogil
    cdef bint _correct_factor(self, double width) except -1 nogil
    cdef bint _iterate(
        self, const double* target, double accuracy, double most_steps, double* out
    ) except -1 nogil
    cdef int _invert_diagonal(self) except -1 nogil
    cdef void _precondition(self) noexcept nogil
    cdef int _multiply(self, const double* direction, double* out) except -1 nogil
