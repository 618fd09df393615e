"""A joint machine, with a constraint for each row and wrong class. See `joint.formulation`.

As it stands, the loss is a plain sum over the constraints. `row_losses` has the other kinds.
"""

from libc.math cimport INFINITY
from libcpp.algorithm cimport nth_element, swap

from mlsvm._solvers.joint.row cimport SCRATCH_PER_CLASS, Row as JointRow
from mlsvm._solvers.joint.row_steps cimport Kind, fill_errors, make_rule, row_violation, step_row
from mlsvm._solvers.linear.design cimport Design
from mlsvm._solvers.linear.hinges cimport ROWS_PER_CHECK, Held, Sweep, hinge, random_below
from mlsvm._solvers.linear.lanes cimport fetch_line
from mlsvm._solvers.linear.row_loops cimport (
    Constraint,
    Layout,
    Row,
    add,
    centre_outputs,
    dot,
    prefetch,
    prefetch_weights,
    row_end,
)

import numpy as np

from mlsvm._solvers.joint.flows import balancing_factors

cdef Py_ssize_t LOOKAHEAD = 6
cdef enum:
    MOST_CONTENDERS = 4  # for a row's worst error that join the working set at once


cdef class ManyClass(Hinges):
    def __init__(self, Design design, bint fit_intercept, formulation):
        super().__init__(design, fit_intercept)
        self.formulation = formulation
        self.n_labels = design.layout.n_outputs
        self.rule = make_rule(formulation, self.n_labels)
        self.margin, self.ridge, self.top = self.rule.margin, self.rule.huber_width, 1
        self.sums_to_zero = self.rule.kind == Kind.LEE_LIN_WAHBA
        self.row_errors.resize(self.n_labels)
        self.row_shares.resize(self.n_labels)
        self.chosen.resize(self.n_labels + 1)
        self.stepped.resize(self.n_labels)
        self.scratch.resize(SCRATCH_PER_CLASS * self.n_labels)

    cdef Constraint constraint(self, Py_ssize_t row, int output) noexcept nogil:
        cdef int rival = -1 if self.sums_to_zero else self.labels[row]
        return Constraint(self.design.rows[row], output, rival, -1)

    cdef int find_starts(self) except -1 nogil:
        cdef Py_ssize_t count = self.constraints.size()
        self.starts.assign(1, 0)
        while self.starts.back() < count:
            self.starts.push_back(row_end(self.constraints.data(), self.starts.back(), count))
        return 0

    cdef int select(self, const vector[Row]& rows, double reach) except -1 nogil:
        self.hold_support()
        self.starts.assign(1, 0)
        self.row_shares.assign(self.n_labels, -1)  # not held
        cdef const Held* held = self.held.data()
        cdef double* errors = self.row_errors.data()
        cdef double* shares = self.row_shares.data()
        cdef Py_ssize_t* chosen = self.chosen.data()
        cdef Py_ssize_t place, i, c, count, e = 0, n_classes = self.n_labels
        cdef const double* scores
        cdef double least, offset
        cdef Constraint each
        reach *= self.margin
        for place in range(<Py_ssize_t>rows.size()):
            i, scores = rows[place].index, &self.scores[place * n_classes]
            offset = self.margin - (0 if self.sums_to_zero else scores[self.labels[i]])
            count = 0
            for c in range(n_classes):
                count += (scores[c] + offset >= -reach) & (c != self.labels[i])
            if count == 0 and held.row != i:
                continue

            fill_errors(&self.rule, scores, self.labels[i], errors)
            least = self._least_contender(reach) if self.takes_maximum and count > 1 else -reach
            while held.row == i:
                shares[held.output] = held.share
                held += 1
            count = 0
            for c in range(n_classes):
                chosen[count] = c
                count += (shares[c] >= 0) | (errors[c] >= least)
            if e + count > <Py_ssize_t>self.shares.size():
                self.resize(e + count + 1024)
            each = self.constraint(i, 0)
            for c in chosen[:count]:
                self.constraints[e] = Constraint(each.row, c, each.rival, each.sign)
                self.costs[e] = self.row_costs[i] * self.label_factors[self.labels[i]]
                self.shares[e], self.errors[e], shares[c] = max(shares[c], 0), errors[c], -1
                e += 1
            if count:
                self.starts.push_back(e)
        return self.resize(e)

    cdef double _least_contender(self, double reach) noexcept nogil:
        """Return the least of `row_errors` that may soon be the row's worst."""
        cdef Py_ssize_t c, count = 0
        cdef const double* errors = self.row_errors.data()
        cdef double* near = self.scratch.data()
        cdef double worst = 0
        for c in range(self.n_labels):
            worst = max(worst, errors[c])
        for c in range(self.n_labels):
            near[count] = errors[c]
            count += errors[c] >= worst - reach
        if count <= MOST_CONTENDERS:
            return worst - reach
        nth_element(near, near + count - MOST_CONTENDERS, near + count)
        return near[count - MOST_CONTENDERS]

    cdef int balance(self) except -1 nogil:
        cdef size_t e
        cdef double[:, ::1] totals, factors
        cdef const Constraint* each
        with gil:
            totals = np.zeros((self.n_labels, self.n_labels))
        for e in range(self.shares.size()):
            each = &self.constraints[e]
            totals[self.labels[each.row.index], each.output] += self.costs[e] * self.shares[e]
        with gil:
            factors = balancing_factors(self.formulation, np.asarray(totals))
        for e in range(self.shares.size()):
            each = &self.constraints[e]
            self.shares[e] = self.shares[e] * factors[self.labels[each.row.index], each.output]
        return 0

    cdef int begin_sweeps(self) except -1 nogil:
        cdef Py_ssize_t i, place, first, count
        cdef double cost, norm
        cdef Constraint each
        self.slots.resize(self.shares.size())
        self.visits.resize(self.starts.size() - 1)
        for i in range(<Py_ssize_t>self.visits.size()):
            first, count = self.starts[i], self.starts[i + 1] - self.starts[i]
            for place in range(count):
                self.slots[first + place] = Slot(place, self.constraints[first + place].output)
            each = self.constraints[first]
            cost, norm = self.costs[first], self.design.norm(each.row)
            self.visits[i] = Visit(each.row, first, count, each.rival, cost, cost * norm)
        return 0

    cdef int sweep(self, double limit, Sweep* result) except -1 nogil:
        cdef Visit* visits = self.visits.data()
        cdef Py_ssize_t i, n_kept = 0, count = self.visits.size()
        cdef double violation
        cdef Visit* visit
        cdef JointRow row = JointRow(
            0, &self.row_errors[0], &self.row_shares[0], INFINITY if self.hard else 1,
            &self.scratch[0],
        )
        for i in range(1, count):
            swap[Visit](visits[i], visits[random_below(&self.random_state, i + 1)])
        if self.sums_to_zero:
            self.common_weights.assign(self.design.layout.n_features + 1, 0)

        for i in range(count):
            if (i + 1) % ROWS_PER_CHECK == 0:
                self.design.team.check(self.design.thread)
            self._prefetch(visits + i, count - i)
            visits[n_kept] = visits[i]
            visit = &visits[n_kept]
            row.count = visit.count
            self._measure(visit)
            violation = row_violation(&self.rule, &row)
            if violation > 0:
                result.slackness += visit.cost * self._row_slackness(visit.count, violation)
                result.squared_violation += violation ** 2
                result.n_steps += 1
                step_row(&self.rule, &row, visit.curvature, &self.stepped[0])
                self._apply_step(visit)
            result.n_products += visit.count
            self._shrink(visit, limit)
            n_kept += visit.count > 0
        self.visits.resize(n_kept)
        if self.sums_to_zero:
            centre_outputs(&self.design.layout, self.weights.data())
        return 0

    cdef void _prefetch(self, const Visit* visits, Py_ssize_t n_left) noexcept nogil:
        """Start to load a later row, and the scattered weights of the next sparse one."""
        if n_left <= LOOKAHEAD:
            return
        cdef const Layout* layout = &self.design.layout
        cdef Py_ssize_t c
        prefetch(layout, visits[LOOKAHEAD].row)
        fetch_line(&self.slots[visits[LOOKAHEAD].first])
        fetch_line(&self.shares[visits[LOOKAHEAD].first])
        fetch_line(&self.shares[visits[LOOKAHEAD].first + visits[LOOKAHEAD].count - 1])
        if layout.columns != NULL:
            prefetch_weights(layout, visits[1].row, &self.weights[max(visits[1].rival, 0)])
            for c in range(visits[1].first, visits[1].first + min(visits[1].count, 4)):
                prefetch_weights(layout, visits[1].row, &self.weights[self.slots[c].output])

    cdef void _measure(self, const Visit* visit) noexcept nogil:
        """Fill `row_errors` and `row_shares`.

        Where the outputs sum to zero, a step changes them all alike but for a few. That part
        gathers in `common_weights` until the end of the sweep.
        """
        cdef Layout layout = self.design.layout
        cdef const Slot* slots = &self.slots[visit.first]
        cdef const double* weights = self.weights.data()
        cdef Py_ssize_t c, stride = layout.output_stride
        cdef double offset = self.margin
        for c in range(visit.count):
            self.row_errors[c] = dot(&layout, visit.row, weights + slots[c].output * stride)
            self.row_shares[c] = self.shares[visit.first + slots[c].place]
        if self.sums_to_zero:
            layout.feature_stride = 1
            offset += dot(&layout, visit.row, self.common_weights.data())
        else:
            offset -= dot(&layout, visit.row, weights + visit.rival * stride)
        for c in range(visit.count):
            self.row_errors[c] += offset

    cdef void _apply_step(self, const Visit* visit) noexcept nogil:
        cdef Layout layout = self.design.layout
        cdef Slot* slots = &self.slots[visit.first]
        cdef double* weights = self.weights.data()
        cdef Py_ssize_t c, stride = layout.output_stride
        cdef double change, total = 0
        for c in range(visit.count):
            change = visit.cost * (self.stepped[c] - self.row_shares[c])
            if change != 0:
                add(&layout, visit.row, -change, weights + slots[c].output * stride)
                self.shares[visit.first + slots[c].place] = self.row_shares[c] = self.stepped[c]
                total += change
        if self.sums_to_zero:
            layout.feature_stride = 1
            add(&layout, visit.row, total / self.n_labels, self.common_weights.data())
        elif total != 0:
            add(&layout, visit.row, total, weights + visit.rival * stride)

    cdef double _row_slackness(self, Py_ssize_t count, double violation) noexcept nogil:
        """Return the measured row's part of the gap for a unit of cost, or an estimate."""
        cdef Py_ssize_t c
        cdef double error, share, loss = 0, worst = 0, gain = 0, total = 0
        for c in range(count):
            error, share = self.row_errors[c], self.row_shares[c]
            loss += hinge(error, self.ridge, 1)
            worst = max(worst, error)
            gain += share * (error - self.ridge * share / 2)
            total += share
        if self.is_stretched:
            return violation * total if total > 0 else violation / self.design.spread
        if self.is_separable or self.takes_maximum:
            return (worst if self.takes_maximum else loss) - gain
        return hinge(violation, self.ridge, 1)

    cdef void _shrink(self, Visit* visit, double limit) noexcept nogil:
        """Retire the measured row's slots that press on a bound by more than `limit`."""
        cdef Slot* slots = &self.slots[visit.first]
        cdef Py_ssize_t c, n_kept = 0
        cdef double level = 0
        cdef bint is_slack, is_spent, has_own_top = self.is_separable or visit.count == 1
        if self.takes_maximum:
            for c in range(visit.count):
                level = max(level, self.row_errors[c])
        for c in range(visit.count):
            slots[n_kept] = slots[c]
            is_slack = (self.row_shares[c] == 0) & (self.row_errors[c] < level - limit)
            is_spent = (self.row_shares[c] == self.top) & (self.row_errors[c] > self.ridge + limit)
            n_kept += not (is_slack | (is_spent & has_own_top))
        visit.count = n_kept
