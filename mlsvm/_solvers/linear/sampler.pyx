"""Evenly spaced samples of a problem's rows, in which rare labels keep all of theirs."""

cimport cython
from libcpp.numeric cimport reduce


@cython.final
cdef class Sampler:
    def __init__(self, Hinges problem):
        self.problem = problem

    cdef int reset(self) except -1 nogil:
        """Turn to a new problem."""
        cdef Py_ssize_t start, stop = 0, n_rows = self.problem.labels.size()
        cdef const int* labels = self.problem.labels.data()
        cdef const double* costs = self.problem.row_costs.data()
        self.run_starts.assign(1, 0)
        self.label_counts.assign(self.problem.n_labels, 0)
        while stop < n_rows:
            start = stop
            while stop < n_rows and labels[stop] == labels[start]:
                stop += 1
            self.label_counts[labels[start]] += stop - start
            self.run_starts.push_back(stop)
        self.total_cost = reduce(costs, costs + n_rows, 0.0)
        return 0

    cdef bint draw(self, Py_ssize_t quota, bint reweigh) except -1 nogil:
        """Put at most `quota` rows of each label in `rows`, and return True, if that halves them.

        The strides are powers of two, so a larger sample holds a smaller one.
        """
        cdef vector[Py_ssize_t] strides, waits
        cdef Py_ssize_t i, run, label, count, stride, n_drawn = 0
        self.problem.label_factors.clear()
        for count in self.label_counts:
            stride = 1
            while stride * quota < count:
                stride *= 2
            strides.push_back(stride)
            n_drawn += (count + stride - 1) // stride
            self.problem.label_factors.push_back(stride if reweigh else 1)
        if 2 * n_drawn > <Py_ssize_t>self.problem.labels.size():
            return False
        waits.resize(strides.size())
        self.rows.clear()
        for run in range(<Py_ssize_t>self.run_starts.size() - 1):
            label = self.problem.labels[self.run_starts[run]]
            i = self.run_starts[run] + waits[label]
            while i < self.run_starts[run + 1]:
                self.rows.push_back(self.problem.design.rows[i])
                i += strides[label]
            waits[label] = i - self.run_starts[run + 1]
        return True
