"""The estimators with a machine for each pair of classes."""

from math import comb
from typing import Annotated, ClassVar

from numpy.typing import ArrayLike

from mlsvm._codes.code import Code
from mlsvm._codes.designs import MOST_PAIRED_CLASSES
from mlsvm._estimators.class_order import line_up
from mlsvm._estimators.parameters import BOOLEAN, LABELS
from mlsvm._estimators.probability import Probabilistic
from mlsvm._estimators.public import public_estimator
from mlsvm._estimators.reduction import Reduction
from mlsvm._estimators.targets import EncodedTargets
from mlsvm._model.decoders import Decoder, Eliminations, Votes


class _Pairwise(Reduction):
    _max_classes: ClassVar[int] = MOST_PAIRED_CLASSES

    def _multiclass_code(self) -> Code:
        return Code.of_pairs(len(self._trained_))

    def _count_outputs(self) -> int:
        return comb(len(self._trained_), 2)


@public_estimator
class OneVsOneSVC(_Pairwise, Probabilistic):
    """A support vector machine for each pair of classes; the class with most votes wins.

    These are the machines that :class:`~sklearn.svm.SVC` trains. A class's score is its votes,
    plus its summed margin squeezed to less than a third of a vote. Probabilities come from a
    sigmoid for each pair (Platt) and pairwise coupling (Wu, Lin and Weng).

    {parameters}
    break_ties : bool, default=True
        Whether a tie in votes goes to the greater summed margin. Otherwise it goes to the first
        class, as in ``SVC``.

    {attributes}

    {examples}
    """

    break_ties: Annotated[bool, BOOLEAN] = True

    def _decoder(self) -> Decoder:
        return Votes(len(self._trained_), self.break_ties)


@public_estimator
class DAGSVC(_Pairwise):
    """One-vs-one's machines, with the winner found by eliminations (DAGSVM).

    The first class left meets the last, and the loser leaves, so `predict` evaluates only
    ``n_classes - 1`` machines for a row. `decision_function` evaluates them all: it returns
    one-vs-one's scores, with the winner raised to the top.

    {parameters}
    class_order : array-like of shape (n_classes,), default=None
        All the labels, in the order in which they line up. None is `classes_`.

    {attributes}

    Examples
    --------
    >>> from mlsvm import DAGSVC
    >>> model = DAGSVC(class_order=list("bca")).fit([[0], [1], [4], [5], [8], [9]], list("aabbcc"))
    >>> model.predict([[0.5], [7.5]]).tolist()
    ['a', 'c']
    """

    class_order: Annotated[ArrayLike | None, LABELS] = None

    def _adopt_classes(self, targets: EncodedTargets) -> None:
        super()._adopt_classes(targets)
        self._decoder()  # refuses a bad order before any training

    def _decoder(self) -> Decoder:
        return Eliminations(line_up(self.classes_[self._trained_], self.class_order))
