"""One pass of dual coordinate ascent: each row in random order gets its best multipliers.

A step on one row cannot keep an intercept's equality constraint. So the constant feature's weight
is penalised like any other, but for its distance from an anchor, and after each sweep the anchor
moves to it. That is the method of multipliers: in the limit the penalty is gone.
"""

from libc.math cimport INFINITY, fabs, sqrt

from mlsvm._solvers.linear.design cimport intercept_at

cdef double SHRINKING = 1.5  # times a typical violation; rows that press harder seldom come back
cdef double IMBALANCE_PRICE = 0.1  # of the margin: about what the gap gains by removing a unit


cdef class Sweeper:
    """A subclass knows the rows and their steps."""

    cdef int reset(self, uint64_t seed) except -1 nogil:
        """Turn to a new problem."""
        self.random_state, self.limit = seed, INFINITY
        self.anchors.resize(self.problem.layout.n_outputs)
        return self.forget_imbalance()

    cdef int forget_imbalance(self) except -1 nogil:
        self.excesses.assign(self.problem.layout.n_outputs, 0)
        return 0

    cdef void move_anchors(self, double* weights, double rate) noexcept nogil:
        """Call this before each sweep."""
        cdef Py_ssize_t output, place
        for output in range(self.problem.layout.n_outputs):
            place = intercept_at(self.problem, output)
            weights[place] += rate * self.excesses[output]
            self.anchors[output] = weights[place] - self.excesses[output]

    cdef Sweep sweep(self, double* weights, bint is_stretched) except * nogil:
        cdef Sweep sweep = Sweep(0, 0, 0, 0)
        cdef Py_ssize_t output, place
        cdef double imbalance
        self.visit_rows(weights, is_stretched, &sweep)
        self.limit = SHRINKING * sqrt(sweep.squared_violation / max(sweep.n_steps, 1))
        for output in range(self.problem.layout.n_outputs if self.problem.fit_intercept else 0):
            place = intercept_at(self.problem, output)
            self.excesses[output] = weights[place] - self.anchors[output]
            imbalance = fabs(self.excesses[output]) / self.problem.view.constant
            sweep.gap += IMBALANCE_PRICE * self.problem.margin * imbalance
        return sweep

    cdef int begin(self) except -1 nogil:
        """Make the whole working set active."""
        return 0

    cdef int visit_rows(self, double* weights, bint is_stretched, Sweep* sweep) except -1 nogil:
        """Take the steps, in which the constant feature is like any other."""
        raise NotImplementedError
