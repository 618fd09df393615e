cimport cython

from mlsvm._native.vector cimport vector
from mlsvm._solvers.stopping cimport Status

cdef cppclass SparseVector:
    vector[int] indices  # rising
    vector[double] values

cdef struct Summary:
    double intercept
    double squared_norm
    double duality_gap
    long long n_iter
    Status status


@cython.final
cdef class Results:
    cdef vector[SparseVector] duals
    cdef Py_ssize_t n_rows
    cdef bint has_warm_start
    cdef double[::1] intercept, squared_norm, duality_gap
    cdef long long[::1] n_iter
    cdef signed char[::1] status

    cdef void read_duals(
        self, Py_ssize_t machine, vector[Py_ssize_t]& rows, double* out
    ) noexcept nogil
    cdef void record(self, Py_ssize_t machine, Summary summary) noexcept nogil
    cdef bint give_up(self, Py_ssize_t machine) noexcept nogil


cdef object to_csr(vector[SparseVector]& vectors, Py_ssize_t n_columns)


cdef inline int restart(SparseVector* sparse, size_t capacity) except -1 nogil:
    sparse.indices.clear()
    sparse.values.clear()
    sparse.indices.reserve(capacity)
    sparse.values.reserve(capacity)
    return 0


cdef inline int append(SparseVector* sparse, int index, double value) except -1 nogil:
    if value != 0:
        sparse.indices.push_back(index)
        sparse.values.push_back(value)
    return 0
