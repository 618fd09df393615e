"""The estimator with a machine for each column of an output code."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from math import comb
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from mlsvm._calibration.calibration import Coupling, Method, Softmax
from mlsvm._codes.designs import CODE_NAMES, closest_rows, design_code, read_code
from mlsvm._estimators.class_order import line_up
from mlsvm._estimators.docstrings import public_estimator
from mlsvm._estimators.parameters import (
    LABELS,
    Rule,
    check_parameter,
    is_among,
    is_integer,
    one_of,
)
from mlsvm._estimators.probability import PROBABILITY_RULES, Probabilistic
from mlsvm._estimators.reduction import Reduction
from mlsvm._estimators.targets import Targets
from mlsvm._model.code_words import LOSSES, NearestCodeWord
from mlsvm._model.decoders import Decoder
from mlsvm._typing import Indices, Signs

_RULES = {
    "code": Rule(
        f"a matrix or {one_of(*CODE_NAMES).description}",
        lambda v: is_among(v, CODE_NAMES) or (not isinstance(v, str) and hasattr(v, "__len__")),
    ),
    "n_machines": Rule("None or an integer", lambda value: value is None or is_integer(value)),
    "class_order": LABELS,
    "decoding": one_of(*LOSSES),
}


@public_estimator
class ECOCSVC(Reduction, Probabilistic):
    """A support vector machine for each column of an error-correcting output code.

    Each class has a code word, which puts it on the positive or negative side of each machine, or
    leaves it out. The class whose word is nearest to the machines' scores wins. The distance of two
    words is the number of machines in which they are on opposite sides.

    Parameters
    ----------
    {parameters}
    {loss}
    code : str or array-like of shape (n_classes, n_machines), default="auto"
        A matrix of -1, 0 and +1 whose rows follow `classes_`, or a design for k classes:

        - "auto": "exhaustive" up to 7 classes, "dense" up to 16, then "bch". Any two words differ
          in at least 40% of the columns. Given `n_machines`, it is "dense".
        - "exhaustive": every split in two, ``2**(k - 1) - 1`` machines; up to 16 classes.
        - "bch": a BCH code, of up to 63 machines for 1,024 classes and 127 beyond.
        - "dense": ``10 log2(k)`` splits, chosen to keep words, and columns, far apart.
        - "sparse": likewise ``15 log2(k)``, each leaving out about half the classes.
        - "ordinal": ``k - 1`` machines, each positive for the classes after a cut in
          `class_order`.
        - "ternary": every split of every subset; up to 10 classes.
        - "ovr", "ovo": a machine for each class, or for each pair.

        Two classes always make one machine.
    n_machines : int, default=None
        The length of an "auto", "bch", "dense" or "sparse" code. None is the length above, or the
        number of distinct columns if that is less.
    class_order : array-like of shape (n_classes,), default=None
        For ``code="ordinal"``, all the labels from lowest to highest. None takes the order of an
        ordered Categorical, or that of numbers. Strings with no order are refused.
    decoding : str, default="hinge"
        The loss of a margin z, which is a machine's score times a class's side in it. A class's
        score is minus its mean loss, over the machines that it takes part in.

        - "hamming": 1 if z < 0, 0 if z > 0, and 1/2 between.
        - "euclidean": ``(1 - z)**2``.
        - "hinge": ``max(1 - z, 0)``.
        - "exponential": ``exp(-z)``.
        - "logistic": ``log(1 + exp(-z))``.
        - "linear": ``-z``.

        It can be changed on a fitted model. Probabilities do not depend on it, so it has no effect
        while ``probability=True``.
    {probability}

    Attributes
    ----------
    {attributes}
    {machine_attributes}
    min_distance_ : int
        The least distance between two classes' words.

    Examples
    --------
    >>> from mlsvm import ECOCSVC
    >>> model = ECOCSVC().fit([[0], [1], [4], [5], [8], [9], [12], [13]], list("aabbccdd"))
    >>> model.code_matrix_.shape, model.min_distance_
    ((4, 7), 4)
    >>> model.predict([[0.5], [12.5]]).tolist()
    ['a', 'd']
    """

    _rules: ClassVar[dict[str, Rule]] = Reduction._rules | PROBABILITY_RULES | _RULES

    _code_: Signs | None
    _cache_: dict[str, Any]

    def __init__(
        self,
        *,
        C: float = 1.0,
        kernel: str | Callable[[Any, Any], Any] = "rbf",
        gamma: float | str = "scale",
        degree: int = 3,
        coef0: float = 0.0,
        loss: str = "hinge",
        code: str | ArrayLike = "auto",
        n_machines: int | None = None,
        class_order: ArrayLike | None = None,
        decoding: str = "hinge",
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

    def _adopt_classes(self, targets: Targets) -> None:
        super()._adopt_classes(targets)
        if isinstance(self.code, str):
            n_classes = len(targets.trained)
            self._code_ = design_code(self.code, n_classes, self.n_machines, self._seed())
            if self.code == "ordinal" and n_classes > 2:
                assert self._code_ is not None
                self._code_ = self._code_[self._ranks(targets)]
        else:
            self._code_ = read_code(self.code, targets.classes, self.n_machines)[targets.trained]
        code = self._code()
        self.min_distance_ = 1 if code is None else closest_rows(code)[0]

    def _ranks(self, targets: Targets) -> Indices:
        """Return each trained class's place in the order."""
        classes = targets.classes[targets.trained]
        order = targets.categories if self.class_order is None else self.class_order
        if order is not None:
            return line_up(classes, order).argsort()
        if classes.dtype.kind in "OUT":
            raise ValueError(
                f"code='ordinal' needs the order of the classes {classes.tolist()}, and strings "
                "have none. List them in class_order, or make y an ordered Categorical."
            )
        return np.arange(len(classes))

    def _multiclass_code(self) -> Signs | None:
        return self._code_

    def _count_outputs(self) -> int:
        code = self._code()
        return comb(len(self._trained_), 2) if code is None else code.shape[1]

    def _nearest_word(self, loss: str) -> NearestCodeWord:
        if "words" not in self._cache_:
            self._cache_["words"] = NearestCodeWord.of(self._code_, len(self._trained_), loss)
        return replace(self._cache_["words"], loss=loss)

    def _decoder(self) -> Decoder:
        check_parameter(self, "decoding", _RULES["decoding"])
        return self._nearest_word(self.decoding)

    def _multiclass_method(self) -> Method:
        if self._code_ is None:
            return Coupling(len(self._trained_))
        return Softmax(self._nearest_word("hinge"))
