"""Write a problem's weights as a sum over the rows of its working set, by least squares.

Until Newton's method ends, its weights are a far better model than those of its multipliers. So
a fit that stops early keeps the weights, and reports coefficients that make them, within bounds
or not.
"""

import numpy as np

from mlsvm._data.vector_loops cimport add_scaled, scale
from mlsvm._native.memory cimport Buffer
from mlsvm._native.vector cimport copy_into, vector
from mlsvm._solvers.linear.design cimport Constraint, intercept_at
from mlsvm._solvers.linear.primal cimport Primal
from mlsvm._solvers.stopping cimport is_past

from mlsvm._losses.class_graph import potential

# Of each ridge regression in turn, which reaches directions in which the rows vary ever less.
cdef double[3] STIFFNESSES = [1e3, 1e7, 1e11]
cdef double ACCURACY = 1e-3  # of each; the next makes up for it
cdef double CLOSE = 1e-6  # a remainder that is this part of the weights needs no further pass

cdef cppclass DualFit:
    vector[Constraint] constraints
    Buffer coefficients, correction  # for each constraint
    Buffer weights, remainder, change  # for each weight; the first are the coefficients'


cdef int fit_dual(Iterate point, Hessian hessian, double dual, Admission admission) except -1 nogil:
    """Leave the coefficients in place of the multipliers. No method can go on from there."""
    cdef DualFit fit
    cdef Py_ssize_t i, count = point.working.constraints.size()
    copy_into(fit.constraints, point.working.constraints)
    copy_into(fit.correction, point.working.multipliers)
    copy_into(fit.remainder, point.weights)
    fit.coefficients.resize(count)
    fit.weights.resize(point.weights.size())
    for i in range(point.problem.layout.n_outputs):
        fit.remainder[intercept_at(point.problem, i)] = 0
    cdef double stiffness, goal = CLOSE**2 * 2 * point.penalty()
    cdef const double* remainder = fit.remainder.data()

    apply_correction(&fit, point.problem)
    for i in range(3 if count else 0):
        if i > 0 and is_past(hessian.deadline):
            break
        if point.problem.penalised_inner(remainder, remainder) > goal:
            stiffness = STIFFNESSES[i] / point.problem.spread
            copy_into(hessian.curvature.constraints, fit.constraints)
            hessian.curvature.diagonal.assign(count, stiffness)
            hessian.curvature.coupling.clear()
            hessian.set_damping(stiffness, 0)
            hessian.solve_afresh(remainder, ACCURACY, fit.change.data())
            point.problem.measure(fit.constraints, fit.change.data(), fit.correction.data())
            scale(fit.correction.data(), stiffness, count)
            apply_correction(&fit, point.problem)

    point.adopt(fit.weights)
    point.measure_gap(dual, admission)
    point.working.constraints.swap(fit.constraints)
    point.working.multipliers.swap(fit.coefficients)
    return 0


cdef int apply_correction(DualFit* fit, Primal problem) except -1 nogil:
    """Add the multiple of `correction` that leaves the least remainder."""
    if problem.fit_intercept:
        with gil:
            balance_correction(fit, problem)
    fit.change.assign(problem.layout.size, 0)
    cdef double* change = fit.change.data()
    problem.accumulate(fit.constraints, fit.correction.data(), change)
    problem.restrict(change)
    cdef double size = problem.penalised_inner(change, change)
    if not size > 0:
        return 0
    cdef double length = problem.penalised_inner(change, fit.remainder.data()) / size
    add_scaled(fit.coefficients.data(), length, fit.correction.data(), fit.correction.size())
    add_scaled(fit.weights.data(), length, change, problem.layout.size)
    add_scaled(fit.remainder.data(), -length, change, problem.layout.size)
    return 0


cdef int balance_correction(DualFit* fit, Primal problem) except -1:
    """Make the least change after which each output's coefficients sum to zero."""
    cdef Py_ssize_t e, size = problem.layout.n_outputs + 1  # the first place is for no rival
    cdef double[:, ::1] edges = np.zeros((size, size))
    cdef double[::1] sums = np.zeros(size)
    cdef Constraint each
    for e in range(<Py_ssize_t>fit.constraints.size()):
        each = fit.constraints[e]
        edges[each.output + 1, each.rival + 1] += 1
        sums[each.output + 1] += each.sign * fit.correction[e]
        sums[each.rival + 1] -= each.sign * fit.correction[e]
    if problem.formulation.sums_to_zero and edges.base[1:, 0].all():
        sums.base[1:] += sums[0] / (size - 1)  # what the outputs have in common cancels
        sums[0] = 0
    cdef double[::1] heights = potential(edges.base, sums.base)
    for e in range(<Py_ssize_t>fit.constraints.size()):
        each = fit.constraints[e]
        fit.correction[e] -= each.sign * (heights[each.output + 1] - heights[each.rival + 1])
    return 0
