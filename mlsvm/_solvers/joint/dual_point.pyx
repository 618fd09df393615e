"""A point of the dual with its scores, for all rows or for a working set."""

from libcpp.algorithm cimport copy

from mlsvm._losses.formulation cimport SCRATCH_PER_CLASS, whole_row


cdef class DualPoint:
    """Multipliers, and all that is linear in them, in one vector that momentum can move.

    Attributes
    ----------
    multipliers : (n_rows, n_classes)
    scores : (n_classes, stride)
        ``K @ T``, without the intercept.
    imbalance, intercept : (n_classes,)
        The sums of T's columns, and b.
    projections : (n_rows,)
        How far each row lies from the mean row m along m, in the kernel's space: ``(x - m) . m``.
    """

    def __init__(self):
        self.momentum = Momentum()

    cdef int lay_out(self, double* memory, Py_ssize_t n_rows, Py_ssize_t n_classes) except -1 nogil:
        """Take memory of `count_values` for the vector."""
        self.n_rows, self.n_classes, self.stride = n_rows, n_classes, stride_for(n_rows)
        self.multipliers = memory
        self.scores = self.multipliers + n_classes * padded(n_rows)
        self.imbalance = self.scores + n_classes * self.stride
        self.intercept = self.imbalance + n_classes
        self.labels.resize(n_rows)
        self.costs.resize(n_rows)
        self.projections.resize(n_rows)
        self.errors.resize(n_classes)
        self.row_scratch.resize(SCRATCH_PER_CLASS * n_classes)
        return 0

    cdef DualRow view_row(self, Py_ssize_t i, double imbalance_weight) noexcept nogil:
        """Return a row for its step, with a multiple of the imbalance added to its scores."""
        cdef Py_ssize_t c, k = self.n_classes
        cdef double* errors = self.errors.data()
        self.read_scores(i, errors)
        for c in range(k):
            errors[c] += self.intercept[c] + imbalance_weight * self.imbalance[c]
        self.formulation.fill_errors(errors, k, self.labels[i], errors)
        return whole_row(self.formulation, k, self.labels[i], self.costs[i], errors,
                         self.multipliers + i * k, self.row_scratch.data())

    cdef void read_scores(self, Py_ssize_t i, double* scores) noexcept nogil:
        cdef Py_ssize_t c
        for c in range(self.n_classes):
            scores[c] = self.scores[c * self.stride + i]

    cdef double largest_imbalance(self) noexcept nogil:
        cdef Py_ssize_t c
        cdef double largest = 0
        for c in range(self.n_classes):
            largest = max(largest, abs(self.imbalance[c]))
        return largest

    cdef int push(self) except -1 nogil:
        """Carry on in the direction of the last sweep. The next returns within the bounds."""
        cdef Py_ssize_t size = count_values(self.n_rows, self.n_classes)
        return self.momentum.push(self.multipliers, size, self.n_rows * self.n_classes)

    cdef void move_intercept(self, double rate) noexcept nogil:
        """Add a multiple of the imbalance. Momentum leaves this out, or it would oscillate."""
        cdef Py_ssize_t c, first = self.intercept - self.multipliers
        cdef double* previous = self.momentum.previous.data()
        for c in range(self.n_classes):
            self.intercept[c] += rate * self.imbalance[c]
            if not self.momentum.previous.empty():
                previous[first + c] += rate * self.imbalance[c]

    cdef void go_back(self) noexcept nogil:
        """Undo any push, and all since, so as to be within the bounds."""
        copy(self.momentum.previous.begin(), self.momentum.previous.end(), self.multipliers)
