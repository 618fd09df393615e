"""Dual coordinate ascent on the working set, with shrinking.

A step on one row cannot keep an intercept's equality constraint. So the constant feature's weight
is penalised like any other, but for its distance from an anchor, and after each sweep the anchor
moves to it. That is the method of multipliers: in the limit the penalty is gone.

Once a problem has proved slow, momentum carries each sweep on into the next.
"""

cimport cython
from libc.math cimport INFINITY, fabs, sqrt

from mlsvm._native.vector cimport copy_into
from mlsvm._solvers.linear.hinges cimport ARRIVED, GOING, PAUSED, Sweep
from mlsvm._solvers.linear.row_loops cimport centre_outputs

# A constraint retires when it presses on a bound by this many times a typical violation.
cdef double SHRINK = 1.5
cdef double IMBALANCE_PRICE = 0.1  # in the gap, as a part of the margin
cdef int PLAIN_ROUNDS = 2  # that fall short of their target, before momentum starts
cdef double DAMPING = 6  # Nesterov's is 3. More keeps the noise of random sweeps from growing.


@cython.final
cdef class Ascent:
    """Call `begin` for each working set, then `iterate`."""

    def __init__(self, Hinges problem):
        self.problem = problem
        self.design = problem.design

    cdef int reset(self) except -1 nogil:
        """Turn to a new problem."""
        self.n_products, self.n_pauses, self.limit = 0, 0, INFINITY
        self.anchors.resize(self.design.layout.n_outputs)
        return self.note_balance()

    cdef int note_balance(self) except -1 nogil:
        """Take note that the multipliers meet the equality constraints."""
        self.excesses.assign(self.design.layout.n_outputs, 0)
        return 0

    cdef int begin(self, double target, double n_products) except -1 nogil:
        """Aim for a relative gap, but pause after so many products with rows."""
        self.target, self.n_sweeps, self.n_pushes = target, 0, 0
        self.has_momentum = self.problem.can_anchor and self.n_pauses >= PLAIN_ROUNDS
        if self.has_momentum:  # a new working set starts it from rest
            n_products = max(n_products, self.n_products / 3)
        self.pause_at = self.n_products + n_products
        return self.problem.begin_sweeps()

    cdef int iterate(self) except -1 nogil:
        """Sweep once, and return the `Progress`."""
        cdef double* weights = self.problem.weights.data()
        cdef Py_ssize_t output, place
        for output in range(self.design.layout.n_outputs):
            place = self.design.intercept_at(output)
            # Momentum magnifies the anchor's pull, so it moves that much less.
            weights[place] += (1 - self._momentum()) * self.excesses[output]
            self.anchors[output] = weights[place] - self.excesses[output]
        if self.has_momentum:
            self._push()

        cdef Sweep sweep = Sweep(0, 0, 0, 0)
        self.problem.sweep(self.limit, &sweep)
        self.limit = SHRINK * sqrt(sweep.squared_violation / max(sweep.n_steps, 1))
        self.n_products += sweep.n_products
        self.n_sweeps += 1
        if self.n_sweeps & (self.n_sweeps - 1) == 0:  # it may cost more than a shrunken sweep
            self.dual = self.problem.dual(weights)

        cdef double imbalance = 0
        if self.problem.fit_intercept:
            for output in range(self.design.layout.n_outputs):
                place = self.design.intercept_at(output)
                self.excesses[output] = weights[place] - self.anchors[output]
                imbalance += fabs(self.excesses[output]) / self.design.layout.constant
        cdef double gap = sweep.slackness + IMBALANCE_PRICE * self.problem.margin * imbalance
        if gap <= self.target * self.dual or sweep.n_products == 0:
            return ARRIVED
        if self.n_products < self.pause_at:
            return GOING
        self.n_pauses += 1
        return PAUSED

    cdef double _momentum(self) noexcept nogil:
        return self.n_pushes / (self.n_pushes + DAMPING)

    cdef int _push(self) except -1 nogil:
        """Move the shares on by a part of their last change, as far as their bounds allow."""
        if self.n_sweeps == 0:
            copy_into(self.previous, self.problem.shares)
            copy_into(self.pushed, self.problem.shares)
            return 0
        cdef size_t e, count = self.problem.shares.size()
        cdef double* shares = self.problem.shares.data()
        cdef double agreement = 0
        for e in range(count):
            agreement += (shares[e] - self.previous[e]) * (shares[e] - self.pushed[e])
        self.n_pushes = 1 if agreement < 0 else self.n_pushes + 1  # the sweep pulled against it

        cdef double momentum = self._momentum()
        self.changes.resize(count)
        for e in range(count):
            self.changes[e] = shares[e] + momentum * (shares[e] - self.previous[e])
        self.problem.respond(self.changes.data(), 1, self.pushed.data())
        for e in range(count):
            self.changes[e] = self.problem.costs[e] * (self.pushed[e] - shares[e])
            self.previous[e], shares[e] = shares[e], self.pushed[e]
        cdef double* weights = self.problem.weights.data()
        self.design.accumulate(self.problem.constraints, self.changes.data(), weights)
        if self.problem.sums_to_zero:
            centre_outputs(&self.design.layout, weights)
        self.n_products += count / 8.0
        return 0
