"""A fit that is posed but not yet solved, so that a search can solve several as one."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from mlsvm._calibration.folds import Folds
from mlsvm._calibration.held_out import HeldOut
from mlsvm._estimators.fitted import store_solution
from mlsvm._estimators.outcomes import check_status
from mlsvm._estimators.targets import Targets
from mlsvm._kernels.kernel import Kernel
from mlsvm._native.team import Team
from mlsvm._solvers.problem import Problem, Settings, Solution


@dataclass(frozen=True)
class Training:
    """Validated data and the problem that it makes, for one or more values of C.

    `model` has only the fitted attributes that follow from X's shape and the labels.
    """

    model: Any
    Cs: Sequence[float]
    X: Any
    targets: Targets
    kernel: Kernel
    limits: Settings
    folds: Folds | None
    problem: Problem

    def count_problems(self) -> int:
        return len(self.problem.costs) * self.model._count_problems()

    def solve(self, team: Team) -> list[Solution]:
        return self.model._solve(self.problem, self.limits, team)

    def models(self, solutions: Sequence[Solution], team: Team) -> Iterator[Any]:
        """Yield a fitted estimator for each C."""
        step = len(solutions) // len(self.Cs)
        for i, C in enumerate(self.Cs):
            solution, *fold_solutions = solutions[i * step : (i + 1) * step]
            check_status(solution, fold_solutions)
            model = self.model._copy(fitted=True)
            model.C = C
            store_solution(model, solution, self.kernel, self.X, self.targets)
            model._adopt_solution(solution)
            if self.folds is not None:
                held_out = HeldOut(
                    self.kernel,
                    self.X,
                    self.problem,
                    self.folds,
                    solution,
                    fold_solutions,
                    self.limits.tol,
                    team,
                )
                model._calibrate(held_out, self.targets)
            yield model
