"""Train the two-class machines of a reduction, one to a thread, without the GIL."""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int8_t, int64_t
from libc.string cimport memcpy
from libcpp.algorithm cimport count as count_of, sort

from mlsvm._native.clock cimport seconds_now
from mlsvm._native.team cimport Team
from mlsvm._native.vector cimport vector
from mlsvm._solvers.linear.design cimport Design, Samples
from mlsvm._solvers.linear.rounds cimport Rounds
from mlsvm._solvers.linear.row_loops cimport Constraint
from mlsvm._solvers.linear.two_class cimport TwoClass
from mlsvm._solvers.status cimport Status
from mlsvm._solvers.stopping cimport MOST_PASSES, fair_deadline, is_worth_another_pass

import numpy as np
from scipy.sparse import csr_array

from mlsvm._solvers.deadlines import share_of_time
from mlsvm._solvers.linear.lockstep_loops import head_start
from mlsvm._solvers.problem import Solution

# Rows for each feature, from which Newton's method is likely to take over.
cdef Py_ssize_t TALL = 256, TALL_IF_SQUARED = 32

cdef double HEAD_START_SHARE = 0.5  # of a time limit; checking each machine takes about as long

cdef cppclass SparseRow:
    vector[int] columns
    vector[double] values


def train_machines(Samples samples, problem, machines, settings, Team team):
    """Return the `Solution` of a problem with one set of costs."""
    cdef Batch batch = Batch(samples, problem, machines)
    if suits_lockstep(samples, problem, machines, settings):
        with share_of_time(team, HEAD_START_SHARE):
            guess, n_sweeps = head_start(samples, problem, machines, settings, team)
        batch.start_from(guess)
        batch.n_iter = n_sweeps.astype(np.int64)
    elif problem.initial is not None:
        batch.start_from(problem.initial.sorted_indices())
    cdef list trainers = [Trainer(batch, settings, team) for _ in range(team.n_threads)]
    cdef vector[void*] pointers
    for trainer in trainers:
        pointers.push_back(<void*>trainer)
    cdef int thread = team.current_thread()
    cdef double started_at = seconds_now()
    for _ in range(MOST_PASSES):
        with nogil:
            team.for_each(train_one, pointers.data(), batch.pending.shape[0], thread)
        batch.pending = np.flatnonzero(np.asarray(batch.status) == Status.REACHED_MAX_TIME)
        batch.is_resumed = True
        if len(batch.pending) == 0 or not is_worth_another_pass(started_at, team.deadline):
            break
    return batch.solution()


cdef bint suits_lockstep(Samples samples, problem, machines, settings) except -1:
    tallest = TALL_IF_SQUARED if machines.squared else TALL
    return (
        samples.layout.columns != NULL
        and len(problem.rows) < tallest * samples.layout.n_features
        and machines.code is not None
        and machines.code.shape[1] > 2
        and settings.method != "newton"
        and np.isfinite(problem.costs).all()
    )


cdef int train_one(void* trainers, Py_ssize_t turn, int thread) except -1 nogil:
    return (<Trainer>(<void**>trainers)[thread]).train(turn, thread)


@cython.final
cdef class Batch:
    """What the machines are given, and what they have found."""

    cdef Samples samples
    cdef Py_ssize_t n_machines
    cdef bint fit_intercept, squared, are_pairs, is_cold, has_guess, has_sparse_coef
    cdef const Py_ssize_t[::1] pending
    cdef bint is_resumed  # then `duals` are the guesses
    cdef const Py_ssize_t[::1] class_start, first_class, second_class
    cdef const int8_t[:, :] code
    cdef const double[:] costs
    cdef const double[:, :] side_weights
    cdef const Py_ssize_t[::1] guess_start
    cdef const int[::1] guess_rows
    cdef const double[::1] guess_values

    cdef vector[SparseRow] duals, sparse_coef
    cdef double[:, ::1] coef
    cdef double[::1] intercept, squared_norm, gap
    cdef int64_t[::1] n_iter
    cdef int8_t[::1] status

    def __init__(self, Samples samples, problem, machines):
        self.samples = samples
        self.n_machines = count = machines.count(problem.n_classes)
        self.fit_intercept, self.squared = problem.fit_intercept, machines.squared
        self.class_start = np.ascontiguousarray(problem.class_start, np.intp)
        self.costs = problem.costs[0]
        self.are_pairs = machines.code is None
        if self.are_pairs:
            classes = np.arange(problem.n_classes)
            self.first_class, self.second_class = np.array(np.nonzero(classes[:, None] < classes))
        else:
            self.code = machines.code
        weights = machines.side_weights
        self.side_weights = np.ones((count, 2)) if weights is None else weights

        self.pending, self.is_cold = np.arange(count), problem.initial is None
        self.duals.resize(count)
        self.has_sparse_coef = self.are_pairs and samples.layout.columns != NULL
        if self.has_sparse_coef:
            self.sparse_coef.resize(count)
        else:
            self.coef = np.zeros((count, samples.layout.n_features))
        self.intercept, self.squared_norm, self.gap = np.zeros((3, count))
        self.n_iter = np.zeros(count, np.int64)
        self.status = np.full(count, Status.CONVERGED, np.int8)

    cdef start_from(self, guess):
        self.has_guess = True
        self.guess_start = guess.indptr.astype(np.intp, copy=False)
        self.guess_rows = guess.indices.astype(np.intc, copy=False)
        self.guess_values = guess.data

    cdef solution(self):
        if self.has_sparse_coef:
            coef = stack(self.sparse_coef, self.samples.layout.n_features)
        else:
            coef = np.asarray(self.coef)
        return Solution(
            dual_coef=stack(self.duals, self.costs.shape[0]),
            intercept=np.asarray(self.intercept),
            squared_norm=np.asarray(self.squared_norm),
            n_iter=np.asarray(self.n_iter),
            duality_gap=np.asarray(self.gap),
            status=np.asarray(self.status),
            coef=coef,
        )


cdef stack(vector[SparseRow]& rows, Py_ssize_t n_columns):
    """Move the rows into a CSR array."""
    cdef Py_ssize_t i, count, n_rows = rows.size()
    cdef Py_ssize_t[::1] starts = np.zeros(n_rows + 1, np.intp)
    for i in range(n_rows):
        starts[i + 1] = starts[i] + rows[i].values.size()
    cdef double[::1] values = np.empty(starts[n_rows])
    cdef int[::1] columns = np.empty(starts[n_rows], np.intc)
    for i in range(n_rows):
        count = rows[i].values.size()
        if count:
            memcpy(&values[starts[i]], rows[i].values.data(), count * sizeof(double))
            memcpy(&columns[starts[i]], rows[i].columns.data(), count * sizeof(int))
        rows[i].values.clear()
        rows[i].values.shrink_to_fit()
    index_type = np.intc if starts[n_rows] <= np.iinfo(np.intc).max else np.intp
    parts = np.asarray(values), np.asarray(columns, index_type), np.asarray(starts, index_type)
    return csr_array(parts, shape=(n_rows, n_columns))


@cython.final
cdef class Trainer:
    """One thread's solver, whose memory serves machine after machine."""

    cdef Batch batch
    cdef Design design
    cdef TwoClass problem
    cdef Rounds rounds
    cdef vector[Py_ssize_t] members

    def __init__(self, Batch batch, settings, Team team):
        self.batch = batch
        self.design = Design(batch.samples, team)
        self.problem = TwoClass(self.design, batch.fit_intercept)
        self.rounds = Rounds(self.problem, settings)

    cdef int train(self, Py_ssize_t turn, int thread) except -1 nogil:
        cdef Py_ssize_t machine = self.batch.pending[turn]
        if self.design.team.out_of_time() and (self.batch.is_resumed or self.batch.is_cold):
            return self.give_up(machine)
        self.design.deadline = fair_deadline(
            self.design.team.deadline, self.batch.pending.shape[0] - turn,
            self.design.team.n_threads,
        )
        self.find_members(machine)
        cdef size_t n_positive = count_of(self.problem.labels.begin(), self.problem.labels.end(), 1)
        if n_positive == 0 or n_positive == self.members.size():
            self.batch.intercept[machine] = 1 if n_positive else -<int>(not self.members.empty())
            self.batch.n_iter[machine] = 1
            self.design.team.advance(1)
            return 0

        self.design.thread = thread
        self.design.take(self.members.data(), self.members.size(), 1)
        if self.batch.has_sparse_coef:
            self.design.drop_unused_columns()
        self.problem.margin = 1
        self.problem.ridge = 0.5 if self.batch.squared else 0
        self.problem.top = INFINITY if self.batch.squared else 1
        self.problem.n_labels = 2
        self.problem.set_row_costs()
        self.admit_guess(machine)
        self.rounds.solve(self.batch.n_iter[machine])
        if self.batch.is_resumed and self.rounds.gap > self.batch.gap[machine]:
            return 0
        return self.record(machine)

    cdef int give_up(self, Py_ssize_t machine) except -1 nogil:
        """Leave a machine as it is. If it was never begun, its class must not beat the rest."""
        if not self.batch.is_resumed:
            self.batch.status[machine], self.batch.gap[machine] = Status.REACHED_MAX_TIME, 1
            if self.batch.fit_intercept and not self.batch.are_pairs:
                self.batch.intercept[machine] = -1
        return 0

    cdef int find_members(self, Py_ssize_t machine) except -1 nogil:
        """List the machine's rows of positive cost, in order, with their labels and costs."""
        self.members.clear()
        self.problem.labels.clear()
        self.problem.row_costs.clear()
        if self.batch.are_pairs:
            self.add_class(machine, self.batch.first_class[machine], 1)
            return self.add_class(machine, self.batch.second_class[machine], 0)
        cdef Py_ssize_t group
        for group in range(self.batch.code.shape[0]):
            if self.batch.code[group, machine] != 0:
                self.add_class(machine, group, self.batch.code[group, machine] > 0)
        return 0

    cdef int add_class(self, Py_ssize_t machine, Py_ssize_t group, int label) except -1 nogil:
        cdef Py_ssize_t row, count = self.members.size()
        cdef Py_ssize_t start = self.batch.class_start[group]
        cdef Py_ssize_t stop = self.batch.class_start[group + 1]
        cdef double weight = self.batch.side_weights[machine, label]
        self.members.resize(count + stop - start)
        self.problem.row_costs.resize(count + stop - start)
        for row in range(start, stop):
            self.members[count] = row
            self.problem.row_costs[count] = weight * self.batch.costs[row]
            count += weight * self.batch.costs[row] > 0
        self.members.resize(count)
        self.problem.row_costs.resize(count)
        self.problem.labels.resize(count, label)
        return 0

    cdef int admit_guess(self, Py_ssize_t machine) except -1 nogil:
        cdef SparseRow* earlier = &self.batch.duals[machine]
        if self.batch.is_resumed:
            return self.admit(earlier.columns.data(), earlier.values.data(), earlier.values.size())
        if not self.batch.has_guess:
            return 0
        cdef Py_ssize_t start = self.batch.guess_start[machine]
        cdef Py_ssize_t count = self.batch.guess_start[machine + 1] - start
        if count > 0:
            self.admit(&self.batch.guess_rows[start], &self.batch.guess_values[start], count)
        return 0

    cdef int admit(self, const int* rows, const double* values, Py_ssize_t count) except -1 nogil:
        cdef Py_ssize_t j, i = 0, last = self.members.size() - 1
        cdef double sign, cost, share
        for j in range(count):
            while i < last and self.members[i] < rows[j]:
                i += 1
            sign, cost = 2 * self.problem.labels[i] - 1, self.problem.row_costs[i]
            share = min(sign * values[j] / cost, self.problem.top)
            if self.members[i] == rows[j] and share > 0:
                self.problem.admit(Constraint(self.design.rows[i], 0, -1, sign), cost, share)
        return 0

    cdef int record(self, Py_ssize_t machine) except -1 nogil:
        cdef const double* weights = self.problem.weights.data()
        self.batch.intercept[machine] = self.design.intercept(weights, 0)
        self.batch.squared_norm[machine] = self.design.penalised_inner(weights, weights)
        self.batch.n_iter[machine] = self.rounds.n_iter
        self.batch.gap[machine] = self.rounds.gap
        self.batch.status[machine] = self.rounds.status

        cdef size_t e, count = 0
        cdef const Constraint* constraint
        cdef SparseRow* out = &self.batch.duals[machine]
        out.columns.resize(self.problem.shares.size())
        out.values.resize(self.problem.shares.size())
        for e in range(self.problem.shares.size()):
            constraint = &self.problem.constraints[e]
            out.columns[count] = self.members[constraint.row.index]
            out.values[count] = constraint.sign * self.problem.costs[e] * self.problem.shares[e]
            count += out.values[count] != 0
        out.columns.resize(count)
        out.values.resize(count)

        if not self.batch.has_sparse_coef:
            memcpy(&self.batch.coef[machine, 0], weights, self.batch.coef.shape[1] * sizeof(double))
            return 0
        cdef int column
        out = &self.batch.sparse_coef[machine]
        out.columns.clear()
        out.values.clear()
        sort(self.design.used_columns.begin(), self.design.used_columns.end())
        for column in self.design.used_columns:
            if weights[self.design.new_column[column]] != 0:
                out.columns.push_back(column)
                out.values.push_back(weights[self.design.new_column[column]])
        return 0
