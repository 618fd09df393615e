"""Some of the rows, on which steps cost nothing outside the set until they are committed."""

import numpy as np

cimport cython
from libc.string cimport memcpy, memset

from mlsvm._kernels.block cimport count_from, load, locate, value_size
from mlsvm._kernels.sum_loops cimport Term, add_multiple, add_terms
from mlsvm._losses.formulation cimport LEAST_CURVATURE, DualRow
from mlsvm._native.buffers cimport address_of
from mlsvm._native.memory cimport CACHE_LINE, aligned, padded, scratch
from mlsvm._native.random cimport shuffle
from mlsvm._solvers.joint.dual_point cimport count_values

cdef enum:
    STRIDE = 8  # between the rows of a sample; a violation costs a good part of a step


cdef class Subset(DualPoint):
    """A copy of some of the rows of `whole`, from `gather` until `commit`."""

    def __init__(self, DualPoint whole, KernelMatrix matrix):
        super().__init__()
        self.whole, self.matrix = whole, matrix

    cdef int _arrange(self, int thread) except -1 nogil:
        """Prepare for new members, and perhaps reorder them."""
        return 0

    cdef int gather(self, Selection members, int thread) except -1 nogil:
        cdef Py_ssize_t i, c, source, m = members.count, k = self.whole.n_classes
        cdef Py_ssize_t n_bytes = count_values(m, k) * sizeof(double)
        self.lay_out(<double*>memset(scratch(self.memory, n_bytes), 0, n_bytes), m, k)
        self.members.assign(members.indices, members.indices + m)
        self._arrange(thread)
        for i in range(m):
            source = self.members[i]
            self.labels[i] = self.whole.labels[source]
            self.costs[i] = self.whole.costs[source]
            self.projections[i] = self.whole.projections[source]
            for c in range(k):
                self.multipliers[i * k + c] = self.whole.multipliers[source * k + c]
                self.scores[c * self.stride + i] = self.whole.scores[c * self.whole.stride + source]
        memcpy(self.imbalance, self.whole.imbalance, k * sizeof(double))
        memcpy(self.intercept, self.whole.intercept, k * sizeof(double))
        return 0

    cdef int commit(self, int thread) except -1 nogil:
        """Copy the multipliers back, and update the scores of all rows."""
        cdef Py_ssize_t i, c, k = self.n_classes
        cdef double* kept
        cdef double* changes = self.multipliers  # no longer needed as they are
        for i in range(self.n_rows):
            kept = self.whole.multipliers + self.members[i] * k
            for c in range(k):
                kept[c], changes[i * k + c] = changes[i * k + c], changes[i * k + c] - kept[c]
            self.formulation.fill_coefficients(changes + i * k, k, self.labels[i], changes + i * k)
        memcpy(self.whole.imbalance, self.imbalance, k * sizeof(double))
        memcpy(self.whole.intercept, self.intercept, k * sizeof(double))
        return add_changes(self.matrix, Selection(self.members.data(), self.n_rows), changes, k,
                           Outputs(self.whole.scores, self.whole.stride), thread)


@cython.final
cdef class GramSubset(Subset):
    """A subset with its Gram matrix.

    What the scores gain within a sweep is summed apart, in the Gram's precision, since steps are
    bound by reading and writing it. Its rounding cannot last: `commit` goes by the multipliers.
    """

    def __init__(self, DualPoint whole, KernelMatrix matrix, Py_ssize_t capacity):
        super().__init__(whole, matrix)
        n_bytes = capacity * padded(capacity) * value_size(matrix.gram.single)
        self.gram_owner = np.empty(n_bytes + CACHE_LINE, np.uint8)  # takes pages only when used
        self.gram.data = aligned(<char*>address_of(self.gram_owner))

    cdef int _arrange(self, int thread) except -1 nogil:
        count_from(0, self.n_rows, self.order)
        self.changes.resize(self.n_classes)
        self.gains.stride = padded(self.n_rows) | padded(1)  # an odd number of cache lines
        cdef Py_ssize_t n_bytes = self.n_classes * self.gains.stride
        n_bytes *= value_size(self.matrix.gram.single)
        self.gains.data = <char*>memset(scratch(self.gain_memory, n_bytes), 0, n_bytes)
        self.gram.stride = padded(self.n_rows)
        return self.matrix.submatrix(self.members.data(), self.n_rows, self.gram, thread)

    cdef double sweep(self, SweepState* state) noexcept nogil:
        """Step the rows above the threshold once each, and return the worst violation met."""
        cdef Py_ssize_t position, i
        cdef double curvature, violation = 0, worst = 0
        cdef DualRow row
        shuffle(self.order.data(), self.n_rows, &state.seed)  # any fixed order is many times slower
        for position in range(self.n_rows):
            if state.steps_left == 0:
                break
            i = self.order[position]
            row = self.view_row(i, state.penalty - self.projections[i])
            # With no threshold, a sample tells enough until the target is near.
            if state.threshold >= 0 or worst <= state.target or position % STRIDE == 0:
                violation = self.formulation.violation(&row)
                worst = max(worst, violation)
            if violation > state.threshold:
                curvature = load(self.gram.data, i * self.gram.stride + i, self.matrix.gram.single)
                curvature = max(curvature - 2 * self.projections[i] - state.mean_norm, 0)
                curvature = curvature / state.relaxation + state.penalty
                self.formulation.step(&row, max(curvature, LEAST_CURVATURE), self.changes.data())
                self._move_row(i, state)
                state.steps_left -= 1
        self._bank_gains()
        return worst

    cdef void read_scores(self, Py_ssize_t i, double* scores) noexcept nogil:
        cdef Py_ssize_t c
        for c in range(self.n_classes):
            scores[c] = self.scores[c * self.stride + i]
            scores[c] += load(self.gains.data, c * self.gains.stride + i, self.matrix.gram.single)

    cdef void _bank_gains(self) noexcept nogil:
        cdef bint single = self.matrix.gram.single
        cdef Py_ssize_t c
        cdef char* gains
        cdef Term term
        for c in range(self.n_classes):
            gains, term = locate(self.gains, c, 0, single), Term(0, c, 1)
            add_terms(&term, 1, <const char**>&gains, Outputs(self.scores, self.stride),
                      self.n_rows, single)
            memset(gains, 0, self.n_rows * value_size(single))

    cdef void _move_row(self, Py_ssize_t i, SweepState* state) noexcept nogil:
        """Give a row the multipliers that its step left in `changes`."""
        cdef Py_ssize_t c, k = self.n_classes
        cdef double* multipliers = self.multipliers + i * k
        cdef double* changes = self.changes.data()
        cdef double value
        cdef bint single = self.matrix.gram.single, moved = False
        for c in range(k):
            value = min(changes[c], state.ceiling)
            multipliers[c], changes[c] = value, value - multipliers[c]
            moved |= changes[c] != 0
        if not moved:
            return
        self.formulation.fill_coefficients(changes, k, self.labels[i], changes)
        for c in range(k):
            if changes[c] != 0:
                self.imbalance[c] += changes[c]
                self.intercept[c] -= (self.projections[i] + state.mean_norm) * changes[c]
                state.largest_multiplier = max(state.largest_multiplier, multipliers[c])
                add_multiple(locate(self.gains, c, 0, single), changes[c],
                             locate(self.gram, i, 0, single), self.n_rows, single)


cdef int add_changes(
    KernelMatrix matrix, Selection rows, const double* changes, Py_ssize_t n_outputs,
    Outputs outputs, int thread,
) except -1 nogil:
    """Add ``changes.T @ K[rows]`` to the outputs."""
    cdef Py_ssize_t i, c
    cdef vector[Term] terms
    for c in range(n_outputs):
        for i in range(rows.count):
            if changes[i * n_outputs + c] != 0:
                terms.push_back(Term(rows.indices[i], c, changes[i * n_outputs + c]))
    return matrix.add_product(terms, outputs, thread)
