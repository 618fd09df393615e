"""The flow to fit, for one value of C or for a path of them.

`pose_path` validates the data and poses the problem, `Training.solve` solves it, and
`Training.estimators` stores and calibrates the solutions. A search may come between the steps.
"""

from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import dataclass
from typing import Any

import numpy as np

from mlsvm._calibration.folds import Folds, deal_folds
from mlsvm._calibration.held_out import HeldOut
from mlsvm._calibration.methods import fit_labels, fit_lines
from mlsvm._estimators.convergence import check_status
from mlsvm._estimators.fitted import FITTED_ATTRIBUTES, fitted_model, store_solution
from mlsvm._estimators.multilabel import LabelSets
from mlsvm._estimators.samples import read_samples
from mlsvm._estimators.targets import EncodedTargets
from mlsvm._estimators.warm_start import previous_solution
from mlsvm._model.calibration import Lines, choose_link
from mlsvm._native.team import Team
from mlsvm._solvers.problem import Problem, Settings, Solution


@dataclass(frozen=True)
class Training:
    """A problem with costs for each C, each followed by those of its calibration's `folds`.

    `estimator` has only the fitted attributes that follow from X's shape and the labels.
    """

    estimator: Any
    Cs: Sequence[float]
    targets: EncodedTargets
    folds: Folds | None
    problem: Problem
    settings: Settings

    @property
    def n_problems(self) -> int:
        return len(self.problem.costs) * self.problem.n_problems

    def read(self, X: Any) -> Any:
        """Validate and convert other rows than those trained on."""
        return read_samples(self.estimator, X, self.problem.kernel.function, reset=False)

    def solve(self, team: Team) -> list[Solution]:
        return self.estimator._solve(self.problem, self.settings, team)

    def estimators(self, solutions: Sequence[Solution], team: Team) -> Iterator[Any]:
        """Yield a fitted estimator for each C, with its `fitted_model` built."""
        step = len(solutions) // len(self.Cs)
        for i, C in enumerate(self.Cs):
            full, *folds = solutions[i * step : (i + 1) * step]
            check_status(full, folds)
            fitted = copy(self.estimator)
            fitted.C = C
            store_solution(fitted, full, self.problem, self.targets)
            if self.folds is not None:
                held_out = HeldOut(self.problem, self.folds, full, folds, self.settings.tol, team)
                fitted._slopes_, fitted._offsets_ = _calibrate(fitted, held_out, self.targets)
            fitted_model(fitted)
            yield fitted


def pose_path(
    estimator: Any, X: Any, y: Any, Cs: Sequence[float], team: Team, sample_weight: Any = None
) -> Training:
    """Pose a fit for each C, to start from the one before. The parameters must have been checked.

    The estimator is left as it is.
    """
    blank = copy(estimator)
    for name in FITTED_ATTRIBUTES.intersection(vars(blank)):
        delattr(blank, name)
    X = read_samples(blank, X, blank.kernel, reset=True)
    targets = blank._read_targets(y, sample_weight, X.shape[0])
    blank._adopt_classes(targets)
    kernel, settings = blank._make_kernel(X, targets, team), blank._settings()

    costs, folds, initial = targets.costs(Cs), None, None
    if getattr(blank, "probability", False):
        folds = deal_folds(targets.strata(), settings.seed, targets.weight)
        trains_on = np.vstack([np.ones(len(targets.rows), bool), folds.trains_on])
        costs = np.where(trains_on, costs[:, None], 0).reshape(-1, len(targets.rows))
    if blank.warm_start:
        initial = previous_solution(estimator, X, targets, blank._count_outputs())
    step = len(costs) // len(Cs)
    problem = Problem(
        X=X,
        kernel=kernel,
        strategy=blank._strategy_for(targets),
        rows=targets.rows,
        class_start=targets.class_start,
        costs=costs,
        # A fold starts from the full fit before it, and so does the next full fit.
        parents=tuple(max((i - 1) // step * step, -1) for i in range(len(costs))),
        initial=initial,
        fit_intercept=bool(blank.fit_intercept),
    )
    return Training(blank, Cs, targets, folds, problem, settings)


def _calibrate(estimator: Any, held_out: HeldOut, targets: EncodedTargets) -> Lines:
    weightings = [targets.weight]
    if isinstance(targets, LabelSets):
        return fit_labels(held_out, targets.indicator, targets.weights_for, weightings)
    if estimator.class_weight is not None:  # `score` knows nothing of it, and counts each row once
        weightings.append(np.ones(len(targets.rows)))
    link = choose_link(fitted_model(estimator).decoder, len(targets.trained))
    return fit_lines(link, held_out, weightings)
