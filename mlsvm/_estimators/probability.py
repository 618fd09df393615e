"""What ``probability=True`` adds to an estimator."""

from typing import Annotated, Any

import numpy as np
from sklearn.exceptions import NotFittedError
from sklearn.utils.metaestimators import available_if

from mlsvm._estimators.base import BaseSVC
from mlsvm._estimators.parameters import BOOLEAN, with_parameters
from mlsvm._estimators.predictor import answer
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
            "This model was fitted with probability=False. Fit it again for probabilities."
        )
    return model.log_probabilities(X, team)


def _probabilities(model: Model, X: Any, team: Team) -> Floats:
    return np.exp(_log_probabilities(model, X, team))


@with_parameters
class Probabilistic(BaseSVC):
    """An estimator that can calibrate its scores, and then decides by the probabilities."""

    probability: Annotated[bool, BOOLEAN] = False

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
        return answer(self, X, _probabilities)
