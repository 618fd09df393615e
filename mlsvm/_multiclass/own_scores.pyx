"""Evaluate, for each row of known class, only the machines that its class takes part in."""

import numpy as np

cimport cython

from mlsvm._kernels.evaluation cimport Coefficients, RowReader
from mlsvm._kernels.gram cimport Gram


@cython.final
cdef class OwnScoreReader(RowReader):
    cdef const Py_ssize_t[:, ::1] machines
    cdef const Py_ssize_t[::1] labels
    cdef double[:, ::1] scores

    cdef int read(self, Py_ssize_t row, const char* kernel_row) except -1 nogil:
        cdef Py_ssize_t i, machine
        for i in range(self.machines.shape[1]):
            machine = self.machines[self.labels[row], i]
            self.scores[row, i] = self.coefficients.score(machine, kernel_row, self.gram.single)
        return 0


def own_scores(Coefficients coefficients, Gram gram, machines, labels):
    """Return the scores of the machines ``machines[labels]``. The rows are the Gram's sources."""
    scores = np.empty((gram.n_sources, machines.shape[1]))
    cdef OwnScoreReader reader = OwnScoreReader(coefficients, gram)
    reader.machines, reader.labels, reader.scores = machines, labels, scores
    reader.read_all()
    return scores
