"""Collect what threads find for a reduction's machines, and hand it over as a `Solution`."""

import numpy as np
from scipy.sparse import csr_array

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from libc.string cimport memset
from libcpp.algorithm cimport copy

from mlsvm._native.buffers cimport address_of

from mlsvm._solvers.problem import Solution


@cython.final
cdef class Results:
    """For one set of costs. Until a machine is recorded, it is RUNNING and its duals a guess."""

    def __init__(self, problem, guess):
        cdef Py_ssize_t machine, count = problem.n_problems
        self.n_rows, self.has_warm_start = len(problem.rows), guess is not None
        self.duals.resize(count)
        # The class of a machine that is never begun must not beat the rest.
        self.intercept = np.full(count, -float(problem.fit_intercept and not problem.is_pairwise))
        self.squared_norm, self.duality_gap = np.zeros(count), np.ones(count)
        self.n_iter = np.zeros(count, np.int64)
        self.status = np.full(count, Status.RUNNING, np.int8)
        if guess is None:
            return
        guess = guess if guess.has_sorted_indices else guess.sorted_indices()
        indices, values = guess.indices.astype(np.intc, copy=False), guess.data
        cdef const Py_ssize_t[::1] starts = guess.indptr.astype(np.intp)
        cdef int* rows = <int*>address_of(indices)
        cdef double* duals = <double*>address_of(values)
        for machine in range(count):
            self.duals[machine].indices.assign(rows + starts[machine], rows + starts[machine + 1])
            self.duals[machine].values.assign(duals + starts[machine], duals + starts[machine + 1])

    @property
    def statuses(self):
        return np.asarray(self.status)

    cdef void read_duals(
        self, Py_ssize_t machine, vector[Py_ssize_t]& rows, double* out
    ) noexcept nogil:
        """Write a machine's coefficient for each of some rows, which are in order."""
        cdef SparseVector* duals = &self.duals[machine]
        cdef size_t entry, i = 0
        memset(out, 0, rows.size() * sizeof(double))
        for entry in range(duals.indices.size()):
            while i < rows.size() and rows[i] < duals.indices[entry]:
                i += 1
            if i < rows.size() and rows[i] == duals.indices[entry]:
                out[i] = duals.values[entry]

    cdef void record(self, Py_ssize_t machine, Summary summary) noexcept nogil:
        """Note how a machine ended. Its solver writes its `duals` itself."""
        self.intercept[machine] = summary.intercept
        self.squared_norm[machine] = summary.squared_norm
        self.duality_gap[machine], self.n_iter[machine] = summary.duality_gap, summary.n_iter
        self.status[machine] = summary.status

    cdef bint give_up(self, Py_ssize_t machine) noexcept nogil:
        """Leave a machine as it is for lack of time, and return True, unless that loses a start."""
        if self.status[machine] == Status.RUNNING:
            if self.has_warm_start:
                return False
            self.duals[machine].indices.clear()
            self.duals[machine].values.clear()
        self.status[machine] = Status.REACHED_MAX_TIME
        return True

    def take_solution(self, coef=None):
        """Return the `Solution`, and free the memory that held it."""
        figures = [self.intercept, self.squared_norm, self.n_iter, self.duality_gap, self.status]
        return Solution(to_csr(self.duals, self.n_rows), *map(np.asarray, figures), coef)


cdef object to_csr(vector[SparseVector]& vectors, Py_ssize_t n_columns):
    """Move the vectors into the rows of a CSR array."""
    cdef Py_ssize_t i, n_rows = vectors.size()
    cdef Py_ssize_t[::1] starts = np.zeros(n_rows + 1, np.intp)
    for i in range(n_rows):
        starts[i + 1] = starts[i] + vectors[i].values.size()
    indices, values = np.empty(starts[n_rows], np.intc), np.empty(starts[n_rows])
    cdef int* index_out = <int*>address_of(indices)
    cdef double* value_out = <double*>address_of(values)
    for i in range(n_rows):
        PyErr_CheckSignals()
        copy(vectors[i].indices.begin(), vectors[i].indices.end(), index_out + starts[i])
        copy(vectors[i].values.begin(), vectors[i].values.end(), value_out + starts[i])
        restart(&vectors[i], 0)
        vectors[i].indices.shrink_to_fit()
        vectors[i].values.shrink_to_fit()
    index_type = np.intc if len(values) < 2**31 else np.intp  # or SciPy would widen the indices
    return csr_array((values, indices, np.asarray(starts, index_type)), (n_rows, n_columns))
