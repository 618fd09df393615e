cimport cython

from mlsvm._data.rows cimport Row
from mlsvm._native.memory cimport Buffer
from mlsvm._native.vector cimport vector
from mlsvm._solvers.linear.design cimport Constraint
from mlsvm._solvers.linear.primal cimport Primal

# J, the derivative of the multipliers in the errors: ``diag(diagonal) - outer(coupling, coupling)``
# within each row, over the constraints where it is not zero.
cdef cppclass Curvature:
    vector[Constraint] constraints
    Buffer diagonal
    Buffer coupling  # empty if the loss is separable

cdef struct WeightedRow:
    Row row
    double weight

# ``sign * sum(weight * outer(row, row))``, which acts on the difference of two outputs.
cdef cppclass Scatter:
    int output
    int rival
    double sign
    vector[WeightedRow] terms
    Buffer sum


@cython.final
cdef class Factor:
    cdef Primal problem
    cdef bint by_output
    cdef int width  # weights for each output
    cdef int order  # of a diagonal block
    cdef Py_ssize_t n_blocks
    cdef Buffer sum  # A' J A
    cdef Buffer lower
    cdef vector[int] failures
    cdef Buffer unknowns

    cdef vector[Scatter] scatters
    cdef Py_ssize_t n_scatters
    cdef size_t most_terms
    cdef vector[Py_ssize_t] scatter_of_pair
    cdef vector[Buffer] tiles

    cdef int clear(self, bint by_output) except -1 nogil
    cdef int add_curvature(self, const Curvature* curvature) except -1 nogil
    cdef bint decompose(self, double damping, double jitter) except -1 nogil
    cdef void substitute(self, const double* target, double* out) noexcept nogil

    cdef int _add_row(
        self, const Curvature* curvature, Py_ssize_t first, Py_ssize_t stop
    ) except -1 nogil
    cdef int _add_term(self, Row row, int output, int rival, double weight) except -1 nogil
    cdef int _sum_scatter(self, Scatter* scatter, int thread) except -1 nogil
    cdef void _place_scatter(
        self, const Scatter* scatter, int row, int column, double sign
    ) noexcept nogil
    cdef void _centre(self) noexcept nogil
