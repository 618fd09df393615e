"""The form that every linear problem here takes, and the state that both solvers improve.

    minimise  |W|^2 / 2 + sum_e cost_e hinge(z_e),     z_e = margin - (constraint e's margin)

A two-class machine has one constraint for each row, and a joint machine one for each wrong class.
A multiplier is kept as a share of its cost, from 0 to `top`, and the dual is

    maximise  sum_e cost_e (margin share_e - ridge share_e^2 / 2) - |W(shares)|^2 / 2

                    ridge   top
    hinge           0       1
    squared hinge   1/2     inf
    Huber           width   1
    hard margin     0       inf     with costs of 1

Only a working set is stored: the constraints that have a share, or are violated or nearly so.
"""

from libc.math cimport INFINITY, isinf
from libcpp.algorithm cimport count as count_of

from mlsvm._solvers.linear.row_loops cimport centre_outputs, inner, row_end

# A gap between the classes that is a smaller part of their spread is lost in rounding.
cdef double THINNEST_MARGIN = 1e-12


cdef class Hinges:
    """A sum of hinges. Subclasses know their constraints, and may couple those of one row."""

    def __init__(self, Design design, bint fit_intercept):
        self.design = design
        self.fit_intercept = fit_intercept
        self.is_separable = self.can_anchor = True

    cdef int set_row_costs(self) except -1 nogil:
        """Take note of new `row_costs`, which are positive, and all finite or all infinite."""
        self.hard = isinf(self.row_costs[0])
        if self.hard:
            self.ridge, self.top = 0, INFINITY
            self.row_costs.assign(self.row_costs.size(), 1)
        self.weights.assign(self.design.n_weights, 0)
        self.scores.resize(self.row_costs.size() * self.design.layout.n_outputs)
        return self.clear()

    cdef int clear(self) except -1 nogil:
        """Empty the working set."""
        return self.resize(0)

    cdef int resize(self, size_t count) except -1 nogil:
        self.constraints.resize(count)
        self.costs.resize(count)
        self.shares.resize(count)
        self.errors.resize(count)
        return 0

    cdef int hold_support(self) except -1 nogil:
        """Move the constraints that have a share to `held`, which ends with one of no row."""
        cdef Py_ssize_t e, n_held = 0
        cdef const Constraint* each
        self.held.resize(self.shares.size() + 1)
        for e in range(<Py_ssize_t>self.shares.size()):
            each = &self.constraints[e]
            self.held[n_held] = Held(each.row.index, each.output, self.shares[e])
            n_held += (self.shares[e] > 0) | self.keeps_all
        self.held[n_held].row = -1
        return self.clear()

    cdef int admit(self, Constraint constraint, double cost, double share) except -1 nogil:
        """Add a constraint of a guess, whose error is yet to be found."""
        self.constraints.push_back(constraint)
        self.costs.push_back(cost)
        self.shares.push_back(share)
        self.errors.push_back(0)
        return 0

    cdef int combine(self, Buffer& weights) except -1 nogil:
        """Compute the weights of the multipliers. Their intercepts' places get the imbalance."""
        cdef size_t e
        self.products.resize(self.shares.size())
        for e in range(self.shares.size()):
            self.products[e] = self.costs[e] * self.shares[e]
        weights.assign(self.design.n_weights, 0)
        self.design.accumulate(self.constraints, self.products.data(), weights.data())
        if self.sums_to_zero:
            centre_outputs(&self.design.layout, weights.data())
        return 0

    cdef Py_ssize_t count_support(self) noexcept nogil:
        return self.shares.size() - count_of(self.shares.begin(), self.shares.end(), 0)

    cdef double total_multiplier(self) noexcept nogil:
        return inner(self.costs.data(), self.shares.data(), self.shares.size())

    cdef double largest_row_share(self) noexcept nogil:
        cdef Py_ssize_t e, stop, first = 0, count = self.shares.size()
        cdef double row_total, largest = 0
        while first < count:
            stop, row_total = row_end(self.constraints.data(), first, count), 0
            for e in range(first, stop):
                row_total += self.shares[e]
            largest, first = max(largest, row_total), stop
        return largest

    cdef bint is_inseparable(self, double squared_norm) noexcept nogil:
        """Return whether the multipliers, whose weights have this norm, show there is no margin."""
        return squared_norm < self.design.spread * (THINNEST_MARGIN * self.total_multiplier()) ** 2

    cdef double stretch(self) noexcept nogil:
        """Return the factor on the model that would leave no margin short."""
        cdef double error, worst = 0
        for error in self.errors:
            worst = max(worst, error)
        return self.margin / (self.margin - worst) if worst < self.margin else INFINITY

    cdef bint choose_stretching(self) except -1 nogil:
        """Set and return `is_stretched`: whether that is better, and leaves the shares feasible.

        Where the cost is large for separable rows, tiny errors would otherwise make a large gap.
        """
        self.is_stretched = self.hard
        cdef double factor = self.stretch()
        if self.hard or self.ridge > 0 or factor == INFINITY:
            return self.is_stretched
        if factor * self.largest_row_share() > 0.99 * self.top:
            return False
        cdef double penalty = self.design.penalised_inner(&self.weights[0], &self.weights[0]) / 2
        self.is_stretched = penalty * (factor ** 2 - 1) < self.loss()
        return self.is_stretched

    cdef double primal(self) except? -1 nogil:
        """Return the primal objective."""
        cdef double penalty = self.design.penalised_inner(&self.weights[0], &self.weights[0]) / 2
        if self.is_stretched:
            return penalty * self.stretch() ** 2 if penalty > 0 else INFINITY
        return penalty + self.loss()

    cdef double dual(self, const double* weights) except? -1 nogil:
        """Return the dual objective, given the weights of the multipliers."""
        cdef double value = self.margin * self.total_multiplier() - self.penalty()
        return value - self.design.penalised_inner(weights, weights) / 2

    cdef double slackness(self, double primal) except? -1 nogil:
        """Return what the duality gap would be if the weights were those of the multipliers."""
        cdef size_t e
        self.products.resize(self.shares.size())
        for e in range(self.shares.size()):
            self.products[e] = self.costs[e] * self.shares[e]
        primal -= self.design.penalised_inner(&self.weights[0], &self.weights[0]) / 2
        primal -= inner(self.products.data(), self.errors.data(), self.errors.size())
        return primal + self.penalty()

    cdef double loss(self) except? -1 nogil:
        cdef size_t e
        cdef double ridge = self.ridge, top = self.top
        self.products.resize(self.errors.size())
        for e in range(self.errors.size()):
            self.products[e] = hinge(self.errors[e], ridge, top)
        return inner(self.costs.data(), self.products.data(), self.errors.size())

    cdef double penalty(self) except? -1 nogil:
        """Return what a smooth loss takes from the dual."""
        cdef size_t e
        if self.ridge == 0:
            return 0
        self.products.resize(self.shares.size())
        for e in range(self.shares.size()):
            self.products[e] = self.shares[e] ** 2
        return self.ridge / 2 * inner(self.costs.data(), self.products.data(), self.shares.size())

    cdef void respond(self, const double* pushes, double width, double* shares) noexcept nogil:
        """Find the shares that maximise ``shares . pushes - width |shares|^2 / 2``."""
        cdef size_t e
        cdef double slope = 1 / width, top = self.top, share
        for e in range(self.shares.size()):
            share = pushes[e] * slope
            share = share if share > 0 else 0
            shares[e] = share if share < top else top

    cdef int linearise(self, double width, Curvature* curvature) except -1 nogil:
        """Add to `curvature` the derivative of `respond` where it gave the present shares."""
        cdef size_t e, count = self.shares.size()
        cdef double top = self.top
        cdef const double* shares = self.shares.data()
        cdef char is_bent
        cdef Py_ssize_t n_bent = 0
        curvature.is_bent.resize(count)
        cdef char* was_bent = curvature.is_bent.data()
        for e in range(count):
            is_bent = (shares[e] > 0) & (shares[e] < top)
            n_bent += is_bent
            if is_bent != was_bent[e]:
                curvature.constraints.push_back(self.constraints[e])
                curvature.diagonal.push_back((is_bent - was_bent[e]) * self.costs[e] / width)
                was_bent[e] = is_bent
        curvature.n_bent = n_bent
        return 0

    cdef int select(self, const vector[Row]& rows, double reach) except -1 nogil:
        """Renew the working set from the `scores` of `rows`, which include all that it has now.

        It takes the constraints that have a share, or are within `reach` margins of needing one.
        """
        raise NotImplementedError

    cdef int balance(self) except -1 nogil:
        """Lower shares until they meet the equality constraints that an intercept adds."""
        raise NotImplementedError

    cdef int settle_intercept(self) except -1 nogil:
        """Improve the intercept, and `scores` with it, where that is cheap."""
        return 0

    cdef int begin_sweeps(self) except -1 nogil:
        """Make the whole working set active for `sweep`."""
        raise NotImplementedError

    cdef int sweep(self, double limit, Sweep* result) except -1 nogil:
        """Maximise the dual over each active row in random order, and note it in `result`.

        Constraints that press on a bound by more than `limit` retire. The constant feature is
        treated like any other. `errors` are left behind.
        """
        raise NotImplementedError
