"""Evaluate ``kernel(new rows, support vectors) @ dual_coef.T + intercept``.

Each kernel value is computed once for all outputs. Many rows go through `KernelMatrix`, side by
side in the vector lanes. A `RowReader` instead gets one row's kernel values at a time, and
evaluates only the outputs that it wants.
"""

import numpy as np

cimport cython

from mlsvm._kernels.block cimport (
    MAX_BLOCK, Block, TargetMemory, count_from, everything, locate, value_size,
)
from mlsvm._kernels.matrix cimport KernelMatrix
from mlsvm._kernels.sum_loops cimport Outputs, Term, weighted_sum
from mlsvm._native.blas cimport Strided
from mlsvm._native.memory cimport count_pieces, padded, scratch

cdef enum:
    MIN_BAND_HEIGHT = 16  # rows that share each pass over the support vectors
    SHORT_BAND_BYTES = 1 << 19  # stays in the second-level cache
    TALL_BAND_BYTES = 1 << 24  # bounds each thread's memory


cdef class Coefficients:
    """A model's ``dual_coef_`` and ``intercept_``, checked so that native code can trust them."""

    def __init__(self, dual_coef, intercept):
        self.n_outputs, self.n_support = dual_coef.shape
        self.weights = np.ascontiguousarray(dual_coef.data, float)
        self.intercepts = np.ascontiguousarray(intercept, float)
        # The structure is copied, so it cannot change after the check.
        self.positions = dual_coef.indices.astype(np.intc)
        self.starts = dual_coef.indptr.astype(np.intp)
        cdef Py_ssize_t output, entry, n_entries = min(len(self.weights), len(self.positions))
        if len(self.intercepts) != self.n_outputs or len(self.starts) != self.n_outputs + 1:
            raise ValueError("dual_coef_ and intercept_ do not have the same number of rows.")
        self.total_weights.resize(self.n_outputs)
        for output in range(self.n_outputs):
            if not 0 <= self.starts[output] <= self.starts[output + 1] <= n_entries:
                raise ValueError("dual_coef_ has a malformed index pointer.")
            for entry in range(self.starts[output], self.starts[output + 1]):
                if not 0 <= self.positions[entry] < self.n_support:
                    raise ValueError("dual_coef_ has a column index out of range.")
                self.total_weights[output] += abs(self.weights[entry])

    @property
    def n_entries(self):
        return self.starts[self.n_outputs]

    cdef double score(self, Py_ssize_t output, const char* kernel_row, bint single) noexcept nogil:
        cdef Py_ssize_t start = self.starts[output], n = self.starts[output + 1] - start
        if n == 0:
            return self.intercepts[output]
        return self.intercepts[output] + weighted_sum(
            &self.weights[start], &self.positions[start], n, kernel_row, single
        )


def scores_side_by_side(Coefficients coefficients, Gram gram):
    """Return all scores, of shape (n_rows, n_outputs). The new rows are the Gram's targets."""
    scores = np.empty((coefficients.n_outputs, gram.n_targets))
    scores.T[:] = coefficients.intercepts
    cdef double[:, ::1] out = scores
    cdef KernelMatrix matrix = KernelMatrix(gram, 0)
    cdef vector[Py_ssize_t] sources, targets
    cdef vector[Term] terms
    cdef Py_ssize_t output, entry
    cdef int thread = gram.team.current_thread()
    with nogil:
        terms.reserve(coefficients.starts[coefficients.n_outputs])
        for output in range(coefficients.n_outputs):
            for entry in range(coefficients.starts[output], coefficients.starts[output + 1]):
                terms.push_back(
                    Term(coefficients.positions[entry], output, coefficients.weights[entry])
                )
        count_from(0, coefficients.n_support, sources)
        count_from(0, gram.n_targets, targets)
        matrix.select(everything(sources), everything(targets), thread)
        matrix.add_product(terms, Outputs(&out[0, 0], gram.n_targets), thread)
    return scores.T


def score_errors(Coefficients coefficients, Gram gram, bint as_sources):
    """Bound the rounding error of any score of each new row: the Gram's sources, or its targets."""
    errors = np.empty(gram.n_sources if as_sources else gram.n_targets)
    cdef double error
    cdef double[::1] out = errors
    cdef Py_ssize_t row, output, heaviest = 0
    for output in range(coefficients.n_outputs):
        if coefficients.total_weights[output] > coefficients.total_weights[heaviest]:
            heaviest = output
    for row in range(len(out)):
        error = gram.rounding_error(row) if as_sources else gram.target_rounding_error(row)
        out[row] = error_bound(coefficients, heaviest, error)
    return errors


cdef class RowReader:
    """Visits the kernel values of each new row. Those are the Gram's sources."""

    def __init__(self, Coefficients coefficients, Gram gram):
        self.coefficients = coefficients
        self.gram = gram
        self.bands.resize(gram.team.n_threads)
        band_bytes = TALL_BAND_BYTES if gram.likes_tall_blocks else SHORT_BAND_BYTES
        height = band_bytes // (value_size(gram.single) * max(1, gram.n_targets))
        height = min(max(height, MIN_BAND_HEIGHT), MAX_BLOCK // 2)
        height = count_pieces(gram.n_sources, count_pieces(gram.n_sources, height))
        self.band_height = min(count_pieces(height, 8) * 8, gram.n_sources)

    cdef int read(self, Py_ssize_t row, const char* kernel_row) except -1 nogil:
        raise NotImplementedError

    cdef int read_all(self) except -1:
        cdef int thread = self.gram.team.current_thread()
        cdef vector[Py_ssize_t] targets
        cdef TargetMemory memory
        count_from(0, self.gram.n_targets, targets)
        with nogil:
            self.gram.as_targets(everything(targets), &memory, &self.support, thread)
            return self.gram.team.for_ranges(
                read_band, <void*>self, self.gram.n_sources, self.band_height, thread
            )

    cdef int _read_band(self, Py_ssize_t first, Py_ssize_t height, int thread) except -1 nogil:
        cdef Py_ssize_t i
        cdef vector[Py_ssize_t] sources
        count_from(first, height, sources)
        cdef Strided out = Strided(NULL, padded(self.gram.n_targets))
        out.data = scratch(self.bands[thread], height * out.stride * value_size(self.gram.single))
        self.gram.fill(Block(everything(sources), self.support, out), thread)
        for i in range(height):
            self.gram.team.check(thread)
            self.read(first + i, locate(out, i, 0, self.gram.single))
        return 0


cdef int read_band(void* reader, Py_ssize_t first, Py_ssize_t stop, int thread) except -1 nogil:
    return (<RowReader>reader)._read_band(first, stop - first, thread)


@cython.final
cdef class ScoreReader(RowReader):
    cdef double[:, ::1] scores

    cdef int read(self, Py_ssize_t row, const char* kernel_row) except -1 nogil:
        cdef Py_ssize_t output
        for output in range(self.coefficients.n_outputs):
            self.scores[row, output] = self.coefficients.score(output, kernel_row, self.gram.single)
        return 0


def scores_row_by_row(Coefficients coefficients, Gram gram):
    """Return all scores, of shape (n_rows, n_outputs). The new rows are the Gram's sources."""
    scores = np.empty((gram.n_sources, coefficients.n_outputs))
    cdef ScoreReader reader = ScoreReader(coefficients, gram)
    reader.scores = scores
    reader.read_all()
    return scores
