"""A two-class machine: row i's error is ``1 - y_i f(x_i)``, with y = +1 for label 1, else -1."""

cimport cython
from libc.math cimport INFINITY, copysign, fabs, isinf, sqrt
from libcpp.algorithm cimport nth_element, swap

from mlsvm._solvers.linear.hinges cimport ROWS_PER_CHECK, Held, Sweep, hinge, random_below
from mlsvm._solvers.linear.lanes cimport fetch_line
from mlsvm._solvers.linear.row_loops cimport Constraint, Layout, add, dot, inner, prefetch

cdef Py_ssize_t LOOKAHEAD = 8
cdef int MOST_MEAN_STEPS = 20
cdef double TIE = 1e-11  # sums of costs that differ by less than this part of them are equal


@cython.final
cdef class TwoClass(Hinges):
    cdef int select(self, const vector[Row]& rows, double reach) except -1 nogil:
        self.hold_support()
        self.chosen.resize(rows.size())
        cdef const Held* held = self.held.data()
        cdef const double* scores = self.scores.data()
        cdef const int* labels = self.labels.data()
        cdef int* chosen = self.chosen.data()
        cdef Py_ssize_t place, i, e, count = 0
        cdef double sign
        self.is_held.assign(self.labels.size(), False)
        while held.row >= 0:
            self.is_held[held.row] = True
            held += 1
        for place in range(<Py_ssize_t>rows.size()):
            i, chosen[count] = rows[place].index, place
            count += self.is_held[i] | ((2 * labels[i] - 1) * scores[place] < 1 + reach)

        self.resize(count)
        held = self.held.data()
        for e in range(count):
            place = chosen[e]
            i = rows[place].index
            sign = 2 * labels[i] - 1
            self.constraints[e] = Constraint(rows[place], 0, -1, sign)
            self.costs[e] = self.row_costs[i] * self.label_factors[labels[i]]
            self.errors[e] = 1 - sign * scores[place]
            self.shares[e] = held.share * self.is_held[i]
            held += self.is_held[i]
        return 0

    cdef int balance(self) except -1 nogil:
        cdef size_t e
        cdef double excess = 0, total = 0, total_free = 0, multiplier
        for e in range(self.shares.size()):
            excess += self.constraints[e].sign * self.costs[e] * self.shares[e]
        if excess == 0:
            return 0
        cdef double heavy = copysign(1, excess)
        for e in range(self.shares.size()):
            multiplier = self.costs[e] * self.shares[e] * (self.constraints[e].sign == heavy)
            total += multiplier
            total_free += multiplier * (self.shares[e] < self.top)
        # The dual is flat in the free multipliers, so take from those if they can spare it.
        cdef bint only_free = total_free > 2 * fabs(excess)
        cdef double limit = self.top if only_free else INFINITY
        cdef double cut = min(fabs(excess) / (total_free if only_free else total), 1)
        for e in range(self.shares.size()):
            self.shares[e] *= 1 - cut * (
                (self.constraints[e].sign == heavy) & (self.shares[e] < limit)
            )
        return 0

    cdef int settle_intercept(self) except -1 nogil:
        """Move to the best intercept, or to the middle of the best."""
        cdef size_t i
        cdef double shift, lowest_positive = INFINITY, highest_negative = -INFINITY
        if self.hard:
            for i in range(self.labels.size()):
                if self.labels[i]:
                    lowest_positive = min(lowest_positive, self.scores[i])
                else:
                    highest_negative = max(highest_negative, self.scores[i])
            shift = -(lowest_positive + highest_negative) / 2
        else:
            shift = self._median_shift() if self.ridge == 0 else self._mean_shift()
        for i in range(self.scores.size()):
            self.scores[i] += shift
        self.weights[self.design.intercept_at(0)] += shift / self.design.layout.constant
        return 0

    cdef double _mean_shift(self) except? -1 nogil:
        """Take Newton's steps on the squared hinges: each goes to the violators' mean residual."""
        cdef size_t i, count = self.labels.size()
        cdef double step, sign, is_support, total = 0, shift = 0
        cdef const Constraint* each
        cdef const int* labels = self.labels.data()
        cdef const double* scores = self.scores.data()
        self.products.resize(2 * count)
        cdef double* residuals = self.products.data()
        cdef double* is_violated = residuals + count
        for i in range(self.shares.size()):  # start from what the support vectors suggest
            each, is_support = &self.constraints[i], self.shares[i] > 0
            step = each.sign * (1 - self.ridge * self.shares[i]) - scores[each.row.index]
            shift, total = shift + is_support * step, total + is_support
        shift /= max(total, 1)
        for _ in range(MOST_MEAN_STEPS):
            for i in range(count):
                sign = 2 * labels[i] - 1
                step = sign - scores[i] - shift
                is_violated[i] = 1 if sign * step > 0 else 0
                residuals[i] = step * is_violated[i]
            total = inner(self.row_costs.data(), is_violated, count)
            step = inner(self.row_costs.data(), residuals, count) / total if total > 0 else 0
            shift += step
            if fabs(step) < 1e-3:  # the next would be about its square
                break
        return shift

    cdef double _median_shift(self) except? -1 nogil:
        """The loss falls by the positives' total cost, and each row's kink adds its cost to that.

        So the best shift is a weighted quantile of the kinks. It is nearly always among the near.
        """
        cdef size_t i
        cdef double shift, descent, positive, near, lower, upper
        # With small costs, all the scores lie close together.
        cdef double size = self.design.penalised_inner(&self.weights[0], &self.weights[0])
        cdef double radius = 0.01 * min(max(sqrt(size * self.design.spread) / 10, 1e-4), 1)
        while True:
            self.kinks.clear()
            descent, positive, near = 0, 0, 0
            for i in range(self.labels.size()):
                shift = 2 * self.labels[i] - 1 - self.scores[i]
                descent += self.row_costs[i] * (self.labels[i] - <int>(shift < -radius))
                positive += self.row_costs[i] * (self.labels[i] != <int>(shift < -radius))
                if fabs(shift) <= radius:
                    self.kinks.push_back(Kink(shift, self.row_costs[i]))
                    near += self.row_costs[i]
            if TIE * positive < descent < near - TIE * positive:
                break
            if self.kinks.size() == self.labels.size():
                break
            if isinf(radius):  # some scores are not numbers
                return 0
            radius *= 8
        lower = weighted_quantile(self.kinks, descent - TIE * positive)
        cdef Kink kink
        upper = INFINITY
        for kink in self.kinks:
            descent -= kink.cost * (kink.shift <= lower)
            upper = min(upper, kink.shift if kink.shift > lower else INFINITY)
        cdef bint is_flat = descent > -TIE * positive and upper < INFINITY
        return (lower + upper) / 2 if is_flat else lower

    cdef int begin_sweeps(self) except -1 nogil:
        cdef size_t e
        cdef Row row
        cdef double cost
        self.active.resize(self.shares.size())
        for e in range(self.shares.size()):
            row, cost = self.constraints[e].row, self.costs[e]
            self.active[e] = Coordinate(
                row, e, self.constraints[e].sign * cost,
                1 / (cost * self.design.norm(row) + self.ridge),
            )
        return 0

    cdef int sweep(self, double limit, Sweep* result) except -1 nogil:
        cdef const Layout* layout = &self.design.layout
        cdef double* weights = self.weights.data()
        cdef Coordinate* active = self.active.data()
        cdef Py_ssize_t i, n_kept = 0, n_steps = 0, count = self.active.size()
        cdef double error, gradient, share, stepped, excess, slackness = 0, squares = 0
        cdef double ridge = self.ridge, top = self.top
        cdef Coordinate* each
        for i in range(1, count):
            swap[Coordinate](active[i], active[random_below(&self.random_state, i + 1)])

        for i in range(count):
            if (i + 1) % ROWS_PER_CHECK == 0:
                self.design.team.check(self.design.thread)
            each = &active[min(i + LOOKAHEAD, count - 1)]
            prefetch(layout, each.row)
            fetch_line(&self.shares[each.place])
            active[n_kept] = active[i]
            each = &active[n_kept]
            share = self.shares[each.place]
            error = 1 - copysign(1, each.signed_cost) * dot(layout, each.row, weights)
            gradient = error - ridge * share
            stepped = min(max(share + gradient * each.reach, 0), top)
            if stepped == share:
                if fabs(gradient) > limit:
                    continue
            else:
                add(layout, each.row, each.signed_cost * (stepped - share), weights)
                if self.is_stretched:
                    excess = fabs(error) * max(stepped, share)
                else:
                    excess = hinge(error, ridge, top) - share * (error + gradient) / 2
                slackness += fabs(each.signed_cost) * excess
                squares += gradient ** 2
                n_steps += 1
                self.shares[each.place] = stepped
            n_kept += 1
        self.active.resize(n_kept)
        result[0] = Sweep(slackness, squares, n_steps, count)
        return 0


cdef bint comes_first(Kink a, Kink b) noexcept nogil:
    return a.shift < b.shift


cdef double weighted_quantile(vector[Kink]& kinks, double level) noexcept nogil:
    """Return the first shift at which the kinks' costs add up to `level`."""
    cdef Py_ssize_t i, middle, low = 0, high = kinks.size()
    cdef double below
    while high - low > 1:
        middle = (low + high) // 2
        nth_element(kinks.begin() + low, kinks.begin() + middle, kinks.begin() + high, comes_first)
        below = 0
        for i in range(low, middle):
            below += kinks[i].cost
        if below >= level:
            high = middle
        else:
            low, level = middle, level - below
    return kinks[low].shift
