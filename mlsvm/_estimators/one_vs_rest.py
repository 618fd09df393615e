"""The estimator with a machine for each class."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
from sklearn.utils import Tags

from mlsvm._calibration.calibration import fit_labels
from mlsvm._calibration.held_out import HeldOut
from mlsvm._codes.code import Code
from mlsvm._codes.designs import one_vs_rest_code
from mlsvm._estimators.docstrings import public_estimator
from mlsvm._estimators.multilabel import LabelSets, has_label_columns, read_label_sets
from mlsvm._estimators.parameters import Rule
from mlsvm._estimators.probability import PROBABILITY_RULES, Probabilistic
from mlsvm._estimators.reduction import Reduction
from mlsvm._estimators.targets import Targets
from mlsvm._kernels.expansion import Expansion
from mlsvm._model.model import Model, MultilabelModel
from mlsvm._solvers.problem import Machines, Solution
from mlsvm._typing import Signs


@public_estimator
class OneVsRestSVC(Reduction, Probabilistic):
    """A support vector machine for each class against all others; the highest score wins.

    Probabilities are a softmax of the scores, with a slope and an offset for each class.

    The targets may also be a multilabel indicator matrix, dense or sparse. Each column then gets a
    machine and a probability of its own, and `predict` returns the dense indicator of
    ``decision_function(X) > 0``. `class_weight` weighs each column's zeros and ones, so a dict has
    the keys 0 and 1, and `class_weight_` has shape (n_labels, 2).

    Parameters
    ----------
    {parameters}
    {loss}
    {probability}

    Attributes
    ----------
    {attributes}
    {machine_attributes}

    Examples
    --------
    >>> from mlsvm import OneVsRestSVC
    >>> model = OneVsRestSVC().fit([[0], [1], [4], [5], [8], [9]], list("aabbcc"))
    >>> model.predict([[0.5], [7.5]]).tolist()
    ['a', 'c']
    >>> model.fit([[0], [1], [4], [5]], [[1, 0], [1, 0], [1, 1], [1, 1]]).predict([[0], [5]])
    array([[1, 0],
           [1, 1]])
    """

    _rules: ClassVar[dict[str, Rule]] = Reduction._rules | PROBABILITY_RULES

    def __init__(
        self,
        *,
        C: float = 1.0,
        kernel: str | Callable[[Any, Any], Any] = "rbf",
        gamma: float | str = "scale",
        degree: int = 3,
        coef0: float = 0.0,
        loss: str = "hinge",
        fit_intercept: bool = True,
        class_weight: Mapping[Any, float] | str | None = None,
        solver: str = "auto",
        tol: float = 1e-3,
        max_iter: int = -1,
        max_time: float | None = None,
        cache_size: float = 1024,
        probability: bool = False,
        warm_start: bool = False,
        n_jobs: int | None = None,
        random_state: int | np.random.RandomState | None = None,
        verbose: bool = False,
    ) -> None:
        self._store_parameters(locals())

    def _multiclass_code(self) -> Signs:
        return one_vs_rest_code(len(self._trained_))

    def _count_outputs(self) -> int:
        return len(self._trained_) if len(self._trained_) > 2 or self._is_multilabel() else 1

    def _is_multilabel(self) -> bool:
        return hasattr(self, "_indicator_dtype_")

    def _code(self) -> Signs | None:
        return self._multiclass_code() if self._is_multilabel() else super()._code()

    def _read_targets(self, y: Any, sample_weight: Any, n_samples: int) -> Targets:
        if has_label_columns(y):
            return read_label_sets(y, sample_weight, self.class_weight, n_samples)
        return super()._read_targets(y, sample_weight, n_samples)

    def _adopt_classes(self, targets: Targets) -> None:
        super()._adopt_classes(targets)
        if isinstance(targets, LabelSets):
            self._indicator_dtype_ = targets.dtype
            self._training_code_ = np.where(targets.indicator, np.int8(1), np.int8(-1))

    def _strategy(self) -> Machines:
        machines = super()._strategy()
        if self._is_multilabel():
            return replace(
                machines, code=Code.of_matrix(self._training_code_), side_weights=self.class_weight_
            )
        return machines

    def _adopt_solution(self, solution: Solution) -> None:
        super()._adopt_solution(solution)
        if self._is_multilabel():
            del self._training_code_  # as large as y

    def _calibrate(self, held_out: HeldOut, targets: Targets) -> None:
        if not isinstance(targets, LabelSets):
            return super()._calibrate(held_out, targets)
        lines = fit_labels(held_out, targets.indicator, targets.weights_for, [targets.weight])
        self._slopes_, self._offsets_ = lines

    def _model(self, expansion: Expansion) -> Model:
        if not self._is_multilabel():
            return super()._model(expansion)
        decoder = self._fitted_decoder()
        return MultilabelModel(
            expansion, decoder, self.classes_, self._trained_, self._indicator_dtype_
        )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags
