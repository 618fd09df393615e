"""The iterate and the sweeper of a joint machine, with a constraint per row and wrong class."""

import numpy as np

cimport cython
from libcpp.algorithm cimport nth_element

from mlsvm._data.row_loops cimport LOOKAHEAD, add, dot, prefetch_weights
from mlsvm._data.rows cimport Row, View, prefetch
from mlsvm._losses.formulation cimport (
    LEAST_CURVATURE, DualRow, Formulation, cost_at, lead_over, total_of, unequal_costs, whole_row,
    worst_of,
)
from mlsvm._native.memory cimport Buffer, fetch_line
from mlsvm._native.random cimport shuffle
from mlsvm._native.vector cimport vector
from mlsvm._solvers.linear.design cimport Constraint, place
from mlsvm._solvers.linear.iterate cimport Admission, Iterate, cost_of
from mlsvm._solvers.linear.sweeper cimport ROWS_PER_CHECK, Sweep, Sweeper
from mlsvm._solvers.linear.working_set cimport Held, WorkingSet

from mlsvm._losses.flows import balancing_factors

cdef Py_ssize_t MOST_CONTENDERS = 4  # for a row's worst error; more seldom get a multiplier
cdef Py_ssize_t MOST_PREFETCHED = 4  # outputs of a row; more would crowd out the first

# A row in the sweeps, whose active constraints are `count` entries from the `first`.
cdef struct Visit:
    Row row
    Py_ssize_t first
    int count
    int rival
    double cost
    double curvature

cdef struct Entry:
    int place  # in the working set, from the row's first
    int output


@cython.final
cdef class ManyClassIterate(Iterate):
    cdef int select(self, vector[Row]& rows, Admission admission) except -1 nogil:
        cdef Py_ssize_t position, i, c, count, e = 0, k = self.problem.n_labels
        cdef Buffer errors, nearness, multipliers
        cdef vector[int] chosen
        errors.resize(k)
        nearness.resize(k)
        multipliers.assign(k, -1)  # not held
        chosen.resize(k + 1)
        cdef const Held* held = self.working.held.data()
        cdef double least, reach = admission.reach * self.problem.margin
        cdef int label, rival
        cdef DualRow row
        cdef const double* near = errors.data()  # to needing a multiplier, at zero
        self.working.starts.assign(1, 0)
        for position in range(<Py_ssize_t>rows.size()):
            i = rows[position].index
            label = self.problem.labels[i]
            self.problem.formulation.fill_errors(&self.scores[position * k], k, label, &errors[0])
            row = whole_row(self.problem.formulation, k, label, cost_of(self.problem, i, admission),
                            &errors[0], NULL, self.working.scratch.data())
            least = -reach
            if self.problem.formulation.takes_maximum:
                near, least = nearness.data(), rank_contenders(&row, reach, nearness.data())
            while held.row == i:
                multipliers[held.output] = held.multiplier
                held += 1
            count = 0
            for c in range(k):
                chosen[count] = c
                count += (multipliers[c] >= 0) | (near[c] >= least)
            if count == 0:
                continue
            if e + count > <Py_ssize_t>self.working.constraints.size():
                self.working.resize(e + count + ROWS_PER_CHECK)
            rival = -1 if self.problem.formulation.sums_to_zero else label
            for c in chosen.data()[:count]:
                self.working.constraints[e] = Constraint(rows[position], c, rival, -1)
                self.working.costs[e] = cost_at(&row, c)
                self.working.multipliers[e], multipliers[c] = max(multipliers[c], 0), -1
                self.working.errors[e] = errors[c]
                e += 1
            self.working.starts.push_back(e)
        return self.working.resize(e)

    cdef int balance(self) except -1 nogil:
        cdef size_t e
        cdef double[:, ::1] flows, factors
        cdef double* multipliers = self.working.multipliers.data()
        cdef const Constraint* each
        with gil:
            flows = np.zeros((self.problem.n_labels, self.problem.n_labels))
        for e in range(self.working.constraints.size()):
            each = &self.working.constraints[e]
            flows[self.problem.labels[each.row.index], each.output] += multipliers[e]
        with gil:
            factors = balancing_factors(self.problem.formulation, flows.base)
        for e in range(self.working.constraints.size()):
            each = &self.working.constraints[e]
            multipliers[e] *= factors[self.problem.labels[each.row.index], each.output]
        return 0


cdef inline double rank_contenders(const DualRow* row, double reach, double* out) noexcept nogil:
    """Write each error beside the worst, and return the least that may soon need a multiplier."""
    cdef Py_ssize_t c, count = 0
    cdef double worst = worst_of(row)
    cdef double* near = row.scratch
    for c in range(row.count):
        near[count] = out[c] = -lead_over(row, c, worst)
        count += out[c] >= -reach
    if count <= MOST_CONTENDERS:
        return -reach
    nth_element(near, near + count - MOST_CONTENDERS, near + count)
    return near[count - MOST_CONTENDERS]


@cython.final
cdef class ManyClassSweeper(Sweeper):
    """Where the outputs sum to zero, a step changes them all alike but for a few.

    That part gathers in `common_weights` until the end of the sweep.
    """

    cdef WorkingSet working
    cdef Formulation formulation
    cdef vector[Visit] visits
    cdef vector[Entry] entries
    cdef Buffer common_weights
    cdef Buffer errors, multipliers, costs, stepped  # of one row

    def __init__(self, Iterate point):
        self.problem, self.working = point.problem, point.working
        self.formulation = point.problem.formulation
        self.errors.resize(self.problem.n_labels)
        self.multipliers.resize(self.problem.n_labels)
        self.costs.resize(self.problem.n_labels)
        self.stepped.resize(self.problem.n_labels)

    cdef int begin(self) except -1 nogil:
        cdef Py_ssize_t i, e, first, stop
        cdef Constraint each
        self.entries.resize(self.working.constraints.size())
        self.visits.resize(self.working.starts.size() - 1)
        for i in range(<Py_ssize_t>self.visits.size()):
            first, stop = self.working.starts[i], self.working.starts[i + 1]
            for e in range(first, stop):
                self.entries[e] = Entry(e - first, self.working.constraints[e].output)
            each = self.working.constraints[first]
            self.visits[i] = Visit(
                each.row, first, stop - first, each.rival, self.working.costs[first],
                max(self.problem.norm(each.row), LEAST_CURVATURE),
            )
        return 0

    cdef int visit_rows(self, double* weights, bint is_stretched, Sweep* sweep) except -1 nogil:
        cdef Visit* visits = self.visits.data()
        cdef Py_ssize_t i, n_kept = 0, count = self.visits.size()
        cdef double violation
        cdef Visit* visit
        cdef const double* costs = unequal_costs(self.formulation, &self.costs[0])
        cdef DualRow row = DualRow(0, &self.errors[0], &self.multipliers[0], 0, costs,
                                   self.problem.n_labels, &self.working.scratch[0])
        shuffle(visits, count, &self.random_state)
        if self.formulation.sums_to_zero:
            self.common_weights.assign(self.problem.view.n_features + 1, 0)
        for i in range(count):
            if (i + 1) % ROWS_PER_CHECK == 0:
                self.problem.team.check(self.problem.thread)
            if i + LOOKAHEAD < count:
                self._prefetch(visits + i, weights)
            visits[n_kept] = visits[i]
            visit = &visits[n_kept]
            row.count, row.cost = visit.count, visit.cost
            self._measure(visit, weights)
            violation = self.formulation.violation(&row)
            if violation > 0:
                sweep.gap += self._row_gap(&row, violation, is_stretched)
                sweep.squared_violation += violation**2
                sweep.n_steps += 1
                self.formulation.step(&row, visit.curvature, &self.stepped[0])
                self._apply_step(visit, weights)
            sweep.n_products += visit.count
            self._shrink(visit, &row)
            n_kept += visit.count > 0
        self.visits.resize(n_kept)
        self.problem.restrict(weights)
        return 0

    cdef inline void _prefetch(self, const Visit* visits, const double* weights) noexcept nogil:
        """Start to load a later row, and the scattered weights of the next sparse one."""
        cdef const View* view = &self.problem.view
        cdef const Visit* later = &visits[LOOKAHEAD]
        cdef Py_ssize_t e, stride = self.problem.layout.feature_stride
        prefetch(view, later.row)
        fetch_line(&self.entries[later.first])
        fetch_line(&self.working.multipliers[later.first])
        fetch_line(&self.working.multipliers[later.first + later.count - 1])
        if view.columns != NULL:
            later = &visits[1]
            prefetch_weights(view, later.row, weights + max(later.rival, 0), stride, 1)
            for e in range(later.first, later.first + min(later.count, MOST_PREFETCHED)):
                prefetch_weights(view, later.row, weights + self.entries[e].output, stride, 1)

    cdef inline void _measure(self, const Visit* visit, const double* weights) noexcept nogil:
        """Fill `errors` and `multipliers`, and under a cost matrix `costs`."""
        cdef const View* view = &self.problem.view
        cdef const Entry* entries = &self.entries[visit.first]
        cdef Py_ssize_t c, stride = self.problem.layout.feature_stride
        cdef double offset = self.problem.margin
        if visit.rival < 0:
            offset += dot(view, visit.row, self.common_weights.data(), 1)
        else:
            offset -= dot(view, visit.row, weights + self._start_of(visit.rival), stride)
        for c in range(visit.count):
            self.errors[c] = offset + dot(
                view, visit.row, weights + self._start_of(entries[c].output), stride
            )
            self.multipliers[c] = self.working.multipliers[visit.first + entries[c].place]
            if self.formulation.factors != NULL:
                self.costs[c] = self.working.costs[visit.first + entries[c].place]

    cdef inline void _apply_step(self, const Visit* visit, double* weights) noexcept nogil:
        cdef const View* view = &self.problem.view
        cdef const Entry* entries = &self.entries[visit.first]
        cdef Py_ssize_t c, stride = self.problem.layout.feature_stride
        cdef double change, total = 0
        for c in range(visit.count):
            change = self.stepped[c] - self.multipliers[c]
            if change != 0:
                add(view, visit.row, -change, weights + self._start_of(entries[c].output), stride)
                self.multipliers[c] = self.stepped[c]
                self.working.multipliers[visit.first + entries[c].place] = self.stepped[c]
                total += change
        if visit.rival < 0:
            add(view, visit.row, total / self.problem.n_labels, self.common_weights.data(), 1)
        elif total != 0:
            add(view, visit.row, total, weights + self._start_of(visit.rival), stride)

    cdef inline Py_ssize_t _start_of(self, Py_ssize_t output) noexcept nogil:
        return place(self.problem.layout, 0, output)

    cdef inline double _row_gap(
        self, const DualRow* row, double violation, bint is_stretched
    ) noexcept nogil:
        if is_stretched:
            return violation * (total_of(row.multipliers, row.count) or 1 / self.problem.spread)
        return self.formulation.gap(row, violation)

    cdef inline void _shrink(self, Visit* visit, const DualRow* row) noexcept nogil:
        """Retire the measured row's constraints that press on a bound by more than the limit."""
        cdef Entry* entries = &self.entries[visit.first]
        cdef Py_ssize_t c, n_kept = 0
        cdef double top = self.formulation.top, knee = self.formulation.ridge * top
        cdef double worst = worst_of(row) if self.formulation.takes_maximum else 0
        cdef bint has_own_top = self.formulation.is_separable or visit.count == 1
        cdef bint is_slack, is_spent
        for c in range(visit.count):
            entries[n_kept] = entries[c]
            is_slack = (row.multipliers[c] == 0) & (lead_over(row, c, worst) > self.limit)
            is_spent = row.multipliers[c] == top * cost_at(row, c)
            is_spent &= row.errors[c] > knee + self.limit
            n_kept += not (is_slack | (is_spent & has_own_top))
        visit.count = n_kept
