cimport cython

from mlsvm._native.memory cimport Buffer
from mlsvm._native.vector cimport vector
from mlsvm._solvers.linear.design cimport Design
from mlsvm._solvers.linear.hinges cimport Curvature
from mlsvm._solvers.linear.row_loops cimport Row

cdef struct Term:
    Row row
    double weight

# ``sign * sum(weight * outer(row, row))``, which acts on the difference of two outputs.
cdef cppclass Gram:
    int output
    int rival
    double sign
    vector[Term] terms
    Buffer sum

cdef double factoring_work(Design design, double n_terms, bint by_output) noexcept nogil


@cython.final
cdef class Factor:
    cdef Design design
    cdef bint sums_to_zero
    cdef bint by_output
    cdef int width  # weights for each output
    cdef int order  # of a diagonal block
    cdef Py_ssize_t n_blocks
    cdef Buffer sum  # A' J A
    cdef Buffer lower
    cdef vector[int] failures
    cdef Buffer unknowns

    cdef vector[Gram] grams
    cdef Py_ssize_t n_grams
    cdef size_t most_terms
    cdef vector[Py_ssize_t] gram_of_pair
    cdef vector[Buffer] tiles

    cdef int clear(self, bint by_output) except -1 nogil
    cdef int add_curvature(self, const Curvature* curvature) except -1 nogil
    cdef bint decompose(self, double damping, double jitter) except -1 nogil
    cdef void substitute(self, const double* target, double* out) noexcept nogil

    cdef int _add_row(
        self, const Curvature* curvature, Py_ssize_t first, Py_ssize_t stop
    ) except -1 nogil
    cdef int _add_term(self, Row row, int output, int rival, double weight) except -1 nogil
    cdef int _sum_gram(self, Gram* gram, int thread) except -1 nogil
    cdef void _place_gram(self, const Gram* gram, int row, int column, double sign) noexcept nogil
    cdef void _centre(self) noexcept nogil
