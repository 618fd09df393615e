"""The estimator with a machine for each class."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.utils import Tags

from mlsvm._codes.code import Code
from mlsvm._codes.designs import one_vs_rest_code
from mlsvm._estimators.multilabel import LabelSets, has_label_columns, read_label_sets
from mlsvm._estimators.probability import Probabilistic
from mlsvm._estimators.public import public_estimator
from mlsvm._estimators.reduction import Reduction
from mlsvm._estimators.targets import EncodedTargets
from mlsvm._solvers.problem import Machines


@public_estimator
class OneVsRestSVC(Reduction, Probabilistic):
    """A support vector machine for each class against all others; the highest score wins.

    Probabilities are a softmax of the scores, with a slope and an offset for each class.

    The targets may also be a multilabel indicator matrix, dense or sparse. Each column then gets a
    machine and a probability of its own, and `predict` returns the dense indicator of
    ``decision_function(X) > 0``. `class_weight` weighs each column's zeros and ones, so a dict has
    the keys 0 and 1, and `class_weight_` has shape (n_labels, 2).

    {parameters}

    {attributes}

    {examples}
    >>> model.fit([[0], [1], [4], [5]], [[1, 0], [1, 0], [1, 1], [1, 1]]).predict([[0], [5]])
    array([[1, 0],
           [1, 1]])
    """

    def _multiclass_code(self) -> Code:
        return Code.of_matrix(one_vs_rest_code(len(self._trained_)))

    def _count_outputs(self) -> int:
        is_multilabel = hasattr(self, "_indicator_dtype_")
        return len(self._trained_) if is_multilabel else super()._count_outputs()

    def _read_targets(self, y: Any, sample_weight: Any, n_samples: int) -> EncodedTargets:
        if has_label_columns(y):
            return read_label_sets(y, sample_weight, self.class_weight, n_samples)
        return super()._read_targets(y, sample_weight, n_samples)

    def _adopt_classes(self, targets: EncodedTargets) -> None:
        super()._adopt_classes(targets)
        if isinstance(targets, LabelSets):
            self._indicator_dtype_ = targets.dtype

    def _strategy_for(self, targets: EncodedTargets) -> Machines:
        machines = super()._strategy_for(targets)
        if not isinstance(targets, LabelSets):
            return machines
        code = Code.of_matrix(np.where(targets.indicator, np.int8(1), np.int8(-1)))
        return replace(machines, code=code, side_weights=targets.class_weight)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags
