"""Each row's scores from the fold that left it out, as far as there is time for them."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mlsvm._calibration.folds import Folds
from mlsvm._calibration.levelling import Level, PairLevel
from mlsvm._calibration.rounding import steepest_slopes, total_multipliers
from mlsvm._calibration.scorer import Scorer, machines_by_class
from mlsvm._calibration.unfinished import need_stand_ins
from mlsvm._kernels.kernel import Kernel
from mlsvm._model.decoders import Decoder
from mlsvm._native.team import Team
from mlsvm._solvers.problem import Problem, Solution
from mlsvm._solvers.solutions import mix_outputs
from mlsvm._typing import Floats, Indices

_SHORT_ROW = 128  # NumPy's loops are slow along fewer values
_VALUES_PER_TASK = 2**16  # stays near the core
_WIDE_MARGIN = 0.5  # above this, rows on the margin pin every fold to the full model's level
_DROWNED = 1e-15  # scores that vary by less, beside a fold's intercept, are lost in its rounding
_SHARE_OF_TIME = 0.1  # of what is left, for scoring; fitting can take ten times as long
_FIRST_BLOCK = 128  # rows, under a time limit; each later block is as large as all before it


@dataclass(frozen=True)
class Evidence:
    """The held-out scores of some rows.

    Attributes
    ----------
    rows : ndarray of shape (n_scored,)
        Their places in the problem, sorted.
    scores : ndarray of shape (n_scored, n_scores)
        Those of each row.
    counts : ndarray of shape (n_scored,)
        How many rows each stands for, which is 1 unless they are a sample.
    seen : ndarray of shape (n_outputs,)
        The share of each output's scores that are the full model's, so not really held out.
    """

    rows: Indices
    scores: Floats
    counts: Floats
    seen: Floats

    def weigh(self, weights: Floats) -> Floats:
        """Turn weights for all the problem's rows into weights for these, of at most 1."""
        weights = weights[self.rows] / (weights.max() or 1) * self.counts
        return weights / (weights.max(initial=0) or 1)


@dataclass(frozen=True)
class HeldOut:
    """A problem's rows, its `full` solution and that of each fold, to within `tol`."""

    kernel: Kernel
    X: Any
    problem: Problem
    folds: Folds
    full: Solution
    solutions: Sequence[Solution]
    tol: float
    team: Team

    def sampled(self, n_rows: int) -> HeldOut:
        """Return a copy that scores only a sample of the rows."""
        return replace(self, folds=self.folds.sampled(n_rows))

    def steepest_slopes(self) -> Floats:
        """Return the greatest slope that each of the full model's outputs can bear."""
        rows = self.problem.rows[self.folds.dealt]
        return steepest_slopes(self.kernel, self.X, rows, self.full, self.team)

    def scores(self, decoder: Decoder | None = None) -> Evidence:
        """Return the rows' raw scores, or the class scores that a decoder makes of them."""
        width = len(self.full.intercept) if decoder is None else self.problem.n_classes
        n_rows = len(self.problem.rows)
        scores = np.empty((n_rows, width), order="F" if width < _SHORT_ROW else "C")
        is_scored = np.zeros(n_rows, bool)
        # Class scores are compared with each other, so their levels always matter.
        must_level = decoder is not None or self._least_margin < _WIDE_MARGIN
        for scorer, shifts, rows in self._blocks(must_level, own_machines_only=False):
            raw = scorer.scores(rows)
            raw += shifts
            scores[rows] = raw if decoder is None else self._decode(decoder, raw)
            is_scored[rows] = True
        return self._evidence(scores, is_scored)

    def own_pair_scores(self) -> Evidence:
        """Return the rows' scores in the pairs of their own class, in the order of the rivals."""
        labels = self.problem.labels
        scores = np.empty((len(labels), self.problem.n_classes - 1), order="F")
        is_scored = np.zeros(len(labels), bool)
        must_level = self._least_margin < _WIDE_MARGIN
        for scorer, shifts, rows in self._blocks(must_level, own_machines_only=True):
            raw = scorer.own_pair_scores(rows)
            if shifts.any():
                raw += shifts[machines_by_class(self.problem.n_classes)[labels[rows]]]
            scores[rows], is_scored[rows] = raw, True
        return self._evidence(scores, is_scored)

    def _decode(self, decoder: Decoder, raw: Floats) -> Floats:
        parts = np.array_split(raw, 1 + raw.size // _VALUES_PER_TASK)
        return np.concatenate(self.team.map(decoder.class_scores, parts))

    def _evidence(self, scores: Floats, is_scored: NDArray[np.bool_]) -> Evidence:
        (rows,) = is_scored.nonzero()
        if len(rows) < len(scores):
            scores = scores.T.take(rows, axis=1).T if scores.flags.fnc else scores[rows]
        sizes = np.bincount(self.folds.of_row[rows], minlength=len(self.solutions))
        seen = sizes @ self._stand_ins / max(len(rows), 1)
        return Evidence(rows, scores, self.folds.rows_stood_for(rows), seen)

    @cached_property
    def _margins(self) -> Floats:
        """The trained outputs' ``|w|^2 / sum(alpha)``: their support vectors' mean margins.

        One is near 1 if the scores span the margin, and near 0 if they are nearly all intercept.
        """
        totals = total_multipliers(self.full)
        return self.full.squared_norm[totals > 0] / totals[totals > 0]

    @cached_property
    def _least_margin(self) -> float:
        return float(self._margins.min(initial=1))

    @cached_property
    def _stand_ins(self) -> NDArray[np.bool_]:
        intercepts = np.abs([solution.intercept for solution in self.solutions])
        widest_margin = np.abs(self._margins).max(initial=0)
        is_drowned = _DROWNED * intercepts.max(axis=1, keepdims=True) > widest_margin
        return need_stand_ins(self.solutions, self.full) | is_drowned

    def _blocks(
        self, must_level: bool, own_machines_only: bool
    ) -> Iterator[tuple[Scorer, Floats, Indices]]:
        """Yield each fold's model, and the shifts that level it, with blocks of its rows."""
        reserve = (1 - _SHARE_OF_TIME) * self.team.time_left()

        def is_late() -> bool:
            return self.team.time_left() < max(reserve, 0)

        level = None
        if must_level and not is_late():
            kind = PairLevel if own_machines_only else Level
            level = kind(self._scorer(self.full), self.folds)
        for fold, solution in enumerate(self.solutions):
            if is_late():
                return
            scorer = self._scorer(mix_outputs(solution, self.full, self._stand_ins[fold]))
            shifts = np.zeros_like(solution.intercept) if level is None else level.shifts(scorer)
            for part in self._parts(fold):
                for rows in scorer.split(part, own_machines_only):
                    self.team.raise_if_stopped()
                    yield scorer, shifts, rows
                    if is_late():
                        return

    def _parts(self, fold: int) -> list[Indices]:
        """Return a fold's rows. Under a time limit they come as growing samples, to stop after."""
        if self.team.time_left() == math.inf:
            return [np.flatnonzero(self.folds.of_row == fold)]
        rows = self.folds.in_sampling_order()
        rows = rows[self.folds.of_row[rows] == fold]
        ends = _FIRST_BLOCK * 2 ** np.arange((len(rows) // _FIRST_BLOCK).bit_length())
        return [np.sort(part) for part in np.split(rows, ends)]

    def _scorer(self, solution: Solution) -> Scorer:
        tol = self.tol * min(self._least_margin / _WIDE_MARGIN, 1)  # as small as the scores vary
        return Scorer(self.kernel, self.X, self.problem, solution, tol, self.team)
