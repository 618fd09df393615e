"""One visit to a block's rows: score each, find its multipliers, and add it to the sums."""

import numpy as np

cimport cython

from mlsvm._data.row_loops cimport add_each
from mlsvm._data.rows cimport Row, Rows
from mlsvm._data.scores cimport Layout, layout_for, score_rows
from mlsvm._losses.formulation cimport (
    SCRATCH_PER_CLASS, DualRow, Formulation, highest_of, margin_of, total_of, whole_row,
)
from mlsvm._native.memory cimport Buffer, count_pieces
from mlsvm._native.team cimport Team
from mlsvm._native.vector cimport vector

cdef Py_ssize_t BATCH_VALUES = 2**16  # stay near the core between being scored and being added
cdef Py_ssize_t FEWEST_BATCH_ROWS = 64


@cython.final
cdef class BlockSums:
    """The `Sums` of a `Probe`. It draws each row that bends by more than its `least_drawn`."""

    cdef readonly double loss, gain, bending
    cdef readonly Py_ssize_t n_violated

    cdef Formulation formulation
    cdef Py_ssize_t n_classes
    cdef const Py_ssize_t[::1] labels
    cdef const double[::1] costs, least_drawn
    cdef const double[:, ::1] factors
    cdef double width, shift
    cdef double[:, ::1] flows
    cdef Buffer errors, multipliers, derivatives, scratch  # of one row
    cdef vector[Py_ssize_t] drawn_rows
    cdef Buffer drawn_derivatives

    def __init__(self, objective, width, shift, factors, least_drawn):
        self.formulation, self.n_classes = objective.formulation, objective.n_classes
        self.labels, self.costs = objective.labels, objective.costs
        self.width, self.shift = width, shift
        self.factors, self.least_drawn = factors, least_drawn
        self.flows = np.zeros((self.n_classes, self.n_classes))
        self.errors.resize(self.n_classes)
        self.multipliers.resize(self.n_classes)
        self.derivatives.resize(2 * self.n_classes)
        self.scratch.resize(SCRATCH_PER_CLASS * self.n_classes)

    def visit(self, values, coefficients, Team team):
        """Return the pull and the flows."""
        cdef Rows source = Rows(values)
        cdef Buffer origin, scores
        cdef Py_ssize_t n_outputs = len(coefficients), n_rows = values.shape[0]
        origin.resize(source.view.n_features)
        source.view.centre, source.view.constant = origin.data(), 1
        cdef Layout layout = layout_for(&source.view, n_outputs)
        cdef double[::1] weights = np.zeros(layout.size)
        order = "C" if source.view.columns == NULL else "F"
        weights.base.reshape(n_outputs, -1, order=order)[:, :coefficients.shape[1]] = coefficients
        cdef double[:, ::1] pull = np.zeros(coefficients.shape)

        cdef Py_ssize_t row_size = 1 + values.size // n_rows
        cdef Py_ssize_t size = max(BATCH_VALUES // row_size, FEWEST_BATCH_ROWS)
        cdef Py_ssize_t batch, first, count, i
        cdef int thread = team.current_thread()
        with nogil:
            scores.resize(size * n_outputs)
            for batch in range(count_pieces(n_rows, size)):
                first = batch * size
                count = min(size, n_rows - first)
                score_rows(&source.view, &source.rows[first], count, &weights[0], n_outputs,
                           scores.data(), team, thread)
                for i in range(count):
                    self._visit_row(first + i, &scores[i * n_outputs], n_outputs)
                for i in range(n_outputs):
                    add_rows(source, first, count, &scores[i], n_outputs, &pull[i, 0])
        return pull.base, self.flows.base

    def drawn(self):
        """Return the rows that were drawn, and the diagonal and the coupling of their Hessians."""
        rows = np.empty(self.drawn_rows.size(), np.intp)
        derivatives = np.empty((len(rows), 2, self.n_classes))
        if len(rows):
            rows[:] = <Py_ssize_t[:len(rows)]>self.drawn_rows.data()
            derivatives.ravel()[:] = <double[:derivatives.size]>self.drawn_derivatives.data()
        return rows, derivatives[:, 0], derivatives[:, 1]

    cdef int _visit_row(self, Py_ssize_t i, double* scores, Py_ssize_t count) except -1 nogil:
        """Replace a row's scores, which are for its last `count` classes, by its coefficients."""
        cdef Py_ssize_t c, k = self.n_classes, label = self.labels[i]
        cdef double* errors = self.errors.data()
        cdef double* multipliers = self.multipliers.data()
        errors[0] = 0
        for c in range(count):
            errors[k - count + c], scores[c] = scores[c], 0
        self.formulation.fill_errors(errors, k, label, errors)
        cdef DualRow row = whole_row(self.formulation, k, label, self.costs[i], errors, multipliers,
                                     self.scratch.data())
        if row.cost == 0:
            return 0
        self.loss += self.formulation.loss(&row)
        for c in range(k):
            self.n_violated += errors[c] > 0
            errors[c] += self.shift
        if highest_of(errors, k) == 0:
            return 0

        self.formulation.smoothed_gradient(&row, self.width, multipliers)
        self._draw(i, &row)
        for c in range(k):
            multipliers[c] *= self.factors[label, c]
            self.flows[label, c] += multipliers[c]
        self.gain += margin_of(self.formulation, k) * total_of(multipliers, k)
        self.gain -= self.formulation.conjugate(&row)
        self.formulation.fill_coefficients(multipliers, k, label, multipliers)
        for c in range(count):
            scores[c] = multipliers[k - count + c]
        return 0

    cdef inline int _draw(self, Py_ssize_t i, const DualRow* row) except -1 nogil:
        cdef double* diagonal = self.derivatives.data()
        cdef double derivative
        self.formulation.smoothed_hessian(row, self.width, diagonal, diagonal + row.count)
        cdef double bending = total_of(diagonal, row.count)
        self.bending += bending
        if bending > self.least_drawn[i]:
            self.drawn_rows.push_back(i)
            for derivative in diagonal[:2 * row.count]:
                self.drawn_derivatives.push_back(derivative)
        return 0


cdef int add_rows(
    Rows source, Py_ssize_t first, Py_ssize_t count, const double* factors, Py_ssize_t stride,
    double* total,
) except -1 nogil:
    """Add multiples of some rows, and skip the many whose factor is zero."""
    cdef vector[Row] rows
    cdef vector[double] kept
    cdef Py_ssize_t i, n_kept = 0
    rows.resize(count)
    kept.resize(count)
    for i in range(count):
        rows[n_kept], kept[n_kept] = source.rows[first + i], factors[i * stride]
        n_kept += kept[n_kept] != 0
    add_each(&source.view, rows.data(), n_kept, kept.data(), total)
    return 0
