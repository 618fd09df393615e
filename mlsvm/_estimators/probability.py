"""What ``probability=True`` adds to an estimator."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.exceptions import NotFittedError
from sklearn.utils.metaestimators import available_if

from mlsvm._calibration.calibration import Calibrated, Method, Sigmoids, Softmax
from mlsvm._calibration.folds import Folds, deal_folds
from mlsvm._calibration.held_out import HeldOut
from mlsvm._estimators.base import BaseSVC
from mlsvm._estimators.parameters import BOOLEAN
from mlsvm._estimators.targets import Targets
from mlsvm._model.decoders import Decoder, HighestScore
from mlsvm._model.model import Model
from mlsvm._native.team import Team
from mlsvm._typing import Floats

PROBABILITY_RULES = {"probability": BOOLEAN}


def _wants_probabilities(estimator: Any) -> bool:
    if not estimator.probability:
        raise AttributeError("Probabilities are available only with probability=True.")
    return True


def _log_probabilities_of(model: Model) -> Callable[[Any, Team], Floats]:
    if not model.is_calibrated:
        raise NotFittedError(
            "This model was fitted with probability=False. Fit it again for probabilities."
        )
    return model.log_probabilities


class Probabilistic(BaseSVC):
    """An estimator that can calibrate its scores, and then decides by the probabilities.

    The calibration is `_slopes_` and `_offsets_`, read as in `mlsvm._calibration.calibration`.
    """

    def _multiclass_method(self) -> Method:
        """Return the form of calibration for three or more trained classes."""
        return Softmax(HighestScore())

    def _method(self) -> Method:
        return self._multiclass_method() if len(self._trained_) > 2 else Sigmoids()

    def _deal_folds(self, targets: Targets, seed: int) -> Folds | None:
        return deal_folds(targets.strata(), seed, targets.weight) if self.probability else None

    def _calibrate(self, held_out: HeldOut, targets: Targets) -> None:
        weightings = [targets.weight]
        if self.class_weight is not None:  # `score` knows nothing of it, and counts each row once
            weightings.append(np.ones(len(targets.rows)))
        self._slopes_, self._offsets_ = self._method().fit(held_out, weightings)

    def _is_calibrated(self) -> bool:
        return self.probability and hasattr(self, "_slopes_")

    def _fitted_decoder(self) -> Decoder:
        if self._is_calibrated():
            return Calibrated(self._method(), self._slopes_, self._offsets_)
        return super()._fitted_decoder()

    @available_if(_wants_probabilities)
    def predict_log_proba(self, X: Any) -> Floats:
        """Return the logarithms of `predict_proba`, which are always finite.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows to score.

        Returns
        -------
        log_probabilities : ndarray of shape (n_samples, n_classes)
            In the order of `classes_`.
        """
        return self._answer(X, _log_probabilities_of)

    @available_if(_wants_probabilities)
    def predict_proba(self, X: Any) -> Floats:
        """Estimate each class's probability. The likeliest is the class that `predict` returns.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows to score.

        Returns
        -------
        probabilities : ndarray of shape (n_samples, n_classes)
            In the order of `classes_`. Each row sums to one, unless the targets were multilabel.
        """
        logarithms = self.predict_log_proba(X)
        return np.exp(logarithms, out=logarithms)
