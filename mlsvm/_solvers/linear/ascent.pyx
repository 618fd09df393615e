"""Dual coordinate ascent on the working set, with shrinking.

A step on one row cannot keep an intercept's equality constraint. So the constant feature's weight
is penalised like any other, but for its distance from an anchor, and after each sweep the anchor
moves to it. That is the method of multipliers: in the limit the penalty is gone.
"""

cimport cython
from libc.math cimport INFINITY, fabs, sqrt

from mlsvm._solvers.linear.hinges cimport ARRIVED, GOING, PAUSED, Sweep

# A constraint retires when it presses on a bound by this many times a typical violation.
cdef double SHRINK = 1.5
cdef double IMBALANCE_PRICE = 0.1  # in the gap, as a part of the margin


@cython.final
cdef class Ascent:
    """Call `begin` for each working set, then `iterate`."""

    def __init__(self, Hinges problem):
        self.problem = problem
        self.design = problem.design

    cdef int reset(self) except -1 nogil:
        """Turn to a new problem."""
        self.n_products, self.limit = 0, INFINITY
        self.anchors.resize(self.design.layout.n_outputs)
        return self.note_balance()

    cdef int note_balance(self) except -1 nogil:
        """Take note that the multipliers meet the equality constraints."""
        self.excesses.assign(self.design.layout.n_outputs, 0)
        return 0

    cdef int begin(self, double target, double n_products) except -1 nogil:
        """Aim for a relative gap, but pause after so many products with rows."""
        self.target, self.n_sweeps = target, 0
        self.pause_at = self.n_products + n_products
        return self.problem.begin_sweeps()

    cdef int iterate(self) except -1 nogil:
        """Sweep once, and return the `Progress`."""
        cdef double* weights = self.problem.weights.data()
        cdef Py_ssize_t output, place
        for output in range(self.design.layout.n_outputs):
            place = self.design.intercept_at(output)
            self.anchors[output] = weights[place]
            weights[place] += self.excesses[output]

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
        return GOING if self.n_products < self.pause_at else PAUSED
