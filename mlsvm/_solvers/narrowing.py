"""A second try for a linear problem that stalled on columns vastly wider than the others.

Such a column needs only a tiny weight, whose penalty is next to nothing. So it can be scaled down a
long way without changing the optimum, to where the other columns are no longer lost in its
rounding. A few huge values in an ordinary column are clipped instead.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array, csr_array, issparse

from mlsvm._kernels.centre import dense_centre, less_centre, sparse_centre
from mlsvm._native.team import Team
from mlsvm._solvers.problem import Problem, Solution
from mlsvm._solvers.solutions import mix_outputs
from mlsvm._solvers.status import Status
from mlsvm._typing import Floats, Indices, Matrix

# The widths to try, beside the narrowest column's. Only Newton's method can take the first two, at
# which the problem may be unchanged but for rounding. The last just gives a useful model.
NEWTON_WIDTHS = (1e7, 1e4)
ROUGH_WIDTH = 30.0

_LOST_GAP = 0.05  # a stalled machine that is nearer than this is kept
_OUTLYING = 10  # times the width that is left; values beyond are clipped
_MODERATE_SCORE = 100  # a weight that gives a clipped value less is there for that value alone
_NEGLIGIBLE = 0.01  # beside tol


def retry_lost(
    solve: Callable[[Matrix, Problem], list[Solution]],
    X: Matrix,
    problem: Problem,
    solutions: list[Solution],
    widths: Sequence[float],
    tol: float,
    team: Team,
) -> list[Solution]:
    """Replace the machines that got nowhere by those for ever narrower columns."""
    own_rows = replace(problem, rows=np.arange(len(problem.rows)), initial=None)
    solutions, lost = list(solutions), [_is_lost(solution) for solution in solutions]
    for width in widths:
        if not np.any(lost) or team.out_of_time():
            break
        narrowed = _Narrowed(X, problem, width)
        if narrowed.differs:
            team.advance(-np.size(lost))
            for i, retried in enumerate(solve(narrowed.X, own_rows)):
                solutions[i] = mix_outputs(solutions[i], narrowed.restore(retried, tol), lost[i])
                lost[i] = lost[i] & _is_lost(retried)
    return solutions


def _is_lost(solution: Solution) -> NDArray[np.bool_]:
    is_stalled = (solution.status == Status.STALLED) & (solution.duality_gap > _LOST_GAP)
    return is_stalled | (solution.status == Status.INSEPARABLE)


class _Narrowed:
    """Holds the problem's rows in `X`, centred, scaled and clipped."""

    def __init__(self, X: Any, problem: Problem, width: float) -> None:
        self._centre, entries = _centred_entries(X, problem)
        columns, sizes = entries.col, np.abs(entries.data)
        counts = np.bincount(columns, minlength=X.shape[1])
        logarithms = np.bincount(columns, np.log(sizes), X.shape[1])
        widths = np.exp(logarithms / np.maximum(counts, 1))  # a few outliers hardly move these
        # A column narrower than 1 / sqrt(C) is too costly to use, so it sets no standard.
        unit = max(widths[counts > 0].min(initial=np.inf), problem.costs.max() ** -0.5)
        self._scales = np.minimum(1, width * unit / widths)
        self._limit = _OUTLYING * width * unit
        self._n_classes = problem.n_classes
        self._is_exact = width > ROUGH_WIDTH

        scaled = entries.data * self._scales[columns]
        self._peaks = np.zeros(X.shape[1])
        np.maximum.at(self._peaks, columns, np.abs(scaled))
        self.differs = self._scales.min() < 1 or self._peaks.max() > self._limit
        clipped = scaled.clip(-self._limit, self._limit)
        narrow = csr_array((clipped, entries.coords), entries.shape)
        self.X = narrow if issparse(X) else narrow.toarray()
        outliers = np.unique(entries.row[scaled != clipped])
        self._outliers, self._clipped_outliers = entries.tocsr()[outliers], narrow[outliers]

    def restore(self, solution: Solution, tol: float) -> Solution:
        """Return the solution for the original rows: stalled, unless it is optimal for them."""
        narrow_coef = csr_array(solution.coef)
        coef, columns = narrow_coef.copy(), narrow_coef.indices
        is_for_outliers = np.abs(coef.data) * self._limit < _MODERATE_SCORE
        clipping = self._limit / np.maximum(self._peaks[columns], self._limit)
        coef.data *= self._scales[columns] * np.where(is_for_outliers, clipping, 1)
        squared_norm = (coef**2).sum(axis=1)

        # The narrowed problem differs by the penalty on these weights, and by the outliers' scores.
        errors = coef @ self._outliers.T - narrow_coef @ self._clipped_outliers.T
        objective = abs(solution.dual_coef).sum(axis=1) / self._n_classes  # roughly, and no more
        is_alike = abs(errors).sum(axis=1) <= _NEGLIGIBLE * tol
        is_alike &= solution.squared_norm - squared_norm <= _NEGLIGIBLE * tol * objective
        is_alike = is_alike.reshape(len(solution.status), -1).all(axis=1) & self._is_exact
        keeps_status = is_alike | (solution.status != Status.CONVERGED)
        return replace(
            solution,
            coef=coef if issparse(solution.coef) else coef.toarray(),
            intercept=solution.intercept - coef @ self._centre,
            squared_norm=squared_norm,
            duality_gap=np.where(is_alike, solution.duality_gap, 1),
            status=np.where(keeps_status, solution.status, Status.STALLED).astype(np.int8),
        )


def _centred_entries(X: Any, problem: Problem) -> tuple[Floats, coo_array]:
    """Return the centre, and the non-zero entries of the problem's rows less that."""
    rows: Indices = problem.rows
    if issparse(X):
        centre = sparse_centre(X, rows) * problem.fit_intercept
        entries, centre = coo_array(less_centre(X[rows], centre), dtype=float), centre.toarray()[0]
    else:
        centre = dense_centre(X, rows) * problem.fit_intercept
        entries = coo_array(X[rows] - centre)
    entries.eliminate_zeros()
    return centre, entries
