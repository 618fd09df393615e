"""The estimator with a machine for each column of an output code."""

from math import comb
from typing import Annotated

from numpy.typing import ArrayLike

from mlsvm._codes.code import Code
from mlsvm._codes.designs import CODE_NAMES, closest_rows, design_code, read_code
from mlsvm._estimators import parameters as valid
from mlsvm._estimators.class_order import line_up
from mlsvm._estimators.parameters import Requirement, check_parameter, is_among, one_of
from mlsvm._estimators.probability import Probabilistic
from mlsvm._estimators.public import public_estimator
from mlsvm._estimators.reduction import Reduction
from mlsvm._estimators.targets import EncodedTargets
from mlsvm._model.code_words import DECODING_LOSSES, NearestCodeWord
from mlsvm._model.decoders import Decoder
from mlsvm._typing import Indices, Signs

_CODE = Requirement(
    f"a matrix or {one_of(*CODE_NAMES).description}",
    lambda v: is_among(v, CODE_NAMES) or (not isinstance(v, str) and hasattr(v, "__len__")),
)
_N_MACHINES = valid.optional(Requirement("an integer", valid.is_integer))
_DECODING = one_of(*DECODING_LOSSES)


@public_estimator
class ECOCSVC(Reduction, Probabilistic):
    """A support vector machine for each column of an error-correcting output code.

    Each class has a code word, which puts it on the positive or negative side of each machine, or
    leaves it out. The class whose word is nearest to the machines' scores wins. The distance of two
    words is the number of machines in which they are on opposite sides.

    {parameters}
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

    {attributes}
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

    code: Annotated[str | ArrayLike, _CODE] = "auto"
    n_machines: Annotated[int | None, _N_MACHINES] = None
    class_order: Annotated[ArrayLike | None, valid.LABELS] = None
    decoding: Annotated[str, _DECODING] = "hinge"

    def _adopt_classes(self, targets: EncodedTargets) -> None:
        super()._adopt_classes(targets)
        code = self._choose_code(targets)
        # The saved form of all pairs is None, since their matrix can be too large to store.
        self._code_: Signs | None = None if code.is_pairwise else code.matrix()
        is_one_apart = code.is_pairwise or code.n_classes == 2
        self.min_distance_ = 1 if is_one_apart else closest_rows(code.matrix())[0]

    def _choose_code(self, targets: EncodedTargets) -> Code:
        if not isinstance(self.code, str):
            matrix = read_code(self.code, targets.classes, self.n_machines)
            return Code.of_matrix(matrix[targets.trained])
        code = design_code(self.code, len(targets.trained), self.n_machines, self._seed())
        if self.code == "ordinal" and code.n_classes > 2:
            return Code.of_matrix(code.matrix(self._ranks(targets)))
        return code

    def _ranks(self, targets: EncodedTargets) -> Indices:
        """Return each trained class's place in the order."""
        classes = targets.classes[targets.trained]
        order = targets.categories if self.class_order is None else self.class_order
        if order is None and classes.dtype.kind in "OUT":
            raise ValueError(
                f"code='ordinal' needs the order of the classes {classes.tolist()}, and strings "
                "have none. List them in class_order, or make y an ordered Categorical."
            )
        return line_up(classes, order).argsort()

    def _multiclass_code(self) -> Code:
        if self._code_ is None:
            return Code.of_pairs(len(self._trained_))
        return Code.of_matrix(self._code_)

    def _count_outputs(self) -> int:
        n_classes = len(self._trained_)
        return comb(n_classes, 2) if self._code_ is None or n_classes == 2 else self._code_.shape[1]

    def _decoder(self) -> Decoder:
        check_parameter(self, "decoding", _DECODING)
        return NearestCodeWord(self._code(), self.decoding)
