"""Evenly spaced samples of a problem's rows, in which rare labels keep all of theirs."""

cimport cython


@cython.final
cdef class Sample:
    cdef int count_labels(self, vector[int]& labels, Py_ssize_t n_labels) except -1 nogil:
        """Turn to a new problem, whose rows come in runs of one label."""
        cdef Py_ssize_t start, stop = 0, n_rows = labels.size()
        self.run_starts.assign(1, 0)
        self.run_labels.clear()
        self.label_counts.assign(n_labels, 0)
        while stop < n_rows:
            start = stop
            while stop < n_rows and labels[stop] == labels[start]:
                stop += 1
            self.label_counts[labels[start]] += stop - start
            self.run_labels.push_back(labels[start])
            self.run_starts.push_back(stop)
        return 0

    cdef bint draw(self, vector[Row]& rows, Py_ssize_t quota) except -1 nogil:
        """Take at most `quota` rows of each label, and return whether that is at most half of all.

        The strides are powers of two, so a larger sample holds a smaller one.
        """
        cdef vector[Py_ssize_t] waits
        cdef Py_ssize_t i, run, label, count, stride
        self.strides.clear()
        for count in self.label_counts:
            stride = 1
            while stride * quota < count:
                stride *= 2
            self.strides.push_back(stride)
        waits.resize(self.strides.size())
        self.rows.clear()
        for run in range(<Py_ssize_t>self.run_labels.size()):
            label = self.run_labels[run]
            i = self.run_starts[run] + waits[label]
            while i < self.run_starts[run + 1]:
                self.rows.push_back(rows[i])
                i += self.strides[label]
            waits[label] = i - self.run_starts[run + 1]
        return 2 * self.rows.size() <= rows.size()
