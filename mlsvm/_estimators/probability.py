"""What ``probability=True`` adds to an estimator."""

from typing import Any, ClassVar, Self

import numpy as np
from sklearn.exceptions import NotFittedError
from sklearn.utils.metaestimators import available_if

from mlsvm._estimators.base import BaseSVC
from mlsvm._estimators.calibrating import calibrated_copy
from mlsvm._estimators.parameters import (
    BOOLEAN,
    CALIBRATION_CV,
    N_JOBS,
    Requirements,
    check_parameter,
    with_parameters,
)
from mlsvm._estimators.predictor import answer
from mlsvm._estimators.teams import lent_or_new_team
from mlsvm._model.model import Model
from mlsvm._native.team import Team
from mlsvm._typing import Floats


def _wants_probabilities(estimator: Any) -> bool:
    if not estimator.probability:
        raise AttributeError("Probabilities are available only with probability=True.")
    return True


def _log_probabilities(model: Model, X: Any, team: Team) -> Floats:
    if model.calibration is None:
        raise NotFittedError(
            "This model was fitted with probability=False. Fit it again, or call calibrate."
        )
    return model.log_probabilities(X, team)


def _probabilities(model: Model, X: Any, team: Team) -> Floats:
    return np.exp(_log_probabilities(model, X, team))


@with_parameters
class Probabilistic(BaseSVC):
    """An estimator that can calibrate its scores, and then decides by the probabilities."""

    probability: bool = False
    calibration_cv: Any = 5

    _requirements: ClassVar[Requirements] = {
        "probability": BOOLEAN,
        "calibration_cv": CALIBRATION_CV,
    }

    def calibrate(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Return a copy of the fitted model, with probabilities learned from other rows.

        The machines stay as they are. The probabilities are those of these rows, so `class_weight`
        plays no part, and ``cost_matrix="balanced"`` goes by their classes.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            Rows that the model was not trained on, as `predict` takes them.
        y : array-like of shape (n_samples,)
            Their labels, of at least two of the model's classes. After multilabel targets, an
            indicator matrix.
        sample_weight : array-like of shape (n_samples,), default=None
            How much each row counts.

        Returns
        -------
        model : object
            The fitted copy, with ``probability=True``.

        Examples
        --------
        >>> from sklearn.datasets import load_iris
        >>> from mlsvm import OneVsOneSVC
        >>> X, y = load_iris(return_X_y=True)
        >>> model = OneVsOneSVC().fit(X[::2], y[::2]).calibrate(X[1::2], y[1::2])
        >>> model.predict_proba(X[:1]).round(1).tolist()
        [[1.0, 0.0, 0.0]]
        """
        check_parameter(self, "n_jobs", N_JOBS)
        with lent_or_new_team(self.n_jobs) as team:
            return calibrated_copy(self, X, y, sample_weight, team)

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
        return answer(self, X, _log_probabilities)

    @available_if(_wants_probabilities)
    def predict_proba(self, X: Any) -> Floats:
        """Estimate each class's probability. Without a `cost_matrix`, `predict` is the likeliest.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows to score.

        Returns
        -------
        probabilities : ndarray of shape (n_samples, n_classes)
            In the order of `classes_`. Each row sums to one, unless the targets were multilabel.
        """
        return answer(self, X, _probabilities)
