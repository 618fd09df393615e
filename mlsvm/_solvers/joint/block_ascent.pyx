"""Coordinate ascent on a joint machine's dual, a row at a time, over the rows it is given.

Sweeps take the rows in random order. At first they are greedy, and skip the rows whose violation
is small beside the worst. If that is slow they step every row, with momentum.

An intercept asks that the imbalance, the sums of T's columns, be zero. No row can move alone under
that constraint, so it is met by the method of multipliers: the dual loses
``penalty * |imbalance|^2 / 2``, and after each sweep the intercept gains a part of
``penalty * imbalance``. The constraint also makes the origin of the kernel's space irrelevant, so
the steps measure rows from a mean row. Otherwise they would crawl where the kernel is nearly
constant.
"""

from collections import namedtuple

import numpy as np

cimport cython
from libc.math cimport INFINITY, sqrt

from mlsvm._kernels.block cimport Selection, count_from, everything, part, value_size
from mlsvm._kernels.gram cimport Gram
from mlsvm._kernels.matrix cimport KernelMatrix
from mlsvm._kernels.sum_loops cimport Outputs
from mlsvm._losses.formulation cimport DualRow, margin_of
from mlsvm._native.blas cimport Strided
from mlsvm._native.buffers cimport address_of
from mlsvm._native.clock cimport seconds_now
from mlsvm._native.costs cimport COSTLY_KERNEL
from mlsvm._native.memory cimport count_pieces
from mlsvm._native.random cimport shuffle
from mlsvm._native.team cimport Team
from mlsvm._native.vector cimport vector
from mlsvm._solvers.joint.dual_point cimport DualPoint, count_values
from mlsvm._solvers.joint.subset cimport GramSubset, Subset, SweepState, add_changes

cdef Py_ssize_t N_SAMPLED = 16  # rows that make the mean row
cdef double INDEFINITE = 1e-3  # a negative eigenvalue, beside their kernel values, beyond rounding
cdef double HIGHEST_SCORE_32 = 1e20, HIGHEST_SCORE_64 = 1e30  # leave sums room before overflow

cdef Py_ssize_t BLOCK = 256  # rows that share a product with the kernel, where a set is too small
cdef Py_ssize_t USUAL_SET = 4096  # beyond it, steps on one thread cost more than products on all
cdef double COSTLY_SET = 2 / 3.0  # of the rows, if the kernel is costly
cdef double SET_SHARE = 0.125  # of the cache, for a set's Gram matrix
cdef double MOST_SHRUNK = 0.75  # of the rows; with more, a copy of them saves too little

# A round that needs more than either is ill-conditioned, and turns to momentum.
cdef Py_ssize_t GREEDY_SWEEPS = 256, GREEDY_STEPS_PER_ROW = 40
cdef double GREED = 0.2  # of the worst violation; rows with less are skipped
cdef double LEAST_GREED = 0.7  # of the target, so that skipped rows end well within it
cdef double OVER_RELAXATION = 1.4  # saves about a third of the greedy steps
cdef double UPDATES_TO_FINISH = 3  # the next is the larger, and meeting the constraints takes one

cdef double PENALTY_SHARE = 0.1  # the least penalty, as a share of a typical row's curvature
cdef double INTERCEPT_STEP = 0.6  # of the usual; with more, rows that overshoot can swing for ever
cdef double LAG = 5  # times the KKT violation, from which the imbalance raises the penalty
cdef double PENALTY_STEP = 1.4  # gently, since a stiff penalty slows every row
cdef double MOVES_PER_DRIFT = 4  # a penalty that moves the intercept in fewer is high enough
cdef double MULTIPLIER_SHARE = 0.2  # of the margin: the violation for an imbalance of a multiplier
cdef double MOST_EXCESS = 10  # times its allowance, up to which an imbalance counts in units of tol

PointArrays = namedtuple("PointArrays", ["multipliers", "scores", "imbalance", "intercept"])


@cython.final
cdef class BlockAscent:
    """The dual for one `Gram`. `start` begins each problem; the cache serves them all.

    Attributes
    ----------
    rounding_errors : ndarray of shape (n_rows,)
        The typical error of each row's kernel values.
    kernel_scale : float
        The typical size of those values.
    """

    cdef readonly object rounding_errors
    cdef readonly double kernel_scale
    cdef readonly bint single, fit_intercept

    cdef readonly Team team
    cdef object arrays  # of `whole`
    cdef KernelMatrix matrix
    cdef DualPoint whole
    cdef GramSubset working_set
    cdef Subset shrunk  # the rows in play, when they are too many for a working set
    cdef GramSubset shrunk_block
    cdef vector[Py_ssize_t] rows
    cdef Py_ssize_t largest_set
    cdef SweepState state
    cdef double spread
    cdef double least_penalty
    cdef double largest_projection
    cdef double first_violation  # of this round
    cdef const double[::1] flows, allowances
    cdef double tol
    cdef double update_seconds  # that the last update of all the scores took
    cdef double drift  # of the intercept, while the imbalance lags
    cdef double most_drift  # in this round

    def __init__(self, Gram gram, bint fit_intercept, Py_ssize_t cache_bytes):
        cdef Py_ssize_t i, n = gram.n_sources, value_bytes = value_size(gram.single)
        self.team, self.single, self.fit_intercept = gram.team, gram.single, fit_intercept
        affordable = int(sqrt(SET_SHARE * cache_bytes / value_bytes))
        wanted = max(USUAL_SET, int(COSTLY_SET * n)) if gram.cost > COSTLY_KERNEL else USUAL_SET
        self.largest_set = min(n, max(BLOCK, min(affordable, wanted)))
        set_bytes = min(self.largest_set**2 * value_bytes, cache_bytes)
        self.matrix = KernelMatrix(gram, cache_bytes - set_bytes)
        count_from(0, n, self.rows)
        cdef int thread = self.team.current_thread()
        with nogil:
            self.matrix.select(everything(self.rows), everything(self.rows), thread)
        self.whole = DualPoint()
        self.whole.projections.resize(n)
        self.working_set = GramSubset(self.whole, self.matrix, self.largest_set)
        self.shrunk = Subset(self.whole, self.matrix)
        self.shrunk_block = GramSubset(self.shrunk, KernelMatrix(gram, 0), BLOCK)
        # No comprehension: Cython 3.3 frees an item twice when its list fails to grow.
        self.rounding_errors = np.empty(n)
        cdef double[::1] errors = self.rounding_errors
        for i in range(n):
            errors[i] = gram.rounding_error(i)
        self._sample_kernel()

    cdef int _sample_kernel(self) except -1:
        """Find the kernel's scale, and for an intercept the mean row and the least penalty."""
        cdef Py_ssize_t n = self.rows.size(), size = min(n, N_SAMPLED)
        cdef Py_ssize_t[::1] sample = np.arange(size) * n // size
        cdef int thread = self.team.current_thread()
        square = np.empty((size, size), np.float32 if self.single else np.float64)
        self.matrix.submatrix(&sample[0], size, Strided(<char*>address_of(square), size), thread)
        self.kernel_scale = np.abs(square).max() or 1
        self.state.ceiling = HIGHEST_SCORE_32 if self.single else HIGHEST_SCORE_64
        self.state.ceiling /= self.kernel_scale
        if not self.fit_intercept:
            return 0

        cdef double[::1] weights = np.full(size, 1.0 / size)
        cdef double[::1] projections = <double[:n]>self.whole.projections.data()
        add_changes(self.matrix, Selection(&sample[0], size), &weights[0], 1,
                    Outputs(&projections[0], n), thread)
        self.state.mean_norm = square.mean(dtype=float)
        np.subtract(projections, self.state.mean_norm, out=np.asarray(projections))
        self.largest_projection = np.abs(projections).max()
        self.spread = abs(square.diagonal().mean(dtype=float) - self.state.mean_norm)
        self.spread = self.spread or self.kernel_scale
        if np.linalg.eigvalsh(square)[0] < -INDEFINITE * self.kernel_scale:
            # With an indefinite kernel, the intercept circles unless the penalty is stiff.
            self.spread = self.kernel_scale / PENALTY_SHARE
        return 0

    def start(self, objective, seed):
        """Begin a problem from zero, and return the point, whose arrays the caller may keep."""
        cdef const Py_ssize_t[::1] labels = objective.labels
        cdef const double[::1] costs = objective.costs
        cdef Py_ssize_t n = len(labels), k = objective.n_classes
        memory = np.zeros(count_values(n, k))
        self.whole.lay_out(<double*>address_of(memory), n, k)
        self.whole.labels.assign(&labels[0], &labels[0] + n)
        self.whole.costs.assign(&costs[0], &costs[0] + n)
        self.whole.formulation = self.working_set.formulation = objective.formulation
        self.shrunk.formulation = self.shrunk_block.formulation = objective.formulation
        scores = memory[self.whole.scores - self.whole.multipliers : len(memory) - 2 * k]
        self.arrays = PointArrays(
            memory[: n * k].reshape(n, k),
            scores.reshape(k, -1)[:, :n].T,
            *memory[len(memory) - 2 * k :].reshape(2, k),
        )
        curvature = self.spread + objective.formulation.ridge / objective.costs.max()
        self.least_penalty = PENALTY_SHARE * curvature if self.fit_intercept else 0
        self.state.penalty, self.state.seed = self.least_penalty, seed
        self.drift = self.most_drift = 0
        self.allow_imbalance(np.ones(k), np.full(k, INFINITY), 0)
        return self.arrays

    def allow_imbalance(self, flows, allowances, tol):
        """Count each class's imbalance as a violation above `tol` while it exceeds its allowance.

        A class's flow is the sum of its coefficients' sizes.
        """
        self.flows, self.allowances, self.tol = flows, allowances, tol

    def add_coefficients(self, const Py_ssize_t[::1] rows, const double[:, ::1] changes):
        """Update the scores, and the intercept that centres them, for changes to rows of T."""
        if len(rows) == 0:
            return
        cdef int thread = self.team.current_thread()
        cdef Selection selection = Selection(&rows[0], len(rows))
        with nogil:
            add_changes(self.matrix, selection, &changes[0, 0], changes.shape[1],
                        Outputs(self.whole.scores, self.whole.stride), thread)
        projections = np.asarray(<double[:self.whole.n_rows]>self.whole.projections.data())
        self.arrays.intercept[:] -= (projections[rows] + self.state.mean_norm) @ changes

    def survey(self):
        """Return each row's KKT violation or else minus its slack, and its multipliers' sum."""
        cdef Py_ssize_t i, c
        cdef double[::1] violations = np.full(self.whole.n_rows, -INFINITY)
        cdef double[::1] totals = np.zeros(self.whole.n_rows)
        cdef DualRow row
        cdef double peak = 0
        with nogil:
            for i in range(self.whole.n_rows):
                if self.whole.costs[i] > 0:
                    row = self.whole.view_row(i, 0)
                    violations[i] = self.whole.formulation.violation(&row)
                    if violations[i] == 0:
                        violations[i] = -self.whole.formulation.slack(&row)
                    for c in range(row.count):
                        totals[i] += row.multipliers[c]
                        peak = max(peak, row.multipliers[c])
        self.state.largest_multiplier = peak
        return violations.base, totals.base

    @property
    def imbalance_violation(self):
        """The imbalance, in the units of a KKT violation."""
        return self._weigh_imbalance(self.whole)

    def improve(self, const Py_ssize_t[::1] rows, double worst, double target, max_steps):
        """Sweep some rows until their violation falls from `worst` to `target`; count the steps."""
        cdef int thread = self.team.current_thread()
        cdef Py_ssize_t* first = <Py_ssize_t*>address_of(rows)  # there may be no rows[0]
        self.rows.assign(first, first + len(rows))
        self.state.target, self.state.steps_left = target, max_steps
        self.first_violation = worst
        # An intercept that has far to go would crawl there, so each round that it ends allows more.
        self.most_drift = max(worst, 2 * self.most_drift if self.drift > self.most_drift else 0)
        with nogil:
            if <Py_ssize_t>self.rows.size() <= self.largest_set:
                self.working_set.gather(everything(self.rows), thread)
                self._ascend(self.working_set, self.working_set, thread)
                self._commit(self.working_set, thread)
            elif self._is_worth_shrinking():
                self.shrunk.gather(everything(self.rows), thread)
                self.shrunk_block.matrix.select(
                    everything(self.rows), everything(self.rows), thread
                )
                count_from(0, self.rows.size(), self.rows)
                self._ascend(self.shrunk, self.shrunk_block, thread)
                self._commit(self.shrunk, thread)
            else:
                self._ascend(self.whole, self.working_set, thread)
        return max_steps - self.state.steps_left

    cpdef bint out_of_time(self) noexcept nogil:
        """Return whether the time left is needed to update the scores, and then to finish."""
        return self.team.time_left() < UPDATES_TO_FINISH * self.update_seconds

    cdef int _commit(self, Subset subset, int thread) except -1 nogil:
        cdef double began = seconds_now()
        subset.commit(thread)
        self.update_seconds = seconds_now() - began
        return 0

    cdef bint _is_worth_shrinking(self) noexcept nogil:
        """Return whether short rows, computed afresh, cost less than whole ones from the cache."""
        cdef double share = <double>self.rows.size() / self.whole.n_rows
        return share * (1 + self.matrix.gram.cost) < 1 and share < MOST_SHRUNK

    cdef int _ascend(self, DualPoint point, GramSubset block, int thread) except -1 nogil:
        """Improve `point`, through a working set that is either all of it or takes its blocks."""
        cdef SweepState* state = &self.state
        cdef Py_ssize_t n_sweeps = 0, n_rows = self.rows.size()
        cdef long long end_of_greed = state.steps_left - GREEDY_STEPS_PER_ROW * n_rows
        cdef double worst = self.first_violation, imbalance
        self.drift = 0
        point.momentum.stop()
        while True:
            if n_sweeps < GREEDY_SWEEPS and state.steps_left > end_of_greed:
                state.threshold = max(GREED * worst, LEAST_GREED * state.target)
                state.relaxation = OVER_RELAXATION
            else:
                state.threshold, state.relaxation = -1, 1
                if state.steps_left >= n_rows:  # it takes a whole sweep to get back in bounds
                    point.push()
            if point is block:
                worst = block.sweep(state)
            else:
                worst = self._sweep_in_blocks(point, block, thread)
            self.team.note_violation(thread, worst)
            self.team.check(thread)
            n_sweeps += 1

            imbalance = self._weigh_imbalance(point)
            point.move_intercept(state.penalty * INTERCEPT_STEP)
            self._adapt_penalty(point, worst, imbalance)
            if (
                max(worst, imbalance) <= state.target
                or self.drift > self.most_drift  # only other rows can restore the balance
                or state.steps_left == 0
                or self.out_of_time()
            ):
                return 0

    cdef double _sweep_in_blocks(
        self, DualPoint point, GramSubset block, int thread
    ) except -1 nogil:
        """Sweep more rows than one working set holds, by a product with the kernel per block."""
        cdef vector[Py_ssize_t] chosen
        cdef Py_ssize_t i, piece
        cdef double violation, worst = 0
        cdef DualRow row
        for i in self.rows:
            row = point.view_row(i, self.state.penalty - point.projections[i])
            violation = point.formulation.violation(&row)
            worst = max(worst, violation)
            if violation > self.state.threshold:
                chosen.push_back(i)
        shuffle(chosen.data(), chosen.size(), &self.state.seed)

        # The product costs the same however often a row has moved, so make the most of it.
        cdef bint is_greedy = self.state.threshold >= 0
        self.state.threshold /= 2
        for piece in range(count_pieces(chosen.size(), BLOCK)):
            if self.out_of_time():
                point.go_back()
                break
            block.gather(part(everything(chosen), piece * BLOCK, BLOCK), thread)
            for _ in range(1 + is_greedy):
                block.sweep(&self.state)
            block.commit(thread)
        return worst

    cdef void _adapt_penalty(self, DualPoint point, double worst, double imbalance) noexcept nogil:
        """Keep the imbalance and the KKT violation falling together."""
        cdef double move = self.state.penalty * point.largest_imbalance()
        cdef bint lags = imbalance > LAG * worst
        self.drift = self.drift + move if lags else 0
        if lags and move < self.most_drift / MOVES_PER_DRIFT:
            self.state.penalty *= PENALTY_STEP
        elif imbalance < worst:
            self.state.penalty = max(self.state.penalty / PENALTY_STEP, self.least_penalty)

    cdef double _weigh_imbalance(self, DualPoint point) noexcept nogil:
        """Return its effect on the scores, or its share of a multiplier if that is more."""
        if self.least_penalty == 0 or self.state.largest_multiplier == 0:
            return 0
        cdef double weight = self.least_penalty + self.largest_projection
        cdef double margin = margin_of(point.formulation, point.n_classes)
        weight = max(weight, MULTIPLIER_SHARE * margin / self.state.largest_multiplier)
        cdef double worst = weight * point.largest_imbalance(), size, violation
        cdef Py_ssize_t c
        for c in range(point.n_classes):  # that alone would overlook a light class
            size = abs(point.imbalance[c])
            violation = self.tol * min(size / self.allowances[c], MOST_EXCESS)
            if size > self.allowances[c]:
                violation += margin * size / self.flows[c]
            worst = max(worst, violation)
        return worst
