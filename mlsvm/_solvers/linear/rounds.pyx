"""Solve one linear problem in rounds: improve on a working set, then score every row.

The first working sets come from ever larger samples of the rows. Coordinate ascent does the
improving where Newton's equations are dear, for as long as it is the quicker. A
round that aims at the tolerance ends by measuring the true duality gap of feasible multipliers.
"""

cimport cython
from libc.math cimport INFINITY, isfinite, sqrt

from mlsvm._native.clock cimport seconds_now
from mlsvm._native.vector cimport copy_into
from mlsvm._solvers.linear.choice cimport ascent_is_behind, scoring_work, suits_newton
from mlsvm._solvers.linear.design cimport refuse_overflow
from mlsvm._solvers.linear.hinges cimport ARRIVED, GOING, PAUSED, STUCK, UNBOUNDED
from mlsvm._solvers.linear.row_loops cimport Row, add_scaled, scale, squared_norm
from mlsvm._solvers.stopping cimport (
    has_stalled, is_hopeless, is_past, is_time_to_look, no_progress,
)

cdef Py_ssize_t SMALLEST_SAMPLE = 64  # rows of each label
cdef Py_ssize_t SAMPLE_GROWTH = 8
cdef Py_ssize_t MOST_SAMPLE_ROUNDS = 3
cdef double SAMPLE_GAP = 0.1
cdef double ROUNDING_GAP = 1e-7  # a gap this small that will not shrink is rounding error
cdef double MARGIN_ROUNDING = 4e-15

# The part of its gap that a round aims to leave, and how near a constraint must be to join it.
cdef double ASCENT_GAIN = 0.1, ASCENT_REACH = 1
cdef double NEWTON_GAIN = 0.03, NEWTON_REACH = 0.5
cdef double SWEEPS_PER_SCORING = 3  # in work, not in number

cdef double PRODUCTS_PER_STEP = 2  # of the kernel solvers' steps, in which `stopping` counts
cdef double MOST_STRETCH = 1e3
cdef double MOST_BLIND_STEPS = 2e7
cdef double STEPS_TO_EXPAND = 4, MOST_SHARE_TO_EXPAND = 0.4


@cython.final
cdef class Rounds:
    """Fill in `problem`, with any guess as its working set, then call `solve`."""

    def __init__(self, Hinges problem, settings):
        self.problem, self.design = problem, problem.design
        self.ascent, self.newton = Ascent(problem), Newton(problem)
        self.sampler = Sampler(problem)
        self.tol, self.aim = settings.tol, settings.aim
        self.max_iter, self.seed = settings.max_iter, settings.seed
        self.expansion = Expansion(problem, self.newton.hessian)
        self.may_ascend, self.must_ascend = settings.method != "newton", settings.method == "dca"

    cdef int solve(self, Py_ssize_t n_iter) except -1 nogil:
        """Solve the problem, on which `n_iter` passes have been spent already."""
        cdef int progress = ARRIVED
        cdef Row row
        self.n_iter = n_iter
        self._prepare()
        if self.problem.shares.empty():
            self._start_cold()
            progress = self._converge()
        elif not self._start_warm():
            progress = self._converge()
        if progress == ARRIVED and self.problem.hard:
            self._scale(self.problem.stretch())
            self._certify()
        if progress == STUCK:  # the survey saw only a sample
            for row in self.design.rows:
                refuse_overflow(squared_norm(&self.design.layout, row))
        self.n_iter = max(self.n_iter, 1)
        self.status = self._status_after(progress)
        self.design.deadline = self.deadline
        if self.uses_newton and self.status not in (Status.CONVERGED, Status.INSEPARABLE):
            self._expand_weights()
        self.design.team.advance(self.status != Status.REACHED_MAX_TIME)
        return 0

    cdef Status _status_after(self, int progress) except Status.RUNNING nogil:
        if progress == ARRIVED or (progress == STUCK and self.gap <= max(self.tol, ROUNDING_GAP)):
            return Status.CONVERGED
        # Where Newton's method finds no margin there is none, but ascent may just be too slow.
        if progress == STUCK and self.uses_newton and self.problem.primal() == INFINITY:
            progress = UNBOUNDED
        if progress == UNBOUNDED:
            return Status.INSEPARABLE if self.problem.hard else Status.STALLED
        if progress == STUCK:
            return Status.STALLED
        if 0 <= self.max_iter <= self.n_iter:
            return Status.REACHED_MAX_ITER
        return Status.REACHED_MAX_TIME

    cdef int _prepare(self) except -1 nogil:
        cdef Py_ssize_t n_rows = self.design.rows.size()
        self.started_at, self.deadline = seconds_now(), self.design.deadline
        self.ascent_progress, self.ascent_pace = no_progress(), Pace(0, 0, INFINITY)
        self.sampler.reset()
        if not self.sampler.draw(SMALLEST_SAMPLE, False):
            copy_into(self.sampler.rows, self.design.rows)
        self.design.survey(
            self.sampler.rows,
            self.problem.fit_intercept,
            INFINITY if self.problem.hard else self.sampler.total_cost,
        )
        self.newton.reset(self.sampler.total_cost / n_rows, self.aim)
        self.ascent.reset()
        self.problem.random_state = self.seed
        self.problem.keeps_all = False
        self.problem.is_stretched = self.problem.hard
        self.uses_newton = not self.may_ascend or (
            not self.must_ascend and suits_newton(self.problem, self.aim)
        )
        self._leave_time_to_finish(INFINITY)
        return 0

    cdef int _start_cold(self) except -1 nogil:
        """Solve roughly on samples, and choose the first working set of all the rows.

        Ascent goes on from a sample's multipliers. Newton's method goes on from its weights, so
        there the sample has the cost of all the rows.
        """
        cdef Py_ssize_t n_rows = self.design.rows.size()
        cdef Py_ssize_t quota = max(n_rows // 16, 2 * SMALLEST_SAMPLE) // self.problem.n_labels + 1
        if self.uses_newton:
            quota = max(SAMPLE_GROWTH * (self.design.layout.n_features + 1), SMALLEST_SAMPLE)
        while self.sampler.draw(quota, self.uses_newton) and not self._is_out_of_budget():
            self._solve_sample()
            if self.uses_newton:
                self.problem.clear()
            quota *= SAMPLE_GROWTH
        self.problem.label_factors.assign(self.problem.n_labels, 1)
        return self._rescore(False)

    cdef int _solve_sample(self) except -1 nogil:
        """Newton's weights go wherever the working set lets them, so check them on the rest."""
        cdef double reached = -1
        for _ in range(MOST_SAMPLE_ROUNDS if self.uses_newton else 1):
            self.design.score(self.sampler.rows, &self.problem.weights[0], &self.problem.scores[0])
            self.problem.select(self.sampler.rows, self._reach())
            if self.problem.primal() <= (1 + SAMPLE_GAP) * reached or self._is_out_of_budget():
                break
            self._improve(SAMPLE_GAP, False)
            reached = self.problem.primal()
        return 0

    cdef bint _start_warm(self) except -1 nogil:
        """Make the guess feasible, and return whether it will do."""
        cdef double dual = self._scaled_dual()
        self._adopt(self.dual_weights)
        self._measure_gap(dual)
        return self.gap <= self.aim

    cdef void _scale(self, double factor) noexcept nogil:
        scale(self.problem.shares.data(), factor, self.problem.shares.size())
        scale(self.problem.weights.data(), factor, self.design.n_weights)

    cdef int _converge(self) except -1 nogil:
        """Return the last `Progress`, which is GOING if a limit was reached."""
        cdef double estimate, target, ceiling = 2, goal = 0.7 * self.aim, best_gap = INFINITY
        cdef int progress, n_idle_rounds = 0
        while True:
            if not self.uses_newton:
                self.problem.choose_stretching()
            estimate = self._estimate_gap()
            if self.must_ascend:
                progress = self._judge_ascent(estimate)
                if progress != GOING:
                    self._certify()
                    return progress
            elif not self.uses_newton:
                self._switch_if_behind(estimate)
            if not self.uses_newton:
                target = max(ASCENT_GAIN * estimate, goal)
            elif 4 * self.problem.shares.size() < self.problem.scores.size():
                ceiling = min(ceiling / 2, estimate)
                target = max(NEWTON_GAIN * ceiling, goal)
            else:  # few constraints are left out, so few can come as a surprise
                target = goal
            progress = self._improve(target, target == goal)
            self.problem.keeps_all = self.uses_newton and target == goal  # lest the rounds cycle
            if progress == PAUSED or (progress == ARRIVED and target > goal):
                self._rescore(False)
                continue

            if self._certify() and self.gap <= (self.aim if progress == ARRIVED else self.tol):
                return ARRIVED
            if progress == UNBOUNDED or self._is_out_of_budget():
                return UNBOUNDED if progress == UNBOUNDED else GOING
            if not self.uses_newton:
                goal *= 0.7
                continue
            n_idle_rounds = 0 if self.gap < 0.9 * best_gap else n_idle_rounds + 1
            if n_idle_rounds > (1 if progress == STUCK else 20):
                return STUCK
            best_gap = min(best_gap, self.gap)
            self.newton.widen(self.gap)

    cdef int _improve(self, double target, bint is_exact) except -1 nogil:
        """Iterate on the working set, and return the last `Progress`."""
        cdef int progress = GOING
        cdef double began
        if self.uses_newton:
            self.newton.begin(target, is_exact)
        else:
            self.ascent.begin(target, SWEEPS_PER_SCORING * scoring_work(self.design))
        while progress == GOING and not self._is_out_of_budget():
            self.design.team.check(self.design.thread)
            self.n_iter += 1
            began = seconds_now() if self.deadline < INFINITY else 0
            progress = self.newton.iterate() if self.uses_newton else self.ascent.iterate()
            if self.deadline < INFINITY:
                self._leave_time_to_finish(seconds_now() - began)
        return progress

    cdef void _leave_time_to_finish(self, double iteration_seconds) noexcept nogil:
        """Newton's weights must yet be expanded, which takes about as long as a few steps."""
        if self.uses_newton and self.deadline < INFINITY:
            self.design.deadline = self.deadline - min(
                STEPS_TO_EXPAND * iteration_seconds,
                MOST_SHARE_TO_EXPAND * (self.deadline - self.started_at),
            )

    cdef int _judge_ascent(self, double gap) except -1 nogil:
        """Return whether ascent, with no other method to turn to, is GOING, STUCK or UNBOUNDED."""
        cdef Py_ssize_t n_rows = self.design.rows.size()
        cdef double effort = self.ascent.n_products / PRODUCTS_PER_STEP
        cdef bint is_far = self.problem.stretch() > 2
        if is_far and self.ascent.has_momentum and self.problem.ridge == 0:
            if self._stretch_multipliers() == UNBOUNDED:
                return UNBOUNDED
        self.ascent_progress.effort += effort - self.ascent_progress.n_iter
        self.ascent_progress.n_iter = <long long>effort
        self.ascent_progress.objective, self.ascent_progress.violation = self.ascent.dual, gap
        if has_stalled(&self.ascent_progress, n_rows):
            return STUCK
        if self.problem.hard:  # no primal bounds the dual, so its pace says nothing
            return STUCK if is_far and effort > max(MOST_BLIND_STEPS, 1e4 * n_rows) else GOING
        if is_far and is_time_to_look(&self.ascent_pace, effort, n_rows) and is_hopeless(
            &self.ascent_pace, effort, self.ascent.dual, self.problem.primal(), n_rows
        ):
            return STUCK
        return GOING

    cdef int _stretch_multipliers(self) except -1 nogil:
        """Scale them all up if that gains much. Sweeps would never show that there is no bound."""
        cdef const double* weights = self.problem.weights.data()
        cdef double gain = self.problem.margin * self.problem.total_multiplier()
        if gain <= 2 * self.design.penalised_inner(weights, weights):
            return GOING
        cdef double room = self.problem.top / self.problem.largest_row_share()
        if room < 2:
            return GOING
        self._feasible_dual()
        self._adopt(self.dual_weights)
        weights = self.problem.weights.data()
        cdef double size = self.design.penalised_inner(weights, weights)
        gain = self.problem.margin * self.problem.total_multiplier()
        if self.problem.hard and self.problem.is_inseparable(size):
            return UNBOUNDED
        self._scale(max(1, min(gain / size, room, MOST_STRETCH)))
        self._rescore(True)
        return GOING

    cdef int _switch_if_behind(self, double gap) except -1 nogil:
        self.ascent.n_products += scoring_work(self.design) / 4
        if ascent_is_behind(
            self.problem, self.ascent.n_products, gap, self.aim, self.newton.typical_cost
        ):
            self.uses_newton, self.problem.is_stretched = True, self.problem.hard
            self._rescore(True)
            self.newton.narrow(self._estimate_gap())
        return 0

    cdef double _reach(self) noexcept nogil:
        if self.uses_newton:
            return NEWTON_REACH
        return min(ASCENT_REACH, 2 * self.ascent.limit / self.problem.margin)

    cdef bint _is_out_of_budget(self) noexcept nogil:
        if 0 <= self.max_iter <= self.n_iter:
            return True
        return self.n_iter > 0 and is_past(self.design.deadline)

    cdef int _rescore(self, bint settle) except -1 nogil:
        self.design.score(self.design.rows, &self.problem.weights[0], &self.problem.scores[0])
        if settle and self.problem.fit_intercept:
            self.problem.settle_intercept()
        return self.problem.select(self.design.rows, self._reach())

    cdef double _estimate_gap(self) except -1 nogil:
        cdef double primal = self.problem.primal()
        if not 0 < primal < INFINITY:
            return 1
        return max(min(self.problem.slackness(primal) / primal, 1), 0)

    cdef bint _certify(self) except -1 nogil:
        """Measure `gap`, and return whether the weights are those of the multipliers.

        Newton's exact weights are kept, since summing huge multipliers would lose their digits.
        """
        cdef double dual = self._feasible_dual()
        if not self.uses_newton or self.newton.has_settled:
            self._adopt(self.dual_weights)
        self._measure_gap(dual)
        if not (self.uses_newton or self.problem.hard) and self.problem.choose_stretching():
            self._scale(self.problem.stretch() * (1 + 1e-3 * self.aim))  # clear of rounding
            dual = self._feasible_dual()
            self._adopt(self.dual_weights)
            self._measure_gap(dual)
        cdef const double* weights = self.problem.weights.data()
        cdef double* difference = self.dual_weights.data()
        add_scaled(difference, -1, weights, self.design.n_weights)
        return sqrt(self.design.penalised_inner(difference, difference)) <= (
            1e-8 * sqrt(self.design.penalised_inner(weights, weights))
            + 1000 * self.newton.rounding_error()
        )

    cdef int _expand_weights(self) except -1 nogil:
        """Make the weights and the dual coefficients of an unfinished solve one model."""
        cdef double dual = self._scaled_dual()
        self.expansion.find()
        self._adopt(self.expansion.weights)
        self._measure_gap(dual)
        return self.expansion.replace_working_set()

    cdef double _feasible_dual(self) except? -1 nogil:
        """Balance the multipliers, find their `dual_weights`, and return the dual objective."""
        if self.problem.fit_intercept:
            self.problem.balance()
            self.ascent.note_balance()
        self.problem.combine(self.dual_weights)
        return self.problem.dual(self.dual_weights.data())

    cdef double _scaled_dual(self) except? -1 nogil:
        """As `_feasible_dual`, but scale down multipliers that are worse than none."""
        cdef double dual = self._feasible_dual()
        if dual >= 0:
            return dual
        cdef double gain = self.problem.margin * self.problem.total_multiplier()
        scale(self.problem.shares.data(), gain / (2 * (gain - dual)), self.problem.shares.size())
        return self._feasible_dual()

    cdef int _adopt(self, Buffer& weights) except -1 nogil:
        """Replace the weights, but not the intercepts."""
        cdef Py_ssize_t output, place
        for output in range(self.design.layout.n_outputs):
            place = self.design.intercept_at(output)
            weights[place] = self.problem.weights[place]
        copy_into[Buffer](self.problem.weights, weights)
        return 0

    cdef int _measure_gap(self, double dual) except -1 nogil:
        self.problem.is_stretched = self.problem.hard
        self._rescore(True)
        cdef size_t e
        cdef double* errors = self.problem.errors.data()
        for e in range(self.problem.errors.size()):  # the gap must survive another's arithmetic
            errors[e] += MARGIN_ROUNDING
        cdef double primal = self.problem.primal()
        self.gap = max(1 - dual / primal, 0) if isfinite(dual / primal) else 1
        return 0
