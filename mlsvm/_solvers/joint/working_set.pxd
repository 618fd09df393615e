cimport cython

from mlsvm._kernels.block cimport Selection
from mlsvm._kernels.matrix cimport KernelMatrix
from mlsvm._kernels.sum_loops cimport Outputs
from mlsvm._native.blas cimport Strided
from mlsvm._native.memory cimport Scratch
from mlsvm._native.vector cimport vector
from mlsvm._solvers.joint.iterate cimport Iterate

# What the sweeps of one problem share.
cdef struct Course:
    double penalty             # on the imbalance
    double mean_norm           # |m|^2, for the mean row m
    double largest_multiplier
    double target              # the violation to reach
    double threshold           # the violation below which a row is skipped; -1 under momentum
    double relaxation          # a factor on the length of steps
    double ceiling             # on multipliers, so that an unbounded dual cannot overflow the gains
    long long steps_left
    unsigned long long seed


cdef class Subset(Iterate):
    cdef Iterate whole
    cdef KernelMatrix matrix
    cdef vector[Py_ssize_t] members

    cdef int gather(self, Selection members, int thread) except -1 nogil
    cdef int commit(self, int thread) except -1 nogil
    cdef int _arrange(self, int thread) except -1 nogil


@cython.final
cdef class WorkingSet(Subset):
    cdef vector[Py_ssize_t] order
    cdef object gram_owner
    cdef Strided gram
    cdef vector[double] changes
    cdef Strided gains
    cdef Scratch gain_memory

    cdef double sweep(self, Course* course) noexcept nogil
    cdef void _bank_gains(self) noexcept nogil
    cdef void _move_row(self, Py_ssize_t i, Course* course) noexcept nogil


cdef int add_changes(
    KernelMatrix matrix, Selection rows, const double* changes, Py_ssize_t n_outputs,
    Outputs outputs, int thread,
) except -1 nogil


cdef inline void shuffle(vector[Py_ssize_t]& items, unsigned long long* seed) noexcept nogil:
    cdef Py_ssize_t i, j
    for i in range(1, <Py_ssize_t>items.size()):
        seed[0] = seed[0] * 6364136223846793005ULL + 1442695040888963407ULL
        j = (seed[0] >> 32) * (i + 1) >> 32
        items[i], items[j] = items[j], items[i]
