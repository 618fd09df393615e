"""Solve one joint problem with a kernel, in rounds.

A round surveys all rows, picks those whose multipliers are free or wrong, and has `Ascent` sweep
them until their violation is far lower. New support vectors are admitted gradually: most
early violators never become one, and their kernel rows are never computed.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from mlsvm._solvers.joint.ascent import Ascent
from mlsvm._solvers.joint.flows import balancing_factors
from mlsvm._solvers.joint.formulation import Formulation, Objectives, row_norms
from mlsvm._solvers.joint.free import (
    BALANCED_SHARE,
    FreeMultipliers,
    imbalance_and_flows,
    traded_to_balance,
)
from mlsvm._solvers.joint.intercepts import central_shift
from mlsvm._solvers.joint.referee import Referee
from mlsvm._solvers.problem import Settings, Solution
from mlsvm._solvers.status import Status
from mlsvm._typing import Floats, Indices

_FIRST_ENTRANTS = 128
_FIRST_ALLOWED_SHARE = 1e-2
_ASTRAY = 10  # times the least violation so far; smaller rises are part of ordinary progress
_NEAR = 0.1  # a violation, beside the margin, at which a model is already useful
_LIGHTEST_FLOW = 1e-13  # beside the heaviest class's; any less is lost in that one's rounding
_TINY = float(np.finfo(float).tiny)
_EPSILON = float(np.finfo(float).eps)
_ERROR_SPREAD = 4  # the largest rounding error among many rows, in units of the typical one


class _Survey(NamedTuple):
    """How things stand between rounds."""

    urgencies: Floats  # each row's KKT violation, or else minus its slack
    support: Indices
    violation: float
    linear_term: float  # of the dual
    squared_norm: float


class _Point(NamedTuple):
    """A place to go back to."""

    violation: float
    support: Indices
    multipliers: Floats
    intercept: Floats


class Rounds:
    """One set of costs, which is positive for some row of every class that `labels` names."""

    def __init__(
        self,
        ascent: Ascent,
        formulation: Formulation,
        labels: Indices,
        costs: Floats,
        limits: Settings,
    ) -> None:
        ascent.start(formulation, labels, costs, limits.seed)
        self.ascent = ascent
        self.formulation = formulation
        self.labels = labels
        self.costs = costs
        self.fit_intercept = ascent.fit_intercept
        self.max_iter = limits.max_iter
        self.n_classes = len(ascent.intercept)
        self.margin = formulation.margin(self.n_classes)
        # Lee-Lin-Wahba's margin shrinks with the number of classes, and must stay well above tol.
        self.tol = limits.tol * min(1, 32 * self.margin)
        self.referee = Referee(self.tol, limits.max_iter, ascent.single, len(labels))
        self.n_iter = 0
        self.nearest: _Point | None = None  # to the optimum, of those that were near it
        self.rounding = 0.0
        self.allowed_share = np.inf  # of each class's flow, for its imbalance
        self.aim = 0.8  # the share of tol that a last round aims at

    def start_from(self, coefficients: Floats) -> None:
        """Move to the feasible point nearest to a guess."""
        formulation, ascent = self.formulation, self.ascent
        guess = formulation.feasible(formulation.multipliers(coefficients, self.labels), self.costs)
        support = np.flatnonzero(guess.any(axis=1))
        self._move(support, guess[support])
        if self.fit_intercept:
            errors = formulation.errors(
                ascent.scores[support] + ascent.intercept, self.labels[support]
            )
            ascent.intercept[:] += self._free(support).intercept_shift(errors)

    def run(self) -> Status:
        """Play rounds until there is a reason to stop, and return it."""
        is_balanced = not self.fit_intercept
        while True:
            survey = self._survey()
            objective = survey.linear_term - survey.squared_norm / 2
            out_of_time = self.ascent.out_of_time()
            status = self.referee.review(
                self.n_iter, survey.violation, self.rounding, objective, out_of_time
            )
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

    def solution(self, status: Status) -> Solution:
        """Return the current point, with its central intercept."""
        formulation, rows = self.formulation, np.flatnonzero(self.costs)
        labels, costs = self.labels[rows], self.costs[rows]
        multipliers, scores = self.ascent.multipliers[rows], self.ascent.scores[rows]
        intercept = self.ascent.intercept - self.ascent.intercept.mean()
        errors = formulation.errors(scores + intercept, labels)
        if self.fit_intercept and status == Status.CONVERGED:
            class_start = np.searchsorted(labels, np.arange(self.n_classes + 1))
            shift = central_shift(formulation, multipliers, errors, costs, class_start)
            if shift.any():
                intercept += shift
                errors = formulation.errors(scores + intercept, labels)

        shortfall = errors[np.isinf(costs)].max(initial=-np.inf) + 2 * self.rounding
        if status == Status.STALLED and shortfall >= self.margin / 2:
            status = Status.INSEPARABLE
        coefficients = formulation.coefficients(multipliers, labels)
        squared_norms = np.einsum("ic,ic->c", coefficients, scores)
        objectives = Objectives(
            formulation.primal(errors, costs, squared_norms.sum()),
            formulation.dual(multipliers, costs, squared_norms.sum()),
        )
        sparse = csr_array(coefficients.T)
        dual_coef = csr_array(
            (sparse.data, rows.take(sparse.indices), sparse.indptr),
            (self.n_classes, len(self.costs)),
        )
        figures = [self.n_iter], [objectives.relative_gap], np.array([status], np.int8)
        return Solution(dual_coef, intercept, squared_norms, *map(np.array, figures))

    def _survey(self) -> _Survey:
        """Measure the current point, and renew its imbalance and its estimated rounding error."""
        ascent = self.ascent
        urgencies, totals = ascent.survey()
        support = np.flatnonzero(totals)
        T = self.formulation.coefficients(ascent.multipliers[support], self.labels[support])
        ascent.imbalance[:] = T.sum(axis=0)
        if self.allowed_share < np.inf:
            self._allow_imbalance(T)
        errors = np.maximum(ascent.rounding_errors[support], _EPSILON * ascent.kernel_scale)
        noise = np.linalg.norm(T * errors[:, None], axis=0).max()
        self.rounding = _ERROR_SPREAD * (noise + 256 * _EPSILON)
        violation = max(urgencies.max(), ascent.imbalance_violation)
        squared_norm = float(np.vdot(T, ascent.scores[support]))
        return _Survey(urgencies, support, violation, self.margin * totals.sum(), squared_norm)

    def _remember(self, survey: _Survey) -> None:
        least = _NEAR * self.margin if self.nearest is None else self.nearest.violation
        if survey.violation < least:
            multipliers, intercept = self.ascent.multipliers[survey.support], self.ascent.intercept
            self.nearest = _Point(survey.violation, survey.support, multipliers, intercept.copy())

    def _go_back(self, survey: _Survey) -> bool:
        """Return to the nearest point if momentum has since strayed, and say whether it has."""
        nearest = self.nearest
        if nearest is None or survey.violation <= _ASTRAY * nearest.violation:
            return False
        rows = np.union1d(survey.support, nearest.support)
        multipliers = np.zeros((len(rows), self.n_classes))
        multipliers[rows.searchsorted(nearest.support)] = nearest.multipliers
        self._move(rows, multipliers)
        self.ascent.intercept[:] = nearest.intercept
        return True

    def _is_hopeless(self, survey: _Survey) -> bool:
        """Judge only while margins are far from met, since a huge C makes a gap of any error."""

        def find_primal() -> float:
            scores = self.ascent.scores + self.ascent.intercept
            return min(
                self.formulation.primal(self.formulation.errors(f, self.labels), self.costs, norm)
                for f, norm in [(scores, survey.squared_norm), (np.zeros_like(scores), 0)]
            )

        is_far = survey.violation > self.margin / 2 and np.isfinite(self.costs).all()
        return bool(is_far) and self.referee.is_hopeless(find_primal)

    def _improve(self, survey: _Survey) -> None:
        rows, worst_left_out = self._choose_rows(survey)
        # Precision is wasted while violators wait outside.
        target = max(0.03 * survey.violation, 0.3 * worst_left_out)
        if target < self.aim * self.referee.target:
            target = self.aim * self.referee.target
            self.aim = max(0.7 * self.aim, 0.1)  # in case this round is not the last after all
        max_steps = min(max(2 * self.n_iter, 10**4), 2 * 10**6) + 200 * len(rows)
        if self.max_iter >= 0:
            max_steps = min(max_steps, self.max_iter - self.n_iter)
        self.n_iter += self.ascent.improve(rows, survey.violation, target, max_steps)

    def _choose_rows(self, survey: _Survey) -> tuple[Indices, float]:
        """Return the rows that violate or nearly do, but only the worst of the new ones."""
        is_chosen = survey.urgencies > -0.2 * survey.violation
        is_new = is_chosen.copy()
        is_new[survey.support] = False
        new = np.flatnonzero(is_new)
        new = new[np.lexsort((-survey.urgencies[new], self.labels[new]))]
        rank_in_class = np.arange(len(new)) - np.searchsorted(self.labels[new], self.labels[new])
        # Each class has its quota, since with an intercept no class can move alone.
        quota = max(_FIRST_ENTRANTS, len(survey.support) // 2) // self.n_classes
        left_out = new[rank_in_class > quota]
        is_chosen[left_out] = False
        return np.flatnonzero(is_chosen), survey.urgencies[left_out].max(initial=0)

    def _stretch(self, survey: _Survey) -> bool:
        """Scale all multipliers up if that gains much, and return whether it did.

        Sweeps alone approach a high bound slowly, and would never show that there is none.
        """
        formulation, support, squared_norm = self.formulation, survey.support, survey.squared_norm
        # Once the margin is lost in rounding, more would only lead to overflow.
        if survey.linear_term <= max(2 * squared_norm, 0) or self.rounding > self.margin:
            return False
        multipliers, costs = self.ascent.multipliers[support], self.costs[support]
        labels = self.labels[support]
        imbalance, flows = imbalance_and_flows(formulation.coefficients(multipliers, labels))
        if self.fit_intercept and np.abs(imbalance).sum() > flows.sum() / 2:
            return False  # the dual would gain only by breaking the intercept's constraints further
        best = 1 / max(squared_norm / survey.linear_term, 1e-3)
        factor = min(best, (costs / row_norms(multipliers, formulation.dual_norm_order)).min())
        if factor < 2:
            return False
        stretched = formulation.feasible(factor * multipliers, costs)
        dual_before = formulation.dual(multipliers, costs, squared_norm)
        if formulation.dual(stretched, costs, factor**2 * squared_norm) <= dual_before:
            return False
        intercept = factor * self.ascent.intercept
        self._move(support, stretched)
        self.ascent.intercept[:] = intercept
        return True

    def _allow_imbalance(self, coefficients: Floats) -> None:
        """Hold each class's imbalance to a share of its own flow, however light the class is."""
        self.ascent.imbalance[:], flows = imbalance_and_flows(coefficients)
        noise = _LIGHTEST_FLOW * flows.max() + _TINY
        self.ascent.allow_imbalance(flows + noise, self.allowed_share * flows + noise, self.tol)

    def _rebalance(self, support: Indices) -> bool:
        """Meet the intercept's constraints with the free multipliers, and return if they could.

        If not, or if that upsets the margins, the sweeps must come nearer by themselves.
        """
        self.allowed_share = min(self.allowed_share / 10, _FIRST_ALLOWED_SHARE)
        multipliers, labels = self.ascent.multipliers[support], self.labels[support]
        traded = traded_to_balance(self.formulation, multipliers, self.costs[support], labels)
        if traded is not None:
            self._move(support, traded)
        return traded is not None or self.allowed_share < BALANCED_SHARE

    def _force_balance(self, support: Indices) -> None:
        """Make an unfinished point feasible, by lowering multipliers if trades will not do."""
        if not self._rebalance(support):
            multipliers, labels = self.ascent.multipliers[support], self.labels[support]
            flows = np.zeros((self.n_classes, self.n_classes))
            np.add.at(flows, labels, multipliers)
            self._move(support, multipliers * balancing_factors(self.formulation, flows)[labels])

    def _free(self, rows: Indices) -> FreeMultipliers:
        multipliers = self.ascent.multipliers[rows]
        return FreeMultipliers(self.formulation, multipliers, self.costs[rows], self.labels[rows])

    def _move(self, rows: Indices, multipliers: Floats) -> None:
        changes = multipliers - self.ascent.multipliers[rows]
        self.ascent.multipliers[rows] = multipliers
        changes = self.formulation.coefficients(changes, self.labels[rows])
        self.ascent.add_coefficients(rows, np.ascontiguousarray(changes))
