"""The estimators that train all classes in one problem, and predict the highest score."""

from abc import abstractmethod
from dataclasses import replace
from typing import Annotated, ClassVar

import numpy as np
from scipy.sparse import csr_array

from mlsvm._estimators.parameters import Requirement, is_number
from mlsvm._estimators.probability import Probabilistic
from mlsvm._estimators.public import public_estimator
from mlsvm._estimators.targets import EncodedTargets
from mlsvm._losses.crammer_singer import CrammerSinger
from mlsvm._losses.formulation import Formulation
from mlsvm._losses.gensvm import gensvm
from mlsvm._native.team import Team
from mlsvm._solvers.problem import Problem, Settings, Solution

_NORM = Requirement("a number from 1 to 2", lambda v: is_number(v) and 1 <= v <= 2)
_KAPPA = Requirement("a finite number above -1", lambda v: is_number(v) and -1 < v < np.inf)


class JointMachine(Probabilistic):
    """A score for each class, all summing to zero. Of two, only the difference is kept."""

    _max_classes: ClassVar[int] = 5_000  # the solvers hold several arrays of rows by classes

    @abstractmethod
    def _strategy(self) -> Formulation: ...

    def _strategy_for(self, targets: EncodedTargets) -> Formulation:
        return self._strategy()

    def _formulation(self) -> Formulation:
        return self._strategy()

    def _solve(self, problem: Problem, settings: Settings, team: Team) -> list[Solution]:
        is_binary = problem.n_classes == 2
        if is_binary:
            problem = problem.with_guesses(lambda guess: csr_array([[-0.5], [0.5]]) @ guess)
        solutions = super()._solve(problem, settings, team)
        return list(map(_difference, solutions)) if is_binary else solutions


def _difference(solution: Solution) -> Solution:
    """Return the second class's score less the first's, which is its negative."""
    return replace(
        solution,
        dual_coef=2 * solution.dual_coef[1:],
        intercept=np.diff(solution.intercept),
        squared_norm=4 * solution.squared_norm[1:],
        coef=None if solution.coef is None else 2 * solution.coef[1:],
    )


@public_estimator
class CrammerSingerSVC(JointMachine):
    """Crammer and Singer's joint machine: a row pays for its worst wrong class.

    With a score ``f_c(x) = w_c . phi(x) + b_c`` for each class, and y the class of row i, it
    minimises::

        sum_c |w_c|^2 / 2  +  sum_i C_i max_{c != y} [1 - f_y(x_i) + f_c(x_i)]+

    C is LIBLINEAR's. With two classes, this is the binary SVM at 2 C.

    {parameters}

    {attributes}

    {examples}
    """

    def _strategy(self) -> Formulation:
        return CrammerSinger()


@public_estimator
class WestonWatkinsSVC(JointMachine):
    """Weston and Watkins' joint machine: a row pays for every wrong class within its margin.

    With a score ``f_c(x) = w_c . phi(x) + b_c`` for each class, and y the class of row i, it
    minimises::

        sum_c |w_c|^2 / 2  +  sum_i C_i sum_{c != y} [1 - f_y(x_i) + f_c(x_i)]+

    kernlab and BSVM solve the same problem at 2 C. With two classes, so does the binary SVM.

    {parameters}

    {attributes}

    {examples}
    """

    def _strategy(self) -> Formulation:
        return Formulation()


@public_estimator
class LeeLinWahbaSVC(JointMachine):
    """Lee, Lin and Wahba's joint machine: a row pays for each wrong class that scores too high.

    With a score ``f_c(x) = w_c . phi(x) + b_c`` for each of k classes, which must sum to zero,
    and y the class of row i, it minimises::

        sum_c |w_c|^2 / 2  +  sum_i C_i sum_{c != y} [1 / (k - 1) + f_c(x_i)]+

    Its loss is consistent: given enough data and a rich kernel, it predicts the likeliest class.
    It needs that rich kernel, and nearly every row becomes a support vector, so with many classes
    it is the slowest machine. With two, its score is twice the binary SVM's at C / 2.

    {parameters}

    {attributes}

    {examples}
    """

    def _strategy(self) -> Formulation:
        return Formulation(sums_to_zero=True)


@public_estimator
class GenSVC(JointMachine):
    """Van den Burg and Groenen's GenSVM: a row pays a norm of its smoothed margin errors.

    With a score ``f_c(x) = w_c . phi(x) + b_c`` for each class, and y the class of row i, it
    minimises::

        sum_c |w_c|^2 / 2  +  sum_i C_i (sum_{c != y} h(1 - f_y(x_i) + f_c(x_i))^p)^(1/p)

    The Huber hinge h is zero below 0, quadratic up to ``kappa + 1``, and then has slope 1.
    GenSVM's paper writes this on the coordinates of a simplex, with ``lambda = 1 / (4 n C)`` for
    n rows; the nearest vertex is the highest score, and group weights are
    ``class_weight="balanced"``.

    {parameters}
    p : float, default=1.0
        The norm, from 1 to 2, that combines a row's errors.
    kappa : float, default=0.0
        Above -1. Towards -1, the Huber hinge becomes the plain one.

    {attributes}

    {examples}
    """

    p: Annotated[float, _NORM] = 1.0
    kappa: Annotated[float, _KAPPA] = 0.0

    def _strategy(self) -> Formulation:
        return gensvm(float(self.p), float(self.kappa))
