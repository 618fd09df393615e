"""Write a problem's weights as a sum over the rows of its working set, by least squares.

Until Newton's method ends, its weights are a far better model than those of its multipliers. So
a fit that stops early keeps the weights, and reports coefficients that make them, within bounds
or not.
"""

cimport cython

from mlsvm._native.vector cimport copy_into
from mlsvm._solvers.linear.row_loops cimport add_scaled, centre_outputs
from mlsvm._solvers.stopping cimport is_past

import numpy as np

# Each pass reaches directions in which the rows vary less.
cdef double[3] STIFFNESSES = [1e3, 1e7, 1e11]
cdef double CLOSE = 1e-6  # a remainder that is this part of the weights needs no further pass


@cython.final
cdef class Expansion:
    """Call `find`, take its `weights`, and last of all call `replace_working_set`."""

    def __init__(self, Hinges problem, Hessian hessian):
        self.problem, self.design, self.hessian = problem, problem.design, hessian

    cdef int find(self) except -1 nogil:
        """Start from the multipliers, and bring `weights` as near the problem's as may be."""
        cdef Py_ssize_t e, count = self.problem.shares.size()
        copy_into(self.constraints, self.problem.constraints)
        self.coefficients.assign(count, 0)
        self.weights.assign(self.design.n_weights, 0)
        copy_into(self.remainder, self.problem.weights)
        for e in range(self.design.layout.n_outputs):
            self.remainder[self.design.intercept_at(e)] = 0
        cdef const double* remainder = self.remainder.data()
        cdef double goal = CLOSE ** 2 * self.design.penalised_inner(remainder, remainder)

        self.correction.resize(count)
        for e in range(count):
            self.correction[e] = self.problem.costs[e] * self.problem.shares[e]
        self._apply_correction()
        for e in range(3):
            if e > 0 and is_past(self.design.deadline):
                break
            if count > 0 and self.design.penalised_inner(remainder, remainder) > goal:
                self._fit_remainder(STIFFNESSES[e] / self.design.spread)
                self._apply_correction()
        return 0

    cdef int replace_working_set(self) except -1 nogil:
        """Leave the coefficients where the multipliers are read. No solver can go on from there."""
        copy_into(self.problem.constraints, self.constraints)
        copy_into(self.problem.shares, self.coefficients)
        self.problem.costs.assign(self.constraints.size(), 1)
        return 0

    cdef int _fit_remainder(self, double stiffness) except -1 nogil:
        """Find `correction` by ridge regression, whose equations have the form of Newton's."""
        cdef size_t e
        copy_into(self.hessian.curvature.constraints, self.constraints)
        self.hessian.curvature.diagonal.assign(self.constraints.size(), stiffness)
        self.hessian.curvature.coupling.clear()
        self.hessian.damping = 1e-9 * stiffness * self.design.layout.constant ** 2 or 1
        self.hessian.solve_afresh(self.remainder.data(), 1e-3, self.scratch.data())
        self.design.measure(self.constraints, self.scratch.data(), self.correction.data())
        for e in range(self.correction.size()):
            self.correction[e] *= stiffness
        return 0

    cdef int _balance_correction(self) except -1:
        """Make the least change after which each output's coefficients sum to zero."""
        cdef Py_ssize_t e, n_outputs = self.design.layout.n_outputs
        cdef Constraint each
        # The spare last place is for the constraints that have no rival.
        cdef double[:, ::1] links = np.zeros((n_outputs + 1, n_outputs + 1))
        cdef double[::1] sums = np.zeros(n_outputs + 1), shifts = np.zeros(n_outputs + 1)
        cdef Py_ssize_t rival
        for e in range(<Py_ssize_t>self.constraints.size()):
            each = self.constraints[e]
            rival = each.rival if each.rival >= 0 else n_outputs
            links[each.output, rival] += 1
            links[rival, each.output] += 1
            sums[each.output] += each.sign * self.correction[e]
            sums[rival] -= each.sign * self.correction[e]
        laplacian = (np.diag(np.sum(links, axis=1)) - links)[:n_outputs, :n_outputs]
        excesses = np.asarray(sums[:n_outputs])
        if self.problem.sums_to_zero and laplacian.diagonal().all():
            excesses -= excesses.mean()  # what the outputs have in common cancels
        np.asarray(shifts)[:n_outputs] = np.linalg.lstsq(laplacian, excesses, 1e-12)[0]
        for e in range(<Py_ssize_t>self.constraints.size()):
            each = self.constraints[e]
            rival = each.rival if each.rival >= 0 else n_outputs
            self.correction[e] -= each.sign * (shifts[each.output] - shifts[rival])
        return 0

    cdef int _apply_correction(self) except -1 nogil:
        """Add the multiple of `correction` that leaves the least remainder."""
        if self.problem.fit_intercept:
            with gil:
                self._balance_correction()
        self.scratch.assign(self.design.n_weights, 0)
        cdef double* change = self.scratch.data()
        self.design.accumulate(self.constraints, self.correction.data(), change)
        if self.problem.sums_to_zero:
            centre_outputs(&self.design.layout, change)
        cdef double size = self.design.penalised_inner(change, change)
        if not size > 0:
            return 0
        cdef double length = self.design.penalised_inner(change, self.remainder.data()) / size
        add_scaled(self.coefficients.data(), length, self.correction.data(), self.correction.size())
        add_scaled(self.weights.data(), length, change, self.design.n_weights)
        add_scaled(self.remainder.data(), -length, change, self.design.n_weights)
        return 0
