"""The rules for stopping that Python calls. The others are inlined from stopping.pxd."""

import numpy as np

cdef double ROUND_EFFORT = 2000  # what a round that Python steers costs beside its steps, in steps

# A relative gap pins the scores down less than SMO's rule does, by about its square root. So below
# this many values, the aim shrinks smoothly with the problem, at no noticeable cost.
cdef double FULL_GAP_SIZE = 100_000
cdef double FEW_CLASSES = 10  # beyond which each value costs more time
cdef double LEAST_SHARE_OF_TOL = 1e-4  # there the scores are as close as SMO's
cdef double SMALLEST_GAP = 1e-12  # that float64 can show
cdef double MARGIN_ERROR = 1e-14  # of SMO's scores, in float64

cdef double LEAST_STRETCH = 2  # less is left to the sweeps
cdef double MOST_STRETCH = 1e3  # at once, so that an unbounded dual cannot overflow


cpdef double stretch_to_try(double linear_term, double squared_norm, double room) noexcept nogil:
    """Return the best factor on all multipliers, within their `room`; or 1 if it gains little.

    Sweeps alone approach a high bound slowly, and would never show that there is none.
    """
    if not linear_term > 0:
        return 1
    cdef double factor = min(linear_term / max(squared_norm, linear_term / MOST_STRETCH), room)
    return factor if factor > LEAST_STRETCH else 1


def gap_to_aim_at(double tol, double n_values, double n_classes):
    """Return the linear solvers' aim. They are content with `tol` where it proves out of reach."""
    cdef double size = n_values * max(1, n_classes / FEW_CLASSES) / FULL_GAP_SIZE
    return max(tol * min(max(size**3, LEAST_SHARE_OF_TOL), 1), SMALLEST_GAP)


def closes_gaps(solution, double highest_cost, double tol):
    """Return whether a kernel solver's solution also meets the linear solvers' rule."""
    dual = solution.dual_coef
    is_trained = np.diff(dual.indptr) > 0
    largest = np.maximum.reduceat(np.abs(dual.data), dual.indptr[is_trained.nonzero()])
    gaps = np.broadcast_to(solution.duality_gap, is_trained.shape)[is_trained]
    gaps = gaps + MARGIN_ERROR * highest_cost / largest  # a huge cost magnifies rounding errors
    return not solution.status.any() and bool(np.all(gaps <= tol))


cdef class Monitor:
    """Follows one problem at one precision, for a solver that Python steers."""

    cdef Limits limits
    cdef Progress progress
    cdef Py_ssize_t n_rows

    def __init__(self, tol, max_iter, single, n_rows):
        self.limits = Limits(tol, max_iter, single, INFINITY)
        self.progress, self.n_rows = no_progress(), n_rows

    def review(self, n_iter, violation, typical_error, dual, out_of_time):
        """Return why to stop, or RUNNING."""
        cdef Progress* progress = &self.progress
        n_steps = n_iter - progress.n_iter
        if progress.looked_at_steps == 0 and n_steps >= steps_in(SWEEPS_TO_LOOK, self.n_rows):
            # One long round shows the pace, without waiting for a longer one.
            progress.looked_at_steps, progress.looked_at_dual = progress.n_iter, progress.dual
        progress.effort += n_steps + ROUND_EFFORT
        progress.n_iter, progress.dual = n_iter, dual
        progress.violation, progress.rounding = violation, ERROR_SPREAD * typical_error
        return review(&self.limits, progress, self.n_rows, out_of_time)

    def is_hopeless(self, find_primal):
        """Return whether to give up, as of the last review. It seldom needs the primal."""
        return is_time_to_look(&self.progress, self.n_rows) and is_hopeless(
            &self.progress, find_primal(), self.n_rows
        )

    def status_of_hard_margin(self, status, worst_error, margin):
        return status_of_hard_margin(status, worst_error, self.progress.rounding, margin)

    @staticmethod
    def relative_gap(primal, dual):
        return relative_gap(primal, dual)

    @property
    def rounding(self):
        return self.progress.rounding

    @property
    def target(self):
        """The violation at which the last review would have stopped."""
        return target_violation(&self.limits, &self.progress)
