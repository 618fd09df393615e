"""A second try for a linear problem that stalled on columns vastly wider than the others.

Such a column needs only a tiny weight, whose penalty is next to nothing. So it can be scaled down a
long way without changing the optimum, to where the other columns are no longer lost in its
rounding. A few huge values in an ordinary column are clipped instead. That misleads where they are
the end of a heavy tail, so then a last try scales each column by its largest value.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, hstack, issparse, lil_array
from scipy.sparse.linalg import lsqr

from mlsvm._data.centre import dense_centre, less_centre, sparse_centre
from mlsvm._data.columns import count_by_column
from mlsvm._native.team import Team
from mlsvm._solvers.mistakes import cost_of_mistakes
from mlsvm._solvers.problem import Problem, Settings, Solution
from mlsvm._solvers.solutions import mix_outputs
from mlsvm._solvers.stopping import Status
from mlsvm._typing import Floats, Indices

# The widths to try, beside the narrowest column's. Only Newton's method can take the first two, at
# which the problem may be unchanged but for rounding. The last just gives a useful model.
_NEWTON_WIDTHS = (1e7, 1e4)
_ROUGH_WIDTH = 30.0

_LOST_GAP = 0.05  # a stalled machine that is nearer than this gives way only to an optimum
_OUTLYING = 10  # times the width that is left; values beyond are clipped
_MODERATE_SCORE = 100  # a weight that gives a clipped value less is there for that value alone
_NEGLIGIBLE = 0.01  # beside tol
_ROUNDING = 1e-13  # of a sum, beside the sizes of its terms
_MOST_REFINEMENTS = 12  # each gains about 15 digits, and a value may have 150


def solve_or_narrow(
    solve: Callable[[Problem], list[Solution]],
    problem: Problem,
    settings: Settings,
    team: Team,
) -> list[Solution]:
    """Solve, and replace the machines that got nowhere by those for ever narrower columns."""

    def judge(solution: Solution) -> Floats:
        return cost_of_mistakes(solution, problem, team)

    def solve_again(narrowed: _Narrowed) -> list[Solution]:
        team.advance(-np.size(pending))
        return solve(
            replace(problem, X=narrowed.X, rows=np.arange(len(problem.rows)), initial=None)
        )

    solutions = solve(problem)
    pending = [_is_lost(one) | (one.status == Status.STALLED) for one in solutions]
    has_clipped, tol = False, settings.tol
    may_use_newton = settings.solver in ("auto", "newton")
    for width in (*_NEWTON_WIDTHS, _ROUGH_WIDTH) if may_use_newton else (_ROUGH_WIDTH,):
        if not np.any(pending) or team.out_of_time():
            break
        narrowed = _Narrowed(problem, width, clips=True)
        if narrowed.is_wide.any():
            has_clipped |= narrowed.has_outliers
            for i, retried in enumerate(solve_again(narrowed)):
                restored = narrowed.restore(retried, tol)
                is_solved = restored.status == Status.CONVERGED
                is_taken = pending[i] & (is_solved | _is_lost(solutions[i]))
                solutions[i] = mix_outputs(solutions[i], restored, is_taken)
                pending[i] &= ~is_taken | _is_lost(retried)

    if has_clipped and any(_is_lost(one).any() for one in solutions) and not team.out_of_time():
        narrowed = _Narrowed(problem, _ROUGH_WIDTH, clips=False)
        for i, retried in enumerate(solve_again(narrowed)):
            restored = narrowed.restore(retried, tol)
            is_better = _is_lost(solutions[i]) & (judge(restored) < judge(solutions[i]))
            solutions[i] = mix_outputs(solutions[i], restored, is_better)
    return solutions


def _is_lost(solution: Solution) -> NDArray[np.bool_]:
    is_stalled = (solution.status == Status.STALLED) & (solution.duality_gap > _LOST_GAP)
    return is_stalled | (solution.status == Status.INSEPARABLE)


class _Narrowed:
    """Holds the problem's rows in `X`, centred, scaled and clipped."""

    def __init__(self, problem: Problem, width: float, clips: bool) -> None:
        X = problem.X
        self._problem, self._may_be_exact = problem, width > _ROUGH_WIDTH
        self._centre, self._rows = _centred(X, problem)
        rows, columns = self._rows, self._rows.indices
        widths = _typical_sizes(rows)
        # A column narrower than 1 / sqrt(C) is too costly to use, so it sets no standard.
        unit = max(widths.take(columns).min(initial=np.inf), problem.costs.max() ** -0.5)
        if not clips:
            np.maximum.at(widths, columns, np.abs(rows.data))
        self._scales = np.minimum(1, width * unit / widths)
        self._limit = _OUTLYING * width * unit

        scaled = rows.data * self._scales.take(columns)
        self._peaks = np.zeros(X.shape[1])
        np.maximum.at(self._peaks, columns, np.abs(scaled))
        self.is_wide = (self._scales < 1) | (self._peaks > self._limit)
        clipped = scaled.clip(-self._limit, self._limit)
        narrow = csr_array((clipped, columns, rows.indptr), rows.shape)
        self.X = narrow if issparse(X) else narrow.toarray()
        self._outliers = np.unique(rows.tocoo().row[scaled != clipped])
        self.has_outliers = len(self._outliers) > 0

    def restore(self, solution: Solution, tol: float) -> Solution:
        """Return the solution for the original rows: stalled, unless it is optimal for them."""
        coef = self._original_weights(csr_array(solution.coef))
        is_exact = self._is_same_problem(solution, coef, tol)
        dual_coef = self._dual_for(coef, solution.dual_coef, is_exact)
        coef += (dual_coef - solution.dual_coef) @ self._rows.multiply(~self.is_wide)
        is_unproven = ~is_exact & (solution.status == Status.CONVERGED)
        return replace(
            solution,
            dual_coef=dual_coef,
            coef=coef if issparse(solution.coef) else coef.toarray(),
            intercept=solution.intercept - coef @ self._centre,
            squared_norm=(coef**2).sum(axis=1),
            duality_gap=np.where(is_exact, solution.duality_gap, 1),
            status=np.where(is_unproven, np.int8(Status.STALLED), solution.status),
        )

    def _original_weights(self, narrow_coef: csr_array) -> csr_array:
        coef, columns = narrow_coef.copy(), narrow_coef.indices
        is_for_outliers = np.abs(coef.data) * self._limit < _MODERATE_SCORE
        clipping = self._limit / np.maximum(self._peaks.take(columns), self._limit)
        coef.data *= self._scales.take(columns) * np.where(is_for_outliers, clipping, 1)
        return coef

    def _is_same_problem(
        self, solution: Solution, coef: csr_array, tol: float
    ) -> NDArray[np.bool_]:
        """The two differ by the penalty on the wide columns, and by the outliers' scores."""
        narrow_scores = csr_array(solution.coef) @ csr_array(self.X[self._outliers]).T
        score_errors = abs(coef @ self._rows[self._outliers].T - narrow_scores).sum(axis=1)
        added_penalty = solution.squared_norm - (coef**2).sum(axis=1)
        objective = abs(solution.dual_coef).sum(axis=1) / self._problem.n_classes  # or more
        allowed = _NEGLIGIBLE * tol
        is_same = (score_errors <= allowed) & (added_penalty <= allowed * objective)
        return is_same.reshape(len(solution.status), -1).all(axis=1) & self._may_be_exact

    def _dual_for(
        self, coef: csr_array, dual_coef: csr_array, is_exact: NDArray[np.bool_]
    ) -> csr_array:
        """Change the coefficients as little as makes them add up to the wide columns' weights."""
        ones = np.full((dual_coef.shape[1], 1), float(self._problem.fit_intercept))
        wide_columns = self._rows[:, self.is_wide]
        wide = hstack([wide_columns, ones], "csr")  # they must still sum to zero
        targets = np.pad(coef[:, self.is_wide].toarray(), [(0, 0), (0, 1)])
        fitted = lil_array(dual_coef)
        for number, outputs in enumerate(np.arange(len(targets)).reshape(len(is_exact), -1)):
            support = np.unique(dual_coef[outputs].indices)
            if len(support) and not is_exact[number]:
                support = self._with_widest_rows(support, wide_columns)
            for output in outputs if len(support) else ():
                start = dual_coef[[output]][:, support].toarray()[0]
                fitted[output, support] = _nearest_solution(wide[support].T, targets[output], start)
        return csr_array(fitted)

    def _with_widest_rows(self, support: Indices, wide: csr_array) -> Indices:
        """Add the machine's rows with the largest values, which need the least coefficients."""
        labels = self._problem.labels
        (members,) = np.isin(labels, labels[support]).nonzero()
        return np.union1d(support, members[abs(wide[members]).argmax(axis=0)])


def _centred(X: Any, problem: Problem) -> tuple[Floats, csr_array]:
    """Return the centre, and the problem's rows less that, with no stored zeros."""
    if issparse(X):
        centre = sparse_centre(X, problem.rows) * problem.fit_intercept
        rows = less_centre(X[problem.rows], centre).astype(float)
        rows.eliminate_zeros()
        return centre.toarray()[0], rows
    centre = dense_centre(X, problem.rows) * problem.fit_intercept
    return centre, csr_array(X[problem.rows] - centre)


def _typical_sizes(rows: csr_array) -> Floats:
    """Return the geometric mean of each column's stored sizes, which a few outliers hardly move."""
    logarithms = np.bincount(rows.indices, np.log(np.abs(rows.data)), rows.shape[1])
    return np.exp(logarithms / np.maximum(count_by_column(rows), 1))


def _nearest_solution(equations: Any, targets: Floats, start: Floats) -> Floats:
    """Solve linear equations whose scales differ vastly, moving from `start` only if need be."""
    units = abs(equations).max(axis=1).toarray().reshape(-1, 1)
    units[units == 0] = 1
    scaled, solution = equations / units, start
    for _ in range(_MOST_REFINEMENTS):
        remainders = targets - equations @ solution
        remainders[np.abs(remainders) <= _ROUNDING * (abs(equations) @ np.abs(solution))] = 0
        if not remainders.any():
            break
        remainders /= units[:, 0]
        size = np.abs(remainders).max()  # SciPy would take a tiny one for zero
        solution = solution + size * lsqr(scaled, remainders / size, atol=0, btol=0, conlim=0)[0]
    return solution
