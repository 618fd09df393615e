"""Call the scorers as `GridSearchCV` does."""

import inspect
import warnings
from collections.abc import Callable
from functools import partial
from numbers import Number
from typing import Any

import numpy as np
from sklearn.metrics import check_scoring

from mlsvm._estimators.parameters import is_among
from mlsvm._estimators.public import PUBLIC_ESTIMATORS
from mlsvm._search.dataset import Dataset
from mlsvm._search.outcomes import Failure, Scores
from mlsvm._search.shared_scores import ScoredSVC


class Scorers:
    """A search's `scoring` and `error_score`.

    Attributes
    ----------
    scorer : callable or dict of callables
        The search's ``scorer_``.
    is_standard : bool
        Whether the scorers do nothing with the estimator and X but ask for predictions.
    tolerated : tuple of types
        The errors that do not end the search.
    """

    def __init__(self, estimator: Any, scoring: Any, error_score: float | str) -> None:
        self.tolerated: tuple[type[Exception], ...] = () if error_score == "raise" else (Exception,)
        self._call = check_scoring(estimator, scoring, raise_exc=not self.tolerated)
        self._call_each: dict[str | None, Callable[..., Any]] = {}
        if isinstance(scoring, (list, tuple, set)):
            scoring = {name: name for name in scoring}
        self._given = scoring if isinstance(scoring, dict) else {None: scoring}
        self._each = {name: check_scoring(estimator, given) for name, given in self._given.items()}
        self.scorer = self._each.get(None, self._each)
        self._is_accuracy = scoring is None or is_among(scoring, ("accuracy",))
        self.is_standard = all(map(_is_standard, self._given.values()))

    def forward_weights(self, sample_weight: Any) -> dict[str, Any]:
        """Return the scorers' keywords for a search with weights but no metadata routing."""
        if sample_weight is None:
            return {}
        for name, scorer in self._each.items():
            if _is_standard(self._given[name]):
                # A scorer of several metrics gives the weights only to those that take them.
                self._call_each[name] = partial(_only_score, check_scoring(None, {"score": scorer}))
            elif "sample_weight" in inspect.signature(scorer).parameters:
                self._call_each[name] = scorer
            else:
                warnings.warn(
                    f"The scorer {scorer} does not support sample_weight, so its scores count all "
                    "rows alike.",
                    stacklevel=4,
                )
                self._call_each[name] = partial(_unweighted, scorer)
        return {"sample_weight": sample_weight}

    def __call__(self, estimator: Any, data: Dataset) -> Scores:
        if self._is_accuracy and not data.score_params and _has_plain_labels(estimator, data.y):
            return self._attempt(_accuracy, estimator, data)
        if not self._call_each:
            return self._attempt(self._call, estimator, data)
        scores: Any = {
            name: self._attempt(call, estimator, data) for name, call in self._call_each.items()
        }
        return scores.get(None, scores)

    def _attempt(self, scorer: Callable[..., Any], estimator: Any, data: Dataset) -> Scores:
        try:
            result = scorer(estimator, *data.arguments, **data.score_params)
        except self.tolerated as error:
            return Failure.of(error)
        if not isinstance(result, dict):
            return _as_number(result)
        # As `check_scoring` documents, a scorer of several metrics describes a failure in a string.
        may_hold_failures = self.tolerated and isinstance(self.scorer, dict)
        return {
            name: Failure(s) if may_hold_failures and isinstance(s, str) else _as_number(s)
            for name, s in result.items()
        }


def _as_number(score: Any) -> Any:
    if getattr(score, "size", None) == 1:
        score = np.asarray(score).item()  # which may be a Dask array
    if not isinstance(score, Number):
        raise ValueError(f"scoring must return a number. Got {score!r}.")
    return score


def _is_standard(scoring: Any) -> bool:
    """Return whether it is the default, a name, or a scorer as `make_scorer` returns it."""
    is_from_sklearn = type(scoring).__module__.partition(".")[0] == "sklearn"
    is_scorer = is_from_sklearn and hasattr(scoring, "set_score_request")
    return scoring is None or isinstance(scoring, str) or is_scorer


def _has_plain_labels(estimator: Any, y: Any) -> bool:
    """Return whether `score` is the accuracy, and y leaves its checks nothing to find."""
    is_vector = type(y) is np.ndarray and y.ndim == 1 and len(y) > 0
    is_ours = type(estimator) in (ScoredSVC, *PUBLIC_ESTIMATORS)
    return is_ours and is_vector and y.dtype.kind in "biuU"


def _accuracy(estimator: Any, X: Any, y: Any) -> float:
    """Skip the checks of `accuracy_score`, which take longer than a small fit."""
    return np.count_nonzero(estimator.predict(X) == y) / len(y)


def _only_score(scorer_of_several: Any, *arguments: Any, sample_weight: Any) -> Any:
    return scorer_of_several(*arguments, sample_weight=sample_weight)["score"]


def _unweighted(scorer: Any, *arguments: Any, sample_weight: Any) -> Any:
    return scorer(*arguments)
