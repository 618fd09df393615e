"""Train pairs whose mapped rows fit in memory: the linear solver, on each pair's own span."""

import numpy as np

cimport cython
from libcpp.algorithm cimport sort
from libcpp.utility cimport pair

from mlsvm._data.rows cimport Row, Rows
from mlsvm._data.vector_loops cimport add_scaled
from mlsvm._kernels.block cimport Block, Selection, TargetMemory, count_from, everything
from mlsvm._kernels.gram cimport Gram
from mlsvm._kernels.span cimport Span
from mlsvm._native.blas cimport Strided
from mlsvm._native.memory cimport Buffer
from mlsvm._native.team cimport Team
from mlsvm._native.vector cimport vector
from mlsvm._solvers.linear.machines cimport MachineQueue, MachineTrainer
from mlsvm._solvers.linear.primal cimport Primal
from mlsvm._solvers.results cimport SparseVector, append, restart

from mlsvm._losses.two_sided import two_class_loss

cdef double OUT_OF_REACH = 1e-5  # of the aim: a sum of kernel values too small to move a score

cdef enum:
    TILE_ROWS = 256  # whose kernel values stay near the core

ctypedef pair[Py_ssize_t, double] Coefficient  # after its landmark


def train_pairs(problem, machines, lists, grams, settings, aim, Team team):
    """Return a `Solution` for one set of costs, in which only these machines are trained.

    `lists` are from `landmarks_of_pairs`. `grams` have the landmarks as their sources, and as their
    targets the landmarks again and the rows of X.
    """
    loss = two_class_loss(problem.strategy.squared, problem.costs.max() == np.inf)
    cdef MachineQueue queue = MachineQueue(problem, len(problem.landmarks.owners), True)
    queue.pending = machines
    trainers = []
    for _ in range(team.n_threads):
        primal = Primal(Rows(np.empty((0, 1))), team, loss, 2, problem.fit_intercept)
        trainers.append(PairTrainer(queue, primal, settings, aim, problem, lists, grams))
    return queue.work_off(trainers, team)


@cython.final
cdef class PairTrainer(MachineTrainer):
    cdef const Py_ssize_t[::1] rows_of_X, starts, listed
    cdef Gram among_landmarks, with_rows
    cdef TargetMemory memory
    cdef Span span
    cdef double least_reached
    cdef vector[Py_ssize_t] landmarks, places
    cdef Buffer tile, reached, features

    def __init__(self, queue, primal, settings, aim, problem, lists, grams):
        super().__init__(queue, primal, settings, aim)
        self.rows_of_X, (self.starts, self.listed) = problem.rows, lists
        self.among_landmarks, self.with_rows = grams
        self.least_reached = OUT_OF_REACH * aim if problem.kernel.takes_distances else -np.inf
        self.span = Span()

    cdef int take_members(self, Py_ssize_t machine) except -1 nogil:
        self._find_span(machine)
        cdef Py_ssize_t i, width = max(self.span.rank, 1)  # without a span, one feature of zero
        if self.span.rank > 0:
            self._find_values(width)
            self.span.map_rows(self.features.data(), self.members.size())
        else:
            self.features.assign(self.members.size(), 0)

        self.problem.source.view.values = <char*>self.features.data()
        self.problem.source.view.n_features = width
        self.problem.source.rows.resize(self.members.size())
        for i in range(<Py_ssize_t>self.members.size()):
            self.problem.source.rows[i] = Row(i * width, width, i)
        count_from(0, self.members.size(), self.places)
        return self.problem.take(self.places.data(), self.places.size(), 1, False)

    cdef int _find_span(self, Py_ssize_t machine) except -1 nogil:
        cdef int i, count = self.starts[machine + 1] - self.starts[machine]
        self.landmarks.clear()
        self.span.rank = 0
        if count == 0:
            return 0
        cdef Selection listed = Selection(&self.listed[self.starts[machine]], count)
        self._fill(self.among_landmarks, listed, listed, self.span.room_for(count))
        self.span.decompose()
        for i in range(self.span.rank):
            self.landmarks.push_back(listed.indices[self.span.pivots[i]])
        return 0

    cdef int _fill(
        self, Gram gram, Selection sources, Selection targets, double* out
    ) except -1 nogil:
        cdef Block block
        block.sources, block.out = sources, Strided(<char*>out, targets.count)
        gram.as_targets(targets, &self.memory, &block.targets, self.problem.thread)
        return gram.fill(block, self.problem.thread)

    cdef int _find_values(self, Py_ssize_t width) except -1 nogil:
        """Fill `features` with kernel values, and merge each side's rows that are out of reach.

        Those are alike, so the first takes all their costs. Among hundreds of classes under a
        narrow kernel, they are most of the rows.
        """
        cdef Py_ssize_t[2] first_unreached
        cdef Py_ssize_t i, j, lane, height = 0, n_kept = 0, n_members = self.members.size()
        cdef double* costs = self.problem.costs.data()
        cdef int* labels = self.problem.labels.data()
        first_unreached[0] = first_unreached[1] = -1
        self.features.clear()
        for i in range(n_members):
            lane = i % TILE_ROWS
            if lane == 0:
                height = min(n_members - i, <Py_ssize_t>TILE_ROWS)
                self._fill_tile(i, height)
            if self.reached[lane] < self.least_reached:
                if first_unreached[labels[i]] >= 0:
                    costs[first_unreached[labels[i]]] += 0 if self.problem.is_hard else costs[i]
                    continue
                first_unreached[labels[i]] = n_kept
            for j in range(width):
                self.features.push_back(self.tile[j * height + lane])
            self.members[n_kept] = self.members[i]
            labels[n_kept], costs[n_kept] = labels[i], costs[i]
            n_kept += 1
        self.members.resize(n_kept)
        self.problem.labels.resize(n_kept)
        self.problem.costs.resize(n_kept)
        return 0

    cdef int _fill_tile(self, Py_ssize_t first, Py_ssize_t height) except -1 nogil:
        """Compute some members' kernel values, landmark by landmark, and each member's sum."""
        cdef Py_ssize_t i, width = self.landmarks.size()
        self.places.resize(height)
        for i in range(height):
            self.places[i] = self.rows_of_X[self.members[first + i]]
        self.tile.resize(height * width)
        self._fill(self.with_rows, everything(self.landmarks), everything(self.places),
                   self.tile.data())
        self.reached.assign(height, 0)
        for i in range(width):
            add_scaled(self.reached.data(), 1, &self.tile[i * height], height)
        return 0

    cdef int write_weights(self, Py_ssize_t machine) except -1 nogil:
        cdef double* weights = self.point.weights.data()
        cdef SparseVector* out = &self.queue.sparse_coef[machine]
        cdef vector[Coefficient] coefficients
        cdef Coefficient each
        cdef Py_ssize_t i
        if self.span.rank > 0:
            self.span.to_coefficients(weights)
        for i in range(self.span.rank):
            coefficients.push_back(Coefficient(self.landmarks[i], weights[i]))
        sort(coefficients.begin(), coefficients.end())
        restart(out, coefficients.size())
        for each in coefficients:
            append(out, each.first, each.second)
        return 0
