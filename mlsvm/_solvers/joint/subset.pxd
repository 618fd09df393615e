cimport cython
from libc.stdint cimport uint64_t

from mlsvm._kernels.block cimport Selection
from mlsvm._kernels.matrix cimport KernelMatrix
from mlsvm._kernels.sum_loops cimport Outputs
from mlsvm._native.blas cimport Strided
from mlsvm._native.memory cimport Scratch
from mlsvm._native.vector cimport vector
from mlsvm._solvers.joint.dual_point cimport DualPoint

# What the sweeps of one problem share.
cdef struct SweepState:
    double penalty             # on the imbalance
    double mean_norm           # |m|^2, for the mean row m
    double largest_multiplier
    double target              # the violation to reach
    double threshold           # the violation below which a row is skipped; -1 under momentum
    double relaxation          # a factor on the length of steps
    double ceiling             # on multipliers, so that an unbounded dual cannot overflow the gains
    long long steps_left
    uint64_t seed


cdef class Subset(DualPoint):
    cdef Scratch memory
    cdef DualPoint whole
    cdef KernelMatrix matrix
    cdef vector[Py_ssize_t] members

    cdef int gather(self, Selection members, int thread) except -1 nogil
    cdef int commit(self, int thread) except -1 nogil
    cdef int _arrange(self, int thread) except -1 nogil


@cython.final
cdef class GramSubset(Subset):
    cdef vector[Py_ssize_t] order
    cdef object gram_owner
    cdef Strided gram
    cdef vector[double] changes
    cdef Strided gains
    cdef Scratch gain_memory

    cdef double sweep(self, SweepState* state) noexcept nogil
    cdef void _bank_gains(self) noexcept nogil
    cdef void _move_row(self, Py_ssize_t i, SweepState* state) noexcept nogil


cdef int add_changes(
    KernelMatrix matrix, Selection rows, const double* changes, Py_ssize_t n_outputs,
    Outputs outputs, int thread,
) except -1 nogil
