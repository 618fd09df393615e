cimport cython

from mlsvm._losses.formulation cimport DualRow, Formulation
from mlsvm._native.memory cimport Buffer
from mlsvm._native.vector cimport vector
from mlsvm._solvers.linear.design cimport Constraint

cdef struct Held:
    int row
    int output
    double multiplier


@cython.final
cdef class WorkingSet:
    cdef Formulation formulation
    cdef Py_ssize_t n_labels

    # For each constraint, in the order of the rows.
    cdef vector[Constraint] constraints
    cdef Buffer costs, multipliers, errors
    cdef vector[Py_ssize_t] starts  # of each row's constraints, and their end; for many classes

    cdef vector[Held] held
    cdef Buffer scratch, terms

    cdef int resize(self, size_t count) except -1 nogil
    cdef int admit(self, Constraint constraint, double cost, double multiplier) except -1 nogil
    cdef int hold(self, bint keeps_all) except -1 nogil
    cdef DualRow row_at(self, Py_ssize_t i, const double* errors) noexcept nogil

    cdef double total(self) noexcept nogil
    cdef double loss(self) except? -1 nogil
    cdef double conjugate(self) except? -1 nogil
    cdef double room_to_grow(self) noexcept nogil
    cdef void project(self, double* multipliers) noexcept nogil
    cdef void smoothed_gradient(
        self, const double* errors, double width, double* out
    ) noexcept nogil
