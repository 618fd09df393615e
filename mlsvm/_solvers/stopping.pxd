# When a kernel solver stops: at `tol`, at rounding error, at a limit, or for lack of progress.

from libc.math cimport INFINITY

from mlsvm._solvers.status cimport Status

cdef struct Rules:
    double tol
    long long max_iter  # -1 for no limit
    bint single

cdef struct Progress:
    long long n_iter
    double violation  # of the KKT conditions, by the computed gradient
    double rounding  # a bound, but for bad luck, on that gradient's error
    double objective
    double least_violation
    # The state when progress was last reviewed, and the effort (roughly, updates) since then.
    double reviewed_objective
    double reviewed_violation
    double effort


cdef inline Progress no_progress() noexcept nogil:
    return Progress(0, INFINITY, 0, 0, INFINITY, 0, INFINITY, 0)


cdef inline bint can_reach_tol(const Rules* rules, const Progress* progress) noexcept nogil:
    return 2.2 * progress.rounding <= rules.tol


cdef inline double target_violation(const Rules* rules, const Progress* progress) noexcept nogil:
    """Return the computed violation at which the true one is within `tol`, or is mere rounding."""
    if can_reach_tol(rules, progress):
        return rules.tol - 2 * progress.rounding
    return max(rules.tol, 2 * progress.rounding)


cdef inline Status status_at_limit_of_precision(
    const Rules* rules, const Progress* progress
) noexcept nogil:
    if rules.single:
        return Status.NEEDS_FLOAT64
    if max(progress.violation, 2 * progress.rounding) <= max(rules.tol, 1e-3):
        return Status.CONVERGED
    return Status.STALLED


cdef inline bint has_stalled(Progress* progress, Py_ssize_t n_variables) noexcept nogil:
    """Return whether a long stretch of work neither raised the dual nor cut the violation."""
    progress.least_violation = min(progress.least_violation, progress.violation)
    if progress.effort < max(2e6, 1000.0 * n_variables):
        return False
    cdef bint stalled = (
        progress.objective <= 1.02 * progress.reviewed_objective
        and progress.least_violation > 0.9 * progress.reviewed_violation
    )
    progress.reviewed_objective = progress.objective
    progress.reviewed_violation = progress.least_violation
    progress.effort = 0
    return stalled


cdef inline Status review(
    const Rules* rules, Progress* progress, Py_ssize_t n_variables, bint out_of_time
) noexcept nogil:
    """Return why to stop, or RUNNING."""
    if not progress.violation > target_violation(rules, progress):
        if can_reach_tol(rules, progress):
            return Status.CONVERGED
        return status_at_limit_of_precision(rules, progress)
    if 0 <= rules.max_iter <= progress.n_iter:
        return Status.REACHED_MAX_ITER
    if out_of_time:
        return Status.REACHED_MAX_TIME
    if has_stalled(progress, n_variables):
        return status_at_limit_of_precision(rules, progress)
    return Status.RUNNING
