"""Minimise the primal objective by sums over the rows, with no memory of any row.

The corners of the loss are rounded off over a width, which narrows until it costs less than the
tolerance. Each width takes a few steps of L-BFGS, from Newton's matrix for a sample of the rows.
The gradient of the rounded loss is a feasible multiplier for each row, so the same sums give a
dual objective, and a true duality gap.
"""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from mlsvm._losses.flows import balancing_factors
from mlsvm._solvers.stopping import Status
from mlsvm._solvers.streaming.attempt import Asking, Attempt, penalty_of
from mlsvm._solvers.streaming.curvature import (
    MOST_ENTRIES,
    CurvatureSample,
    Form,
    Preconditioner,
    choose_form,
)
from mlsvm._solvers.streaming.questions import Probe, Sums
from mlsvm._typing import Floats

# Widths, in margins.
_WIDEST = 2.5  # at which every row bends, so that the first step is one of least squares
_WIDTH_PER_ROOT_OF_GAP = 2  # at which rounding the corners costs less than that relative gap
_NARROWEST = 1e-12
_MOST_NARROWING, _LEAST_NARROWING = 0.4, 0.7
_HARMLESS_BLUR = 0.05  # of the width, in a score on the way to the optimum
_SLACK_SHARE, _SLACK_AIM = 0.7, 0.4  # of tol: what rounding the corners may cost, and should

# Curvature. Rows on a bend come and go, so each sample is averaged with the earlier ones.
_ROWS_PER_WEIGHT = 6
_FEWEST_ROWS = 2000  # which cost little beside a pass
_SAMPLE_GROWTH, _LARGEST_SAMPLE = 1.3, 4  # factors: after a step of the wrong length, and in all
_KEPT_CURVATURE = 0.65
_LEAST_DAMPING = 1e-9  # of all the bending, so that the matrix is never singular
_MOST_REMEMBERED, _FEWEST_REMEMBERED = 20, 3  # steps

# Line searches, which seldom need a second pass.
_STEEPEST_FALL, _STEEPEST_RISE = 0.9, 0.6  # to accept, beside the slope at the start
_MOST_GROWTH = 4  # of a trial length, before the minimum is bracketed
_LEAST_MOVE = 0.4  # from either end of the bracket
_MOST_TRIALS = 25

_ROUNDING = 1e-26  # of the objective: a step that promises less is lost in the gradient's noise
_MOST_PASSES = 5000


@dataclass(frozen=True)
class _Point:
    """Weights, with the sums of a pass and what follows from them."""

    weights: Floats
    sums: Sums
    primal: float
    dual: float  # if the multipliers were balanced
    slack: float  # the part of the gap that is due to the width
    gradient: Floats


class Descent:
    """Improves an `Attempt` until it is finished, or until few rows violate their margins."""

    def __init__(self, attempt: Attempt, are_few: Callable[[int, bool], bool]) -> None:
        self._attempt, self._machine, self._are_few = attempt, attempt.machine, are_few
        formulation, weights = self._machine.formulation, attempt.weights
        self._margin = formulation.margin(self._machine.n_classes)
        self._narrowest = formulation.smooth_width or _NARROWEST * self._margin
        self._width = self._width_for(attempt.settings.tol if weights.any() else np.inf)
        n_outputs, width = weights.shape
        self._form, _ = choose_form(n_outputs, width, attempt.whitening.lower is not None)
        self._bending = attempt.total_cost * (self._machine.n_classes - 1) / self._width
        self._curvature: Any = None
        self._sample_growth = 1.0
        n_steps = np.clip(4 * MOST_ENTRIES // weights.size, _FEWEST_REMEMBERED, _MOST_REMEMBERED)
        self._steps: deque[tuple[Floats, Floats]] = deque(maxlen=int(n_steps))

    def run(self) -> Asking[Status]:
        """Return why it ended, which is RUNNING if few rows are left to solve for."""
        attempt = self._attempt
        point = yield from self._start_again(attempt.weights)
        if point.weights.any():  # a guess needs a width that suits its distance from the optimum
            decrement = -np.vdot(self._direction(point), point.gradient)
            width = self._width_for(abs(decrement) / point.primal)
            if self._width < _MOST_NARROWING * width:
                self._width, self._curvature = width, None
                point = yield from self._start_again(point.weights)
        while True:
            yield from self._certify(point, is_last=attempt.status != Status.RUNNING)
            harmless = _HARMLESS_BLUR * self._width * (attempt.status == Status.RUNNING)
            if attempt.is_blurred(point.weights, harmless):
                attempt.raise_precision()
                point = yield from self._start_again(point.weights)
                continue
            n_violated = point.sums.n_violated
            if attempt.status != Status.RUNNING or self._are_few(n_violated, False):
                return attempt.status
            moved = yield from self._step(point)
            if moved is None and attempt.single and attempt.status == Status.RUNNING:
                attempt.raise_precision()
                moved = yield from self._start_again(point.weights)
            if moved is None or attempt.n_iter > _MOST_PASSES:
                yield from self._certify(point, is_last=True)
                if attempt.status != Status.RUNNING or self._are_few(n_violated, True):
                    return attempt.status
                return Status.STALLED
            point = moved

    def _width_for(self, gap: float) -> float:
        """Return the width that suits a relative gap. A squared hinge has no corner to round."""
        formulation = self._machine.formulation
        n_sharing = self._machine.n_classes - 1 if formulation.takes_maximum else 1
        width = min(_WIDTH_PER_ROOT_OF_GAP * gap**0.5, _WIDEST * n_sharing) * self._margin
        return max(width * (formulation.top < np.inf), self._narrowest)

    def _step(self, point: _Point) -> Asking[_Point | None]:
        """Return the next point, at this width or a narrower one; or None if there is no way on."""
        direction = self._direction(point)
        decrement = -float(np.vdot(direction, point.gradient))
        self._attempt.likely_gap = (point.slack + abs(decrement)) / (point.primal or 1)
        allowed = self._attempt.settings.tol * point.primal
        if point.slack > max(_SLACK_SHARE * allowed, decrement) and self._width > self._narrowest:
            factor = np.sqrt(_SLACK_AIM * allowed / point.slack)  # slack goes as the width squared
            factor = np.clip(factor, _MOST_NARROWING, _LEAST_NARROWING)
            self._width = max(factor * self._width, self._narrowest)
            return (yield from self._start_again(point.weights + direction))
        if not decrement > _ROUNDING * point.primal:
            return None
        moved = yield from self._search_line(point, direction, decrement)
        if moved is not None:
            self._steps.append((moved.weights - point.weights, moved.gradient - point.gradient))
        return moved

    def _start_again(self, weights: Floats) -> Asking[_Point]:
        self._steps.clear()
        point = yield from self._probe(weights)
        self._learn_curvature(point.sums)
        return point

    def _learn_curvature(self, sums: Sums) -> None:
        """Take the matrix out of the sums, so that only one is alive."""
        latest, sums.curvature = sums.curvature, 0.0
        if self._curvature is None:
            self._curvature = latest
        else:
            latest *= 1 - _KEPT_CURVATURE
            self._curvature *= _KEPT_CURVATURE
            self._curvature += latest
        self._bending = sums.bending or self._bending

    def _probe(self, weights: Floats) -> Asking[_Point]:
        attempt = self._attempt
        n_rows = self._sample_growth * max(_ROWS_PER_WEIGHT * weights.size, _FEWEST_ROWS)
        unit = 0 if self._form is Form.DIAGONAL else self._bending / n_rows
        sample = CurvatureSample(self._form, unit, attempt.n_iter + 1)
        sums = yield from attempt.ask(self._question(weights, sample))
        pull = self._pull(sums)
        gradient = -pull
        gradient[:, :-1] += weights[:, :-1]
        primal, dual = attempt.record(weights, sums.loss), sums.gain - penalty_of(pull)
        slack = sums.loss - sums.gain + float(np.vdot(weights, pull))
        return _Point(weights, sums, primal, dual, slack, gradient)

    def _question(self, weights: Floats, sample: CurvatureSample) -> Probe:
        """Rounded off on both sides of its corners, a loss keeps its optimum as they narrow."""
        attempt, machine = self._attempt, self._machine
        shift = min(self._width - machine.formulation.smooth_width, _WIDEST * self._margin) / 2
        coefficients = attempt.coefficients(weights)
        return Probe(machine, coefficients, attempt.single, self._width, shift, sample)

    def _pull(self, sums: Sums) -> Floats:
        """Return the weights of the multipliers. Their intercepts' places get the imbalance."""
        imbalance = sums.pull[:, -1] * self._attempt.fit_intercept
        return np.column_stack([self._attempt.whitening.features(sums.pull[:, :-1]), imbalance])

    def _certify(self, point: _Point, is_last: bool) -> Asking[None]:
        """Raise the dual bound. Intercepts need balanced multipliers, and so another pass."""
        attempt, dual = self._attempt, point.dual
        if attempt.fit_intercept:
            if not dual > (0 if is_last else 1 - attempt.settings.tol) * attempt.primal:
                return
            factors = balancing_factors(self._machine.formulation, point.sums.flows)
            no_rows = CurvatureSample(self._form, np.inf, 0)
            sums = yield replace(self._question(point.weights, no_rows), factors=factors)
            dual = sums.gain - penalty_of(self._pull(sums))
        attempt.dual = max(attempt.dual, dual)

    def _direction(self, point: _Point) -> Floats:
        """Return the quasi-Newton direction, by the two loops of L-BFGS."""
        direction, shares = -point.gradient, []
        for step, change in reversed(self._steps):
            shares.append(np.vdot(step, direction) / np.vdot(step, change))
            direction -= shares[-1] * change
        preconditioner = self._precondition(point)
        direction = preconditioner.solve(direction)
        if self._steps and self._form is not Form.WHOLE:  # what it leaves out changes the scale
            step, change = self._steps[-1]
            direction *= np.vdot(step, change) / np.vdot(change, preconditioner.solve(change))
        for (step, change), share in zip(self._steps, reversed(shares), strict=True):
            direction += (share - np.vdot(change, direction) / np.vdot(step, change)) * step
        return direction - direction.mean(axis=0) if len(direction) > 1 else direction

    def _precondition(self, point: _Point) -> Preconditioner:
        sums, attempt = point.sums, self._attempt
        # With no curvature to stop it, an intercept then moves by about a margin.
        damping = np.abs(sums.pull[:, -1]).max() / self._margin * (sums.bending == 0)
        damping += _LEAST_DAMPING * self._bending
        return Preconditioner(
            self._form,
            self._curvature,
            attempt.whitening,
            point.weights.shape,
            damping if attempt.fit_intercept else np.inf,
            self._machine.formulation.sums_to_zero,
        )

    def _search_line(
        self, start: _Point, direction: Floats, decrement: float
    ) -> Asking[_Point | None]:
        """Return a point at which the slope has flattened, by false position."""
        low, low_slope, high, high_slope, length = 0.0, -decrement, np.inf, 0.0, 1.0
        for _ in range(_MOST_TRIALS):
            trial = yield from self._probe(start.weights + length * direction)
            slope = float(np.vdot(trial.gradient, direction))
            is_flat = -_STEEPEST_FALL * decrement <= slope <= _STEEPEST_RISE * decrement
            if is_flat or trial.sums.bending > start.sums.bending:  # rows that the matrix lacked
                self._learn_curvature(trial.sums)
            if length == 1 and not is_flat:
                self._sample_growth = min(_SAMPLE_GROWTH * self._sample_growth, _LARGEST_SAMPLE)
            if is_flat:
                return trial
            if self._attempt.status != Status.RUNNING:
                break
            if slope < 0:
                low, low_slope = length, slope
            else:
                high, high_slope = length, slope
            if high == np.inf:
                length *= _MOST_GROWTH
            else:
                share = np.nan_to_num(low_slope / (low_slope - high_slope))
                length = low + (high - low) * np.clip(share, _LEAST_MOVE, 1 - _LEAST_MOVE)
        return None
