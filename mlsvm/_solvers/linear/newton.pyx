"""Semismooth Newton on the augmented Lagrangian of the working set.

Each hinge is rounded off over a `width` of errors, placed by the shares at the last anchoring:

    share = clip((error + (width - ridge) * anchor) / width, 0, top)

The primal is then piecewise quadratic, and Newton's method finds its minimum exactly, where the
weights are those of the multipliers. Anchoring there is a proximal step on the dual, and each
narrowing makes that step longer. A smooth loss needs none once the width is down to its ridge.
The scales of the features matter little, and a huge cost is approached by stages.
"""

cimport cython
from libc.math cimport INFINITY, fabs, sqrt

from mlsvm._native.vector cimport copy_into
from mlsvm._solvers.linear.hessian cimport DIAGONAL
from mlsvm._solvers.linear.hinges cimport ARRIVED, GOING, STUCK, UNBOUNDED
from mlsvm._solvers.linear.row_loops cimport add_scaled, centre_outputs, inner

cdef double FIRST_STIFFNESS = 100  # of a typical row's hinge, against the penalty on the weights
cdef double LEAST_SETTLED_GAP = 1e-5  # for less, stopping short of the exact minimum saves nothing
cdef double NARROWING = 3
cdef double FLAT = 0.1  # a line search ends when this part of the slope is left
cdef Py_ssize_t MOST_STEPS_AT_WIDTH = 500
cdef Py_ssize_t MOST_INNER_STEPS = 150_000


@cython.final
cdef class Newton:
    """Call `reset` for each problem, `begin` for each working set, then `iterate`."""

    def __init__(self, Hinges problem):
        self.problem = problem
        self.design = problem.design
        self.hessian = Hessian(problem)

    cdef void reset(self, double typical_cost, double tol) noexcept nogil:
        self.typical_cost = typical_cost
        self.widest = typical_cost * self.design.spread / FIRST_STIFFNESS
        if self.problem.hard:
            self.narrowest = 1e-20 * self.widest
        else:
            self.widest = max(self.widest, self.problem.ridge or self.problem.margin)
            self.narrowest = max(self.problem.ridge, 1e-10 * self.problem.margin)
        self.width = self.widest
        # A huge cost would magnify even the rounding error of a margin, so aim just beyond it.
        self.overshoot = max(0.01 * min(tol, 1e-6), 1e-14) * self.problem.margin
        self.hessian.inverted = DIAGONAL
        self.hessian.n_steps = 0
        self.may_settle = self.problem.is_separable and not self.problem.hard
        self.may_settle &= tol > LEAST_SETTLED_GAP

    cdef void widen(self, double gap) noexcept nogil:
        """Round the hinges off enough to suit a relative gap, as new constraints may leave."""
        self.width = max(self.width, sqrt(gap) * min(self.widest, self.problem.margin))

    cdef void narrow(self, double gap) noexcept nogil:
        """Skip the stages that a start with this relative gap has no need of."""
        self.width = max(sqrt(gap) * self.widest, self.narrowest)

    cdef int begin(self, double target, bint is_exact) except -1 nogil:
        """Aim for a relative gap. If `is_exact`, also for weights that match the multipliers."""
        cdef size_t count = self.problem.shares.size()
        self.target, self.is_exact, self.is_close = target, is_exact, False
        self.has_settled = False
        self.hessian.factored_width = 0
        self.pushes.resize(count)
        self.gains.resize(count)
        self.changes.resize(count)
        self.trial_pushes.resize(count)
        self.trial_shares.resize(count)
        self.descent.resize(self.design.n_weights)
        self.direction.resize(self.design.n_weights)
        return self._anchor()

    cdef int iterate(self) except -1 nogil:
        """Take a step, anchor again if it is time to, and return the `Progress`."""
        cdef double decrement = 0 if self._is_stationary() else self._step()
        cdef double primal = self.problem.primal()
        cdef double slackness = 0
        if self.width > self.problem.ridge:
            slackness = self.problem.slackness(primal)
        cdef double total = self.problem.total_multiplier()
        cdef double squared_norm = self.design.penalised_inner(
            self.problem.weights.data(), self.problem.weights.data()
        )
        cdef double scale = min(primal, self.problem.margin * total + squared_norm)
        self.n_steps_at_width += 1
        self.n_steps_in_noise += not decrement > 1e-20 * scale
        cdef bint is_stationary = decrement == 0 or self.n_steps_in_noise > 2
        is_stationary = is_stationary or self._is_stationary()

        self.is_close = slackness <= self.target * scale
        cdef bint is_near = decrement < self.target * scale and not self.is_exact
        if self.is_close and (is_stationary or is_near):
            return ARRIVED
        if self.is_close and self.may_settle and self._cost_of_pull() < self.target * scale:
            self.has_settled, self.may_settle = True, False  # if that proves wrong, go all the way
            return ARRIVED
        if self.problem.hard and self.problem.is_inseparable(
            inner(self.pull.data(), self.pull.data(), self.pull.size())
        ):
            return UNBOUNDED
        if self.n_steps_at_width > MOST_STEPS_AT_WIDTH or self.hessian.n_steps > MOST_INNER_STEPS:
            return STUCK
        if self.is_close or not (is_stationary or decrement < min(slackness, self._drift())):
            return GOING
        if self.width == self.narrowest:
            return STUCK if is_stationary else GOING
        cdef bint is_early = self.n_steps_at_width == 1 and self.width > 10
        self.width /= 10 if is_early else NARROWING
        self.width = max(self.width, self.narrowest)
        self._anchor()
        return GOING

    cdef double rounding_error(self) noexcept nogil:
        """Return how closely the weights of the multipliers can be known."""
        return 1e-15 * self.problem.total_multiplier() * sqrt(self.design.spread)

    cdef int _anchor(self) except -1 nogil:
        cdef size_t e
        cdef double tether = self.width - self.problem.ridge if self.problem.can_anchor else 0
        copy_into(self.anchors, self.problem.shares)
        for e in range(self.pushes.size()):
            self.pushes[e] = self.problem.errors[e] + self.overshoot + tether * self.anchors[e]
        self.problem.respond(self.pushes.data(), self.width, self.problem.shares.data())
        self.problem.combine(self.pull)
        self._find_descent()
        self.n_steps_at_width = self.n_steps_in_noise = 0
        return 0

    cdef void _find_descent(self) noexcept nogil:
        """Compute the negative gradient."""
        cdef Py_ssize_t j
        for j in range(self.design.n_weights):
            self.descent[j] = self.pull[j] - self.problem.weights[j]
        for j in range(self.design.layout.n_outputs):
            self.descent[self.design.intercept_at(j)] = self.pull[self.design.intercept_at(j)]

    cdef double _imbalance(self) noexcept nogil:
        """Return the largest gradient of a constant feature's weight."""
        cdef Py_ssize_t output
        cdef double largest = 0
        for output in range(self.design.layout.n_outputs):
            largest = max(largest, fabs(self.descent[self.design.intercept_at(output)]))
        return largest

    cdef bint _is_stationary(self) noexcept nogil:
        cdef const double* weights = self.problem.weights.data()
        cdef double slope = sqrt(self.design.penalised_inner(&self.descent[0], &self.descent[0]))
        cdef double norm = sqrt(self.design.penalised_inner(weights, weights))
        cdef double scale = self.design.layout.constant * self.problem.total_multiplier()
        return slope <= 1e-10 * norm + self.rounding_error() and self._imbalance() <= 1e-13 * scale

    cdef double _cost_of_pull(self) noexcept nogil:
        """Estimate how much the primal would rise if the weights were those of the multipliers."""
        cdef double bend = self.hessian.curvature.n_bent * self.typical_cost / self.width
        cdef double* descent = self.descent.data()
        cdef double slope = self.design.penalised_inner(descent, descent)
        if self.problem.fit_intercept:
            slope += (self._imbalance() / self.design.layout.constant) ** 2 * self.design.spread
        return slope * (1 + bend * self.design.spread / 3) / 2  # no one direction has all of it

    cdef double _step(self) except? -1 nogil:
        """Move along Newton's direction, and return the slope at the start."""
        cdef double constant = self.design.layout.constant
        # With no curvature to stop it, an intercept then moves by about one margin, or by more
        # once many steps have shown that it has far to go.
        cdef double reach = self.problem.margin * max(1, (self.n_steps_at_width / 8.0) ** 2)
        self.hessian.damping = constant * self._imbalance() / reach
        self.hessian.damping += 1e-9 * constant ** 2 * self.typical_cost / self.width or 1
        cdef double accuracy = 1e-3 if self.is_close and self.is_exact else 0.1
        self.hessian.solve(self.width, self.descent.data(), accuracy, self.direction.data())
        if self.design.layout.n_outputs > 1:
            centre_outputs(&self.design.layout, self.direction.data())
        cdef double decrement = inner(&self.descent[0], &self.direction[0], self.design.n_weights)
        if not 0 < decrement < INFINITY:
            return 0

        self.design.measure(self.problem.constraints, self.direction.data(), self.gains.data())
        cdef double length = self._search_line(decrement)

        # Updated rather than recomputed, the pushes on a bend keep digits that the scores lack.
        self.pushes.swap(self.trial_pushes)
        self.problem.shares.swap(self.trial_shares)
        add_scaled(self.problem.errors.data(), -length, self.gains.data(), self.gains.size())
        add_scaled(&self.problem.weights[0], length, &self.direction[0], self.design.n_weights)
        self.design.accumulate(self.problem.constraints, self.changes.data(), self.pull.data())
        if self.problem.sums_to_zero:
            centre_outputs(&self.design.layout, self.pull.data())
        self._find_descent()
        return decrement

    cdef double _search_line(self, double decrement) noexcept nogil:
        """Find where the slope is near zero by false position, and leave the trial there."""
        cdef double bend = self.design.penalised_inner(&self.direction[0], &self.direction[0])
        cdef double low = 0, high = INFINITY, low_slope = -decrement, high_slope = 0
        cdef double slope, length = 1
        cdef int n_tries = 0, last_side = 0
        while True:
            slope = length * bend + self._loss_slope(length) - decrement
            n_tries += 1
            if fabs(slope) <= FLAT * decrement or n_tries == 60:
                return length
            # Halving the slope at an end that stays put keeps the bracket closing from both sides.
            if slope < 0:
                high_slope *= 0.5 if last_side < 0 else 1.0
                low, low_slope, last_side = length, slope, -1
            else:
                low_slope *= 0.5 if last_side > 0 else 1.0
                high, high_slope, last_side = length, slope, 1
            if high == INFINITY:
                length *= decrement / max(slope + decrement, decrement / 4)
            else:
                length = low + (high - low) * low_slope / (low_slope - high_slope)

    cdef double _loss_slope(self, double length) noexcept nogil:
        """Return how much the slope of the loss has risen at a distance along the direction."""
        cdef size_t e, count = self.pushes.size()
        for e in range(count):
            self.trial_pushes[e] = self.pushes[e] - length * self.gains[e]
        self.problem.respond(self.trial_pushes.data(), self.width, self.trial_shares.data())
        cdef const double* shares = self.problem.shares.data()
        for e in range(count):
            self.changes[e] = self.problem.costs[e] * (self.trial_shares[e] - shares[e])
        return -inner(self.gains.data(), self.changes.data(), count)

    cdef double _drift(self) noexcept nogil:
        """Return the proximal term: how far the shares have moved from their anchors."""
        cdef size_t e
        for e in range(self.anchors.size()):
            self.trial_shares[e] = (self.problem.shares[e] - self.anchors[e]) ** 2
        return self.width / 2 * inner(
            self.problem.costs.data(), self.trial_shares.data(), self.anchors.size()
        )
