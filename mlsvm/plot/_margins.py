"""How far inside its class's margin a point lies, whatever the formulation."""

from collections.abc import Callable
from typing import Any

import numpy as np

from mlsvm._estimators.joint import LeeLinWahbaSVC
from mlsvm._estimators.reduction import Reduction
from mlsvm._typing import Floats


def clearance(model: Any, X: Any) -> Floats:
    """Return a value for each row that is at least 1 where a row of some class has no loss."""
    rule = _rule_of(model)
    return model._answer(X, lambda fitted: lambda rows, team: rule(fitted.raw_scores(rows, team)))


def _rule_of(model: Any) -> Callable[[Floats], Floats]:
    if isinstance(model, Reduction):
        words = model.code_matrix_[model._trained_]
        sides = [(np.flatnonzero(word), word[word != 0]) for word in words]
        return lambda raw: np.max([(raw[:, own] * signs).min(axis=1) for own, signs in sides], 0)

    def joint_rule(raw: Floats) -> Floats:
        scores = np.hstack([-raw, raw]) / 2 if raw.shape[1] == 1 else raw
        runner_up, best = np.partition(scores, -2, axis=1)[:, -2:].T
        if isinstance(model, LeeLinWahbaSVC):
            return -runner_up * (scores.shape[1] - 1)
        return best - runner_up

    return joint_rule
