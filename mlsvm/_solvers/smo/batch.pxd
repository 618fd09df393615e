from mlsvm._kernels.matrix cimport KernelMatrix
from mlsvm._kernels.sum_loops cimport Term
from mlsvm._native.memory cimport Scratch
from mlsvm._native.vector cimport vector
from mlsvm._solvers.smo.machine cimport Machine
from mlsvm._solvers.smo.round cimport RoundMemory
from mlsvm._solvers.stopping cimport Limits

# Machines on the same rows.
cdef cppclass Batch:
    Limits limits
    bint is_shrunk  # to some of the rows of another batch
    RoundMemory* memories  # one for each thread
    vector[Py_ssize_t] rows
    vector[Machine] machines
    Scratch gradients
    vector[Term] terms


cdef int allocate(Batch* batch, Py_ssize_t n_machines, bint squared) except -1 nogil
cdef int start(Batch* batch, KernelMatrix matrix, int thread) except -1 nogil
cdef int solve(Batch* batch, KernelMatrix matrix, int thread) except -1 nogil
