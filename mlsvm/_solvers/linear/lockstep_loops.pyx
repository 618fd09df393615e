"""A head start for machines that share sparse rows: coordinate ascent on many at once.

Turning to a sparse row and finding its weights costs far more than the arithmetic. With a machine
in each vector lane, that is paid once for all. The sweeps are those of `ascent`, and end when few
machines still gain from them. `rounds` then checks each machine alone, and finishes it if need be.
"""

cimport cython
from libc.math cimport INFINITY, copysign, fabs, sqrt
from libc.stdint cimport uint64_t
from libcpp.algorithm cimport swap

from mlsvm._native.memory cimport LINE, Buffer, whole_lines
from mlsvm._native.team cimport Team
from mlsvm._native.vector cimport vector
from mlsvm._solvers.linear.design cimport Design, Samples
from mlsvm._solvers.linear.hinges cimport ROWS_PER_CHECK, random_below
from mlsvm._solvers.linear.lanes cimport fetch_line
from mlsvm._solvers.linear.row_loops cimport Row, add_to_all, prefetch, prefetch_all, score_all
from mlsvm._solvers.stopping cimport fair_deadline, is_past

import numpy as np
from scipy.sparse import csr_array, vstack

cdef enum:
    MOST_MACHINES = 3 * LINE
    LOOKAHEAD = 8
cdef int MOST_SWEEPS = 60
cdef int LONGEST_REST = 3

cdef struct Visit:
    Row row
    double cost
    double norm
    int label
    short n_idle  # visits in a row that changed nothing
    short rest  # sweeps to sit out


def head_start(Samples samples, problem, machines, settings, Team team):
    """Return a guess at the dual coefficients, and the sweeps spent on each machine."""
    count = machines.code.shape[1]
    n_groups = max((count - 1) // MOST_MACHINES + 1, 2 if count > LINE else 1)
    groups = np.array_split(np.arange(count), n_groups)

    def run(number):
        group = groups[number]
        cdef Lockstep lockstep = Lockstep(Design(samples, team), problem, machines, group)
        lockstep.design.deadline = fair_deadline(team.deadline, n_groups - number, team.n_threads)
        n_sweeps = lockstep.run(settings.aim, settings.max_iter, settings.seed)
        return lockstep.dual_coef(len(problem.rows)), np.full(len(group), n_sweeps)

    guesses, n_sweeps = zip(*team.map(run, range(n_groups)))
    return vstack(guesses, format="csr"), np.concatenate(n_sweeps)


@cython.final
cdef class Lockstep:
    cdef Design design
    cdef Py_ssize_t n_machines, width
    cdef double ridge, top
    cdef vector[Visit] visits
    cdef const double[:] costs
    cdef const Py_ssize_t[::1] labels
    cdef double[:, ::1] sides  # for each class: its sign times its factor on the cost
    cdef double[:, ::1] shares
    cdef Buffer share_memory, weights
    cdef double[MOST_MACHINES] anchors, dual, slackness, last_slackness

    def __init__(self, Design design, problem, machines, group):
        self.design, self.costs, self.labels = design, problem.costs[0], problem.labels
        self.n_machines = len(group)
        self.width = whole_lines(self.n_machines)
        self.ridge = 0.5 if machines.squared else 0
        self.top = INFINITY if machines.squared else 1
        design.thread = design.team.current_thread()
        design.take_all(self.width)
        design.survey(design.rows, problem.fit_intercept, problem.costs.sum())

        sides = machines.code[:, group].astype(np.float64)
        if machines.side_weights is not None:
            sides *= np.where(sides > 0, *machines.side_weights[group, ::-1].T)
        self.sides = np.pad(np.ascontiguousarray(sides), ((0, 0), (0, self.width - len(group))))
        with nogil:
            self.weights.resize(design.n_weights)
            self.list_visits()
            self.share_memory.resize(design.rows.size() * self.width)
        self.shares = <double[:design.rows.size(), :self.width]>self.share_memory.data()
        if problem.initial is not None:
            guess = problem.initial[group].tocoo()
            lanes, rows = np.array(guess.coords, np.intp)
            bounds = problem.costs[0, rows] * sides[problem.labels[rows], lanes]
            shares = np.divide(guess.data, bounds, out=np.zeros_like(bounds), where=bounds != 0)
            np.asarray(self.shares)[rows, lanes] = shares.clip(0, self.top)
            with nogil:
                self.follow_shares()

    cdef int run(self, double aim, Py_ssize_t max_iter, uint64_t random_state) except -1:
        """Return the number of sweeps, which leaves at least one of `max_iter`."""
        cdef int n_sweeps = 0
        with nogil:
            while n_sweeps < MOST_SWEEPS and not 0 <= max_iter <= n_sweeps + 1:
                self.sweep(&random_state)
                n_sweeps += 1
                if 8 * self.move_anchors(aim) <= self.n_machines or is_past(self.design.deadline):
                    break
        return n_sweeps

    cdef int list_visits(self) except -1 nogil:
        cdef Py_ssize_t i
        cdef Row row
        self.visits.reserve(self.costs.shape[0])
        for i in range(self.costs.shape[0]):
            row = self.design.rows[i]
            if self.costs[i] > 0:
                self.visits.push_back(
                    Visit(row, self.costs[i], self.design.norm(row), self.labels[i], 0, 0)
                )
        return 0

    cdef void follow_shares(self) noexcept nogil:
        """Find the weights of guessed shares, and the intercepts that suit their free rows."""
        cdef double[MOST_MACHINES] values, residuals, n_free
        cdef Py_ssize_t lane
        cdef double share, side
        cdef Visit visit
        for lane in range(self.width):
            residuals[lane] = n_free[lane] = 0
        for visit in self.visits:
            for lane in range(self.width):
                side, share = self.sides[visit.label, lane], self.shares[visit.row.index, lane]
                values[lane] = visit.cost * side * share
                self.dual[lane] += fabs(values[lane]) / 2  # about right near the optimum
            add_to_all(&self.design.layout, visit.row, values, self.weights.data())
        if self.design.layout.constant == 0:
            return
        for visit in self.visits:
            score_all(&self.design.layout, visit.row, self.weights.data(), values)
            for lane in range(self.width):
                side, share = self.sides[visit.label, lane], self.shares[visit.row.index, lane]
                if 0 < share < self.top:
                    residuals[lane] += copysign(1, side) * (1 - self.ridge * share) - values[lane]
                    n_free[lane] += 1
        cdef double* intercepts = &self.weights[self.design.intercept_at(0)]
        for lane in range(self.width):
            residuals[lane] /= max(n_free[lane], 1)
            self.anchors[lane] = residuals[lane] / self.design.layout.constant
            intercepts[lane] += self.anchors[lane]

    cdef int sweep(self, uint64_t* random_state) except -1 nogil:
        """Visit the rows that are not resting. One that stays idle rests ever longer."""
        cdef Visit* visits = self.visits.data()
        cdef Py_ssize_t i, lane, count = 0
        for i in range(<Py_ssize_t>self.visits.size()):
            if visits[i].rest > 0:
                visits[i].rest -= 1
            else:
                swap[Visit](visits[i], visits[count])
                swap[Visit](visits[count], visits[random_below(random_state, count + 1)])
                count += 1
        for lane in range(self.width):
            self.last_slackness[lane], self.slackness[lane] = self.slackness[lane], 0
        for i in range(count):
            if i % ROWS_PER_CHECK == 0:
                self.design.team.check(self.design.thread)
            if i + LOOKAHEAD < count:
                prefetch(&self.design.layout, visits[i + LOOKAHEAD].row)
                for lane in range(self.width // LINE):
                    fetch_line(&self.shares[visits[i + LOOKAHEAD].row.index, lane * LINE])
                prefetch_all(&self.design.layout, visits[i + 2].row, self.weights.data())
            visits[i].n_idle = 0 if self.step(&visits[i]) else visits[i].n_idle + 1
            visits[i].rest = min(visits[i].n_idle, LONGEST_REST)
        return 0

    cdef inline bint step(self, const Visit* visit) noexcept nogil:
        """Maximise every machine's dual over one row, and return whether any changed."""
        cdef double[MOST_MACHINES] scores, changes, stepped
        cdef const double* sides = &self.sides[visit.label, 0]
        cdef double* shares = &self.shares[visit.row.index, 0]
        cdef double ridge = self.ridge, top = self.top, row_cost = visit.cost, norm = visit.norm
        cdef double cost, error, gradient, bend, share, loss
        cdef Py_ssize_t lane, width = self.width, n_changed = 0
        score_all(&self.design.layout, visit.row, self.weights.data(), scores)
        for lane in range(width):
            error = 1 - copysign(1, sides[lane]) * scores[lane]
            bend = row_cost * fabs(sides[lane]) * norm + ridge + 1e-300
            share = shares[lane] + (error - ridge * shares[lane]) / bend
            share = share if share > 0 else 0
            stepped[lane] = share if share < top else top
            changes[lane] = row_cost * sides[lane] * (stepped[lane] - shares[lane])
            n_changed += changes[lane] != 0
        if n_changed == 0:
            return False

        for lane in range(width):
            cost, share = row_cost * fabs(sides[lane]), stepped[lane] - shares[lane]
            error = 1 - copysign(1, sides[lane]) * scores[lane]
            gradient = error - ridge * shares[lane]
            loss = error if error > 0 else 0
            loss *= loss if ridge > 0 else 1
            scores[lane] = cost * (loss - shares[lane] * (error + gradient) / 2)
            self.dual[lane] += cost * share * (gradient - share * (cost * norm + ridge) / 2)
        for lane in range(width):
            self.slackness[lane] += scores[lane]
            shares[lane] = stepped[lane]
        add_to_all(&self.design.layout, visit.row, changes, self.weights.data())
        return True

    cdef Py_ssize_t move_anchors(self, double aim) noexcept nogil:
        """Free the intercepts, and return how many machines seem short of `aim`."""
        cdef double* weights = &self.weights[self.design.intercept_at(0)]
        cdef double excess, gap
        cdef Py_ssize_t lane, n_short = 0
        for lane in range(self.n_machines):
            excess = weights[lane] - self.anchors[lane]
            self.anchors[lane] = weights[lane]
            weights[lane] += excess
            gap = self.slackness[lane]  # as it was half a sweep ago, on average
            if gap < self.last_slackness[lane]:
                gap *= sqrt(gap / self.last_slackness[lane])
            n_short += gap > 0.7 * aim * self.dual[lane]
        return n_short

    cdef dual_coef(self, Py_ssize_t n_rows):
        cdef Py_ssize_t[::1] ends = np.zeros(self.n_machines + 1, np.intp)
        cdef Py_ssize_t i, lane, count
        cdef int[MOST_MACHINES + 1] lanes
        with nogil:
            for i in range(n_rows):
                for lane in range(self.n_machines):
                    ends[lane + 1] += self.shares[i, lane] > 0
        starts = np.cumsum(ends)
        ends = starts.copy()
        cdef double[::1] values = np.empty(starts[self.n_machines])
        cdef int[::1] rows = np.empty(starts[self.n_machines], np.intc)
        with nogil:
            for i in range(n_rows):
                count = 0
                for lane in range(self.n_machines):
                    lanes[count] = lane
                    count += self.shares[i, lane] > 0
                for lane in lanes[:count]:
                    rows[ends[lane]] = i
                    values[ends[lane]] = (
                        self.costs[i] * self.sides[self.labels[i], lane] * self.shares[i, lane]
                    )
                    ends[lane] += 1
        parts = np.asarray(values), np.asarray(rows), starts
        return csr_array(parts, shape=(self.n_machines, n_rows))
