"""A point of the dual with its scores, for all rows or for a working set."""

from libc.string cimport memset
from libcpp.algorithm cimport copy

from mlsvm._native.memory cimport padded, scratch
from mlsvm._solvers.joint.row cimport SCRATCH_PER_CLASS
from mlsvm._solvers.joint.row_steps cimport fill_errors

# Nesterov's is 3. More keeps momentum from amplifying the noise of random sweeps.
cdef double DAMPING = 7


cdef class Iterate:
    """Multipliers, and all that is linear in them, in one vector that momentum can move.

    Attributes
    ----------
    scores : (n_classes, stride)
        ``K @ T``, without the intercept.
    multipliers : (n_rows, n_classes)
    imbalance, intercept : (n_classes,)
        The sums of T's columns, and b.
    leanings : (n_rows,)
        How far each row lies from the mean row m along m, in the kernel's space: ``(x - m) . m``.
    """

    cdef int allocate(self, Rule rule, Py_ssize_t n_rows) except -1 nogil:
        """Make room for `n_rows`, and start from zero."""
        cdef Py_ssize_t k = rule.n_classes
        self.rule, self.n_rows = rule, n_rows
        self.stride = padded(n_rows) | 8  # an odd number of cache lines spreads over the cache
        self.labels.resize(n_rows)
        self.costs.resize(n_rows)
        self.leanings.resize(n_rows)
        self.errors.resize(k)
        self.row_scratch.resize(SCRATCH_PER_CLASS * k)

        self.n_values = k * (self.stride + n_rows + 2)
        self.scores = <double*>scratch(self.memory, self.n_values * sizeof(double))
        self.multipliers = self.scores + k * self.stride
        self.imbalance = self.multipliers + k * n_rows
        self.intercept = self.imbalance + k
        memset(self.scores, 0, self.n_values * sizeof(double))
        return 0

    cdef Row view_row(self, Py_ssize_t i, double imbalance_weight) noexcept nogil:
        """Return a row for its step, with a multiple of the imbalance added to its scores."""
        cdef Py_ssize_t c, k = self.rule.n_classes
        cdef double* errors = self.errors.data()
        self.read_scores(i, errors)
        for c in range(k):
            errors[c] += self.intercept[c] + imbalance_weight * self.imbalance[c]
        fill_errors(&self.rule, errors, self.labels[i], errors)
        return Row(k, errors, self.multipliers + i * k, self.costs[i], self.row_scratch.data())

    cdef void read_scores(self, Py_ssize_t i, double* scores) noexcept nogil:
        cdef Py_ssize_t c
        for c in range(self.rule.n_classes):
            scores[c] = self.scores[c * self.stride + i]

    cdef double largest_imbalance(self) noexcept nogil:
        cdef Py_ssize_t c
        cdef double largest = 0
        for c in range(self.rule.n_classes):
            largest = max(largest, abs(self.imbalance[c]))
        return largest

    cdef void stop_momentum(self) noexcept nogil:
        self.previous.clear()

    cdef int push(self) except -1 nogil:
        """Carry on in the direction of the last sweep, as in Nesterov's method.

        This may leave the bounds; the next sweep returns to them. The momentum is dropped when a
        sweep has pulled against it.
        """
        if self.previous.empty():
            self.previous.assign(self.scores, self.scores + self.n_values)
            self.last_push.assign(self.n_rows * self.rule.n_classes, 0)
            self.n_pushes = 0
        cdef Py_ssize_t j, first = self.multipliers - self.scores
        cdef double* previous = self.previous.data()
        cdef double* last_push = self.last_push.data()
        cdef double move, agreement = 0
        for j in range(self.n_rows * self.rule.n_classes):
            move = self.multipliers[j] - previous[first + j]
            if move != 0:
                agreement += move * (move - last_push[j])
        if agreement < 0:
            self.n_pushes = 0
        cdef double factor = self.n_pushes / (self.n_pushes + DAMPING)
        self.n_pushes += 1

        for j in range(self.n_rows * self.rule.n_classes):
            last_push[j] = factor * (self.multipliers[j] - previous[first + j])
        for j in range(self.n_values):
            move = self.scores[j] - previous[j]
            previous[j] = self.scores[j]
            self.scores[j] += factor * move
        return 0

    cdef void move_intercept(self, double rate) noexcept nogil:
        """Add a multiple of the imbalance. Momentum leaves this out, or it would oscillate."""
        cdef Py_ssize_t c, first = self.intercept - self.scores
        for c in range(self.rule.n_classes):
            self.intercept[c] += rate * self.imbalance[c]
            if not self.previous.empty():
                self.previous[first + c] += rate * self.imbalance[c]

    cdef void go_back(self) noexcept nogil:
        """Undo any push, and all since, so as to be within the bounds."""
        copy(self.previous.begin(), self.previous.end(), self.scores)
