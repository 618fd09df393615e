"""Solve one joint problem with a kernel, in rounds.

A round surveys all rows, picks those whose multipliers are free or wrong, and has `Ascent` sweep
them until their violation has fallen tenfold. New support vectors are admitted gradually: most
early violators never become one, and their kernel rows are never computed.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from mlsvm._solvers.joint.ascent import Ascent
from mlsvm._solvers.joint.formulation import Formulation, Objectives, row_norms
from mlsvm._solvers.joint.free import FreeMultipliers
from mlsvm._solvers.joint.intercepts import central_shift
from mlsvm._solvers.joint.referee import Referee
from mlsvm._solvers.problem import Limits, Solution
from mlsvm._solvers.status import Status
from mlsvm._typing import Floats, Indices

_FIRST_ENTRANTS = 128
_EPSILON = float(np.finfo(float).eps)
_REDUCTION = 0.1
_LOOSE = 0.3
_GROWTH = 0.5
_NEAR = 0.5


class Rounds:
    """One set of costs, which is positive for some row of every class that `labels` names."""

    def __init__(
        self,
        ascent: Ascent,
        formulation: Formulation,
        labels: Indices,
        costs: Floats,
        limits: Limits,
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
        tol = limits.tol * min(1, 32 * self.margin)
        self.referee = Referee(tol, limits.max_iter, ascent.single, len(labels))
        self.n_iter = 0
        self.rounding = 0.0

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
            urgencies, totals = self.ascent.survey()
            support = np.flatnonzero(totals)
            squared_norm = self._refresh(support)
            worst = max(urgencies.max(), self.ascent.imbalance_violation)
            status = self._review(worst, totals, squared_norm)
            if status == Status.CONVERGED and not is_balanced:
                self._rebalance(support)
                is_balanced = True
            elif status != Status.RUNNING:
                return status
            elif not self._stretch(support, totals.sum(), squared_norm):
                self._improve(urgencies, totals > 0, worst)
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
            (sparse.data, rows[sparse.indices], sparse.indptr), (self.n_classes, len(self.costs))
        )
        figures = [self.n_iter], [objectives.relative_gap], np.array([status], np.int8)
        return Solution(dual_coef, intercept, squared_norms, *map(np.array, figures))

    def _review(self, worst: float, totals: Floats, squared_norm: float) -> Status:
        ascent = self.ascent
        self.rounding = 4 * max(
            np.linalg.norm(totals * ascent.rounding_errors),
            _EPSILON * (256 + np.linalg.norm(totals * ascent.kernel_scale)),
        )
        objective = self.margin * totals.sum() - squared_norm / 2
        out_of_time = ascent.team.out_of_time()
        return self.referee.review(self.n_iter, worst, self.rounding, objective, out_of_time)

    def _improve(self, urgencies: Floats, is_support: NDArray[np.bool_], worst: float) -> None:
        """Sweep the rows that violate or nearly do, but only the worst of the new ones."""
        is_chosen = urgencies > -_NEAR * worst
        entrants = np.flatnonzero(is_chosen & ~is_support)
        quota = 1 + int(max(_FIRST_ENTRANTS, _GROWTH * is_support.sum()) // self.n_classes)
        # Each class has its quota, since with an intercept no class can move alone.
        entrants = entrants[np.lexsort((-urgencies[entrants], self.labels[entrants]))]
        labels = self.labels[entrants]
        waiting = entrants[np.arange(len(entrants)) - np.searchsorted(labels, labels) >= quota]
        is_chosen[waiting] = False

        rows = np.flatnonzero(is_chosen)
        # Precision is wasted while violators wait outside.
        target = max(
            _REDUCTION * worst,
            _LOOSE * urgencies[waiting].max(initial=0),
            0.7 * self.referee.target,
        )
        max_steps = min(max(2 * self.n_iter, 10**4), 2 * 10**6) + 200 * len(rows)
        if self.max_iter >= 0:
            max_steps = min(max_steps, self.max_iter - self.n_iter)
        self.n_iter += self.ascent.improve(rows, worst, target, max_steps)

    def _stretch(self, support: Indices, total: float, squared_norm: float) -> bool:
        """Scale all multipliers up if that gains much, and return whether it did.

        Sweeps alone approach a high bound slowly, and would never show that there is none.
        """
        best = self.margin * total / max(squared_norm, 1e-3 * self.margin * total or 1)
        if best < 2:
            return False
        multipliers, costs = self.ascent.multipliers[support], self.costs[support]
        norms = row_norms(multipliers, self.formulation.dual_norm_order)
        factor = min(best, (costs / norms).min())
        dual = self.formulation.dual
        if factor < 2 or dual(factor * multipliers, costs, factor**2 * squared_norm) <= dual(
            multipliers, costs, squared_norm
        ):
            return False
        self._move(support, self.formulation.feasible(factor * multipliers, costs))
        self.ascent.intercept[:] *= factor
        return True

    def _rebalance(self, support: Indices) -> None:
        self._move(support, self._free(support).rebalanced(self.ascent.imbalance))

    def _free(self, rows: Indices) -> FreeMultipliers:
        multipliers = self.ascent.multipliers[rows]
        return FreeMultipliers(self.formulation, multipliers, self.costs[rows], self.labels[rows])

    def _move(self, rows: Indices, multipliers: Floats) -> None:
        changes = multipliers - self.ascent.multipliers[rows]
        self.ascent.multipliers[rows] = multipliers
        changes = self.formulation.coefficients(changes, self.labels[rows])
        self.ascent.add_coefficients(rows, np.ascontiguousarray(changes))

    def _refresh(self, support: Indices) -> float:
        """Recompute the imbalance, and return ``|W|^2``."""
        multipliers = self.ascent.multipliers[support]
        coefficients = self.formulation.coefficients(multipliers, self.labels[support])
        self.ascent.imbalance[:] = coefficients.sum(axis=0)
        return float(np.vdot(coefficients, self.ascent.scores[support]))
