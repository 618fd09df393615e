"""Dual coordinate ascent on the working set. Once a problem has proved slow, it gains momentum."""

cimport cython
from libc.math cimport INFINITY
from libcpp.algorithm cimport count

from mlsvm._data.scores cimport scoring_in_products
from mlsvm._solvers.linear.iterate cimport Admission, Iterate
from mlsvm._solvers.linear.sweeper cimport Sweep
from mlsvm._solvers.stopping cimport (
    has_stalled, is_hopeless, is_time_to_look, no_progress, steps_in, stretch_to_try,
)

cdef double ROUND_GAIN = 0.1  # the part of the gap to leave, after which the working set is stale
cdef double SWEEPS_PER_SCORING = 3  # in work; a longer round pauses, for the same reason
cdef double REACH = 2  # times the sweeper's limit, and at most a margin: how far errors still move
cdef double TIGHTENING = 0.7  # of the last target, each time that the true gap falls short
cdef Py_ssize_t PLAIN_ROUNDS = 2  # that pause, before momentum starts
cdef double MOMENTUM_ROUND = 1 / 3.0  # of the work so far, since each round starts it from rest
cdef double PUSH_WORK = 1 / 8.0  # for each constraint, beside a product with its row
cdef double CLEARANCE = 1e-3  # of the aim: a stretch goes so far beyond rounding error

cdef double PRODUCTS_PER_STEP = 2  # of the kernel solvers' steps, in which `stopping` counts
cdef double MOST_BLIND_SWEEPS = 1e4  # for a hard margin, while no primal bounds the dual


@cython.final
cdef class Ascent(Method):
    def __init__(self, Iterate point, aim, Sweeper sweeper, seed):
        super().__init__(point, aim)
        self.sweeper, self.seed, self.momentum = sweeper, seed, Momentum()

    cdef int reset(self, double deadline) except -1 nogil:
        self.progress, self.n_products, self.n_pauses = no_progress(), 0, 0
        self.has_momentum = False
        self.sweeper.reset(self.seed)
        return Method.reset(self, deadline)

    cdef Admission admission(self) noexcept nogil:
        return Admission(min(REACH * self.sweeper.limit / self.problem.margin, 1), False, NULL)

    cdef double estimate_gap(self) except -1 nogil:
        self.is_stretched = self.problem.is_hard or self._gains_by_stretching()
        return Method.estimate_gap(self)

    cdef bint _gains_by_stretching(self) except -1 nogil:
        """Where the cost is large for separable rows, tiny errors would make a large gap."""
        cdef double factor = self.point.stretch()
        return (
            self.problem.formulation.ridge == 0
            and factor < INFINITY
            and self.point.penalty() * (factor**2 - 1) < self.working.loss()
            and factor * (1 + self.aim) < self.working.room_to_grow()
        )

    cdef double next_target(self, double gap) noexcept nogil:
        return max(ROUND_GAIN * gap, self.last_target)

    cdef int begin(self, double target) except -1 nogil:
        cdef Py_ssize_t n_outputs = self.problem.layout.n_outputs
        cdef double budget = SWEEPS_PER_SCORING * scoring_in_products(n_outputs)
        budget *= self.problem.size.n_rows
        self.has_momentum = self.n_pauses >= PLAIN_ROUNDS
        self.has_momentum &= self.problem.formulation.has_proximal_step
        if self.has_momentum:
            budget = max(budget, MOMENTUM_ROUND * self.n_products)
        self.pause_at, self.n_sweeps = self.n_products + budget, 0
        self.momentum.stop()
        self.sweeper.begin()
        return Method.begin(self, target)

    cdef Status step(self) except * nogil:
        cdef double* weights = self.point.weights.data()
        # Momentum magnifies the anchors' pull, so they move that much less.
        self.sweeper.move_anchors(weights, 1 - self.momentum.factor())
        if self.has_momentum:
            self._push()
        cdef Sweep sweep = self.sweeper.sweep(weights, self.is_stretched)
        self.n_products += sweep.n_products
        self.n_sweeps += 1
        if self.n_sweeps & (self.n_sweeps - 1) == 0:  # it may cost more than a shrunken sweep
            self.progress.dual = self.point.dual(weights)
        self.note_gap(sweep.gap, sweep.gap + max(self.progress.dual, 0))

        if sweep.gap <= self.target * self.progress.dual or sweep.n_products == 0:
            return Status.CONVERGED
        if self.n_products < self.pause_at:
            return Status.RUNNING
        self.n_pauses, self.is_last_round = self.n_pauses + 1, False
        return Status.CONVERGED

    cdef int _push(self) except -1 nogil:
        """Let momentum move the multipliers, project them within their bounds, and follow suit."""
        cdef Py_ssize_t e, size = self.working.multipliers.size()
        cdef double* multipliers = self.working.multipliers.data()
        self.pushed.assign(multipliers, multipliers + size)
        self.momentum.push(self.pushed.data(), size, size)
        if self.momentum.factor() == 0:
            return 0
        cdef double* projected = self.momentum.pushed.data()
        self.working.project(projected)
        for e in range(size):
            self.pushed[e], multipliers[e] = projected[e] - multipliers[e], projected[e]
        cdef double* weights = self.point.weights.data()
        self.problem.accumulate(self.working.constraints, self.pushed.data(), weights)
        self.problem.restrict(weights)
        self.n_products += PUSH_WORK * size
        return 0

    cdef bint certify(self) except -1 nogil:
        self.point.measure_gap(self._follow_multipliers(), self.admission())
        if not self.problem.is_hard and self._gains_by_stretching():
            self.point.scale_by(self.point.stretch() * (1 + CLEARANCE * self.aim))
            self.point.measure_gap(self._follow_multipliers(), self.admission())
        return True

    cdef double _follow_multipliers(self) except? -1 nogil:
        """Make them feasible, take their weights, and return their dual."""
        cdef double dual = self.point.feasible_dual()
        self.sweeper.forget_imbalance()
        self.point.adopt(self.point.dual_weights)
        return dual

    cdef bint try_again(self, Status status) noexcept nogil:
        self.last_target *= TIGHTENING
        return True

    cdef Standing standing(self, double gap) noexcept nogil:
        cdef double* multipliers = self.working.multipliers.data()
        cdef Py_ssize_t size = self.working.multipliers.size()
        return Standing(self.n_products, size, size - count(multipliers, multipliers + size, 0),
                        gap, self.problem.typical_cost * self.problem.spread)

    cdef Status review(self, double gap) except * nogil:
        """Return whether to go on, where there is no other method to turn to."""
        cdef Py_ssize_t n_rows = self.problem.rows.size()
        cdef bint is_far = self.point.stretch() > 2  # some error is over half the margin
        cdef double room, factor = 1, gain = self.problem.margin * self.working.total()
        if is_far and self.has_momentum and self.problem.formulation.ridge == 0:
            room = self.working.room_to_grow()
            factor = stretch_to_try(gain, 2 * self.point.penalty(), room)
        if factor > 1:
            self._follow_multipliers()
            if self.point.is_inseparable(2 * self.point.penalty()):
                return Status.INSEPARABLE
            gain = self.problem.margin * self.working.total()
            self.point.scale_by(stretch_to_try(gain, 2 * self.point.penalty(), room))
            self.point.rescore(self.problem.rows, self.admission(), True)

        self.progress.effort, self.progress.violation = self.n_products / PRODUCTS_PER_STEP, gap
        self.progress.n_iter = <long long>self.progress.effort
        cdef bint is_stuck = has_stalled(&self.progress, n_rows)
        if is_far and self.problem.is_hard:
            is_stuck |= self.progress.effort > steps_in(MOST_BLIND_SWEEPS, n_rows)
        elif is_far and is_time_to_look(&self.progress, n_rows):
            is_stuck |= is_hopeless(&self.progress, self.point.primal(False), n_rows)
        return Status.STALLED if is_stuck else Status.RUNNING
