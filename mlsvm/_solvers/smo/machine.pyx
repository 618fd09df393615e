"""One machine's variables: where they start, and the model and duality gap that they end with."""

from libc.math cimport INFINITY, isinf

from mlsvm._solvers.smo.step_loops cimport moved_towards


cdef void make_feasible(Machine* machine) noexcept nogil:
    """Clip a guess to the box, then withdraw any surplus, from the free variables first."""
    cdef double surplus = 0, bound, withdrawn
    cdef Py_ssize_t row, spare_bounded
    for row in range(machine.size):
        bound = machine.bound[row]
        machine.beta[row] = min(max(machine.beta[row], min(bound, 0)), max(bound, 0))
        surplus += machine.beta[row]
    if not machine.fit_intercept:
        return
    for spare_bounded in range(1, -1, -1):
        for row in range(machine.size):
            if spare_bounded and machine.beta[row] == machine.bound[row]:
                continue
            if surplus != 0 and machine.beta[row] != 0 and (machine.beta[row] > 0) == (surplus > 0):
                withdrawn = min(abs(surplus), abs(machine.beta[row]))
                if withdrawn < 1e-13 * abs(machine.beta[row]):
                    return  # mere rounding, which must not free a variable
                surplus = moved_towards(surplus, 0, withdrawn)
                machine.beta[row] = moved_towards(machine.beta[row], 0, withdrawn)


cdef int list_freedom(Machine* machine) except -1 nogil:
    """Derive `freedom` and `members` from the variables."""
    cdef Py_ssize_t row
    machine.freedom.resize(machine.size)
    machine.members.clear()
    for row in range(machine.size):
        machine.freedom[row] = freedom_of(machine.beta[row], machine.bound[row])
        if is_free(machine, row):
            machine.members.push_back(row)
    return 0


cdef void stretch(Machine* machine) noexcept nogil:
    """Scale a warm start if that gains much, as it does after a change of C or gamma."""
    cdef double linear = 0, quadratic = 0, most = INFINITY, beta
    cdef Py_ssize_t row
    for row in range(machine.size):
        beta = machine.beta[row]
        if beta != 0:
            linear += abs(beta)
            quadratic += beta * (label_of(machine, row) - machine.gradient[row])
            most = min(most, machine.bound[row] / beta)
    cdef double factor = min(linear / quadratic, most) if quadratic > 0 else 1
    if 0.5 < factor < 1.1:
        factor = 1
    machine.record.progress.objective = factor * (linear - factor * quadratic / 2)
    if factor == 1:
        return
    for row in range(machine.size):
        beta = machine.beta[row]
        if beta != 0:
            machine.beta[row] = moved_towards(0, machine.bound[row], factor * abs(beta))
        machine.gradient[row] *= factor
        machine.gradient[row] += (1 - factor) * label_of(machine, row)


cdef double intercept_of(Machine* machine) noexcept nogil:
    """Return the mean that the free variables ask for, or else the middle of the optimal range."""
    cdef double total = 0, top = machine.record.top, bottom = machine.record.bottom
    cdef Py_ssize_t row, n_free = 0
    if not machine.fit_intercept:
        return 0
    for row in range(machine.size):
        if is_free(machine, row):
            total += machine.gradient[row]
            n_free += 1
    if n_free:
        return total / n_free
    if isinf(top) or isinf(bottom):  # rows on one side only, or none
        return isinf(bottom) - isinf(top)
    return (top + bottom) / 2


cdef Summary summarise(Machine* machine) noexcept nogil:
    cdef double intercept = intercept_of(machine)
    cdef double dual = 0, squared_norm = 0, loss = 0, worst_slack = -INFINITY
    cdef double beta, ridge, residual, slack
    cdef Py_ssize_t row
    for row in range(machine.size):
        if machine.bound[row] == 0:
            continue
        beta, ridge = machine.beta[row], ridge_of(machine, row)
        residual = machine.gradient[row] + ridge * beta  # y - K.beta
        squared_norm += beta * (label_of(machine, row) - residual)
        dual += abs(beta) - ridge * beta * beta / 2
        slack = label_of(machine, row) * (residual - intercept)
        if ridge > 0:
            loss += max(slack, 0) * slack / (2 * ridge)
        elif isinf(machine.bound[row]):
            worst_slack = max(worst_slack, slack)
        else:
            loss += max(slack, 0) * abs(machine.bound[row])
    dual -= squared_norm / 2

    cdef Status status = machine.record.status
    cdef double primal = squared_norm / 2 + loss
    if worst_slack > -INFINITY:  # the hard margin: judge the model once scaled to be feasible
        primal = primal / (1 - worst_slack) ** 2 if worst_slack < 1 else INFINITY
        if status == Status.STALLED and worst_slack + 2 * machine.record.progress.rounding >= 0.5:
            status = Status.INSEPARABLE
    cdef double gap = max(1 - dual / primal, 0) if primal > 0 else 0
    return Summary(intercept, squared_norm, gap, machine.record.progress.n_iter, status)
