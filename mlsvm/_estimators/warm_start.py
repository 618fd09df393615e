"""Start a fit from the estimator's last one."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.sparse import csr_array, issparse

from mlsvm._data.objects import Objects
from mlsvm._estimators.read_only import arrays_of
from mlsvm._estimators.samples import checked_csr
from mlsvm._estimators.targets import EncodedTargets
from mlsvm._kernels.feature_maps import KernelValues
from mlsvm._solvers.problem import Landmarks, Problem, Solution, used_part, with_intercepts
from mlsvm._typing import Indices


@dataclass(frozen=True)
class LandmarkStart:
    """What a landmark fit leaves for the next. It is too large to be saved with the model.

    `dual_coef` is over the rows ``X[support]``, and `weights` are over the `points`.
    """

    support: Indices
    dual_coef: csr_array
    points: KernelValues
    weights: csr_array

    @classmethod
    def after(cls, solution: Solution, problem: Problem, landmarks: Landmarks) -> LandmarkStart:
        used, dual_coef = used_part(solution.dual_coef)
        points = landmarks.points
        if landmarks.rows is not None:  # which must not keep all of X alive
            points = KernelValues(points.kernel, None, landmarks.rows)
        return cls(
            problem.rows[used],
            dual_coef,
            points,
            with_intercepts(solution.coef, solution.intercept),
        )


def with_warm_start(
    problem: Problem, last: Any, targets: EncodedTargets, n_outputs: int
) -> Problem:
    """Return the problem with the last fit as its guess, if that had the same rows and classes."""
    if not (
        hasattr(last, "intercept_")
        and len(last.intercept_) == n_outputs
        and np.array_equal(last.classes_[last._trained_], targets.classes[targets.trained])
    ):
        return problem
    if problem.population is not None and problem.landmarks is None:
        if hasattr(last, "coef_") and last.coef_.shape == (n_outputs, problem.X.shape[1]):
            return replace(problem, initial_weights=with_intercepts(last.coef_, last.intercept_))
        return problem
    X, start = problem.X, last._cache_.get("start")
    has_as_many_rows = last._n_samples_ == X.shape[0]
    if start is None:
        if (
            has_as_many_rows
            and hasattr(last, "support_")
            and last.dual_coef_.shape == (n_outputs, len(last.support_))
            and _has_rows(X, last.support_, last.support_vectors_)
        ):
            return replace(problem, initial=_over_rows(problem, last.support_, last.dual_coef_))
        return problem
    if has_as_many_rows and problem.population is None:
        problem = replace(problem, initial=_over_rows(problem, start.support, start.dual_coef))
    if problem.landmarks is not None and _are_same(start.points, problem.landmarks):
        problem = replace(problem, initial_weights=start.weights)
    return problem


def _over_rows(problem: Problem, support: Indices, dual_coef: csr_array) -> csr_array:
    place = np.full(problem.X.shape[0], -1)
    place[problem.rows] = np.arange(len(problem.rows))
    entries = checked_csr(dual_coef).tocoo()
    columns = place[np.take(support, entries.col)]
    kept = columns >= 0  # a row may have lost its weight
    return csr_array(
        (entries.data[kept].astype(float), (entries.row[kept], columns[kept])),
        shape=(dual_coef.shape[0], len(problem.rows)),
    )


def _are_same(points: KernelValues, landmarks: Landmarks) -> bool:
    """Return whether coefficients mean the same over both, as their terms may all but cancel."""
    if points.kernel != landmarks.points.kernel:
        return False
    if landmarks.rows is not None:
        return np.array_equal(points.rows, landmarks.rows)
    new = landmarks.points
    return len(points.rows) == len(new.rows) and _has_rows(new.X, new.rows, points.X)


def _has_rows(X: Any, rows: Any, expected: Any) -> bool:
    """Compare where that is possible. A wrong guess costs time, but never changes the optimum."""
    if isinstance(X, Objects) or not arrays_of(expected) or expected.shape[0] == 0:
        return True  # a precomputed kernel keeps no rows
    if X.shape[1:] != expected.shape[1:] or issparse(X) != issparse(expected):
        return False
    return not (X[rows] != expected).sum()
