"""The flow to predict: validate, then block by block evaluate the expansion and decode it."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from mlsvm._estimators.fitted import expansion_of
from mlsvm._estimators.parameters import SHARED_RULES, check_parameter
from mlsvm._estimators.samples import converted, needs_conversion, validate_samples
from mlsvm._estimators.workers import lent_or_new_team
from mlsvm._kernels.expansion import Expansion
from mlsvm._multiclass.decoders import Decoder, HighestScore, split_rows
from mlsvm._native.team import Team
from mlsvm._typing import Floats, Indices

_LOWEST_SCORE = np.finfo(float).min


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
        """
        return self._class_scores(X)

    def _class_scores(self, X: Any) -> Floats:
        decoder = self._fitted_decoder()

        def score_block(expansion: Expansion, block: Any, team: Team) -> Floats:
            scores = decoder.scores(expansion, block, team)
            if len(self.classes_) == 2:
                return decoder.score_of_second(scores)
            return self._for_all_classes(scores)

        return self._map_blocks(X, score_block)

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
        return self._labels(X)

    def _labels(self, X: Any) -> NDArray[Any]:
        winners = self._map_blocks(X, self._fitted_decoder().winners)
        return self.classes_[self._trained_[winners]]

    def _fitted_decoder(self) -> Decoder:
        self._check_fitted()
        return self._decoder() if len(self._trained_) > 2 else HighestScore()

    def _check_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():  # check_is_fitted alone takes microseconds
            check_is_fitted(self)

    def _for_all_classes(self, scores: Floats) -> Floats:
        """Add columns for the classes that had no weight."""
        if len(self._trained_) == len(self.classes_):
            return scores
        padded = np.full((len(scores), len(self.classes_)), _LOWEST_SCORE)
        padded[:, self._trained_] = scores
        return padded

    def _map_blocks(self, X: Any, function: Callable[[Expansion, Any, Team], Any]) -> Any:
        """Validate X, and stack the function's results for blocks of its rows."""
        if isinstance(X, RawScores):
            with lent_or_new_team(self.n_jobs) as team:
                return function(X, np.arange(len(X.values)), team)
        check_parameter(self, "n_jobs", SHARED_RULES["n_jobs"])
        expansion = expansion_of(self)
        if expansion.n_outputs != self._count_outputs():
            raise ValueError(
                f"The fitted arrays have {expansion.n_outputs} rows, but this model's classes "
                f"need {self._count_outputs()}."
            )
        with lent_or_new_team(self.n_jobs) as team:
            kernel = self._kernel_["function"]
            X = validate_samples(self, X, kernel, reset=False)
            n_rows = X.shape[0]
            n_copied = X.shape[1] if needs_conversion(X, kernel) else 0
            blocks = split_rows(X, n_rows, expansion.values_per_row + n_copied)
            if len(blocks) == 1:
                X = converted(X, kernel) if n_copied else X
                return np.ascontiguousarray(function(expansion, X, team))
            for rows in blocks:
                part = function(expansion, converted(X[rows], kernel), team)
                if rows.start == 0:
                    results = np.empty((n_rows, *part.shape[1:]), part.dtype)
                results[rows] = part
            return results

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "intercept_")
