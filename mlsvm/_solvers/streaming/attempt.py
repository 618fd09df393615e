"""One problem that is being solved by passes: its limits, and the best that is known of it."""

import time
from collections.abc import Generator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from mlsvm._kernels.feature_maps import Whitening
from mlsvm._solvers.problem import Settings
from mlsvm._solvers.stopping import Monitor, Status
from mlsvm._solvers.streaming.passes import Question
from mlsvm._solvers.streaming.questions import StreamedMachine
from mlsvm._typing import Floats

type Asking[Result] = Generator[Question, Any, Result]

# Float32 may blur a score by this many times tol. The blur is as often up as down, so the objective
# feels only its square, and the few rows that lie within it of the margin.
_BLUR_PER_TOL = 5
_LOWEST_SINGLE_TOL = 1e-5  # below this, sums in float32 are too rough whatever the weights


@dataclass(eq=False)
class Attempt:
    """Weights here are of shape (n_outputs, width + 1), over the features and then a one.

    Attributes
    ----------
    total_cost : float
        Of all the machine's rows.
    most_gathered : int
        How many rows there is room to fetch.
    deadline : float
        On `time.monotonic`.
    weights, primal, dual
        The best weights so far and their objective, and the highest bound on the optimum.
    likely_gap : float
        An estimate to show, since the bound is poor until near the end.
    """

    machine: StreamedMachine
    whitening: Whitening
    fit_intercept: bool
    total_cost: float
    settings: Settings
    most_gathered: int
    deadline: float
    weights: Floats
    primal: float = np.inf
    dual: float = 0.0
    likely_gap: float = 1.0
    n_iter: int = -1  # the first pass only measures the start
    single: bool = field(init=False)

    def __post_init__(self) -> None:
        is_possible = self.whitening.rounding < np.inf and not self.machine.formulation.is_hard
        self.single = is_possible and self.settings.tol >= _LOWEST_SINGLE_TOL

    @property
    def gap(self) -> float:
        return Monitor.relative_gap(self.primal, self.dual)

    @property
    def status(self) -> Status:
        """Why to stop, or RUNNING. However little time there is, a problem gets one step."""
        if self.gap <= self.settings.tol:
            return Status.CONVERGED
        if 0 <= self.settings.max_iter <= self.n_iter:
            return Status.REACHED_MAX_ITER
        is_late = self.n_iter > 0 and time.monotonic() > self.deadline
        return Status.REACHED_MAX_TIME if is_late else Status.RUNNING

    def ask(self, question: Question) -> Asking[Any]:
        self.n_iter += 1
        return (yield question)

    def coefficients(self, weights: Floats) -> Floats:
        """Return what scores the map's values as these weights score the features."""
        return np.column_stack([self.whitening.coefficients(weights[:, :-1]), weights[:, -1]])

    def record(self, weights: Floats, loss: float) -> float:
        """Return the primal objective of weights with this loss. Keep them if it is the best."""
        primal = penalty_of(weights) + loss
        if primal <= self.primal:
            self.weights, self.primal = weights, primal
        return primal

    def is_blurred(self, weights: Floats, harmless: float = 0) -> bool:
        """Return whether these weights need float64 values, and do not have them."""
        if not self.single:
            return False
        size = float(np.linalg.norm(self.coefficients(weights)[:, :-1], axis=1).max())
        return self.whitening.rounding * size > max(_BLUR_PER_TOL * self.settings.tol, harmless)

    def raise_precision(self) -> None:
        """Go on in float64, and forget the objectives that were measured without it."""
        self.single, self.primal, self.dual = False, np.inf, 0.0


def penalty_of(weights: Floats) -> float:
    return float(np.sum(weights[:, :-1] ** 2)) / 2
