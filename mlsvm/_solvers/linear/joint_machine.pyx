"""Train one joint machine: from a `Problem` to `ManyClass`, and back to a `Solution`."""

from libc.math cimport isinf

from mlsvm._native.team cimport Team
from mlsvm._native.vector cimport vector
from mlsvm._solvers.joint.row_steps cimport Kind, fill_coefficients
from mlsvm._solvers.linear.design cimport Design, Samples
from mlsvm._solvers.linear.many_class cimport ManyClass
from mlsvm._solvers.linear.rounds cimport Rounds
from mlsvm._solvers.linear.row_loops cimport Constraint
from mlsvm._solvers.linear.row_losses cimport NormOfErrors, WorstError
from mlsvm._solvers.status cimport Status

import numpy as np
from scipy.sparse import csc_array

from mlsvm._solvers.joint.intercepts import central_shift
from mlsvm._solvers.problem import Solution


def train_joint(Samples samples, problem, formulation, settings, Team team):
    """Return the `Solution` of a problem with one set of costs."""
    members = np.flatnonzero(problem.costs[0])
    labels, costs = problem.labels[members], problem.costs[0, members]
    cdef const Py_ssize_t[::1] member_view = members
    cdef Design design = Design(samples, team)
    design.thread = team.current_thread()
    design.take(&member_view[0], len(members), problem.n_classes)

    kind = ManyClass
    if formulation.norm_order > 1 and problem.n_classes > 2 and not isinf(costs[0]):
        kind = WorstError if formulation.kind == Kind.CRAMMER_SINGER else NormOfErrors
    cdef ManyClass machine = kind(design, problem.fit_intercept, formulation)
    cdef const int[::1] label_view = labels.astype(np.intc)
    cdef const double[::1] cost_view = costs
    machine.labels.assign(&label_view[0], &label_view[0] + len(members))
    machine.row_costs.assign(&cost_view[0], &cost_view[0] + len(members))
    machine.set_row_costs()
    if problem.initial is not None:
        guess = formulation.multipliers(problem.initial.toarray().T[members], labels)
        admit_guess(machine, formulation.feasible(guess, costs))

    cdef Rounds rounds = Rounds(machine, settings)
    with nogil:
        rounds.solve(0)

    coef, intercept = read_model(machine)
    if problem.fit_intercept and rounds.status == Status.CONVERGED and not is_pinned(machine):
        intercept += shift_to_centre(machine, labels, costs)
    return Solution(
        dual_coef=read_dual(machine, members, len(problem.rows)),
        intercept=intercept - intercept.mean(),
        squared_norm=np.einsum("ij,ij->i", coef, coef),
        n_iter=np.array([rounds.n_iter], np.int64),
        duality_gap=np.array([rounds.gap]),
        status=np.array([rounds.status], np.int8),
        coef=coef,
    )


cdef admit_guess(ManyClass machine, const double[:, :] multipliers):
    cdef Py_ssize_t row, output
    cdef double cost, share
    for row in range(multipliers.shape[0]):
        cost = machine.row_costs[row]
        for output in range(multipliers.shape[1]):
            if multipliers[row, output] > 0:
                share = multipliers[row, output] / cost
                machine.admit(machine.constraint(row, output), cost, share)
    machine.find_starts()


cdef read_model(ManyClass machine):
    cdef Design design = machine.design
    weights = np.asarray(<double[:design.n_weights]>machine.weights.data())
    order = "C" if design.layout.feature_stride == 1 else "F"
    coef = weights.reshape(machine.n_labels, -1, order=order)[:, :design.layout.n_features]
    intercept = [design.intercept(machine.weights.data(), c) for c in range(machine.n_labels)]
    return coef.copy("K"), np.array(intercept)


cdef read_dual(ManyClass machine, const Py_ssize_t[::1] members, Py_ssize_t n_rows):
    machine.find_starts()
    cdef Py_ssize_t i, e, c, row, count = 0, n_classes = machine.n_labels
    cdef Py_ssize_t n_held = machine.starts.size() - 1
    cdef Py_ssize_t most = n_held + machine.shares.size()
    if machine.sums_to_zero:
        most = n_held * n_classes
    cdef double[::1] values = np.empty(most + 1)
    cdef Py_ssize_t[::1] classes = np.empty(most + 1, np.intp)
    cdef Py_ssize_t[::1] lengths = np.zeros(n_rows + 1, np.intp)
    cdef vector[double] column
    for i in range(n_held):
        row = machine.constraints[machine.starts[i]].row.index
        column.assign(n_classes, 0)
        for e in range(machine.starts[i], machine.starts[i + 1]):
            column[machine.constraints[e].output] = machine.costs[e] * machine.shares[e]
        fill_coefficients(&machine.rule, column.data(), machine.labels[row], column.data())
        for c in range(n_classes):
            values[count], classes[count] = column[c], c
            count += column[c] != 0
        lengths[members[row] + 1] = count
    parts = np.asarray(values[:count]), np.asarray(classes[:count]), np.maximum.accumulate(lengths)
    return csc_array(parts, shape=(n_classes, n_rows)).tocsr()


cdef bint is_pinned(ManyClass machine) except -1:
    """Return whether free multipliers tie all the intercepts, as they nearly always do."""
    cdef Py_ssize_t i, e, other, n_groups = machine.n_labels + machine.sums_to_zero
    cdef Py_ssize_t[::1] groups = np.arange(machine.n_labels + 1)
    cdef double total
    for i in range(<Py_ssize_t>machine.starts.size() - 1):
        other, total = machine.constraints[machine.starts[i]].rival + 1, 0
        if machine.takes_maximum:  # with the row's cost all spent, its classes tie only each other
            for e in range(machine.starts[i], machine.starts[i + 1]):
                total += machine.shares[e]
        for e in range(machine.starts[i], machine.starts[i + 1]):
            if 0 < machine.shares[e] < machine.top - 1e-6:
                if total > 1 - 1e-6:
                    other, total = machine.constraints[e].output + 1, 0
                n_groups -= join(groups, other, machine.constraints[e].output + 1)
        if n_groups == 1:
            return True
    return False


cdef bint join(Py_ssize_t[::1] groups, Py_ssize_t a, Py_ssize_t b) noexcept:
    """Merge the groups of two members, and return whether they were apart."""
    cdef Py_ssize_t member, kept = groups[a], merged = groups[b]
    if kept != merged:
        for member in range(len(groups)):
            if groups[member] == merged:
                groups[member] = kept
    return kept != merged


cdef shift_to_centre(ManyClass machine, labels, costs):
    cdef size_t e
    cdef const Constraint* each
    cdef double[:, ::1] multipliers = np.zeros((len(labels), machine.n_labels))
    for e in range(machine.shares.size()):
        each = &machine.constraints[e]
        multipliers[each.row.index, each.output] = machine.costs[e] * machine.shares[e]
    scores = np.asarray(<double[:len(labels), :machine.n_labels]>machine.scores.data())
    errors = machine.formulation.errors(scores, labels)
    class_start = np.searchsorted(labels, np.arange(machine.n_labels + 1))
    return central_shift(machine.formulation, np.asarray(multipliers), errors, costs, class_start)
