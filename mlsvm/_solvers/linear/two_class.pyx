"""The iterate and the sweeper of a two-class machine, whose label 1 is the positive side."""

cimport cython
from libc.math cimport INFINITY, copysign, fabs

from mlsvm._data.row_loops cimport LOOKAHEAD, add, dot
from mlsvm._data.rows cimport Row, View, prefetch
from mlsvm._losses.hinge cimport step_multiplier
from mlsvm._losses.two_sided cimport ScoredRows, best_shift
from mlsvm._native.memory cimport fetch_line
from mlsvm._native.random cimport shuffle
from mlsvm._native.vector cimport vector
from mlsvm._solvers.linear.design cimport Constraint, intercept_at
from mlsvm._solvers.linear.iterate cimport Admission, Iterate, cost_of
from mlsvm._solvers.linear.sweeper cimport ROWS_PER_CHECK, Sweep, Sweeper, gap_of_one
from mlsvm._solvers.linear.working_set cimport Held, WorkingSet

# All that a step needs, side by side, since steps come in random order.
cdef struct Coordinate:
    Row row
    Py_ssize_t place  # in the working set
    double signed_cost
    double step_size


@cython.final
cdef class TwoClassIterate(Iterate):
    cdef vector[int] chosen
    cdef vector[char] is_held

    cdef int select(self, vector[Row]& rows, Admission admission) except -1 nogil:
        self.chosen.resize(rows.size())
        self.is_held.assign(self.problem.rows.size(), False)
        cdef const Held* held = self.working.held.data()
        cdef const double* scores = self.scores.data()
        cdef const int* labels = self.problem.labels.data()
        cdef int* chosen = self.chosen.data()
        cdef char* is_held = self.is_held.data()
        cdef Py_ssize_t place, i, e, count = 0
        cdef double sign
        while held.row >= 0:
            is_held[held.row] = True
            held += 1
        for place in range(<Py_ssize_t>rows.size()):
            i, chosen[count] = rows[place].index, place
            count += is_held[i] | ((2 * labels[i] - 1) * scores[place] < 1 + admission.reach)

        self.working.resize(count)
        held = self.working.held.data()
        for e in range(count):
            place, i = chosen[e], rows[chosen[e]].index
            sign = 2 * labels[i] - 1
            self.working.constraints[e] = Constraint(rows[place], 0, -1, sign)
            self.working.costs[e] = cost_of(self.problem, i, admission)
            self.working.errors[e] = 1 - sign * scores[place]
            self.working.multipliers[e] = held.multiplier * is_held[i]
            held += is_held[i]
        return 0

    cdef int balance(self) except -1 nogil:
        cdef const Constraint* constraints = self.working.constraints.data()
        cdef const double* costs = self.working.costs.data()
        cdef double* multipliers = self.working.multipliers.data()
        cdef size_t e, count = self.working.constraints.size()
        cdef double excess = 0, total = 0, total_free = 0, top = self.problem.formulation.top, part
        for e in range(count):
            excess += constraints[e].sign * multipliers[e]
        if excess == 0:
            return 0
        cdef double heavy = copysign(1, excess)
        for e in range(count):
            part = multipliers[e] * (constraints[e].sign == heavy)
            total, total_free = total + part, total_free + part * (part < top * costs[e])
        # The dual is flat in the free multipliers, so take from those if they can spare it.
        if total_free > 2 * fabs(excess):
            total = total_free
        else:
            top = INFINITY
        cdef double cut = min(fabs(excess) / total, 1)
        for e in range(count):
            part = (constraints[e].sign == heavy) & (multipliers[e] < top * costs[e])
            multipliers[e] *= 1 - cut * part
        return 0

    cdef int settle_intercept(self) except -1 nogil:
        """Move to the best intercept, searching from the mean that the free multipliers ask for."""
        cdef double ridge = self.problem.formulation.ridge, top = self.problem.formulation.top
        cdef double used, is_free, total = 0, n_free = 0
        cdef const Constraint* each
        cdef size_t i
        for i in range(self.working.constraints.size()):
            each = &self.working.constraints[i]
            used = self.working.multipliers[i] / self.working.costs[i]
            is_free = (used > 0) & (used < top)
            total += is_free * (each.sign * (1 - ridge * used) - self.scores[each.row.index])
            n_free += is_free
        cdef ScoredRows rows = ScoredRows(
            self.scores.size(), &self.scores[0], &self.problem.labels[0], &self.problem.costs[0]
        )
        cdef double shift = best_shift(self.problem.formulation, rows, total / max(n_free, 1))
        for i in range(self.scores.size()):
            self.scores[i] += shift
        self.weights[intercept_at(self.problem, 0)] += shift / self.problem.view.constant
        return 0


@cython.final
cdef class TwoClassSweeper(Sweeper):
    cdef WorkingSet working
    cdef vector[Coordinate] active

    def __init__(self, Iterate point):
        self.problem, self.working = point.problem, point.working

    cdef int begin(self) except -1 nogil:
        cdef size_t e
        cdef Constraint each
        cdef double cost, curvature
        self.active.resize(self.working.constraints.size())
        for e in range(self.active.size()):
            each, cost = self.working.constraints[e], self.working.costs[e]
            curvature = self.problem.norm(each.row) + self.problem.formulation.ridge / cost
            self.active[e] = Coordinate(each.row, e, each.sign * cost, 1 / curvature)
        return 0

    cdef int visit_rows(self, double* weights, bint is_stretched, Sweep* sweep) except -1 nogil:
        cdef const View* view = &self.problem.view
        cdef Coordinate* active = self.active.data()
        cdef double* multipliers = self.working.multipliers.data()
        cdef Py_ssize_t i, n_kept = 0, count = self.active.size()
        cdef double unit_ridge = self.problem.formulation.ridge
        cdef double unit_top = self.problem.formulation.top
        cdef double sign, error, ridge, top, old, new
        cdef Coordinate* each
        shuffle(active, count, &self.random_state)
        for i in range(count):
            if (i + 1) % ROWS_PER_CHECK == 0:
                self.problem.team.check(self.problem.thread)
            each = &active[min(i + LOOKAHEAD, count - 1)]
            prefetch(view, each.row)
            fetch_line(&multipliers[each.place])
            active[n_kept] = active[i]
            each = &active[n_kept]
            sign, old = copysign(1, each.signed_cost), multipliers[each.place]
            ridge = unit_ridge / fabs(each.signed_cost) if unit_ridge else 0
            top = unit_top * fabs(each.signed_cost)
            error = 1 - sign * dot(view, each.row, weights, 1)
            new = step_multiplier(old, error, each.step_size, ridge, top)
            if new == old:
                n_kept += fabs(error - ridge * old) <= self.limit
            else:
                n_kept += 1
                add(view, each.row, sign * (new - old), weights, 1)
                multipliers[each.place] = new
                if is_stretched:
                    sweep.gap += fabs(error) * max(new, old)
                else:
                    sweep.gap += gap_of_one(old, error, ridge, top)
                sweep.squared_violation += (error - ridge * old) ** 2
                sweep.n_steps += 1
        self.active.resize(n_kept)
        sweep.n_products = count
        return 0
