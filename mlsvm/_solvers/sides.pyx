"""The rows on each side of a reduction's machines, for solvers that work without the GIL."""

import numpy as np

cimport cython
from libc.string cimport memset
from libcpp.algorithm cimport lower_bound


@cython.final
cdef class Sides:
    def __init__(self, problem):
        machines, code = problem.strategy, problem.strategy.code
        self.class_start = problem.class_start
        self.classes, self.signs = [
            np.broadcast_to(array, (code.n_machines, array.shape[1]))
            for array in (code.classes, code.signs)
        ]
        self.side_weights, self.class_weights = [
            np.broadcast_to(1.0 if weights is None else weights, (code.n_machines, width))
            for weights, width in [
                (machines.side_weights, 2), (machines.class_weights, code.classes.shape[1])
            ]
        ]

    cdef int list_rows(self, Py_ssize_t machine, vector[Py_ssize_t]& rows) except -1 nogil:
        """List the rows of the classes that take part, in order."""
        cdef Py_ssize_t j, row, label
        rows.clear()
        for j in range(self.classes.shape[1]):
            if self.signs[machine, j]:
                label = self.classes[machine, j]
                for row in range(self.class_start[label], self.class_start[label + 1]):
                    rows.push_back(row)
        return 0

    cdef void write_signed_costs(
        self, Py_ssize_t machine, const double* costs, vector[Py_ssize_t]& rows, double* out
    ) noexcept nogil:
        """Write each row's cost times its sign. The rows are those listed, or more, in order."""
        cdef Py_ssize_t j, i = 0, row, label
        cdef Py_ssize_t* first = rows.data()
        cdef double weight
        memset(out, 0, rows.size() * sizeof(double))
        for j in range(self.classes.shape[1]):
            label = self.classes[machine, j]
            weight = self.side_weights[machine, <int>(self.signs[machine, j] > 0)]
            weight *= self.class_weights[machine, j] * self.signs[machine, j]
            if weight == 0:
                continue
            if first[i] != self.class_start[label]:
                i = lower_bound(first, first + rows.size(), self.class_start[label]) - first
            for row in range(self.class_start[label], self.class_start[label + 1]):
                out[i] = weight * costs[row]
                i += 1
