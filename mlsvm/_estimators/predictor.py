"""The flow to predict: read the fitted model, validate X, and answer block by block."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from mlsvm._estimators.fitted import expansion_of
from mlsvm._estimators.parameters import SHARED_RULES, check_parameter
from mlsvm._estimators.samples import converted, needs_conversion, validate_samples
from mlsvm._estimators.targets import unboxed
from mlsvm._estimators.workers import lent_or_new_team
from mlsvm._kernels.expansion import Expansion
from mlsvm._model.decoders import Decoder, HighestScore, split_rows
from mlsvm._model.model import Model
from mlsvm._native.team import Team
from mlsvm._typing import Floats, Indices

type _BlockMethod = Callable[[Any, Team], Any]


class RawScores(Expansion):
    """Stands in for X, where a search has already scored it. Its rows are their own numbers."""

    def __init__(self, values: Floats) -> None:
        self.values = values
        self.n_outputs = self.values_per_row = values.shape[1]

    def scores(self, X: Indices, team: Team) -> Floats:
        return self.values.T.take(X, axis=1).T


class Predictor(ClassifierMixin, BaseEstimator, ABC):
    """The methods of a fitted estimator. A subclass says how to decode its raw scores."""

    classes_: NDArray[Any]
    _trained_: Indices
    _kernel_: dict[str, Any]

    @abstractmethod
    def _count_outputs(self) -> int:
        """Return the number of rows that `dual_coef_` has, once the classes are known."""

    def _decoder(self) -> Decoder:
        """Return the decoder for three or more trained classes."""
        return HighestScore()

    def decision_function(self, X: Any) -> Floats:
        """Score each class. The highest score is always that of the class `predict` returns.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows to score. For ``kernel="precomputed"``, their kernel values with all the
            training rows.

        Returns
        -------
        scores : ndarray of shape (n_samples, n_classes)
            For two classes, of shape (n_samples,) and positive for ``classes_[1]``. With
            ``probability=True`` these are log-probabilities, or for two classes the log-odds.
            A class that had no weight scores somewhat below all the others.
        """
        return self._answer(X, lambda model: model.decisions)

    def predict(self, X: Any) -> NDArray[Any]:
        """Predict a label for each row.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows to classify. For ``kernel="precomputed"``, their kernel values with all the
            training rows.

        Returns
        -------
        labels : ndarray of shape (n_samples,)
            The predicted labels. After multilabel targets, an indicator matrix.
        """
        return self._answer(X, lambda model: model.labels)

    def score(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Return the share of the rows that are predicted right.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows to classify.
        y : array-like of shape (n_samples,)
            Their true labels. After multilabel targets, an indicator matrix.
        sample_weight : array-like of shape (n_samples,), default=None
            How much each row counts.

        Returns
        -------
        accuracy : float
            From 0 to 1.
        """
        return super().score(X, unboxed(y), sample_weight)

    def _snapshot(self) -> Self:
        """Return a shallow copy. A refit replaces all attributes at once, so this is of one fit."""
        snapshot = object.__new__(type(self))
        snapshot.__dict__.update(self.__dict__)
        return snapshot

    def _check_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():  # check_is_fitted alone takes microseconds
            check_is_fitted(self)

    def _fitted_decoder(self) -> Decoder:
        return self._decoder() if len(self._trained_) > 2 else HighestScore()

    def _model(self, expansion: Expansion) -> Model:
        return Model(expansion, self._fitted_decoder(), self.classes_, self._trained_)

    def _answer(self, X: Any, choose_method: Callable[[Model], _BlockMethod]) -> Any:
        """Apply a method of the fitted model to X, reading the estimator only once."""
        fitted = self._snapshot()
        fitted._check_fitted()
        check_parameter(fitted, "n_jobs", SHARED_RULES["n_jobs"])
        expansion = X if isinstance(X, RawScores) else expansion_of(fitted)
        if expansion.n_outputs != fitted._count_outputs():
            raise ValueError(
                f"The fitted arrays have {expansion.n_outputs} rows, but this model's classes "
                f"need {fitted._count_outputs()}."
            )
        method = choose_method(fitted._model(expansion))
        with lent_or_new_team(fitted.n_jobs) as team:
            if isinstance(X, RawScores):
                return method(np.arange(len(X.values)), team)
            kernel = fitted._kernel_["function"]
            X = validate_samples(fitted, X, kernel, reset=False)
            return _in_blocks(method, X, kernel, expansion.values_per_row, team)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "intercept_")


def _in_blocks(method: _BlockMethod, X: Any, kernel: Any, values_per_row: int, team: Team) -> Any:
    """Stack the method's results for blocks of validated rows."""
    n_rows = X.shape[0]
    n_copied = X.shape[1] if needs_conversion(X, kernel) else 0
    blocks = split_rows(X, n_rows, values_per_row + n_copied)
    if len(blocks) == 1:
        return np.ascontiguousarray(method(converted(X, kernel) if n_copied else X, team))
    for rows in blocks:
        part = method(converted(X[rows], kernel), team)
        if rows.start == 0:
            results = np.empty((n_rows, *part.shape[1:]), part.dtype)
        results[rows] = part
    return results
