"""Sweep for many two-class machines at once, where they share sparse rows.

Turning to a sparse row and finding its weights costs far more than the arithmetic. With a machine
in each vector lane, that is paid once for all. The solver then checks each machine alone, and
finishes it if need be.
"""

import numpy as np

cimport cython
from libc.math cimport copysign, fabs
from libcpp.algorithm cimport swap

from mlsvm._data.row_loops cimport LOOKAHEAD, add_to_all, dot_with_all, prefetch_weights
from mlsvm._data.rows cimport Row, prefetch
from mlsvm._losses.formulation cimport LEAST_CURVATURE
from mlsvm._losses.hinge cimport clip, gain, step_multiplier
from mlsvm._native.memory cimport LINE, Buffer, count_pieces, fetch_line, whole_lines
from mlsvm._native.random cimport shuffle
from mlsvm._native.team cimport Team
from mlsvm._native.vector cimport vector
from mlsvm._solvers.linear.design cimport intercept_at
from mlsvm._solvers.linear.primal cimport Primal
from mlsvm._solvers.linear.sweeper cimport ROWS_PER_CHECK, Sweep, Sweeper, gap_of_one
from mlsvm._solvers.results cimport Results, append, restart
from mlsvm._solvers.stopping cimport Limits, Status, fair_deadline, is_past, limit_reached

cdef enum:
    MOST_MACHINES = 3 * LINE  # whose sums stay in registers

cdef Py_ssize_t MOST_SWEEPS = 60  # a machine that needs more gains from shrinking, or from momentum
cdef int LONGEST_REST = 3  # in sweeps, for a row that stays idle; it may yet be needed

cdef struct SharedRow:
    Row row
    double cost
    double norm
    int label
    short n_idle  # visits in a row that changed nothing
    short rest  # sweeps to sit out


def sweep_in_lockstep(rows, problem, loss, Results results, settings, double aim, Team team):
    """Replace each machine's guess in `results` by a better one."""
    cdef Py_ssize_t count = problem.n_problems
    n_groups = max(count_pieces(count, MOST_MACHINES), 2 if count > LINE else 1)
    groups = np.array_split(np.arange(count), n_groups)

    def run(number):
        cdef Limits limits = Limits(aim, settings.max_iter, False, team.deadline)
        limits.deadline = fair_deadline(team.deadline, n_groups - number, team.n_threads)
        primal = Primal(rows, team, loss, 1, problem.fit_intercept)
        cdef Lockstep sweeper = Lockstep(primal, problem, groups[number], settings.seed)
        with nogil:
            if results.has_warm_start:
                sweeper.start_from(results)
            sweeper.run(&limits, results)

    team.map(run, range(n_groups))


@cython.final
cdef class Lockstep(Sweeper):
    cdef Py_ssize_t first, n_machines, width
    cdef vector[Py_ssize_t] members
    cdef vector[SharedRow] rows
    cdef const double[:, ::1] sides  # for each class: its sign times its factor on the cost
    cdef const Py_ssize_t[::1] labels
    cdef Buffer multipliers  # each over its cost, so that their bounds are alike in all lanes
    cdef Buffer weights
    cdef double[MOST_MACHINES] duals, gaps

    def __init__(self, Primal primal, problem, machines, seed):
        self.problem, self.first, self.n_machines = primal, machines[0], len(machines)
        self.width = whole_lines(self.n_machines)
        chosen = slice(self.first, self.first + self.n_machines)
        sides = problem.strategy.take(chosen).signed_weights()
        self.sides = np.pad(sides, ((0, 0), (0, self.width - self.n_machines)))

        cdef const Py_ssize_t[::1] members = np.flatnonzero(problem.costs[0])
        self.labels = problem.labels[members]
        cdef const double[::1] costs = problem.costs[0, members]
        cdef Row row
        cdef unsigned long long state = seed
        with nogil:
            self.members.assign(&members[0], &members[0] + members.shape[0])
            primal.take(self.members.data(), self.members.size(), self.width, False)
            primal.labels.assign(self.members.size(), 0)
            primal.costs.assign(&costs[0], &costs[0] + costs.shape[0])
            primal.survey()
            self.reset(state)
            self.weights.resize(primal.layout.size)
            self.multipliers.resize(self.members.size() * self.width)
            self.rows.reserve(self.members.size())
            for row in primal.rows:
                self.rows.push_back(
                    SharedRow(row, costs[row.index], primal.norm(row), self.labels[row.index], 0, 0)
                )

    cdef int run(self, const Limits* limits, Results results) except -1 nogil:
        """Sweep until the machines together seem to have reached the limits' gap."""
        cdef Py_ssize_t i, lane, n_sweeps = 0
        cdef double gap, dual
        cdef double[MOST_MACHINES] coefficients
        # The solver needs the last of `max_iter`.
        while limit_reached(limits, n_sweeps + 1, n_sweeps and is_past(limits.deadline)) == (
            Status.RUNNING
        ):
            self.move_anchors(self.weights.data(), 1)
            gap, dual = self.sweep(self.weights.data(), False).gap, 0
            n_sweeps += 1
            for lane in range(self.n_machines):
                dual += self.duals[lane]
            if gap <= limits.tol * dual or n_sweeps == MOST_SWEEPS:
                break
            gap /= gap + max(dual, 0)
            self.problem.team.note_gap(self.problem.thread, self.n_machines, gap)
        self.problem.team.note_idle(self.problem.thread)

        for lane in range(self.first, self.first + self.n_machines):
            restart(&results.duals[lane], 0)
            results.n_iter[lane] = n_sweeps
        for i in range(<Py_ssize_t>self.members.size()):
            self.write_coefficients(i, coefficients)
            for lane in range(self.n_machines):
                append(&results.duals[self.first + lane], self.members[i], coefficients[lane])
        return 0

    cdef inline void write_coefficients(self, Py_ssize_t i, double* out) noexcept nogil:
        cdef Py_ssize_t lane
        for lane in range(self.width):
            out[lane] = self.signed_cost(i, lane) * self.multipliers[i * self.width + lane]

    cdef inline double signed_cost(self, Py_ssize_t i, Py_ssize_t lane) noexcept nogil:
        return self.problem.costs[i] * self.sides[self.labels[i], lane]

    cdef int start_from(self, Results results) except -1 nogil:
        """Take the guessed multipliers, their weights, and the intercepts of the free ones."""
        cdef double[MOST_MACHINES] values, residuals, n_free
        cdef double ridge = self.problem.formulation.ridge, top = self.problem.formulation.top, used
        cdef Py_ssize_t i, lane, count = self.members.size()
        cdef Buffer guess
        guess.resize(count)
        for lane in range(self.n_machines):
            results.read_duals(self.first + lane, self.members, guess.data())
            residuals[lane] = n_free[lane] = 0
            for i in range(count):
                if guess[i] != 0 and self.signed_cost(i, lane) != 0:
                    used = clip(guess[i] / self.signed_cost(i, lane), top)
                    self.multipliers[i * self.width + lane] = used
                    self.duals[lane] += fabs(self.signed_cost(i, lane)) * used / 2  # roughly
        for i in range(count):
            self.write_coefficients(i, values)
            add_to_all(&self.problem.view, self.rows[i].row, values, self.width, &self.weights[0])
        if not self.problem.fit_intercept:
            return 0
        for i in range(count):
            dot_with_all(&self.problem.view, self.rows[i].row, &self.weights[0], self.width, values)
            for lane in range(self.n_machines):
                used = self.multipliers[i * self.width + lane]
                if 0 < used < top:
                    residuals[lane] += copysign(1, self.signed_cost(i, lane)) * (1 - ridge * used)
                    residuals[lane] -= values[lane]
                    n_free[lane] += 1
        for lane in range(self.n_machines):
            self.excesses[lane] = self.weights[intercept_at(self.problem, lane)]
            self.weights[intercept_at(self.problem, lane)] = (
                residuals[lane] / max(n_free[lane], 1) / self.problem.view.constant
            )
        return 0

    cdef int visit_rows(self, double* weights, bint is_stretched, Sweep* sweep) except -1 nogil:
        """Visit the rows that are not resting. One that stays idle rests ever longer."""
        cdef SharedRow* rows = self.rows.data()
        cdef Py_ssize_t i, lane, count = 0
        cdef const double* multipliers
        for i in range(<Py_ssize_t>self.rows.size()):
            if rows[i].rest > 0:
                rows[i].rest -= 1
            else:
                swap[SharedRow](rows[i], rows[count])
                count += 1
        shuffle(rows, count, &self.random_state)
        for i in range(count):
            if i % ROWS_PER_CHECK == 0:
                self.problem.team.check(self.problem.thread)
            if i + LOOKAHEAD < count:
                prefetch(&self.problem.view, rows[i + LOOKAHEAD].row)
                multipliers = &self.multipliers[rows[i + LOOKAHEAD].row.index * self.width]
                for lane in range(self.width // LINE):
                    fetch_line(multipliers + lane * LINE)
                prefetch_weights(&self.problem.view, rows[i + 2].row, weights, self.width,
                                 self.width)
            rows[i].n_idle = 0 if self.step(&rows[i], weights) else rows[i].n_idle + 1
            rows[i].rest = min(rows[i].n_idle, LONGEST_REST)
        for lane in range(self.n_machines):
            sweep.gap, self.gaps[lane] = sweep.gap + self.gaps[lane], 0
        return 0

    cdef inline bint step(self, const SharedRow* each, double* weights) noexcept nogil:
        """Give a row its best multiplier in every machine, and return whether any changed."""
        cdef double[MOST_MACHINES] errors, old, new, changes
        cdef const double* sides = &self.sides[each.label, 0]
        cdef double* multipliers = &self.multipliers[each.row.index * self.width]
        cdef double ridge = self.problem.formulation.ridge, top = self.problem.formulation.top
        cdef double cost, step_size, row_cost = each.cost, norm = each.norm
        cdef Py_ssize_t lane, width = self.width, n_changed = 0
        dot_with_all(&self.problem.view, each.row, weights, width, errors)
        for lane in range(width):
            errors[lane] = 1 - copysign(1, sides[lane]) * errors[lane]
            old[lane], cost = multipliers[lane], row_cost * fabs(sides[lane])
            step_size = 1 / (cost * norm + ridge + LEAST_CURVATURE)
            new[lane] = step_multiplier(old[lane], errors[lane], step_size, ridge, top)
            changes[lane] = row_cost * sides[lane] * (new[lane] - old[lane])
            n_changed += changes[lane] != 0
        if n_changed == 0:
            return False

        for lane in range(width):
            cost = row_cost * fabs(sides[lane])
            self.gaps[lane] += cost * gap_of_one(old[lane], errors[lane], ridge, top)
            self.duals[lane] += cost * gain(
                new[lane] - old[lane], errors[lane] - ridge * old[lane], cost * norm + ridge
            )
            multipliers[lane] = new[lane]
        add_to_all(&self.problem.view, each.row, changes, width, weights)
        return True
