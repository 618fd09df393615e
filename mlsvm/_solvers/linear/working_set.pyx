"""The constraints that have a multiplier, or are violated or nearly so, and their loss.

A separable loss takes one vector loop over them all. Any other is asked row by row.
"""

cimport cython
from libc.math cimport INFINITY

from mlsvm._data.vector_loops cimport add_up, inner
from mlsvm._losses.formulation cimport SCRATCH_PER_CLASS, unequal_costs
from mlsvm._losses.hinge cimport clip, hinge


@cython.final
cdef class WorkingSet:
    def __init__(self, Formulation formulation, n_labels):
        self.formulation, self.n_labels = formulation, n_labels
        self.scratch.resize(SCRATCH_PER_CLASS * n_labels)
        self.starts.assign(1, 0)

    cdef int resize(self, size_t count) except -1 nogil:
        self.constraints.resize(count)
        self.costs.resize(count)
        self.multipliers.resize(count)
        self.errors.resize(count)
        return 0

    cdef int admit(self, Constraint constraint, double cost, double multiplier) except -1 nogil:
        """Add a constraint of a guess, whose error is yet to be found."""
        self.constraints.push_back(constraint)
        self.costs.push_back(cost)
        self.multipliers.push_back(multiplier)
        self.errors.push_back(0)
        return 0

    cdef int hold(self, bint keeps_all) except -1 nogil:
        """Copy the constraints with a multiplier, or all, to `held`. It ends with one of no row."""
        cdef size_t e, n_held = 0
        cdef const Constraint* each
        self.held.resize(self.constraints.size() + 1)
        for e in range(self.constraints.size()):
            each = &self.constraints[e]
            self.held[n_held] = Held(each.row.index, each.output, self.multipliers[e])
            n_held += (self.multipliers[e] > 0) | keeps_all
        self.held[n_held].row = -1
        return 0

    cdef DualRow row_at(self, Py_ssize_t i, const double* errors) noexcept nogil:
        cdef Py_ssize_t first = self.starts[i]
        cdef const double* costs = unequal_costs(self.formulation, &self.costs[first])
        return DualRow(self.starts[i + 1] - first, errors + first, &self.multipliers[first],
                       self.costs[first], costs, self.n_labels, self.scratch.data())

    cdef double total(self) noexcept nogil:
        return add_up(self.multipliers.data(), self.multipliers.size())

    cdef double loss(self) except? -1 nogil:
        cdef double ridge = self.formulation.ridge, top = self.formulation.top, total = 0
        cdef size_t i
        cdef DualRow row
        if self.formulation.is_separable:
            self.terms.resize(self.errors.size())
            for i in range(self.errors.size()):
                self.terms[i] = hinge(self.errors[i], ridge, top)
            return inner(self.costs.data(), self.terms.data(), self.terms.size())
        for i in range(self.starts.size() - 1):
            row = self.row_at(i, self.errors.data())
            total += self.formulation.loss(&row)
        return total

    cdef double conjugate(self) except? -1 nogil:
        cdef double ridge = self.formulation.ridge, total = 0
        cdef size_t i
        cdef DualRow row
        if self.formulation.is_separable:
            self.terms.resize(self.costs.size() if ridge else 0)
            for i in range(self.terms.size()):
                self.terms[i] = self.multipliers[i] / self.costs[i]
            return ridge / 2 * inner(self.multipliers.data(), self.terms.data(), self.terms.size())
        for i in range(self.starts.size() - 1):
            row = self.row_at(i, self.errors.data())
            total += self.formulation.conjugate(&row)
        return total

    cdef double room_to_grow(self) noexcept nogil:
        """Return the largest factor on all multipliers that leaves them feasible."""
        cdef double most = 0
        cdef size_t i
        cdef DualRow row
        if self.formulation.is_separable:
            for i in range(self.costs.size()):
                most = max(most, self.multipliers[i] / self.costs[i])
        else:
            for i in range(self.starts.size() - 1):
                row = self.row_at(i, self.errors.data())
                most = max(most, self.formulation.dual_norm(&row) / row.cost)
        return self.formulation.top / most if most > 0 else INFINITY

    cdef void project(self, double* multipliers) noexcept nogil:
        """Replace any multipliers by the nearest that are feasible."""
        cdef double top = self.formulation.top
        cdef size_t i
        cdef DualRow row
        if self.formulation.is_separable:
            for i in range(self.costs.size()):
                multipliers[i] = clip(multipliers[i], top * self.costs[i])
            return
        for i in range(self.starts.size() - 1):
            row = self.row_at(i, self.errors.data())
            self.formulation.project(&row, multipliers + self.starts[i])

    cdef void smoothed_gradient(
        self, const double* errors, double width, double* out
    ) noexcept nogil:
        """Write the multipliers that suit other errors, as `Formulation` explains."""
        cdef double slope = 1 / width, top = self.formulation.top
        cdef size_t i
        cdef DualRow row
        if self.formulation.is_separable:
            for i in range(self.costs.size()):
                out[i] = self.costs[i] * clip(errors[i] * slope, top)
            return
        for i in range(self.starts.size() - 1):
            row = self.row_at(i, errors)
            self.formulation.smoothed_gradient(&row, width, out + self.starts[i])
