"""How far inside its class's margin a point lies, whatever the formulation."""

from typing import Any

import numpy as np

from mlsvm._estimators.fitted import fitted_model
from mlsvm._estimators.predictor import answer
from mlsvm._losses.objective import Objective
from mlsvm._model.model import Model
from mlsvm._typing import Floats


def clearance(estimator: Any, X: Any) -> Floats:
    """Return a value for each row that is at least 1 where a row of some class has no loss."""
    model = fitted_model(estimator)
    words = estimator.code_matrix_[model.trained] if model.formulation is None else []
    sides = [(np.flatnonzero(word), word[word != 0]) for word in words]

    def of_block(model: Model, rows: Any, team: Any) -> Floats:
        raw = model.raw_scores(rows, team)
        if model.formulation is None:
            return np.max([(raw[:, own] * signs).min(axis=1) for own, signs in sides], axis=0)
        scores = np.hstack([-raw, raw]) / 2 if raw.shape[1] == 1 else raw
        k = scores.shape[1]
        objective = Objective(model.formulation, scores.argmax(axis=1), np.ones(len(scores)), k)
        return 1 - objective.errors(scores).max(axis=1) / model.formulation.margin(k)

    return answer(estimator, X, of_block)
