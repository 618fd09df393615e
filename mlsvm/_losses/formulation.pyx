"""The joint problems and their duals.

With scores ``f_c(x) = w_c . phi(x) + b_c``, each minimises ``|W|^2 / 2 + sum_i C_i loss(z_i)``. Row
i, of class y, has a margin error z_c and a multiplier a_c >= 0 for each wrong class c::

    z_c = 1 - f_y + f_c,    or if the scores must sum to zero,    z_c = 1 / (k - 1) + f_c

The dual maximises ``margin * sum(a) - |W|^2 / 2``, less the conjugate of each row's loss. There
``w_c = sum_i T_ic phi(x_i)``, and T, the coefficients, is linear in a. An intercept adds the
constraint that each column of T sums to zero.

A cost matrix multiplies the loss of z_c by its entry (y, c), so each multiplier has a cost of its
own. An entry of zero leaves that error out.
"""

from copy import copy
from functools import partial

import numpy as np

from libc.math cimport INFINITY

from mlsvm._losses.hinge cimport clip, hinge
from mlsvm._native.buffers cimport address_of


cdef class Formulation:
    """A row pays the sum of its hinges. A subclass overrides the row methods to pay otherwise.

    Attributes
    ----------
    ridge, top : float
        The loss of a row with one error, as in `hinge.pxd`.
    smooth_width : float
        The ridge, but a subclass whose loss has corners, as a maximum does, must make it 0.
    sums_to_zero : bool
        Whether the scores must, and so have errors of their own, not differences.
    is_separable : bool
        Whether the loss is just that sum. If so, the linear solvers ask a row for no more than its
        step, violation and gap, so a subclass must make it False.
    takes_maximum : bool
        Whether only a row's highest errors can have multipliers, which makes Newton's steps dearer.
    has_proximal_step : bool
        Whether `project` and `smoothed_gradient` give exactly what they describe. If not, the
        linear solvers do without momentum and without anchors, and are slower.
    cost_matrix : ndarray of shape (n_classes, n_classes) or None
        The row methods see it only through `cost_at` and `weight_at`.
    """

    def __cinit__(self, *arguments, **keywords):
        self.arguments = arguments, keywords

    def __reduce__(self):
        """Any subclass can be sent to a cluster, by the arguments that built it."""
        return partial(type(self), **self.arguments[1]), self.arguments[0], self.cost_matrix

    def __setstate__(self, cost_matrix):
        self.cost_matrix = np.array(cost_matrix, float, order="C")
        self.factors = <const double*>address_of(self.cost_matrix)

    def __init__(self, ridge=0, top=1, sums_to_zero=False):
        self.ridge, self.top, self.sums_to_zero = ridge, top, sums_to_zero
        self.smooth_width = ridge
        self.is_separable = self.has_proximal_step = True

    def with_cost_matrix(self, cost_matrix):
        """Return a copy with these factors on the costs."""
        weighted = copy(self)
        weighted.__setstate__(cost_matrix)
        return weighted

    def simplest_form(self, n_classes, is_hard):
        """Return the same loss as a sum of hinges, where it is one. It may lack the cost matrix.

        Override this unless a row with one error pays the hinge of `ridge` and `top`.
        """
        if is_hard:
            return Formulation(0, INFINITY, self.sums_to_zero)
        return Formulation(self.ridge, self.top, self.sums_to_zero) if n_classes == 2 else self

    @property
    def is_hard(self):
        return is_hard(self)

    def margin(self, n_classes):
        """Return the margin error of a model whose scores are all zero."""
        return margin_of(self, n_classes)

    cdef void fill_errors(
        self, const double* scores, Py_ssize_t n_classes, Py_ssize_t label, double* out
    ) noexcept nogil:
        """Turn a row's scores for all classes into margin errors, in place or not."""
        cdef Py_ssize_t c
        cdef double origin = scores[label]
        if self.sums_to_zero:  # the mean is zero but for rounding, which must not build up
            origin = total_of(scores, n_classes) / n_classes
        cdef double offset = margin_of(self, n_classes) - origin
        for c in range(n_classes):
            out[c] = scores[c] + offset if factor_of(self, n_classes, label, c) else -INFINITY
        out[label] = -INFINITY

    cdef void fill_coefficients(
        self, const double* multipliers, Py_ssize_t n_classes, Py_ssize_t label, double* out
    ) noexcept nogil:
        """Turn a row's multipliers for all classes, or their changes, into T's, in place or not."""
        cdef Py_ssize_t c
        cdef double total = total_of(multipliers, n_classes)
        cdef double offset = total / n_classes if self.sums_to_zero else 0
        for c in range(n_classes):
            out[c] = offset - multipliers[c]
        if not self.sums_to_zero:
            out[label] = total

    # The row methods.

    cdef double loss(self, const DualRow* row) noexcept nogil:
        """Return the row's cost times the loss of its errors."""
        cdef Py_ssize_t c
        cdef double total = 0
        for c in range(row.count):
            total += weight_at(row, c) * hinge(row.errors[c], self.ridge, self.top)
        return row.cost * total

    cdef double conjugate(self, const DualRow* row) noexcept nogil:
        """Return what feasible multipliers take from the dual: the most of ``a . z - loss(z)``."""
        cdef Py_ssize_t c
        cdef double squares = 0
        for c in range(row.count):
            squares += row.multipliers[c] * row.multipliers[c] / weight_at(row, c)
        return self.ridge / row.cost * squares / 2

    cdef double dual_norm(self, const DualRow* row) noexcept nogil:
        """Return the size of the multipliers, which are feasible up to ``cost * top``."""
        cdef Py_ssize_t c
        cdef double highest = 0
        for c in range(row.count):
            highest = max(highest, row.multipliers[c] / weight_at(row, c))
        return highest

    cdef void project(self, const DualRow* row, double* multipliers) noexcept nogil:
        """Replace any multipliers by the nearest that are feasible, by ``sum(d^2 / costs)``."""
        cdef Py_ssize_t c
        for c in range(row.count):
            multipliers[c] = clip(multipliers[c], self.top * cost_at(row, c))

    cdef void step(self, const DualRow* row, double curvature, double* out) noexcept nogil:
        """Write the multipliers that maximise the dual. The curvature is the row's K_ii, above 0.

        Changing them by d lowers error c by ``curvature * (d_c + sum(d))``. If the scores sum to
        zero, that is ``curvature * (d_c - sum(d) / n_classes)``.
        """
        cdef Py_ssize_t c, n_free, n_full, last_n_free = -1, last_n_full = -1
        cdef double* targets = row.scratch
        cdef double* couplings = row.scratch + row.count
        cdef double ridge = self.ridge / row.cost, size = 1 / (curvature + ridge)
        cdef double coupling = curvature / (-row.n_classes if self.sums_to_zero else 1)
        for c in range(row.count):
            if row.costs != NULL:
                ridge = self.ridge / row.costs[c]
                size = 1 / (curvature + ridge)
            targets[c] = row.multipliers[c] + size * (row.errors[c] - ridge * row.multipliers[c])
            couplings[c] = size * coupling

        # Now a = clip(target - coupling * t), where t = sum(d). That equation for t is monotone
        # and piecewise linear, so Newton's method ends once a step stays within a piece.
        cdef Bracket t = Bracket(0, -INFINITY, INFINITY)
        cdef double excess, slope, value, top
        cdef bint is_free
        while is_inside(&t):
            excess, slope, n_free, n_full = -t.point, 1, 0, 0
            for c in range(row.count):
                value, top = targets[c] - couplings[c] * t.point, self.top * cost_at(row, c)
                is_free = (value > 0) & (value < top)
                n_free, n_full = n_free + is_free, n_full + (value >= top)
                slope += is_free * couplings[c]
                out[c] = clip(value, top)
                excess += out[c] - row.multipliers[c]
            if n_free == last_n_free and n_full == last_n_full:
                return
            if t.point + excess / slope == t.point:
                return
            last_n_free, last_n_full = n_free, n_full
            if not narrow(&t, excess, excess / slope):
                last_n_free = -1  # a bisection proves nothing by staying within a piece

    cdef double violation(self, const DualRow* row) noexcept nogil:
        """Return the largest violation of the KKT conditions, in the units of the errors."""
        cdef Py_ssize_t c
        cdef double ridge = self.ridge / row.cost, gradient, worst = 0
        for c in range(row.count):
            gradient = row.errors[c] - ridge * row.multipliers[c] / weight_at(row, c)
            worst = max(worst, gradient if row.multipliers[c] < self.top * cost_at(row, c) else 0)
            worst = max(worst, -gradient if row.multipliers[c] > 0 else 0)
        return worst

    cdef double gap(self, const DualRow* row, double violation) noexcept nogil:
        """Return the row's part of the duality gap. An estimate from its violation will do."""
        cdef Py_ssize_t c
        cdef double gap = self.loss(row) + self.conjugate(row)
        for c in range(row.count):
            gap -= row.multipliers[c] * row.errors[c] if row.multipliers[c] else 0
        return gap

    cdef double slack(self, const DualRow* row) noexcept nogil:
        """Return roughly how far the errors of a row without violation may move, and leave none."""
        cdef double error, slack = INFINITY
        cdef double knee = self.ridge * self.top if self.top < INFINITY else INFINITY
        for error in row.errors[:row.count]:
            slack = min(slack, max(-error, error - knee))
        return max(slack, 0)

    cdef void smoothed_gradient(self, const DualRow* row, double width, double* out) noexcept nogil:
        """Write the feasible a that maximises ``a . z - conjugate(a) - t sum(a^2 / costs) / 2``.

        Here ``t = width - smooth_width``. That is the gradient of the loss, with its corners
        rounded off over a `width` of errors. At `smooth_width` it must be the loss's own.
        """
        cdef Py_ssize_t c
        for c in range(row.count):
            out[c] = cost_at(row, c) * clip(row.errors[c] / width, self.top)

    cdef void smoothed_hessian(
        self, const DualRow* row, double width, double* diagonal, double* coupling
    ) noexcept nogil:
        """Write that gradient's derivative as ``diag(diagonal) - outer(coupling, coupling)``.

        The row's multipliers are the gradient at its errors. Where the diagonal is zero, so is the
        coupling taken to be.
        """
        cdef Py_ssize_t c
        cdef double cost
        for c in range(row.count):
            cost = cost_at(row, c)
            diagonal[c] = cost / width * (0 < row.multipliers[c] < self.top * cost)
            coupling[c] = 0

    cdef void limit_intercepts(
        self, const DualRow* row, Py_ssize_t label, Leeway* leeway
    ) noexcept nogil:
        """Narrow the leeway to what keeps the multipliers optimal. The row has all classes."""
        cdef Py_ssize_t c, reference = row.n_classes if self.sums_to_zero else label
        for c in range(row.count):
            if not has_multiplier(row, c, leeway.noise):
                limit(leeway, reference, c, -row.errors[c])
            elif row.multipliers[c] >= NEARLY_ALL * self.top * cost_at(row, c):
                limit(leeway, c, reference, row.errors[c] - self.ridge * self.top)
            else:
                limit(leeway, reference, c, 0)
                limit(leeway, c, reference, 0)
