"""Train one joint machine: pose it, solve it, and read off its `Solution`."""

import numpy as np
from scipy.sparse import csr_array

from mlsvm._data.rows cimport Row
from mlsvm._losses.formulation cimport factor_of
from mlsvm._native.team cimport Team
from mlsvm._native.vector cimport vector
from mlsvm._solvers.linear.design cimport Constraint, intercept_at, row_end
from mlsvm._solvers.linear.iterate cimport Iterate
from mlsvm._solvers.linear.primal cimport Primal
from mlsvm._solvers.linear.solver cimport LinearSolver
from mlsvm._solvers.linear.working_set cimport WorkingSet
from mlsvm._solvers.results cimport SparseVector, append, to_csr
from mlsvm._solvers.stopping cimport Status

from mlsvm._losses.free import FreeMultipliers
from mlsvm._losses.intercepts import central_shift
from mlsvm._solvers.linear.many_class import ManyClassIterate, ManyClassSweeper
from mlsvm._solvers.problem import Solution


def train_joint(rows, fit_intercept, settings, aim, Team team, objective, guess):
    """Return the `Solution`, going on from any feasible multipliers."""
    cdef const Py_ssize_t[::1] members = np.flatnonzero(objective.costs)
    n_rows, k, objective = len(objective.costs), objective.n_classes, objective[members.base]
    cdef const Py_ssize_t[::1] labels = objective.labels
    cdef const double[::1] costs = objective.costs
    cdef Primal problem = Primal(rows, team, objective.formulation, k, fit_intercept)
    problem.take(&members[0], len(members), k, False)
    problem.labels.assign(&labels[0], &labels[0] + len(members))
    problem.costs.assign(&costs[0], &costs[0] + len(members))
    problem.survey()

    cdef Iterate point = ManyClassIterate(problem)
    point.reset()
    if guess is not None:
        admit_guess(point.working, problem, guess, members)
        if fit_intercept:
            guess_intercepts(point, objective, guess[members.base])
    cdef LinearSolver solver = LinearSolver(point, ManyClassSweeper(point), settings, aim)
    cdef Status status
    with nogil:
        status = solver.solve(0, team.deadline)
    team.advance(status != Status.REACHED_MAX_TIME)

    weights = np.asarray(<double[:problem.layout.size]>point.weights.data())
    order = "F" if problem.size.is_sparse else "C"
    coef = weights.reshape(k, -1, order=order)[:, :problem.view.n_features].copy("K")
    intercept = np.array([problem.intercept(point.weights.data(), c) for c in range(k)])
    if fit_intercept and status == Status.CONVERGED:
        scores = np.asarray(<double[:len(members), :k]>point.scores.data())
        intercept += central_shift(objective, read_multipliers(point.working, len(members)), scores)
    solution = Solution.of_joint(
        read_coefficients(point.working, problem, members, n_rows), intercept - intercept.mean(),
        np.einsum("ij,ij->i", coef, coef), solver.n_iter, point.gap, status,
    )
    solution.coef = coef
    return solution


cdef admit_guess(
    WorkingSet working, Primal problem, const double[:, ::1] guess, const Py_ssize_t[::1] members
):
    cdef Py_ssize_t i, c
    cdef int rival
    cdef double factor
    for i in range(len(members)):
        rival = -1 if problem.formulation.sums_to_zero else problem.labels[i]
        for c in range(problem.n_labels):
            if guess[members[i], c] > 0:
                factor = factor_of(problem.formulation, problem.n_labels, problem.labels[i], c)
                working.admit(Constraint(problem.rows[i], c, rival, -1), problem.costs[i] * factor,
                              guess[members[i], c])
        if <Py_ssize_t>working.constraints.size() > working.starts.back():
            working.starts.push_back(working.constraints.size())


cdef guess_intercepts(Iterate point, objective, multipliers):
    """Set the intercepts that suit the guess's free multipliers. Sweeps find them only slowly."""
    cdef Primal problem = point.problem
    cdef Py_ssize_t c, k = problem.n_labels
    cdef vector[Row] rows
    support = np.flatnonzero(multipliers.any(axis=1))
    if len(support) == 0:
        return
    for i in support.tolist():
        rows.push_back(problem.rows[i])
    with nogil:
        point.combine(point.dual_weights)
        point.adopt(point.dual_weights)
        point.score(rows)
    objective = objective[support]
    errors = objective.errors(np.asarray(<double[:rows.size(), :k]>point.scores.data()))
    intercepts = FreeMultipliers(objective, multipliers[support]).intercept_shift(errors)
    for c in range(k):
        point.weights[intercept_at(problem, c)] = intercepts[c] / problem.view.constant


cdef read_multipliers(WorkingSet working, Py_ssize_t n_rows):
    cdef Py_ssize_t e, count = working.constraints.size()
    cdef double[::1] values = np.empty(count)
    cdef Py_ssize_t[::1] classes = np.empty(count, np.intp), ends = np.zeros(n_rows + 1, np.intp)
    for e in range(count):
        values[e], classes[e] = working.multipliers[e], working.constraints[e].output
        ends[working.constraints[e].row.index + 1] += 1
    return csr_array((values.base, classes.base, np.cumsum(ends)), (n_rows, working.n_labels))


cdef read_coefficients(
    WorkingSet working, Primal problem, const Py_ssize_t[::1] members, Py_ssize_t n_rows
):
    cdef const Constraint* constraints = working.constraints.data()
    cdef Py_ssize_t i, c, first, stop = 0, count = working.constraints.size(), k = problem.n_labels
    cdef vector[double] row
    cdef vector[SparseVector] outputs
    outputs.resize(k)
    while stop < count:
        first, stop, i = stop, row_end(constraints, stop, count), constraints[stop].row.index
        row.assign(k, 0)
        for c in range(first, stop):
            row[constraints[c].output] = working.multipliers[c]
        problem.formulation.fill_coefficients(row.data(), k, problem.labels[i], row.data())
        for c in range(k):
            append(&outputs[c], members[i], row[c])
    return to_csr(outputs, n_rows)
