"""Score new rows for all of a path's Cs at once, so that each kernel value is computed once."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.metaestimators import available_if

from mlsvm._estimators.targets import unboxed
from mlsvm._estimators.training import Training
from mlsvm._model.decoders import split_rows
from mlsvm._model.model import Model
from mlsvm._native.team import Team
from mlsvm._search.dataset import count_rows
from mlsvm._solvers.problem import Solution
from mlsvm._solvers.solutions import expansion_over, stack_outputs
from mlsvm._typing import Floats

_BYTES_PER_SCORE = 8
_NOISE_FACTOR = 2  # four deviations, since the bound takes each error at twice its typical size

# What a kernel value costs, in terms of adding it to a score.
_SUMS_PER_FORMULA = 4
_SUMS_PER_FEATURE = 0.25


class ScoredSVC(ClassifierMixin, BaseEstimator):
    """A fitted model, as scorers are given it when their X is its raw scores."""

    def __init__(self, model: Model, team: Team) -> None:
        self.model, self.team, self.classes_ = model, team, model.classes

    def predict(self, raw: Floats) -> NDArray[Any]:
        return self.model.labels_from(raw, self.team)

    def decision_function(self, raw: Floats) -> Floats:
        return self.model.decisions_from(raw, self.team)

    @available_if(lambda self: self.model.calibration is not None)
    def predict_log_proba(self, raw: Floats) -> Floats:
        return self.model.log_probabilities_from(raw, self.team)

    @available_if(lambda self: self.model.calibration is not None)
    def predict_proba(self, raw: Floats) -> Floats:
        return np.exp(self.predict_log_proba(raw))

    def score(self, X: Floats, y: Any, sample_weight: Any = None) -> float:
        return super().score(X, unboxed(y), sample_weight)


def score_together(
    training: Training, solutions: list[Solution], X: Any, team: Team
) -> list[Floats] | None:
    """Return the raw scores of X at each C, or None if the models had better predict alone."""
    n_models, problem = len(training.Cs), training.problem
    n_bytes = _BYTES_PER_SCORE * n_models * len(solutions[0].intercept) * count_rows(X)
    if n_models == 1 or solutions[0].coef is not None or n_bytes > training.settings.cache_bytes:
        return None

    stacked = stack_outputs(solutions[:: len(solutions) // n_models])  # not calibration's folds
    if not callable(problem.kernel.function):
        sums_per_value = _SUMS_PER_FORMULA + _SUMS_PER_FEATURE * problem.X.size / problem.X.shape[0]
        n_support = np.count_nonzero(np.bincount(stacked.dual_coef.indices))
        if stacked.dual_coef.nnz > sums_per_value * n_support * n_models:
            return None  # of many pairs, `predict` needs only a few for each row

    X, expansion = training.read(X), expansion_over(stacked, problem)
    tolerance = training.settings.tol / _noise_per_bound(stacked.dual_coef)
    scores = np.empty((X.shape[0], expansion.n_outputs), order="F")
    for rows in split_rows(X, X.shape[0], expansion.values_per_row):
        # Score in float32, and again in float64 where the bound on the error is too large.
        block, bounds = expansion.rough_scores(X[rows], team)
        (doubtful,) = np.nonzero(np.broadcast_to(bounds, len(block)) > tolerance)
        if len(doubtful):
            block[doubtful] = expansion.scores(X[rows.start + doubtful], team)
        scores[rows] = block
    return np.split(scores, n_models, axis=1)


def _noise_per_bound(dual_coef: Any) -> float:
    """Return the share of the bound on a score's error that independent roundings can reach."""
    if not dual_coef.nnz:
        return 1.0
    starts = dual_coef.indptr[:-1][np.diff(dual_coef.indptr) > 0]
    longest = np.sqrt(np.add.reduceat(dual_coef.data**2, starts).max())
    heaviest = np.add.reduceat(np.abs(dual_coef.data), starts).max()
    return min(1.0, _NOISE_FACTOR * longest / heaviest)
