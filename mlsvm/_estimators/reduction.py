"""The base of the estimators that reduce many classes to two-class machines."""

from abc import abstractmethod
from typing import Any, ClassVar

import numpy as np

from mlsvm._codes.code import Code
from mlsvm._estimators.base import BaseSVC
from mlsvm._estimators.parameters import Rule, one_of
from mlsvm._estimators.read_only import lock
from mlsvm._solvers.problem import Machines, Solution
from mlsvm._typing import Floats, Signs


class Reduction(BaseSVC):
    """A code matrix, with a machine for each of its columns, and a decoder."""

    _rules: ClassVar[dict[str, Rule]] = BaseSVC._rules | {"loss": one_of("hinge", "squared_hinge")}

    @abstractmethod
    def _multiclass_code(self) -> Signs | None:
        """Return the code for three or more trained classes, or None for all pairs."""

    def _code(self) -> Signs | None:
        return self._multiclass_code() if len(self._trained_) > 2 else np.array([[-1], [1]], "i1")

    def _strategy(self) -> Machines:
        matrix = self._code()
        code = Code.of_pairs(len(self._trained_)) if matrix is None else Code.of_matrix(matrix)
        return Machines(code, squared=self.loss == "squared_hinge")

    def _count_problems(self) -> int:
        return self._count_outputs()

    def _adopt_solution(self, solution: Solution) -> None:
        with np.errstate(divide="ignore"):
            self.margin_ = 2 / np.sqrt(np.abs(solution.squared_norm))

    @property
    def code_matrix_(self) -> Signs:
        """Each class's side in each machine: -1, +1, or 0 if it takes no part."""
        fitted = self._snapshot()
        fitted._check_fitted()
        code, trained = fitted._code(), fitted._trained_
        matrix = np.zeros((len(fitted.classes_), fitted._count_outputs()), np.int8)
        if code is None:
            first, second = np.triu_indices(len(trained), 1)
            machines = np.arange(len(first))
            matrix[trained[first], machines] = 1
            matrix[trained[second], machines] = -1
        else:
            matrix[trained] = code
        return lock(matrix)

    def binary_scores(self, X: Any) -> Floats:
        """Return each machine's raw value, which is positive for its +1 classes.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows to score.

        Returns
        -------
        scores : ndarray of shape (n_samples, n_machines)
            In the order of the columns of `code_matrix_`.
        """
        return self._answer(X, lambda model: model.raw_scores)
