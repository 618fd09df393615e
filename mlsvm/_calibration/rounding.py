"""How far calibration may magnify a model's scores before their rounding errors show.

Those errors differ between a row alone and in a batch, and its probabilities must not.
"""

from typing import Any

import numpy as np
from scipy.sparse import csr_array

from mlsvm._kernels.basis import make_basis
from mlsvm._kernels.expansion import KernelExpansion
from mlsvm._native.team import Team
from mlsvm._solvers.problem import Problem, Solution
from mlsvm._typing import Floats, Indices

_LOGIT_ERROR = 1e-7  # the most that rounding may move a log-probability
_SAFE_SLOPE = 10.0  # is always allowed, since scores of the usual size need nearly as much
_LEAST_SIZE = 1e-250  # keeps the slopes of a model that is all zeros finite
_N_ROWS = 7  # enough for a median that passes over outliers


def steepest_slopes(
    problem: Problem, rows: Indices, terms: Any, intercept: Floats, team: Team
) -> Floats:
    """Return a limit for each output, from the size of the terms that cancel in a small score."""
    sizes = np.abs(intercept)
    if problem.kernel.function != "linear":
        sizes += _total_sizes(terms) * _typical_value(problem, rows, team)
    errors = np.finfo(float).eps * np.maximum(sizes, _LEAST_SIZE)
    return np.maximum(_LOGIT_ERROR / errors, _SAFE_SLOPE)


def _total_sizes(dual: csr_array) -> Floats:
    """Return the sum of the sizes of each output's coefficients."""
    totals, is_used = np.zeros(dual.shape[0]), np.diff(dual.indptr) > 0
    totals[is_used] = np.add.reduceat(np.abs(dual.data), dual.indptr[:-1][is_used])
    return totals


def mean_margins(solution: Solution, costs: Floats) -> Floats:
    """Return the trained outputs' ``|w|^2 / sum(alpha)``: their support vectors' mean margins.

    One is near 1 if the scores span the margin, and near 0 if they are nearly all intercept.
    """
    totals = _total_sizes(solution.dual_coef)
    # Streamed rows leave no multipliers. Too low a margin only makes calibration more careful.
    totals[(totals == 0) & (solution.squared_norm > 0)] = np.nan_to_num(costs, posinf=1).sum()
    return solution.squared_norm[totals > 0] / totals[totals > 0]


def _typical_value(problem: Problem, rows: Indices, team: Team) -> float:
    """Return the size of the kernel between a typical row and itself."""
    kernel, X = problem.kernel, problem.X
    if kernel.is_bounded:
        return 1.0
    rows = rows[:: 1 + len(rows) // _N_ROWS]
    if kernel.function == "precomputed":  # whose rows may be other than its columns
        return float(np.median(np.abs(X[rows]).max(axis=1)))
    identity, zeros = csr_array(np.eye(len(rows))), np.zeros(len(rows))
    gram = KernelExpansion(make_basis(kernel, X, rows), identity, zeros).scores(X[rows], team)
    return float(np.median(np.abs(gram.diagonal())))
