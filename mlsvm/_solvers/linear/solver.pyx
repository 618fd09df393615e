"""Solve one linear problem in rounds: improve on a working set, then score every row.

The first working sets come from ever larger samples of the rows. A round that aims at the tolerance
ends by measuring the true duality gap of feasible multipliers.
"""

cimport cython
from libc.math cimport INFINITY

from mlsvm._data.row_loops cimport squared_norm
from mlsvm._data.rows cimport Row
from mlsvm._data.vector_loops cimport add_up
from mlsvm._solvers.choice cimport ascent_is_behind, suits_newton
from mlsvm._solvers.linear.iterate cimport Admission
from mlsvm._solvers.linear.primal cimport SMALLEST_SAMPLE, refuse_overflow
from mlsvm._solvers.stopping cimport HARMLESS_GAP, is_past, limit_reached

cdef Py_ssize_t FIRST_STRIDE = 16  # between the rows of ascent's first sample
cdef Py_ssize_t SAMPLE_GROWTH = 8  # so that all samples cost little beside the whole
cdef double SAMPLE_GAP = 0.1  # a sample's optimum is no nearer than this to the whole's
cdef Py_ssize_t MOST_SAMPLE_ROUNDS = 3  # of Newton's method; the next sample makes up for the rest


@cython.final
cdef class LinearSolver:
    """It stops at a gap of `aim`, and is content with `tol`."""

    def __init__(self, Iterate point, sweeper, settings, aim):
        self.problem, self.point, self.aim = point.problem, point, aim
        self.ascent, self.newton = Ascent(point, aim, sweeper, settings.seed), Newton(point, aim)
        self.limits = Limits(max(settings.tol, aim), settings.max_iter, False, INFINITY)
        self.may_ascend, self.must_ascend = settings.solver != "newton", settings.solver == "dca"

    cdef Status solve(self, long long n_iter, double deadline) except * nogil:
        """Go on from `n_iter` passes. Any guess must be the iterate's working set."""
        self.n_iter = n_iter
        self.ascent.reset(deadline)
        self.newton.reset(deadline)
        cdef bint is_suited = suits_newton(&self.problem.size, self.problem.formulation, self.aim)
        cdef Status status
        self.problem.team.note_gap(self.problem.thread, 1, 1)
        if self.must_ascend or (self.may_ascend and not is_suited):
            status = self._converge(self.ascent) if self._start(self.ascent) else Status.CONVERGED
        else:
            status = self._converge(self.newton) if self._start(self.newton) else Status.CONVERGED
        self.problem.team.note_idle(self.problem.thread)
        return status

    cdef bint _start(self, Method method) except -1 nogil:
        """Choose the first working set of all the rows. Return False if a guess left no work."""
        cdef double dual
        if not self.point.working.constraints.empty():
            dual = self.point.useful_dual()
            self.point.adopt(self.point.dual_weights)
            self.point.measure_gap(dual, method.admission())
            return self.point.gap > self.aim or self.problem.is_hard

        cdef Py_ssize_t n_rows = self.problem.rows.size()
        cdef Py_ssize_t quota = max(n_rows // FIRST_STRIDE, 2 * SMALLEST_SAMPLE)
        quota = quota // self.problem.n_labels + 1
        if method is self.newton:  # it needs more rows than weights
            quota = max(SAMPLE_GROWTH * (self.problem.view.n_features + 1), SMALLEST_SAMPLE)
        method.is_on_sample = True
        while self.problem.sample.draw(self.problem.rows, quota):
            if self._limit_reached(method) == Status.RUNNING:
                self._solve_sample(method)
            quota *= SAMPLE_GROWTH
        method.is_on_sample = False
        self.point.rescore(self.problem.rows, method.admission(), False)
        return True

    cdef int _solve_sample(self, Method method) except -1 nogil:
        """Ascent goes on from a sample's multipliers, and Newton's method from its weights."""
        cdef Admission admission = method.admission()
        if method is self.ascent:
            self.point.rescore(self.problem.sample.rows, admission, False)
            self._play_round(method, SAMPLE_GAP)
            return 0

        # So the sample has the cost of all rows. Its weights go wherever the working set lets them.
        cdef double reached = -1
        admission.cost_factors = self.problem.sample.strides.data()
        for _ in range(MOST_SAMPLE_ROUNDS):
            self.point.rescore(self.problem.sample.rows, admission, False)
            if self.point.primal(self.problem.is_hard) <= (1 + SAMPLE_GAP) * reached:
                break
            self._play_round(method, SAMPLE_GAP)
            reached = self.point.primal(self.problem.is_hard)
        return self.point.working.resize(0)

    cdef Status _converge(self, Method method) except * nogil:
        cdef double gap
        cdef Status status
        while True:
            gap = method.estimate_gap()
            self.problem.team.note_gap(self.problem.thread, 1, gap)
            if self.must_ascend:
                status = self.ascent.review(gap)
                if status != Status.RUNNING:
                    method.certify()
                    return self._conclude(method, status)
            elif method is self.ascent and ascent_is_behind(
                &self.problem.size, self.problem.formulation, self.aim, self.ascent.standing(gap)
            ):
                self.newton.take_over()
                return self._converge(self.newton)

            status = self._play_round(method, method.next_target(gap))
            if status == Status.CONVERGED and not method.is_last_round:
                self.point.rescore(self.problem.rows, method.admission(), False)
                continue

            if method.certify():
                if self.point.gap <= (self.aim if status == Status.CONVERGED else self.limits.tol):
                    return self._conclude(method, Status.CONVERGED)
            if status == Status.INSEPARABLE:
                return status
            if self._limit_reached(method) != Status.RUNNING:
                return self._conclude(method, self._limit_reached(method))
            if not method.try_again(status):
                return self._conclude(method, Status.STALLED)

    cdef Status _play_round(self, Method method, double target) except * nogil:
        """Step on the working set, and return why that ended."""
        cdef Status status = self._limit_reached(method)
        method.begin(target)
        while status == Status.RUNNING:
            self.problem.team.check(self.problem.thread)
            self.n_iter += 1
            status = method.step()
            if status == Status.RUNNING:
                status = self._limit_reached(method)
        return status

    cdef Status _limit_reached(self, Method method) noexcept nogil:
        """However little time there is, a problem gets one step."""
        cdef bint is_late = self.n_iter > 0 and is_past(method.deadline)
        return limit_reached(&self.limits, self.n_iter, is_late)

    cdef Status _conclude(self, Method method, Status status) except * nogil:
        """Return the final status, and leave a model that suits it."""
        cdef Row row
        # Scores that are not numbers violate no margin, so the gap would not show them.
        refuse_overflow(add_up(self.point.weights.data(), self.point.weights.size()))
        if status == Status.CONVERGED and self.problem.is_hard:
            self.point.scale_by(self.point.stretch())
            method.certify()
        if status == Status.STALLED:
            for row in self.problem.rows:  # the survey saw only a sample
                refuse_overflow(squared_norm(&self.problem.view, row))
            if self.point.gap <= max(self.limits.tol, HARMLESS_GAP):
                return Status.CONVERGED
        if status == Status.CONVERGED or method is self.ascent:
            return status
        # Where Newton's method finds no margin there is none, but ascent may just be too slow.
        if status == Status.STALLED and self.problem.is_hard and self.point.stretch() == INFINITY:
            return Status.INSEPARABLE
        self.newton.finish_early()
        return status
