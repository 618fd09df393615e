"""The kernel solvers' rules for stopping, for a solver that Python steers."""

from libc.math cimport INFINITY

from mlsvm._solvers.stopping cimport (
    Pace, Progress, Rules, is_hopeless, is_time_to_look, no_progress, review, target_violation,
)

# What a round costs beside its steps, in steps.
cdef double ROUND_EFFORT = 2000


cdef class Referee:
    """Follows one problem at one precision."""

    cdef Rules rules
    cdef Progress progress
    cdef Pace pace
    cdef Py_ssize_t n_rows

    def __init__(self, tol, max_iter, single, n_rows):
        self.rules = Rules(tol, max_iter, single, INFINITY)
        self.pace = Pace(0, 0, INFINITY)
        self.progress = no_progress()
        self.n_rows = n_rows

    def review(self, n_iter, violation, rounding, objective, out_of_time):
        """Return why to stop, or RUNNING."""
        cdef Pace in_round = Pace(self.progress.n_iter, self.progress.objective, INFINITY)
        if self.pace.effort == 0 and is_time_to_look(&in_round, n_iter, self.n_rows):
            self.pace = in_round  # one long round shows the pace, without waiting for a longer one
        self.progress.effort += n_iter - self.progress.n_iter + ROUND_EFFORT
        self.progress.n_iter, self.progress.objective = n_iter, objective
        self.progress.violation, self.progress.rounding = violation, rounding
        return review(&self.rules, &self.progress, self.n_rows, out_of_time)

    def is_hopeless(self, find_primal):
        """Return whether to give up, as of the last review. It seldom needs the primal."""
        cdef double effort = self.progress.n_iter
        return is_time_to_look(&self.pace, effort, self.n_rows) and is_hopeless(
            &self.pace, effort, self.progress.objective, find_primal(), self.n_rows
        )

    @property
    def target(self):
        """The violation at which the last review would have stopped."""
        return target_violation(&self.rules, &self.progress)
