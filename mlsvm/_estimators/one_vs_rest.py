"""The estimator with a machine for each class."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from mlsvm._estimators.docstrings import public_estimator
from mlsvm._estimators.reduction import Reduction
from mlsvm._typing import Code


@public_estimator
class OneVsRestSVC(Reduction):
    """A support vector machine for each class against all others; the highest score wins.

    Parameters
    ----------
    {parameters}
    {loss}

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
    """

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
        warm_start: bool = False,
        n_jobs: int | None = None,
        random_state: int | np.random.RandomState | None = None,
        verbose: bool = False,
    ) -> None:
        self._store_parameters(locals())

    def _multiclass_code(self) -> Code:
        code = np.full((len(self._trained_),) * 2, -1, np.int8)
        np.fill_diagonal(code, 1)
        return code

    def _count_outputs(self) -> int:
        return len(self._trained_) if len(self._trained_) > 2 else 1
