from libcpp.utility cimport pair

from mlsvm._kernels.matrix cimport KernelMatrix
from mlsvm._native.memory cimport Scratch
from mlsvm._native.vector cimport vector
from mlsvm._solvers.smo.machine cimport Machine
from mlsvm._solvers.stopping cimport Limits

cdef enum:
    SMALL_PROBLEM = 128  # so few rows that the working set is all of them

ctypedef pair[double, Py_ssize_t] Candidate  # the negated score, so the best sorts first; the row

# One thread's memory for a round.
cdef cppclass RoundMemory:
    Py_ssize_t max_size
    vector[double] scores
    vector[Py_ssize_t] rows
    vector[Candidate] rising
    vector[Candidate] falling
    vector[Candidate] kept
    Scratch hessian
    Scratch values
    Scratch masks
    vector[double] variables


cdef int play_round(
    Machine* machine, KernelMatrix matrix, const Limits* limits, RoundMemory* memory, int thread
) except -1 nogil
cdef void count_change(
    Machine* machine, KernelMatrix matrix, Py_ssize_t row, double old, double new
) noexcept nogil
