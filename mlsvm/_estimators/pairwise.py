"""The estimators with a machine for each pair of classes."""

from collections.abc import Callable, Mapping
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from mlsvm._calibration.calibration import Coupling, Method
from mlsvm._codes.designs import MOST_PAIRED_CLASSES
from mlsvm._estimators.class_order import line_up
from mlsvm._estimators.docstrings import public_estimator
from mlsvm._estimators.parameters import BOOLEAN, LABELS, Rule
from mlsvm._estimators.probability import PROBABILITY_RULES, Probabilistic
from mlsvm._estimators.reduction import Reduction
from mlsvm._estimators.targets import Targets
from mlsvm._model.decoders import Decoder, Eliminations, Votes
from mlsvm._typing import Indices


class _Pairwise(Reduction):
    _max_classes: ClassVar[int] = MOST_PAIRED_CLASSES

    def _multiclass_code(self) -> None:
        return None

    def _count_outputs(self) -> int:
        return len(self._trained_) * (len(self._trained_) - 1) // 2


@public_estimator
class OneVsOneSVC(_Pairwise, Probabilistic):
    """A support vector machine for each pair of classes; the class with most votes wins.

    These are the machines that :class:`~sklearn.svm.SVC` trains. A class's score is its votes,
    plus its summed margin squeezed to less than a third of a vote. Probabilities come from a
    sigmoid for each pair (Platt) and pairwise coupling (Wu, Lin and Weng).

    Parameters
    ----------
    {parameters}
    {loss}
    break_ties : bool, default=True
        Whether a tie in votes goes to the greater summed margin. Otherwise it goes to the first
        class, as in ``SVC``.
    {probability}

    Attributes
    ----------
    {attributes}
    {machine_attributes}

    Examples
    --------
    >>> from mlsvm import OneVsOneSVC
    >>> model = OneVsOneSVC().fit([[0], [1], [4], [5], [8], [9]], list("aabbcc"))
    >>> model.predict([[0.5], [7.5]]).tolist()
    ['a', 'c']
    """

    _rules: ClassVar[dict[str, Rule]] = (
        Reduction._rules | PROBABILITY_RULES | {"break_ties": BOOLEAN}
    )

    def __init__(
        self,
        *,
        C: float = 1.0,
        kernel: str | Callable[[Any, Any], Any] = "rbf",
        gamma: float | str = "scale",
        degree: int = 3,
        coef0: float = 0.0,
        loss: str = "hinge",
        break_ties: bool = True,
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

    def _decoder(self) -> Decoder:
        return Votes(len(self._trained_), self.break_ties)

    def _multiclass_method(self) -> Method:
        return Coupling(len(self._trained_))


@public_estimator
class DAGSVC(_Pairwise):
    """One-vs-one's machines, with the winner found by eliminations (DAGSVM).

    The first class left meets the last, and the loser leaves, so `predict` evaluates only
    ``n_classes - 1`` machines for a row. `decision_function` evaluates them all: it returns
    one-vs-one's scores, with the winner raised to the top.

    Parameters
    ----------
    {parameters}
    {loss}
    class_order : array-like of shape (n_classes,), default=None
        All the labels, in the order in which they line up. None is `classes_`.

    Attributes
    ----------
    {attributes}
    {machine_attributes}

    Examples
    --------
    >>> from mlsvm import DAGSVC
    >>> model = DAGSVC(class_order=list("bca")).fit([[0], [1], [4], [5], [8], [9]], list("aabbcc"))
    >>> model.predict([[0.5], [7.5]]).tolist()
    ['a', 'c']
    """

    _rules: ClassVar[dict[str, Rule]] = Reduction._rules | {"class_order": LABELS}

    def __init__(
        self,
        *,
        C: float = 1.0,
        kernel: str | Callable[[Any, Any], Any] = "rbf",
        gamma: float | str = "scale",
        degree: int = 3,
        coef0: float = 0.0,
        loss: str = "hinge",
        class_order: ArrayLike | None = None,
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

    def _adopt_classes(self, targets: Targets) -> None:
        super()._adopt_classes(targets)
        self._order()  # refuses a bad order before any training

    def _order(self) -> Indices:
        """Return the trained classes in the order in which they line up."""
        if self.class_order is None:
            return np.arange(len(self._trained_))
        return line_up(self.classes_[self._trained_], self.class_order)

    def _decoder(self) -> Decoder:
        return Eliminations(self._order())
