"""Evaluate, for each row of known class, only the machines that its class takes part in."""

import numpy as np

cimport cython

from mlsvm._kernels.evaluation cimport Coefficients, RowReader, error_bound
from mlsvm._kernels.gram cimport Gram


@cython.final
cdef class OwnScoreReader(RowReader):
    cdef const Py_ssize_t[:, ::1] machines
    cdef const Py_ssize_t[::1] labels
    cdef double[:, ::1] scores
    cdef double[::1] errors

    cdef int read(self, Py_ssize_t row, const char* kernel_row) except -1 nogil:
        cdef double value_error = self.gram.rounding_error(row)
        cdef Py_ssize_t i, machine
        for i in range(self.machines.shape[1]):
            machine = self.machines[self.labels[row], i]
            self.scores[row, i] = self.coefficients.score(machine, kernel_row, self.gram.single)
            self.errors[row] = max(
                self.errors[row], error_bound(self.coefficients, machine, value_error)
            )
        return 0


def own_scores(Coefficients coefficients, Gram gram, machines, labels):
    """Return the scores of the machines ``machines[labels]``, and a bound on their rounding error.

    The rows are the Gram's sources.
    """
    scores, errors = np.empty((gram.n_sources, machines.shape[1])), np.zeros(gram.n_sources)
    cdef OwnScoreReader reader = OwnScoreReader(coefficients, gram)
    reader.machines, reader.labels = machines, labels
    reader.scores, reader.errors = scores, errors
    reader.read_all()
    return scores, errors.max()
