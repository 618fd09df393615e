# Maximise a joint machine's dual over the multipliers of one row. formulation.py has the duals.
#
# A solver makes a Rule once. For each row it calls `fill_errors`, then `row_violation` or
# `step_row`, and turns the change in the multipliers into one in T with `fill_coefficients`.

from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY

from mlsvm._solvers.joint.norm_step cimport refine_for_norm, violation_for_norm
from mlsvm._solvers.joint.row cimport Row


cpdef enum Kind:
    CRAMMER_SINGER = 0
    WESTON_WATKINS = 1
    LEE_LIN_WAHBA = 2
    GENSVM = 3


cdef struct Rule:
    Kind kind
    Py_ssize_t n_classes
    double margin
    double p            # 1 but for GenSVM
    double huber_width  # 0 but for GenSVM


cdef inline Rule make_rule(object formulation, Py_ssize_t n_classes) except *:
    cdef Rule rule
    rule.kind = formulation.kind
    rule.n_classes = n_classes
    rule.margin = formulation.margin(n_classes)
    rule.p = formulation.p if rule.kind == GENSVM else 1
    rule.huber_width = formulation.huber_width
    return rule


cdef inline void fill_errors(
    const Rule* rule, const double* scores, Py_ssize_t label, double* errors
) noexcept nogil:
    """Turn a row's scores for all classes into margin errors. This may be done in place."""
    cdef Py_ssize_t c
    cdef double offset = rule.margin - scores[label]
    if rule.kind == LEE_LIN_WAHBA:  # the mean is zero but for rounding, which must not build up
        offset = rule.margin - _sum(scores, rule.n_classes) / rule.n_classes
    for c in range(rule.n_classes):
        errors[c] = scores[c] + offset
    errors[label] = -INFINITY


cdef inline void fill_coefficients(
    const Rule* rule, const double* multipliers, Py_ssize_t label, double* coefficients
) noexcept nogil:
    """Turn a row's multipliers for all classes, or their changes, into T's. Also in place."""
    cdef Py_ssize_t c
    cdef double total = _sum(multipliers, rule.n_classes)
    cdef double offset = total / rule.n_classes if rule.kind == LEE_LIN_WAHBA else 0
    for c in range(rule.n_classes):
        coefficients[c] = offset - multipliers[c]
    if rule.kind != LEE_LIN_WAHBA:
        coefficients[label] = total


cdef inline void step_row(
    const Rule* rule, const Row* row, double curvature, double* stepped
) noexcept nogil:
    """Write the row's best multipliers to `stepped`. The curvature is the row's K_ii."""
    curvature = max(curvature, 1e-100)  # without any, the step runs to the bounds
    if rule.kind == CRAMMER_SINGER:
        _step_in_simplex(row, curvature, stepped)
    else:
        _step_in_box(rule, row, curvature, stepped)
        if _has_curved_bound(rule, row):
            refine_for_norm(row, rule.p, rule.huber_width, curvature, stepped)


cdef inline double row_violation(const Rule* rule, const Row* row) noexcept nogil:
    """Return the row's largest violation of the KKT conditions, in the units of the scores."""
    if row.cost == 0:
        return 0
    if rule.kind == CRAMMER_SINGER:
        return _violation_in_simplex(row)
    if _has_curved_bound(rule, row):
        return violation_for_norm(row, rule.p, rule.huber_width)
    return _violation_in_box(rule, row)


cdef inline double row_slack(const Rule* rule, const Row* row) noexcept nogil:
    """Return roughly how far the errors of a row without violation may move before it has one."""
    cdef Py_ssize_t c
    cdef double highest = 0, second = -INFINITY, slack = INFINITY
    if rule.kind == CRAMMER_SINGER:
        for c in range(row.count):
            second = max(second, min(highest, row.errors[c]))
            highest = max(highest, row.errors[c])
        return highest - second
    for c in range(row.count):
        slack = min(slack, max(-row.errors[c], row.errors[c] - rule.huber_width))
    return max(slack, 0)


cdef inline bint _has_curved_bound(const Rule* rule, const Row* row) noexcept nogil:
    return rule.p > 1 and 0 < row.cost < INFINITY


cdef inline double _sum(const double* values, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t c
    cdef double total = 0
    for c in range(count):
        total += values[c]
    return total


cdef inline void _step_in_box(
    const Rule* rule, const Row* row, double curvature, double* stepped
) noexcept nogil:
    """Solve ``a = clip(target - coupling * t, 0, cost)``, where t is the change in sum(a)."""
    cdef Py_ssize_t c, n_free, n_full, last_n_free = -1, last_n_full = -1
    cdef double* targets = row.scratch
    cdef double ridge = rule.huber_width / row.cost if row.cost > 0 else 0
    cdef double reach = 1 / (curvature + ridge)
    cdef double coupling = curvature * reach
    if rule.kind == LEE_LIN_WAHBA:
        coupling /= -rule.n_classes
    for c in range(row.count):
        targets[c] = row.multipliers[c] + reach * (row.errors[c] - ridge * row.multipliers[c])

    # The equation for t is monotone and piecewise linear: Newton's method, kept in a bracket.
    cdef double t = 0, low = -INFINITY, high = INFINITY, excess, value
    while True:
        excess, n_free, n_full = -t, 0, 0
        for c in range(row.count):
            value = targets[c] - coupling * t
            n_free += (value > 0) & (value < row.cost)
            n_full += value >= row.cost
            stepped[c] = min(max(value, 0), row.cost)
            excess += stepped[c] - row.multipliers[c]
        if excess == 0 or (n_free == last_n_free and n_full == last_n_full):
            return
        if excess > 0:
            low = t
        else:
            high = t
        value = t + excess / (1 + coupling * n_free)
        if value == t:
            return
        t, last_n_free, last_n_full = value, n_free, n_full
        if not low < t < high:
            t, last_n_free = (low + high) / 2, -1
            if not low < t < high:
                return


cdef inline void _step_in_simplex(
    const Row* row, double curvature, double* stepped
) noexcept nogil:
    """Solve ``a = [target - level]+``, at the higher of two levels: unbounded, and summing to C."""
    cdef Py_ssize_t c, n_kept, n_above = 0
    cdef double* above = row.scratch
    cdef double reach = 1 / curvature, total = 0, worst = 0, level, kept_total
    for c in range(row.count):
        worst = max(worst, row.errors[c])
        total += row.multipliers[c]
    # Measured from the worst error, the targets keep their digits however small the cost is.
    cdef double own_target = -total - reach * worst
    for c in range(row.count):
        stepped[c] = row.multipliers[c] + reach * (row.errors[c] - worst)
        above[n_above] = stepped[c]
        n_above += stepped[c] > own_target

    # Dropping the targets below the level can only raise it.
    level, kept_total = own_target, _sum(above, n_above)
    while n_above:
        level = max((kept_total + own_target) / (n_above + 1), (kept_total - row.cost) / n_above)
        n_kept, kept_total = 0, 0
        for c in range(n_above):
            if above[c] > level:
                above[n_kept] = above[c]
                kept_total += above[c]
                n_kept += 1
        if n_kept == n_above:
            break
        n_above = n_kept
    for c in range(row.count):
        stepped[c] = min(max(stepped[c] - level, 0), row.cost)


cdef inline double _violation_in_box(const Rule* rule, const Row* row) noexcept nogil:
    cdef Py_ssize_t c
    cdef double ridge = rule.huber_width / row.cost, gradient, worst = 0
    for c in range(row.count):
        gradient = row.errors[c] - ridge * row.multipliers[c]
        worst = max(worst, gradient if row.multipliers[c] < row.cost else 0)
        worst = max(worst, -gradient if row.multipliers[c] > 0 else 0)
    return worst


cdef inline double _violation_in_simplex(const Row* row) noexcept nogil:
    """Compare the highest error with the lowest that has a share of the cost."""
    cdef Py_ssize_t c
    cdef double highest = 0, lowest = INFINITY, total = 0
    for c in range(row.count):
        highest = max(highest, row.errors[c])
        lowest = min(lowest, row.errors[c] if row.multipliers[c] > 0 else INFINITY)
        total += row.multipliers[c]
    if total < row.cost * (1 - 4096 * DBL_EPSILON):  # the own class has the rest, and no error
        lowest = min(lowest, 0)
    return highest - lowest
