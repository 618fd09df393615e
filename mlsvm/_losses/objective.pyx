"""A formulation's row methods, applied to whole arrays."""

import numpy as np

cimport cython
from libc.math cimport INFINITY

from mlsvm._losses.formulation cimport (
    SCRATCH_PER_CLASS, DualRow, Formulation, Leeway, is_hard, whole_row,
)
from mlsvm._losses.hinge cimport stretch_for
from mlsvm._native.vector cimport vector


@cython.final
cdef class Objective:
    """A formulation on rows with these labels and costs. A row of no cost has no multipliers.

    Scores, errors, multipliers and coefficients all have shape (n_rows, n_classes).
    """

    cdef readonly Formulation formulation
    cdef readonly object labels, costs
    cdef readonly Py_ssize_t n_classes
    cdef const Py_ssize_t[::1] label_of
    cdef const double[::1] cost_of
    cdef vector[double] scratch

    def __init__(self, Formulation formulation, labels, costs, n_classes):
        self.formulation, self.n_classes = formulation, n_classes
        self.label_of = self.labels = labels
        self.cost_of = self.costs = costs
        self.scratch.resize(SCRATCH_PER_CLASS * n_classes)

    def __getitem__(self, rows):
        return Objective(self.formulation, self.labels[rows], self.costs[rows], self.n_classes)

    cdef DualRow _row(self, Py_ssize_t i, const double* errors, const double* multipliers):
        return whole_row(self.formulation, self.n_classes, self.label_of[i], self.cost_of[i],
                         errors, multipliers, self.scratch.data())

    def errors(self, scores):
        """Return the margin errors, which are negative beyond the margin."""
        cdef double[:, ::1] out = np.array(scores, order="C")
        for i in range(out.shape[0]):
            self.formulation.fill_errors(&out[i, 0], self.n_classes, self.label_of[i], &out[i, 0])
        return out.base

    def coefficients(self, multipliers):
        """Return T, whose rows sum to zero."""
        cdef double[:, ::1] out = np.array(multipliers, order="C")
        for i in range(out.shape[0]):
            self.formulation.fill_coefficients(
                &out[i, 0], self.n_classes, self.label_of[i], &out[i, 0]
            )
        return out.base

    def multipliers(self, coefficients):
        """Invert `coefficients`."""
        own = np.arange(len(self.labels)), self.labels
        multipliers = -coefficients
        if self.formulation.sums_to_zero:
            multipliers += coefficients[own][:, None]
        multipliers[own] = 0
        return multipliers

    def bounds(self):
        """Return the greatest dual norm that each row may have."""
        return np.where(self.costs > 0, self.formulation.top, 0) * self.costs

    def weights(self):
        """Return what broadcasts to each multiplier's factor on its row's cost."""
        matrix = self.formulation.cost_matrix
        return np.ones((1, self.n_classes)) if matrix is None else matrix[self.labels]

    def ceilings(self):
        """Return what broadcasts to the greatest value that each multiplier may have."""
        costs = self.costs[:, None]
        if self.formulation.cost_matrix is not None:
            costs = costs * self.weights()
        return np.where(costs > 0, self.formulation.top, 0) * costs

    def dual_norms(self, const double[:, ::1] multipliers):
        cdef double[::1] norms = np.empty(len(multipliers))
        cdef DualRow row
        for i in range(multipliers.shape[0]):
            row = self._row(i, NULL, &multipliers[i, 0])
            norms[i] = self.formulation.dual_norm(&row) if row.cost else 0
        return norms.base

    def feasible(self, multipliers):
        """Return nearby multipliers that are within each row's bounds."""
        multipliers = np.ascontiguousarray(np.clip(multipliers, 0, self.ceilings()))
        if self.formulation.is_separable:  # a norm's rounding must not take any off its ceiling
            return multipliers
        norms, bounds = self.dual_norms(multipliers), self.bounds()
        over = norms > bounds
        multipliers[over] *= (bounds[over] / norms[over])[:, None]
        return multipliers

    def primal(self, const double[:, ::1] errors, double squared_norm):
        """Return the primal objective, of the model scaled up to meet any hard margin."""
        cdef double worst, total = squared_norm / 2
        cdef DualRow row
        if is_hard(self.formulation):
            worst = errors.base[self.costs > 0].max()
            stretch = stretch_for(worst, self.formulation.margin(self.n_classes))
            return total * stretch**2 if stretch < INFINITY else INFINITY
        for i in range(errors.shape[0]):
            row = self._row(i, &errors[i, 0], NULL)
            total += self.formulation.loss(&row) if row.cost else 0
        return total

    def dual(self, const double[:, ::1] multipliers, double squared_norm):
        """Return the dual objective of feasible multipliers, whose ``|W|^2`` is given."""
        cdef double total = self.formulation.margin(self.n_classes) * np.sum(multipliers)
        cdef DualRow row
        for i in range(multipliers.shape[0]):
            row = self._row(i, NULL, &multipliers[i, 0])
            total -= self.formulation.conjugate(&row) if row.cost else 0
        return total - squared_norm / 2

    def steps(self, const double[:, ::1] multipliers, const double[:, ::1] errors, curvature):
        """Return each row's best multipliers if it alone moved, and its violation as it is."""
        cdef double[:, ::1] stepped = np.zeros_like(multipliers)
        violations = np.zeros(len(multipliers))
        cdef DualRow row
        for i in range(multipliers.shape[0]):
            row = self._row(i, &errors[i, 0], &multipliers[i, 0])
            self.formulation.step(&row, curvature, &stepped[i, 0])
            violations[i] = self.formulation.violation(&row)
        return stepped.base, violations

    def limit_intercepts(
        self, const double[:, ::1] multipliers, const double[:, ::1] errors, double noise,
        double[:, ::1] room,
    ):
        """Narrow the `room` of a `Leeway`."""
        cdef Leeway leeway = Leeway(&room[0, 0], len(room), noise)
        cdef DualRow row
        for i in range(multipliers.shape[0]):
            row = self._row(i, &errors[i, 0], &multipliers[i, 0])
            if row.cost:
                self.formulation.limit_intercepts(&row, self.label_of[i], &leeway)
