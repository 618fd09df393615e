"""Train the machines of a reduction, for each set of costs, and collect their solutions.

Machines that use most of the rows form one group, which shares a cache and all the threads. Those
that use few, as pairs do, are groups of their own, which threads take one at a time and which stay
in the processor's cache. Pairs do form one group if the kernel is costly and its values fit.
"""

import numpy as np
from scipy.sparse import csr_array

from mlsvm._solvers.precision import solve_in_rising_precision
from mlsvm._solvers.problem import Solution

cimport cython
from libc.math cimport INFINITY, sqrt
from libc.string cimport memcpy
from libcpp.atomic cimport atomic

from mlsvm._kernels.block cimport everything, value_size
from mlsvm._kernels.gram cimport COSTLY_KERNEL, Gram
from mlsvm._kernels.matrix cimport KernelMatrix
from mlsvm._kernels.pair_matrix cimport PairMatrix
from mlsvm._native.buffers cimport address_of
from mlsvm._native.clock cimport seconds_now
from mlsvm._native.memory cimport count_pieces
from mlsvm._native.team cimport Team
from mlsvm._native.vector cimport vector
from mlsvm._solvers.smo.batch cimport Batch, allocate, solve, start
from mlsvm._solvers.smo.machine cimport Machine, Summary, summarise
from mlsvm._solvers.smo.working_set cimport SMALL_PROBLEM, Desk
from mlsvm._solvers.status cimport Status
from mlsvm._solvers.stopping cimport MOST_PASSES, Rules, fair_deadline, is_worth_another_pass

cdef enum:
    SMALLEST_WORKING_SET_LIMIT = 256
    LARGEST_WORKING_SET_LIMIT = 2048
    VARIABLES_PER_BATCH = 1 << 21  # at about 30 bytes each
    SPARE_BYTES = 1 << 26

cdef cppclass Result:
    vector[int] rows
    vector[double] beta
    Summary summary


def solve_machines(basis, problem, machines, limits, Team team):
    """Return a `Solution` for each of the problem's sets of costs."""
    trainer = Trainer(problem, machines, limits, team)
    solve_in_rising_precision(basis, problem, limits, team, trainer.solve_pending)
    return [trainer.take_solution(variant) for variant in range(len(problem.costs))]


@cython.final
cdef class Trainer:
    cdef Team team
    cdef Rules rules
    cdef Py_ssize_t cache_bytes
    cdef Py_ssize_t n_classes, n_machines, n_rows, n_variants
    cdef bint squared, fit_intercept, is_one_group, shares_pairs
    cdef const Py_ssize_t[::1] class_start
    cdef const double[:, ::1] costs
    cdef const Py_ssize_t[::1] parents
    cdef const signed char[:, :] code  # None for pairs, which have `pairs` instead
    cdef vector[int] pairs
    cdef const double[:, :] side_weights  # or None
    cdef vector[Result] results  # by variant, then machine
    cdef vector[Result] guesses  # by machine; empty for a cold start

    # One pass over the machines, at one precision.
    cdef vector[Py_ssize_t] pending
    cdef Py_ssize_t n_groups
    cdef atomic[Py_ssize_t] next_group
    cdef vector[Desk] desks  # by thread
    cdef vector[Batch] batches  # by seat: a place for one group in progress
    cdef vector[void*] matrices  # by seat

    def __init__(self, problem, machines, limits, Team team):
        self.team = team
        self.rules = Rules(limits.tol, limits.max_iter, False, INFINITY)
        self.cache_bytes = limits.cache_bytes
        self.n_classes, self.n_machines = problem.n_classes, machines.count(problem.n_classes)
        self.n_variants, self.n_rows = problem.costs.shape
        self.squared, self.fit_intercept = machines.squared, problem.fit_intercept
        self.class_start, self.costs = problem.class_start, problem.costs
        self.parents = np.array(problem.parents, np.intp)
        self.code, self.side_weights = machines.code, machines.side_weights
        cdef int first, second
        if machines.code is None:
            for first in range(self.n_classes):
                for second in range(first + 1, self.n_classes):
                    self.pairs.push_back(first)
                    self.pairs.push_back(second)
        else:
            n_used = np.count_nonzero(machines.code, axis=1) @ np.diff(problem.class_start)
            self.is_one_group = 3 * n_used >= self.n_machines * self.n_rows
        self.results.resize(self.n_variants * self.n_machines)
        cdef size_t index
        for index in range(self.results.size()):
            self.results[index].summary = Summary(0, 0, 1, 0, Status.RUNNING)
        if problem.initial is not None:
            self._read_guesses(problem.initial)

    def _read_guesses(self, initial):
        cdef const Py_ssize_t[::1] starts = initial.indptr.astype(np.intp)
        cdef const int[::1] rows = initial.indices.astype(np.intc, copy=False)
        cdef const double[::1] beta = initial.data
        cdef Py_ssize_t m, entry
        self.guesses.resize(self.n_machines)
        for m in range(self.n_machines):
            for entry in range(starts[m], starts[m + 1]):
                self.guesses[m].rows.push_back(rows[entry])
                self.guesses[m].beta.push_back(beta[entry])

    def solve_pending(self, Gram gram):
        """Solve what is unsolved, and return whether any of it needs more precision."""
        cdef double started_at = seconds_now()
        cdef size_t index
        self.rules.single = gram.single
        self._list_pending()
        for _ in range(MOST_PASSES):
            self._train_pending(gram)
            self._list_pending()
            if self.pending.empty() or not is_worth_another_pass(started_at, self.team.deadline):
                break
        for index in range(self.results.size()):
            if self.results[index].summary.status == Status.NEEDS_FLOAT64:
                return True
        return False

    def _train_pending(self, Gram gram):
        if not self.pairs.empty():
            self.is_one_group = self.shares_pairs = self._should_share_pairs(gram)
        self.n_groups = 1 if self.is_one_group else self.pending.size()
        self.next_group.store(0)
        cdef Py_ssize_t seat, n_seats = self._count_seats(gram)
        cdef int thread, n_threads = self.team.n_threads
        # Working sets get up to a quarter of the memory, and the groups in progress the rest.
        cdef Py_ssize_t item = value_size(gram.single)
        cdef Py_ssize_t max_size = <Py_ssize_t>sqrt(self.cache_bytes / (4.0 * n_threads * item))
        max_size = min(max(max_size, SMALLEST_WORKING_SET_LIMIT), LARGEST_WORKING_SET_LIMIT)
        row_bytes = max(0, self.cache_bytes - n_threads * max_size * max_size * item)
        if self.shares_pairs:
            matrices = [PairMatrix(gram, row_bytes, np.asarray(self.class_start))]
        else:
            matrices = [KernelMatrix(gram, row_bytes // n_seats) for _ in range(n_seats)]
        self.desks.resize(n_threads)
        for thread in range(n_threads):
            self.desks[thread].max_size = max_size
        self.batches.resize(n_seats)
        self.matrices.resize(n_seats)
        for seat in range(n_seats):
            self.batches[seat].desks = self.desks.data()
            self.matrices[seat] = <void*>matrices[seat]

        thread = self.team.current_thread()
        with nogil:
            self.team.for_each(train_groups, <void*>self, n_seats, thread)

    cdef Py_ssize_t _count_seats(self, Gram gram) except -1:
        """Return how many groups to train at once. Threads beyond those help within the groups.

        Each group packs its own rows, and together they should take about one copy of the data.
        """
        n_seats = min(self.team.n_threads, self.n_groups)
        one_copy = self.n_rows * gram.packed_bytes
        if n_seats * one_copy <= SPARE_BYTES:
            return n_seats
        sizes = np.diff(self.class_start)
        if self.code is None:
            most_rows = np.sort(sizes)[self.n_classes - 2:].sum()
        else:
            most_rows = np.einsum("c,cm->m", sizes, np.abs(self.code)).max()
        return min(n_seats, (one_copy + SPARE_BYTES) // (most_rows * gram.packed_bytes))

    cdef bint _should_share_pairs(self, Gram gram) noexcept:
        # In one group, each pair also scans the rows of the other classes.
        cdef bint saves_time = gram.cost > COSTLY_KERNEL and self.n_classes <= 3 * gram.cost
        # Seldom is more than half of the matrix needed.
        cdef double n_bytes = 0.5 * self.n_rows * self.n_rows * value_size(gram.single)
        return saves_time and self.n_rows > SMALL_PROBLEM and n_bytes <= self.cache_bytes

    cdef Result* _result(self, Py_ssize_t variant, Py_ssize_t m) noexcept nogil:
        return &self.results[variant * self.n_machines + m]

    cdef bint _is_pending(self, Py_ssize_t variant, Py_ssize_t m) noexcept nogil:
        cdef Status status = self._result(variant, m).summary.status
        if status == Status.NEEDS_FLOAT64:
            return not self.rules.single
        return status in (Status.RUNNING, Status.REACHED_MAX_TIME)

    cdef int _list_pending(self) except -1:
        cdef Py_ssize_t m, variant
        self.pending.clear()
        for m in range(self.n_machines):
            for variant in range(self.n_variants):
                if self._is_pending(variant, m):
                    self.pending.push_back(m)
                    break
        return 0

    cdef int _side(self, Py_ssize_t label, Py_ssize_t m) noexcept nogil:
        if self.pairs.empty():
            return self.code[label, m]
        return (label == self.pairs[2 * m]) - (label == self.pairs[2 * m + 1])

    cdef int _list_classes(self, Py_ssize_t m, vector[Py_ssize_t]& classes) except -1 nogil:
        """List the classes in the group of machine `m`."""
        cdef Py_ssize_t label
        if not self.pairs.empty() and not self.is_one_group:
            classes.push_back(self.pairs[2 * m])
            classes.push_back(self.pairs[2 * m + 1])
            return 0
        for label in range(self.n_classes):
            if self.is_one_group or self.code[label, m]:
                classes.push_back(label)
        return 0

    cdef int _train_groups(self, Py_ssize_t seat, int thread) except -1 nogil:
        cdef Py_ssize_t group = self.next_group.fetch_add(1)
        while group < self.n_groups:
            self.team.check(thread)
            self._train_group(group, &self.batches[seat], <KernelMatrix>self.matrices[seat], thread)
            group = self.next_group.fetch_add(1)
        return 0

    cdef int _train_group(
        self, Py_ssize_t group, Batch* batch, KernelMatrix matrix, int thread
    ) except -1 nogil:
        cdef Py_ssize_t* members = &self.pending[group]
        cdef Py_ssize_t n_members = self.pending.size() if self.is_one_group else 1
        cdef vector[Py_ssize_t] classes, chosen
        cdef Py_ssize_t label, row, piece, first, last, variant, i
        if self.team.out_of_time() and self._give_up(members, n_members):
            return 0
        cdef double deadline = fair_deadline(
            self.team.deadline, self.n_groups - group, self.batches.size()
        )
        self._list_classes(members[0], classes)
        batch.rows.clear()
        for label in classes:
            for row in range(self.class_start[label], self.class_start[label + 1]):
                batch.rows.push_back(row)
        matrix.select(everything(batch.rows), everything(batch.rows), thread)
        if batch.rows.size() <= SMALL_PROBLEM:
            matrix.preload(thread)

        cdef Py_ssize_t n_batches = count_pieces(n_members * batch.rows.size(), VARIABLES_PER_BATCH)
        n_batches = min(n_batches, n_members)
        for piece in range(n_batches):
            first, last = piece * n_members // n_batches, (piece + 1) * n_members // n_batches
            for variant in range(self.n_variants):
                chosen.clear()
                for i in range(first, last):
                    if self._is_pending(variant, members[i]):
                        chosen.push_back(members[i])
                if not chosen.empty():
                    batch.rules = self.rules
                    batch.rules.deadline = fair_deadline(
                        deadline, (n_batches - piece) * self.n_variants - variant, 1
                    )
                    self._train_batch(variant, chosen, classes, batch, matrix, thread)
        return 0

    cdef bint _give_up(self, Py_ssize_t* members, Py_ssize_t n_members) noexcept nogil:
        """Leave the machines as they are and return True, unless that would lose a warm start."""
        cdef Py_ssize_t i, variant
        cdef bint is_new = self._result(0, members[0]).summary.status == Status.RUNNING
        if is_new and not self.guesses.empty():
            return False
        for i in range(n_members):
            for variant in range(self.n_variants):
                if self._is_pending(variant, members[i]):
                    self._result(variant, members[i]).summary.status = Status.REACHED_MAX_TIME
        return True

    cdef int _train_batch(
        self, Py_ssize_t variant, vector[Py_ssize_t]& chosen, vector[Py_ssize_t]& classes,
        Batch* batch, KernelMatrix matrix, int thread,
    ) except -1 nogil:
        cdef Result* earlier
        cdef Status status
        cdef size_t i
        allocate(batch, chosen.size(), self.squared)
        for i in range(chosen.size()):
            self._set_bounds(&batch.machines[i], variant, chosen[i], classes)
            read_guess(self._guess(variant, chosen[i]), batch.rows, &batch.machines[i])
        if self.shares_pairs:
            (<PairMatrix>matrix).classes_of_output.clear()
            for i in range(2 * chosen.size()):
                (<PairMatrix>matrix).classes_of_output.push_back(
                    self.pairs[2 * chosen[i // 2] + i % 2]
                )
        start(batch, matrix, thread)
        for i in range(chosen.size()):  # the steps of earlier passes count towards max_iter
            earlier = self._result(variant, chosen[i])
            batch.machines[i].record.progress.n_iter = earlier.summary.n_iter
        solve(batch, matrix, thread)
        for i in range(chosen.size()):
            write_result(&batch.machines[i], batch.rows, self._result(variant, chosen[i]))
            status = self._result(variant, chosen[i]).summary.status
            self.team.advance(status not in (Status.NEEDS_FLOAT64, Status.REACHED_MAX_TIME))
        return 0

    cdef void _set_bounds(
        self, Machine* machine, Py_ssize_t variant, Py_ssize_t m, vector[Py_ssize_t]& classes
    ) noexcept nogil:
        cdef Py_ssize_t label, row, i = 0
        cdef double cost, weight
        cdef int side
        cdef bint has_positive = False, has_negative = False
        for label in classes:
            side = self._side(label, m)
            weight = 1 if self.side_weights is None else self.side_weights[m, <int>(side > 0)]
            for row in range(self.class_start[label], self.class_start[label + 1]):
                cost = weight * self.costs[variant, row] if side and weight else 0
                if self.squared:
                    machine.ridge[i] = 0.5 / cost if cost else 0
                    cost = INFINITY if cost else 0
                machine.bound[i] = side * cost
                has_positive |= machine.bound[i] > 0
                has_negative |= machine.bound[i] < 0
                i += 1
        # A machine with rows on one side only is a constant, which takes an intercept.
        machine.fit_intercept = self.fit_intercept or not (has_positive and has_negative)

    cdef Result* _guess(self, Py_ssize_t variant, Py_ssize_t m) noexcept nogil:
        if self._result(variant, m).summary.status != Status.RUNNING:
            return self._result(variant, m)
        if self.parents[variant] >= 0:
            return self._result(self.parents[variant], m)
        if self.guesses.empty():
            return NULL
        return &self.guesses[m]

    def take_solution(self, Py_ssize_t variant):
        """Return a variant's `Solution`, and free the memory that held it."""
        cdef Py_ssize_t m, n_entries = 0
        for m in range(self.n_machines):
            n_entries += self._result(variant, m).rows.size()
        rows, beta = np.empty(n_entries, np.intc), np.empty(n_entries)
        starts = np.zeros(self.n_machines + 1, np.intp)
        figures, n_iter = np.empty((3, self.n_machines)), np.empty(self.n_machines, np.int64)
        status = np.empty(self.n_machines, np.int8)
        cdef int* row_out = <int*>address_of(rows)
        cdef double* beta_out = <double*>address_of(beta)
        cdef Py_ssize_t[::1] start_out = starts
        cdef double[:, ::1] figure_out = figures
        cdef long long[::1] n_iter_out = n_iter
        cdef signed char[::1] status_out = status
        cdef Result* result
        cdef int thread = self.team.current_thread()
        for m in range(self.n_machines):
            self.team.check(thread)
            result = self._result(variant, m)
            n_entries = result.rows.size()
            memcpy(row_out + start_out[m], result.rows.data(), n_entries * sizeof(int))
            memcpy(beta_out + start_out[m], result.beta.data(), n_entries * sizeof(double))
            start_out[m + 1] = start_out[m] + n_entries
            figure_out[0, m] = result.summary.intercept
            figure_out[1, m] = result.summary.squared_norm
            figure_out[2, m] = result.summary.duality_gap
            n_iter_out[m], status_out[m] = result.summary.n_iter, result.summary.status
            release(result)
        if len(rows) < 2**31:  # or SciPy would widen `rows` to match
            starts = starts.astype(np.intc)
        dual_coef = csr_array((beta, rows, starts), shape=(self.n_machines, self.n_rows))
        return Solution(dual_coef, figures[0], figures[1], n_iter, figures[2], status)


cdef int train_groups(void* trainer, Py_ssize_t seat, int thread) except -1 nogil:
    return (<Trainer>trainer)._train_groups(seat, thread)


cdef void release(Result* result) noexcept nogil:
    cdef Result empty
    result.rows.swap(empty.rows)
    result.beta.swap(empty.beta)


cdef void read_guess(Result* guess, vector[Py_ssize_t]& rows, Machine* machine) noexcept nogil:
    """Copy the entries of `guess` that fall on `rows`. Both are sorted."""
    cdef size_t entry, i = 0
    if guess == NULL:
        return
    for entry in range(guess.rows.size()):
        while i < rows.size() and rows[i] < guess.rows[entry]:
            i += 1
        if i < rows.size() and rows[i] == guess.rows[entry]:
            machine.beta[i] = guess.beta[entry]


cdef int write_result(Machine* machine, vector[Py_ssize_t]& rows, Result* result) except -1 nogil:
    cdef Py_ssize_t i, n_support = 0
    for i in range(machine.size):
        n_support += machine.beta[i] != 0
    result.rows.resize(n_support)
    result.beta.resize(n_support)
    n_support = 0
    for i in range(machine.size):
        if machine.beta[i] != 0:
            result.rows[n_support], result.beta[n_support] = rows[i], machine.beta[i]
            n_support += 1
    result.summary = summarise(machine)
    return 0
