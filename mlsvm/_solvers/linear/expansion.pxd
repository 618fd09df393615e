cimport cython

from mlsvm._native.memory cimport Buffer
from mlsvm._native.vector cimport vector
from mlsvm._solvers.linear.design cimport Design
from mlsvm._solvers.linear.hessian cimport Hessian
from mlsvm._solvers.linear.hinges cimport Hinges
from mlsvm._solvers.linear.row_loops cimport Constraint


@cython.final
cdef class Expansion:
    cdef Hinges problem
    cdef Design design
    cdef Hessian hessian

    # For each constraint.
    cdef vector[Constraint] constraints
    cdef Buffer coefficients
    cdef Buffer correction

    # For each weight.
    cdef Buffer weights  # that the coefficients make
    cdef Buffer remainder
    cdef Buffer scratch

    cdef int find(self) except -1 nogil
    cdef int replace_working_set(self) except -1 nogil

    cdef int _fit_remainder(self, double stiffness) except -1 nogil
    cdef int _balance_correction(self) except -1
    cdef int _apply_correction(self) except -1 nogil
