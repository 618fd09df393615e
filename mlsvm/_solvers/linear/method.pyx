"""What the solver asks of a method that improves the iterate on its working set."""

from libc.math cimport INFINITY

cdef double LAST_SHARE = 0.7  # of the aim, since a round goes by an estimate of the gap


cdef class Method:
    def __init__(self, Iterate point, aim):
        self.point, self.problem, self.working, self.aim = point, point.problem, point.working, aim

    cdef int reset(self, double deadline) except -1 nogil:
        """Turn to a new problem."""
        self.deadline, self.last_target = deadline, LAST_SHARE * self.aim
        self.is_on_sample = self.is_last_round = False
        self.is_stretched = self.problem.is_hard
        return 0

    cdef Admission admission(self) noexcept nogil:
        """Return which constraints it needs in the next working set."""

    cdef double estimate_gap(self) except -1 nogil:
        cdef double primal = self.point.primal(self.is_stretched)
        if not 0 < primal < INFINITY:
            return 1
        return max(min(self.point.slackness(primal) / primal, 1), 0)

    cdef void note_gap(self, double gap, double primal) noexcept nogil:
        """Show the working set's gap. A round's target is as far as all rows' is likely to fall."""
        gap = gap / primal if gap < primal and not self.is_on_sample else 1
        self.problem.team.note_gap(self.problem.thread, 1, max(gap, self.target))

    cdef double next_target(self, double gap) noexcept nogil:
        """Return the relative gap that the next round should reach."""

    cdef int begin(self, double target) except -1 nogil:
        """Start a round on a new working set."""
        self.target, self.is_last_round = target, target <= self.last_target
        return 0

    cdef Status step(self) except * nogil:
        """Make one pass. CONVERGED ends the round, and so does STALLED or INSEPARABLE."""

    cdef bint certify(self) except -1 nogil:
        """Measure the true gap, and return whether the weights are those of the multipliers."""

    cdef bint try_again(self, Status status) noexcept nogil:
        """After a last round that ended so and fell short, prepare another if there is hope."""
