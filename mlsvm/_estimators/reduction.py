"""The base of the estimators that reduce many classes to two-class machines."""

from abc import abstractmethod
from typing import Any, ClassVar

import numpy as np

from mlsvm._estimators.base import BaseSVC
from mlsvm._estimators.parameters import Rule, one_of
from mlsvm._estimators.read_only import lock
from mlsvm._kernels.kernel import Kernel
from mlsvm._multiclass.spreading import Assignment
from mlsvm._native.team import Team
from mlsvm._solvers.problem import Limits, Machines, Problem, Solution
from mlsvm._typing import Code, Floats


class Reduction(BaseSVC):
    """A code matrix, with a machine for each of its columns, and a decoder."""

    _rules: ClassVar[dict[str, Rule]] = BaseSVC._rules | {"loss": one_of("hinge", "squared_hinge")}

    @abstractmethod
    def _multiclass_code(self) -> Code | None:
        """Return the code for three or more trained classes, or None for all pairs."""

    def _code(self) -> Code | None:
        return self._multiclass_code() if len(self._trained_) > 2 else np.array([[-1], [1]], "i1")

    def _machines(self) -> Machines:
        return Machines(self._code(), squared=self.loss == "squared_hinge")

    def _count_problems(self) -> int:
        return self._count_outputs()

    def _solve(
        self, kernel: Kernel, X: Any, problem: Problem, limits: Limits, team: Team
    ) -> list[Solution]:
        machines = self._machines()
        assignment = Assignment(kernel, X, problem, machines, limits, self.solver, self.n_jobs)
        return assignment.solve(team, may_spread=self.max_time is None)  # a queue keeps no deadline

    def _adopt_solution(self, solution: Solution) -> None:
        with np.errstate(divide="ignore"):
            self.margin_ = 2 / np.sqrt(np.abs(solution.squared_norm))

    @property
    def code_matrix_(self) -> Code:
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
