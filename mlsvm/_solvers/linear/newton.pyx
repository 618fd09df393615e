"""Semismooth Newton on the augmented Lagrangian of the working set.

Each hinge is rounded off over a `width` of errors, placed by the multipliers at the last anchoring:

    multiplier = clip(cost * error / width + (1 - ridge / width) * anchor, 0, cost * top)

The primal is then piecewise quadratic, and Newton's method finds its minimum exactly, where the
weights are those of the multipliers. Anchoring there is a proximal step on the dual, and each
narrowing makes that step longer. A smooth loss needs none once the width is down to its ridge.
The scales of the features matter little, and a huge cost is approached by stages.
"""

cimport cython
from libc.float cimport DBL_MAX
from libc.math cimport INFINITY, fabs, sqrt

from mlsvm._data.vector_loops cimport add_scaled, inner
from mlsvm._native.clock cimport seconds_now
from mlsvm._native.vector cimport copy_into
from mlsvm._solvers.linear.design cimport centre_outputs, intercept_at
from mlsvm._solvers.linear.dual_fit cimport fit_dual
from mlsvm._solvers.linear.iterate cimport Admission, Iterate

# Rounds.
cdef double REACH = 0.5  # of the margin; its steps seldom bring in a constraint from farther
cdef double ROUND_GAIN = 0.03  # the part of the gap to leave, after which the working set is stale
cdef double MOST_CONSTRAINTS = 0.25  # with more in the working set, few can come as a surprise
cdef double IDLE_GAP = 0.9  # of the least so far: a last round that leaves more gained nothing
cdef Py_ssize_t MOST_IDLE_ROUNDS = 20  # that ended well; each may yet add the missing constraints

# Widths.
cdef double FIRST_STIFFNESS = 100  # of a typical row's hinge, against the penalty on the weights
cdef double NARROWING = 3  # more would take more steps at each width than it saves
cdef double EARLY_NARROWING = 10  # while widths are over as many margins, and one step ends each
cdef double NARROWEST = 1e-10  # of the margin; a hard margin's widths span the square of this
cdef double OVERSHOOT = 0.01, MOST_OVERSHOOT = 1e-8, LEAST_OVERSHOOT = 1e-14  # of the aim; margins

# Steps.
cdef double ROUGH_SOLVE = 0.1, FINE_SOLVE = 1e-3  # the residual to leave, and near the very end
cdef double FLAT = 0.1  # a line search ends when this part of the slope is left
cdef double MOST_GROWTH = 4  # of a trial length, before the minimum is bracketed
cdef int MOST_TRIALS = 60  # enough to halve a length down to rounding
cdef double PATIENCE = 8  # steps, after which an intercept without curvature moves ever farther
cdef Py_ssize_t MOST_STEPS_AT_WIDTH = 500, MOST_INNER_STEPS = 150_000  # only a stall takes more
cdef Py_ssize_t MOST_STEPS_IN_NOISE = 2  # that gain no more than rounding, before it is a minimum
cdef double STEPS_TO_FINISH = 4, MOST_SHARE_TO_FINISH = 0.4  # of a time limit, for `finish_early`

# Relative sizes that are mere rounding.
cdef double DECREMENT_ROUNDING = 1e-20, GRADIENT_ROUNDING = 1e-10, BALANCE_ROUNDING = 1e-13
cdef double SUM_ROUNDING = 1e-15
cdef double MISMATCH = 100, SUM_MISMATCH = 1000  # times those, which many updates may add up to


@cython.final
cdef class Newton(Method):
    def __init__(self, Iterate point, aim):
        super().__init__(point, aim)
        self.hessian = Hessian(point.problem, point.working)

    cdef int reset(self, double deadline) except -1 nogil:
        Method.reset(self, deadline)
        cdef double smooth = self.problem.formulation.smooth_width, margin = self.problem.margin
        self.widest = min(self.problem.typical_cost * self.problem.spread, DBL_MAX)
        self.widest /= FIRST_STIFFNESS
        if self.problem.is_hard:
            self.narrowest = NARROWEST**2 * self.widest
        else:
            self.widest = max(self.widest, smooth or margin)
            self.narrowest = max(smooth, NARROWEST * margin)
        self.width = self.widest
        # A huge cost would magnify even the rounding error of a margin, so aim just beyond it.
        self.overshoot = max(min(OVERSHOOT * self.aim, MOST_OVERSHOOT), LEAST_OVERSHOOT) * margin
        self.expected_gap, self.least_gap, self.n_idle_rounds = 1, INFINITY, 0
        self.started_at, self.final_deadline = seconds_now(), deadline
        self.hessian.reset()
        self._leave_time_to_finish(INFINITY)
        return 0

    cdef int take_over(self) except -1 nogil:
        """Go on from another method's iterate, and skip the widths that it has no need of."""
        self.point.rescore(self.problem.rows, self.admission(), True)
        self.width = max(sqrt(self.estimate_gap()) * self.widest, self.narrowest)
        return 0

    cdef Admission admission(self) noexcept nogil:
        return Admission(REACH, self.is_last_round, NULL)  # lest the last rounds cycle

    cdef double next_target(self, double gap) noexcept nogil:
        if self.working.constraints.size() >= MOST_CONSTRAINTS * self.point.scores.size():
            return self.last_target
        gap = min(gap, self.expected_gap)
        self.expected_gap = gap / 2  # so that the targets fall even if the gap does not
        return max(ROUND_GAIN * gap, self.last_target)

    cdef int begin(self, double target) except -1 nogil:
        cdef size_t count = self.working.constraints.size()
        Method.begin(self, target)
        self.is_close = False
        self.hessian.forget_factor()
        self.shifted.resize(count)
        self.gains.resize(count)
        self.changes.resize(count)
        self.trial_shifted.resize(count)
        self.trial_multipliers.resize(count)
        self.descent.resize(self.point.weights.size())
        self.direction.assign(self.point.weights.size(), 0)  # the padding too, whatever came before
        return self._anchor()

    cdef Status step(self) except * nogil:
        cdef double began = seconds_now() if self.final_deadline < INFINITY else 0
        cdef Status status = self._review(0 if self._is_stationary() else self._descend())
        if self.final_deadline < INFINITY:
            self._leave_time_to_finish(seconds_now() - began)
        return status

    cdef Status _review(self, double decrement) except * nogil:
        """After a step that promised this gain, end the round, or anchor again if it is time to."""
        cdef double primal = self.point.primal(self.is_stretched), slackness = 0
        if self.width > self.problem.formulation.smooth_width:
            slackness = self.point.slackness(primal)
        cdef double scale = self.problem.margin * self.working.total() + 2 * self.point.penalty()
        scale = min(scale, primal)
        self.note_gap(slackness + decrement, primal)
        self.n_steps_at_width += 1
        self.n_steps_in_noise += not decrement > DECREMENT_ROUNDING * scale
        cdef bint is_stationary = decrement == 0 or self.n_steps_in_noise > MOST_STEPS_IN_NOISE
        is_stationary = is_stationary or self._is_stationary()

        cdef double allowed = self.target * scale
        self.is_close = slackness <= allowed
        if self.is_close and (is_stationary or (decrement < allowed and not self.is_last_round)):
            return Status.CONVERGED
        if self.point.is_inseparable(inner(&self.pull[0], &self.pull[0], self.pull.size())):
            return Status.INSEPARABLE
        if self.n_steps_at_width > MOST_STEPS_AT_WIDTH or self.hessian.n_steps > MOST_INNER_STEPS:
            return Status.STALLED
        if self.is_close:
            return Status.RUNNING
        if not (is_stationary or decrement < min(slackness, self._proximal_term())):
            return Status.RUNNING
        if self.width == self.narrowest:
            return Status.STALLED if is_stationary else Status.RUNNING
        cdef bint is_early = self.n_steps_at_width == 1 and self.width > EARLY_NARROWING
        self.width = max(self.width / (EARLY_NARROWING if is_early else NARROWING), self.narrowest)
        self._anchor()
        return Status.RUNNING

    cdef bint certify(self) except -1 nogil:
        """Exact weights are kept, since summing huge multipliers would lose their digits."""
        self.point.measure_gap(self.point.feasible_dual(), self.admission())
        cdef double* difference = self.point.dual_weights.data()
        add_scaled(difference, -1, self.point.weights.data(), self.point.weights.size())
        return sqrt(self.problem.penalised_inner(difference, difference)) <= (
            MISMATCH * GRADIENT_ROUNDING * sqrt(2 * self.point.penalty())
            + SUM_MISMATCH * self._rounding_error()
        )

    cdef bint try_again(self, Status status) noexcept nogil:
        cdef double gap = self.point.gap
        self.n_idle_rounds = 0 if gap < IDLE_GAP * self.least_gap else self.n_idle_rounds + 1
        self.least_gap = min(self.least_gap, gap)
        # Round the hinges off enough to suit the gap that new constraints have left.
        self.width = max(self.width, sqrt(gap) * min(self.widest, self.problem.margin))
        return self.n_idle_rounds <= (1 if status == Status.STALLED else MOST_IDLE_ROUNDS)

    cdef int finish_early(self) except -1 nogil:
        """Make the weights and the dual coefficients of an unfinished solve one model."""
        cdef double dual = self.point.useful_dual()
        self.hessian.deadline = self.final_deadline
        fit_dual(self.point, self.hessian, dual, self.admission())
        return 0

    cdef void _leave_time_to_finish(self, double step_seconds) noexcept nogil:
        cdef double most = MOST_SHARE_TO_FINISH * (self.final_deadline - self.started_at)
        if most < INFINITY:
            self.deadline = self.final_deadline - min(STEPS_TO_FINISH * step_seconds, most)
        self.hessian.deadline = self.deadline

    cdef int _anchor(self) except -1 nogil:
        cdef size_t e
        cdef double tether = self.width - self.problem.formulation.smooth_width
        tether *= self.problem.formulation.has_proximal_step
        copy_into(self.anchors, self.working.multipliers)
        for e in range(self.shifted.size()):
            self.shifted[e] = self.working.errors[e] + self.overshoot
            self.shifted[e] += tether * (self.anchors[e] / self.working.costs[e])
        self.working.smoothed_gradient(self.shifted.data(), self.width,
                                       self.working.multipliers.data())
        self.point.combine(self.pull)
        self._find_descent()
        self.n_steps_at_width = self.n_steps_in_noise = 0
        return 0

    cdef void _find_descent(self) noexcept nogil:
        """Compute the negative gradient."""
        cdef Py_ssize_t j
        for j in range(self.problem.layout.size):
            self.descent[j] = self.pull[j] - self.point.weights[j]
        for j in range(self.problem.layout.n_outputs):
            self.descent[intercept_at(self.problem, j)] = self.pull[intercept_at(self.problem, j)]

    cdef double _imbalance(self) noexcept nogil:
        """Return the largest gradient of a constant feature's weight."""
        cdef Py_ssize_t output
        cdef double largest = 0
        for output in range(self.problem.layout.n_outputs):
            largest = max(largest, fabs(self.descent[intercept_at(self.problem, output)]))
        return largest

    cdef double _rounding_error(self) noexcept nogil:
        """Return how closely the weights of the multipliers can be known."""
        return SUM_ROUNDING * self.working.total() * sqrt(self.problem.spread)

    cdef bint _is_stationary(self) noexcept nogil:
        cdef double slope = sqrt(self.problem.penalised_inner(&self.descent[0], &self.descent[0]))
        cdef double flow = self.problem.view.constant * self.working.total()
        return self._imbalance() <= BALANCE_ROUNDING * flow and slope <= (
            GRADIENT_ROUNDING * sqrt(2 * self.point.penalty()) + self._rounding_error()
        )

    cdef double _descend(self) except? -1 nogil:
        """Move along Newton's direction, and return the slope at the start."""
        cdef Py_ssize_t size = self.problem.layout.size
        cdef double* direction = self.direction.data()
        # With no curvature to stop it, an intercept then moves by about this much.
        cdef double reach = self.problem.margin * max(1, (self.n_steps_at_width / PATIENCE) ** 2)
        self.hessian.set_damping(self.problem.typical_cost / self.width, self._imbalance() / reach)
        cdef double accuracy = FINE_SOLVE if self.is_close and self.is_last_round else ROUGH_SOLVE
        self.hessian.solve(self.shifted.data(), self.width, self.descent.data(), accuracy,
                           direction)
        if self.problem.layout.n_outputs > 1:
            centre_outputs(self.problem.layout, self.problem.view.n_features + 1, direction)
        cdef double decrement = inner(self.descent.data(), direction, size)
        if not 0 < decrement < INFINITY:
            return 0

        self.problem.measure(self.working.constraints, direction, self.gains.data())
        cdef double length = self._search_line(decrement)

        # Updated rather than recomputed, the errors on a bend keep digits that the scores lack.
        self.shifted.swap(self.trial_shifted)
        self.working.multipliers.swap(self.trial_multipliers)
        add_scaled(self.working.errors.data(), -length, self.gains.data(), self.gains.size())
        add_scaled(self.point.weights.data(), length, direction, size)
        self.problem.accumulate(self.working.constraints, self.changes.data(), self.pull.data())
        self.problem.restrict(self.pull.data())
        self._find_descent()
        return decrement

    cdef double _search_line(self, double decrement) noexcept nogil:
        """Find where the slope is near zero by false position, and leave the trial there."""
        cdef double bend = self.problem.penalised_inner(&self.direction[0], &self.direction[0])
        cdef double low = 0, high = INFINITY, low_slope = -decrement, high_slope = 0
        cdef double slope, length = 1
        cdef int n_trials = 0, last_side = 0
        while True:
            slope = length * bend + self._loss_slope(length) - decrement
            n_trials += 1
            if fabs(slope) <= FLAT * decrement or n_trials == MOST_TRIALS:
                return length
            # Halving the slope at an end that stays put keeps the bracket closing from both sides.
            if slope < 0:
                high_slope *= 0.5 if last_side < 0 else 1.0
                low, low_slope, last_side = length, slope, -1
            else:
                low_slope *= 0.5 if last_side > 0 else 1.0
                high, high_slope, last_side = length, slope, 1
            if high == INFINITY:
                length *= decrement / max(slope + decrement, decrement / MOST_GROWTH)
            else:
                length = low + (high - low) * low_slope / (low_slope - high_slope)

    cdef double _loss_slope(self, double length) noexcept nogil:
        """Return how much the slope of the loss has risen at a distance along the direction."""
        cdef size_t e, count = self.shifted.size()
        cdef double* trial = self.trial_multipliers.data()
        cdef const double* multipliers = self.working.multipliers.data()
        for e in range(count):
            self.trial_shifted[e] = self.shifted[e] - length * self.gains[e]
        self.working.smoothed_gradient(self.trial_shifted.data(), self.width, trial)
        for e in range(count):
            self.changes[e] = trial[e] - multipliers[e]
        return -inner(self.gains.data(), self.changes.data(), count)

    cdef double _proximal_term(self) noexcept nogil:
        """Return how far the multipliers have moved from their anchors."""
        cdef size_t e, count = self.anchors.size()
        for e in range(count):
            self.changes[e] = self.working.multipliers[e] - self.anchors[e]
            self.gains[e] = self.changes[e] / self.working.costs[e]
        return self.width / 2 * inner(self.changes.data(), self.gains.data(), count)
