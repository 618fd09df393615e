"""The row steps for Python callers. Solvers inline them from row_steps.pxd."""

import numpy as np

from mlsvm._solvers.joint.row cimport SCRATCH_PER_CLASS, Row


def violations(
    formulation,
    const double[:, ::1] multipliers,
    const double[:, ::1] errors,
    const double[::1] costs,
):
    """Return each row's largest violation of the KKT conditions."""
    cdef Py_ssize_t i, n_classes = multipliers.shape[1]
    cdef Rule rule = make_rule(formulation, n_classes)
    cdef double[::1] scratch = np.empty(SCRATCH_PER_CLASS * n_classes), out = np.empty(len(costs))
    cdef Row row
    for i in range(len(costs)):
        row = Row(n_classes, &errors[i, 0], &multipliers[i, 0], costs[i], &scratch[0])
        out[i] = row_violation(&rule, &row)
    return out.base


def step(
    formulation,
    const double[::1] multipliers,
    const double[::1] errors,
    double cost,
    double curvature,
):
    """Return one row's best multipliers."""
    cdef Py_ssize_t n_classes = len(multipliers)
    cdef Rule rule = make_rule(formulation, n_classes)
    cdef double[::1] scratch = np.empty(SCRATCH_PER_CLASS * n_classes), out = np.empty(n_classes)
    cdef Row row = Row(n_classes, &errors[0], &multipliers[0], cost, &scratch[0])
    step_row(&rule, &row, curvature, &out[0])
    return out.base
