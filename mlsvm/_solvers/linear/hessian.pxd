cimport cython
from libcpp.vector cimport vector

from mlsvm._solvers.linear.buffer cimport Buffer
from mlsvm._solvers.linear.design cimport Design
from mlsvm._solvers.linear.hinges cimport Curvature, Hinges
from mlsvm._solvers.linear.row_loops cimport Row

cdef struct Term:
    Row row
    double weight

# ``sign * sum(weight * outer(row, row))``, which acts on the difference of two outputs.
cdef cppclass Block:
    int output
    int rival
    double sign
    vector[Term] terms
    Buffer gram

cdef double factoring_work(Design design, double n_terms) noexcept nogil


@cython.final
cdef class Hessian:
    cdef Hinges problem
    cdef Design design
    cdef Curvature curvature
    cdef double damping
    cdef bint is_hard_for_gradients

    cdef vector[Block] blocks
    cdef Py_ssize_t n_blocks
    cdef size_t most_terms
    cdef vector[Py_ssize_t] block_of_pair
    cdef vector[Buffer] tiles
    cdef Buffer sum  # A' J A
    cdef double sum_width
    cdef Py_ssize_t n_updated
    cdef Buffer matrix

    cdef Buffer residual
    cdef Buffer scaling
    cdef Buffer scaled
    cdef Buffer search
    cdef Buffer image
    cdef Buffer margins

    cdef int solve(
        self, double width, const double* target, double accuracy, double* out
    ) except -1 nogil

    cdef int _linearise(self, double width) except -1 nogil
    cdef bint _update_sum(self, double width) except -1 nogil
    cdef int _add_to_sum(self) except -1 nogil
    cdef bint _factor(self, double jitter) except -1 nogil
    cdef int _substitute(self, const double* target, double* out) except -1 nogil
    cdef int _collect_terms(self) except -1 nogil
    cdef int _add_term(self, Row row, int output, int rival, double weight) except -1 nogil
    cdef int _sum_block(self, Py_ssize_t index, int thread) except -1 nogil
    cdef void _add_gram(self, const Block* block, int row, int column, double sign) noexcept nogil
    cdef void _centre_matrix(self) noexcept nogil

    cdef int _solve_by_gradients(
        self, const double* target, double accuracy, Py_ssize_t most_steps, double* out
    ) except -1 nogil
    cdef int _find_scaling(self) except -1 nogil
    cdef int _multiply(self, const double* direction, double* out) except -1 nogil
