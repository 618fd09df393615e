# When a solver stops: at `tol`, at rounding error, at a limit, or for lack of progress.

from libc.math cimport INFINITY

from mlsvm._native.clock cimport seconds_now
from mlsvm._solvers.status cimport Status

cdef struct Rules:
    double tol
    long long max_iter  # -1 for no limit
    bint single
    double deadline  # on the clock, for this problem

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


# How fast the dual rises, from one look to the next.
cdef struct Pace:
    double effort
    double dual
    double least_primal

cdef enum:
    MOST_PASSES = 3  # over the machines, to give time that is left over to those that need it


cdef inline bint is_past(double deadline) noexcept nogil:
    return deadline < INFINITY and seconds_now() > deadline


cdef inline double fair_deadline(double deadline, double n_left, double n_at_once) noexcept nogil:
    """Return when the next of `n_left` problems must end, if they are to share the time."""
    if deadline == INFINITY or n_left <= n_at_once:
        return deadline
    cdef double now = seconds_now()
    return now + 0.9 * (deadline - now) * n_at_once / n_left  # since each overruns a little


cdef inline bint is_worth_another_pass(double started_at, double deadline) noexcept nogil:
    """Return whether the time left repays restarting the machines that were cut short."""
    cdef double now = seconds_now()
    return deadline - now > 0.25 * (now - started_at)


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


cdef inline bint is_time_to_look(
    const Pace* pace, double effort, Py_ssize_t n_variables
) noexcept nogil:
    return effort - pace.effort >= max(5e5, 250.0 * n_variables)


cdef inline bint is_hopeless(
    Pace* pace, double effort, double dual, double primal, Py_ssize_t n_variables
) noexcept nogil:
    """Return whether, at this pace, the dual would need hundreds of thousands of sweeps.

    On an ill-conditioned problem, steps on one row at a time raise it steadily but very slowly.
    """
    pace.least_primal = min(pace.least_primal, primal)
    cdef double rate = (dual - pace.dual) / (effort - pace.effort)
    cdef double reach = dual + rate * max(5e8, 2.5e5 * n_variables)
    cdef bint hopeless = pace.effort > 0 and max(reach, 2 * dual) < pace.least_primal < INFINITY
    pace.effort, pace.dual = effort, dual
    return hopeless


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
