"""Solve one joint problem with a kernel, in rounds.

A round surveys all rows, picks those whose multipliers are free or wrong, and has `BlockAscent`
sweep them until their violation is far lower. New support vectors are admitted gradually: most
early violators never become one, and their kernel rows are never computed.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from mlsvm._losses.flows import balancing_factors
from mlsvm._losses.free import (
    BALANCED_SHARE,
    FreeMultipliers,
    imbalance_and_flows,
    traded_to_balance,
)
from mlsvm._losses.intercepts import central_shift
from mlsvm._losses.objective import Objective
from mlsvm._solvers.joint.block_ascent import BlockAscent
from mlsvm._solvers.problem import Settings, Solution
from mlsvm._solvers.stopping import Monitor, Status, stretch_to_try
from mlsvm._typing import Floats, Indices

# Which rows a round takes, and how far it takes them.
_NEAR_VIOLATION = 0.2  # of the worst; rows with less slack may well violate by the round's end
_FIRST_ENTRANTS = 128  # enough to show where the boundaries lie
_GROWTH = 0.5  # of the support; more entrants are mostly wasted, and fewer take more rounds
_ROUND_GAIN = 0.03  # the part of the violation to leave
_LEFT_OUT_GAIN = 0.3  # likewise of the worst one outside, beside which precision is wasted
_LAST_AIM = 0.8  # of tol, for a last round
_TIGHTENING, _TIGHTEST_AIM = 0.7, 0.1  # of that aim, each time that it was not the last after all
_SWEEPS_PER_ROUND = 200  # after which the choice of rows is stale
_MOST_SPARE_STEPS = 2 * 10**6  # beyond those, for a round late in a long solve

_FIRST_ALLOWED_SHARE = 1e-2  # of each class's flow, for its imbalance; then a tenth each time
_ASTRAY = 10  # times the least violation so far; smaller rises are part of ordinary progress
_USEFUL = 0.1  # a violation, beside the margin, at which a model is worth going back to
_LIGHTEST_FLOW = 1e-13  # beside the heaviest class's; any less is lost in that one's rounding
_TOLS_PER_MARGIN = 32  # a margin that shrinks with the classes must stay well above tol
_TINY = float(np.finfo(float).tiny)
_EPSILON = float(np.finfo(float).eps)
_SUMMING_ERROR = 256 * _EPSILON  # that a score gathers over many updates


class _Survey(NamedTuple):
    """How things stand between rounds."""

    violations: Floats  # each row's KKT violation, or else minus its slack
    support: Indices
    violation: float
    rounding: float  # the typical error of a score
    linear_term: float  # of the dual
    squared_norm: float


class _Checkpoint(NamedTuple):
    violation: float
    support: Indices
    multipliers: Floats
    intercept: Floats


class Rounds:
    """One objective, in which every class has a row of positive cost, after `n_iter` steps."""

    def __init__(
        self, ascent: BlockAscent, objective: Objective, settings: Settings, n_iter: int
    ) -> None:
        self.ascent, self.point = ascent, ascent.start(objective, settings.seed)
        self.objective, self.fit_intercept = objective, ascent.fit_intercept
        self.n_iter, self.max_iter = n_iter, settings.max_iter
        self.margin = objective.formulation.margin(objective.n_classes)
        self.tol = settings.tol * min(1, _TOLS_PER_MARGIN * self.margin)
        self.monitor = Monitor(self.tol, self.max_iter, ascent.single, len(objective.labels))
        self.nearest: _Checkpoint | None = None  # to the optimum, of those that were useful
        self.allowed_share = np.inf
        self.aim = _LAST_AIM

    def solve(self, guess: Floats | None) -> Solution:
        """Start from zero, or from feasible multipliers."""
        if guess is not None:
            support = np.flatnonzero(guess.any(axis=1))
            self._move(support, guess[support])
            if self.fit_intercept:
                objective = self.objective[support]
                errors = objective.errors(self.point.scores[support] + self.point.intercept)
                shift = FreeMultipliers(objective, guess[support]).intercept_shift(errors)
                self.point.intercept[:] += shift
        status, team = self._run(), self.ascent.team
        team.note_idle(team.current_thread())
        return self._solution(status)

    def _run(self) -> Status:
        """Play rounds until there is a reason to stop, and return it."""
        is_balanced = not self.fit_intercept
        while True:
            survey = self._survey()
            dual = survey.linear_term - survey.squared_norm / 2
            status = self.monitor.review(
                self.n_iter, survey.violation, survey.rounding, dual, self.ascent.out_of_time()
            )
            if (team := self.ascent.team).is_watched:
                gap = self.monitor.relative_gap(self._least_primal(survey), dual)
                team.note_gap(team.current_thread(), 1, gap)
                team.note_violation(team.current_thread(), survey.violation)
            if status == Status.RUNNING and self._is_hopeless(survey):
                status = Status.STALLED
            if status == Status.CONVERGED and not is_balanced:
                is_balanced = self._rebalance(survey.support)
            elif status != Status.RUNNING:
                if status not in (Status.CONVERGED, Status.NEEDS_FLOAT64) and self._go_back(survey):
                    survey, is_balanced = self._survey(), not self.fit_intercept
                if not is_balanced and status != Status.NEEDS_FLOAT64:
                    self._force_balance(survey.support)
                return status
            elif not self._stretch(survey):
                self._remember(survey)
                self._improve(survey)
                is_balanced = not self.fit_intercept

    def _solution(self, status: Status) -> Solution:
        """Return the current point, with its central intercept."""
        objective, multipliers, scores = self.objective, self.point.multipliers, self.point.scores
        intercept = self.point.intercept - self.point.intercept.mean()
        if self.fit_intercept and status == Status.CONVERGED:
            intercept += central_shift(objective, multipliers, scores + intercept)
        errors = objective.errors(scores + intercept)
        if objective.formulation.is_hard:
            worst = errors[objective.costs > 0].max()
            status = self.monitor.status_of_hard_margin(status, worst, self.margin)

        coefficients = objective.coefficients(multipliers)
        squared_norms = np.einsum("ic,ic->c", coefficients, scores)
        primal = objective.primal(errors, squared_norms.sum())
        gap = self.monitor.relative_gap(primal, objective.dual(multipliers, squared_norms.sum()))
        dual_coef = csr_array(coefficients.T)
        return Solution.of_joint(dual_coef, intercept, squared_norms, self.n_iter, gap, status)

    def _survey(self) -> _Survey:
        """Measure the current point, and renew its imbalance."""
        ascent, point = self.ascent, self.point
        violations, totals = ascent.survey()
        support = np.flatnonzero(totals)
        T = self.objective[support].coefficients(point.multipliers[support])
        point.imbalance[:] = T.sum(axis=0)
        if self.allowed_share < np.inf:
            self._allow_imbalance(T)
        errors = np.maximum(ascent.rounding_errors[support], _EPSILON * ascent.kernel_scale)
        rounding = np.linalg.norm(T * errors[:, None], axis=0).max() + _SUMMING_ERROR
        violation = max(violations.max(), ascent.imbalance_violation)
        terms = self.margin * totals.sum(), float(np.vdot(T, point.scores[support]))
        return _Survey(violations, support, violation, rounding, *terms)

    def _remember(self, survey: _Survey) -> None:
        least = _USEFUL * self.margin if self.nearest is None else self.nearest.violation
        if survey.violation < least:
            state = self.point.multipliers[survey.support], self.point.intercept.copy()
            self.nearest = _Checkpoint(survey.violation, survey.support, *state)

    def _go_back(self, survey: _Survey) -> bool:
        """Return to the nearest point if momentum has since strayed, and say whether it has."""
        nearest = self.nearest
        if nearest is None or survey.violation <= _ASTRAY * nearest.violation:
            return False
        rows = np.union1d(survey.support, nearest.support)
        multipliers = np.zeros((len(rows), self.objective.n_classes))
        multipliers[rows.searchsorted(nearest.support)] = nearest.multipliers
        self._move(rows, multipliers)
        self.point.intercept[:] = nearest.intercept
        return True

    def _is_hopeless(self, survey: _Survey) -> bool:
        """Judge only while margins are far from met, since a huge C makes a gap of any error."""
        is_far = survey.violation > self.margin / 2 and not self.objective.formulation.is_hard
        return bool(is_far) and self.monitor.is_hopeless(lambda: self._least_primal(survey))

    def _least_primal(self, survey: _Survey) -> float:
        """Return the objective of the current model, or of no model if that is lower."""
        scores = self.point.scores + self.point.intercept
        return min(
            self.objective.primal(self.objective.errors(f), norm)
            for f, norm in [(scores, survey.squared_norm), (np.zeros_like(scores), 0)]
        )

    def _improve(self, survey: _Survey) -> None:
        rows, worst_left_out = self._choose_rows(survey)
        target = max(_ROUND_GAIN * survey.violation, _LEFT_OUT_GAIN * worst_left_out)
        if target < self.aim * self.monitor.target:
            target = self.aim * self.monitor.target
            self.aim = max(_TIGHTENING * self.aim, _TIGHTEST_AIM)
        max_steps = _SWEEPS_PER_ROUND * len(rows) + min(2 * self.n_iter + 1, _MOST_SPARE_STEPS)
        if self.max_iter >= 0:
            max_steps = min(max_steps, self.max_iter - self.n_iter)
        self.n_iter += self.ascent.improve(rows, survey.violation, target, max_steps)

    def _choose_rows(self, survey: _Survey) -> tuple[Indices, float]:
        """Return the rows that violate or nearly do, but only the worst of the new ones."""
        labels = self.objective.labels
        is_chosen = survey.violations > -_NEAR_VIOLATION * survey.violation
        is_new = is_chosen.copy()
        is_new[survey.support] = False
        new = np.flatnonzero(is_new)
        new = new[np.lexsort((-survey.violations[new], labels[new]))]
        rank_in_class = np.arange(len(new)) - np.searchsorted(labels[new], labels[new])
        # Each class has its quota, since with an intercept no class can move alone.
        quota = max(_FIRST_ENTRANTS, _GROWTH * len(survey.support)) // self.objective.n_classes
        left_out = new[rank_in_class > quota]
        is_chosen[left_out] = False
        return np.flatnonzero(is_chosen), survey.violations[left_out].max(initial=0)

    def _stretch(self, survey: _Survey) -> bool:
        """Scale all multipliers up if that gains much, and return whether it did."""
        support, squared_norm = survey.support, survey.squared_norm
        factor = stretch_to_try(survey.linear_term, squared_norm, np.inf)
        # Once the margin is lost in rounding, more would only lead to overflow.
        if factor == 1 or self.monitor.rounding > self.margin:
            return False
        objective, multipliers = self.objective[support], self.point.multipliers[support]
        imbalance, flows = imbalance_and_flows(objective.coefficients(multipliers))
        if self.fit_intercept and np.abs(imbalance).sum() > flows.sum() / 2:
            return False  # the dual would gain only by breaking the intercept's constraints further
        room = (objective.bounds() / objective.dual_norms(multipliers)).min()
        factor = stretch_to_try(survey.linear_term, squared_norm, room)
        stretched = objective.feasible(factor * multipliers)
        dual_before = objective.dual(multipliers, squared_norm)
        if factor == 1 or objective.dual(stretched, factor**2 * squared_norm) <= dual_before:
            return False
        intercept = factor * self.point.intercept
        self._move(support, stretched)
        self.point.intercept[:] = intercept
        return True

    def _allow_imbalance(self, coefficients: Floats) -> None:
        """Hold each class's imbalance to a share of its own flow, however light the class is."""
        self.point.imbalance[:], flows = imbalance_and_flows(coefficients)
        noise = _LIGHTEST_FLOW * flows.max() + _TINY
        self.ascent.allow_imbalance(flows + noise, self.allowed_share * flows + noise, self.tol)

    def _rebalance(self, support: Indices) -> bool:
        """Meet the intercept's constraints with the free multipliers, and return if they could.

        If not, or if that upsets the margins, the sweeps must come nearer by themselves.
        """
        self.allowed_share = min(self.allowed_share / 10, _FIRST_ALLOWED_SHARE)
        traded = traded_to_balance(self.objective[support], self.point.multipliers[support])
        if traded is not None:
            self._move(support, traded)
        return traded is not None or self.allowed_share < BALANCED_SHARE

    def _force_balance(self, support: Indices) -> None:
        """Make an unfinished point feasible, by lowering multipliers if trades will not do."""
        if not self._rebalance(support):
            multipliers, labels = self.point.multipliers[support], self.objective.labels[support]
            flows = np.zeros((self.objective.n_classes,) * 2)
            np.add.at(flows, labels, multipliers)
            factors = balancing_factors(self.objective.formulation, flows)
            self._move(support, multipliers * factors[labels])

    def _move(self, rows: Indices, multipliers: Floats) -> None:
        changes = multipliers - self.point.multipliers[rows]
        self.point.multipliers[rows] = multipliers
        self.ascent.add_coefficients(rows, self.objective[rows].coefficients(changes))
