"""Call the scorers as `GridSearchCV` does, and deal with their failures."""

import inspect
import traceback
import warnings
from collections.abc import Callable
from functools import partial
from numbers import Number
from typing import Any

import numpy as np
from sklearn.metrics import check_scoring, get_scorer

from mlsvm._estimators.parameters import is_among
from mlsvm._search.data import Data
from mlsvm._search.plan import is_our_own

type Scores = float | dict[str, float]

_STANDARD_SCORER = type(get_scorer("accuracy"))  # what `make_scorer` returns


class Scoring:
    """A search's `scoring` and `error_score`.

    Attributes
    ----------
    scorer : callable or dict of callables
        The search's ``scorer_``.
    is_standard : bool
        Whether the scorers do nothing with the estimator and X but ask for predictions.
    """

    def __init__(self, estimator: Any, scoring: Any, error_score: float | str) -> None:
        self.error_score = error_score
        self._estimator = estimator
        self._call = self._check(scoring)
        self._call_each: dict[str | None, Callable[..., Any]] = {}
        if isinstance(scoring, (list, tuple, set)):
            scoring = {name: name for name in scoring}
        if isinstance(scoring, dict):
            self.scorer = {name: self._check(given) for name, given in scoring.items()}
            self._given = scoring
        else:
            self.scorer = self._call
            self._given = {None: scoring}
        self._is_accuracy = scoring is None or is_among(scoring, ("accuracy",))
        self.is_standard = all(map(_is_standard, self._given.values()))

    def _check(self, scoring: Any) -> Any:
        return check_scoring(self._estimator, scoring, raise_exc=self.error_score == "raise")

    def forward_weights(self, sample_weight: Any) -> dict[str, Any]:
        """Return the scorers' keywords for a search with weights but no metadata routing."""
        if sample_weight is None:
            return {}
        for name, given in self._given.items():
            if _is_standard(given):
                # A scorer of several metrics gives the weights only to those that take them.
                self._call_each[name] = partial(_only_score, self._check({"score": given}))
            elif "sample_weight" in inspect.signature(given).parameters:
                self._call_each[name] = given
            else:
                warnings.warn(
                    f"The scorer {given} does not support sample_weight, so its scores count all "
                    "rows alike.",
                    stacklevel=4,
                )
                self._call_each[name] = partial(_unweighted, given)
        return {"sample_weight": sample_weight}

    def __call__(self, estimator: Any, data: Data) -> Scores:
        arguments, params = (estimator, *data.arguments), data.score_params
        if self._is_accuracy and not params and _has_plain_labels(estimator, data.y):
            return self._attempt(_accuracy, arguments, params)
        if not self._call_each:
            return self._attempt(self._call, arguments, params)
        scores: Any = {
            name: self._attempt(call, arguments, params) for name, call in self._call_each.items()
        }
        return scores.get(None, scores)

    def _attempt(self, scorer: Any, arguments: tuple[Any, ...], params: dict[str, Any]) -> Scores:
        try:
            result = scorer(*arguments, **params)
        except Exception:
            if self.error_score == "raise":
                raise
            result = traceback.format_exc()
        if isinstance(result, dict):
            return {name: self._as_number(score) for name, score in result.items()}
        return self._as_number(result)

    def _as_number(self, score: Any) -> Any:
        """Check a score. A scorer of several metrics returns a failed one's traceback instead."""
        if isinstance(score, str) and score.startswith("Traceback"):
            warnings.warn(
                f"Scoring failed, so this score is set to {self.error_score}. Details:\n{score}",
                stacklevel=2,
            )
            return self.error_score
        if getattr(score, "size", None) == 1:
            score = score.item()
        if not isinstance(score, Number):
            raise ValueError(f"scoring must return a number. Got {score!r}.")
        return score


def _is_standard(scoring: Any) -> bool:
    return scoring is None or isinstance(scoring, str) or type(scoring) is _STANDARD_SCORER


def _has_plain_labels(estimator: Any, y: Any) -> bool:
    """Return whether `score` is the accuracy, and y leaves its checks nothing to find."""
    is_vector = type(y) is np.ndarray and y.ndim == 1 and len(y) > 0
    return is_our_own(estimator) and is_vector and y.dtype.kind in "biuU"


def _accuracy(model: Any, X: Any, y: Any) -> float:
    """Skip the checks of `accuracy_score`, which take longer than a small fit."""
    return np.count_nonzero(model.predict(X) == y) / len(y)


def _only_score(scorer_of_several: Any, *arguments: Any, sample_weight: Any) -> Any:
    return scorer_of_several(*arguments, sample_weight=sample_weight)["score"]


def _unweighted(scorer: Any, *arguments: Any, sample_weight: Any) -> Any:
    return scorer(*arguments)
