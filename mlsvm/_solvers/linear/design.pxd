cimport cython

from mlsvm._native.memory cimport Buffer
from mlsvm._native.team cimport Team
from mlsvm._native.vector cimport vector
from mlsvm._solvers.linear.row_loops cimport Constraint, Layout, Row

cdef int refuse_overflow(double size) except -1 nogil


@cython.final
cdef class Samples:
    cdef Layout layout
    cdef vector[Row] rows
    cdef object owners


@cython.final
cdef class Design:
    cdef Samples samples
    cdef Team team
    cdef int thread
    cdef double deadline  # on the clock, for this problem
    cdef Layout layout
    cdef vector[Row] rows
    cdef Py_ssize_t n_weights
    cdef double row_length  # on average
    cdef double row_work  # of a product with an average row, in dense multiplications
    cdef double spread  # a typical row's squared norm
    cdef Buffer centre
    cdef Buffer partial_sums
    cdef Buffer transposed
    cdef Buffer norms

    # A copy of sparse rows, with only the columns that they use.
    cdef vector[char] values
    cdef vector[int] columns
    cdef vector[int] used_columns
    cdef vector[int] new_column

    cdef int take(
        self, const Py_ssize_t* members, size_t n_members, Py_ssize_t n_outputs
    ) except -1 nogil
    cdef int take_all(self, Py_ssize_t n_outputs) except -1 nogil
    cdef int _lay_out(self, Py_ssize_t n_outputs) except -1 nogil
    cdef int drop_unused_columns(self) except -1 nogil
    cdef int survey(
        self, const vector[Row]& sample, bint fit_intercept, double total_cost
    ) except -1 nogil
    cdef int _spare_small_values(self, const vector[Row]& sample, double* centre) except -1 nogil
    cdef double norm(self, Row row) except -1 nogil
    cdef Py_ssize_t intercept_at(self, Py_ssize_t output) noexcept nogil
    cdef double intercept(self, const double* weights, Py_ssize_t output) noexcept nogil
    cdef double penalised_inner(self, const double* a, const double* b) noexcept nogil

    cdef int score(
        self, const vector[Row]& rows, const double* weights, double* scores
    ) except -1 nogil
    cdef int measure(
        self, const vector[Constraint]& constraints, const double* weights, double* margins
    ) except -1 nogil
    cdef int accumulate(
        self, const vector[Constraint]& constraints, const double* factors, double* weights
    ) except -1 nogil
    cdef int _transpose(self, Layout* layout, const double* weights) except -1 nogil
    cdef Py_ssize_t _count_parts(self, Py_ssize_t n_products) noexcept nogil
