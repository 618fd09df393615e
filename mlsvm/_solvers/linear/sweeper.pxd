from libc.stdint cimport uint64_t

from mlsvm._losses.hinge cimport gain, hinge
from mlsvm._native.memory cimport Buffer
from mlsvm._solvers.linear.primal cimport Primal

cdef enum:
    ROWS_PER_CHECK = 1024  # for Ctrl-C

# What one pass saw and did.
cdef struct Sweep:
    double gap  # of the rows that it moved, just before each did
    double squared_violation
    Py_ssize_t n_steps
    Py_ssize_t n_products


cdef class Sweeper:
    cdef Primal problem
    cdef uint64_t random_state
    cdef double limit  # a constraint that presses harder on a bound retires until `begin`
    cdef Buffer anchors
    cdef Buffer excesses  # of the constant's weights over their anchors

    cdef int reset(self, uint64_t seed) except -1 nogil
    cdef int forget_imbalance(self) except -1 nogil
    cdef void move_anchors(self, double* weights, double rate) noexcept nogil
    cdef Sweep sweep(self, double* weights, bint is_stretched) except * nogil

    cdef int begin(self) except -1 nogil
    cdef int visit_rows(self, double* weights, bint is_stretched, Sweep* sweep) except -1 nogil


cdef inline double gap_of_one(
    double multiplier, double error, double ridge, double top
) noexcept nogil:
    return hinge(error, ridge, top) - gain(multiplier, error, ridge)
