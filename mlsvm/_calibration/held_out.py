"""Each row's scores from a model that was not trained on it, as far as there is time for them."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Self

import numpy as np

from mlsvm._calibration.folds import Folds
from mlsvm._calibration.levelling import WIDE_MARGIN, leveller
from mlsvm._calibration.rounding import mean_margins, steepest_slopes
from mlsvm._calibration.scorer import Scorer, pairs_of
from mlsvm._calibration.shrinkage import Mask
from mlsvm._calibration.unreliable import unreliable_outputs
from mlsvm._model.arrays import FittedArrays
from mlsvm._model.decoders import Decoder
from mlsvm._native.team import Team
from mlsvm._solvers.problem import Landmarks, Problem, Solution
from mlsvm._solvers.solutions import expansion_over, mix_outputs
from mlsvm._typing import Floats, Indices

_SHORT_ROW = 128  # NumPy's loops are slow along fewer values
_SHARE_OF_TIME = 0.1  # of what is left, for scoring; fitting can take ten times as long
_FIRST_BLOCK = 128  # rows, under a time limit; each later block is as large as all before it

type _Block = tuple[Scorer, Floats, Indices]


@dataclass(frozen=True)
class HeldOutScores:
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
class HeldOut(ABC):
    """A problem's rows, and what scores them."""

    problem: Problem
    folds: Folds
    team: Team

    @property
    @abstractmethod
    def n_outputs(self) -> int: ...

    @abstractmethod
    def steepest_slopes(self) -> Floats:
        """Return the greatest slope that each of the model's outputs can bear."""

    @abstractmethod
    def _blocks(self, own_pairs_only: bool, decoded: bool) -> Iterator[_Block]:
        """Yield what scores some rows, the shifts to add to its outputs, and those rows."""

    @abstractmethod
    def _share_seen(self, rows: Indices) -> Floats:
        """Return `HeldOutScores.seen`."""

    def sampled(self, n_rows: int) -> Self:
        """Return a copy that scores only a sample of the rows."""
        return replace(self, folds=self.folds.sampled(n_rows))

    def scores(self, decoder: Decoder | None = None) -> HeldOutScores:
        """Return the rows' raw scores, or the class scores that a decoder makes of them."""
        width = self.n_outputs if decoder is None else self.problem.n_classes
        n_rows = len(self.problem.rows)
        scores = np.empty((n_rows, width), order="F" if width < _SHORT_ROW else "C")
        is_scored = np.zeros(n_rows, bool)
        for scorer, shifts, rows in self._blocks(own_pairs_only=False, decoded=bool(decoder)):
            raw = scorer.scores(rows)
            raw += shifts
            scores[rows] = raw if decoder is None else decoder.decode(raw, self.team)
            is_scored[rows] = True
        return self._gather(scores, is_scored)

    def own_pair_scores(self) -> HeldOutScores:
        """Return the rows' scores in the pairs of their own class, in the order of the rivals."""
        labels = self.problem.labels
        scores = np.empty((len(labels), self.problem.n_classes - 1), order="F")
        is_scored = np.zeros(len(labels), bool)
        for scorer, shifts, rows in self._blocks(own_pairs_only=True, decoded=False):
            raw = scorer.own_pair_scores(rows)
            if shifts.any():
                raw += shifts[pairs_of(self.problem).pairs_by_class[labels[rows]]]
            scores[rows], is_scored[rows] = raw, True
        return self._gather(scores, is_scored)

    def _gather(self, scores: Floats, is_scored: Mask) -> HeldOutScores:
        (rows,) = is_scored.nonzero()
        if len(rows) < len(scores):
            scores = scores.T.take(rows, axis=1).T if scores.flags.fnc else scores[rows]
        return HeldOutScores(rows, scores, self.folds.rows_stood_for(rows), self._share_seen(rows))


@dataclass(frozen=True)
class OtherRows(HeldOut):
    """Rows that a fitted model has not seen."""

    arrays: FittedArrays

    @property
    def n_outputs(self) -> int:
        return len(self.arrays.intercept)

    def steepest_slopes(self) -> Floats:
        rows, arrays = self.problem.rows[self.folds.dealt], self.arrays
        return steepest_slopes(self.problem, rows, arrays.coef, arrays.intercept, self.team)

    def _blocks(self, own_pairs_only: bool, decoded: bool) -> Iterator[_Block]:
        scorer = Scorer(self.problem, self.arrays.expansion, 0, self.team)
        for rows in scorer.split(np.flatnonzero(self.folds.of_row == 0), own_pairs_only):
            yield scorer, np.zeros(self.n_outputs), rows

    def _share_seen(self, rows: Indices) -> Floats:
        return np.zeros(self.n_outputs)


@dataclass(frozen=True)
class CrossValidated(HeldOut):
    """The training rows, with their `full` solution and that of each fold, to within `tol`.

    Some folds may have `landmarks` of their own.
    """

    full: Solution
    solutions: Sequence[Solution]
    tol: float
    landmarks: Mapping[int, Landmarks]

    @property
    def n_outputs(self) -> int:
        return len(self.full.intercept)

    def steepest_slopes(self) -> Floats:
        problem, full = self.problem, self.full
        terms = full.dual_coef if problem.landmarks is None else full.coef
        rows = problem.rows[self.folds.dealt]
        return steepest_slopes(problem, rows, terms, full.intercept, self.team)

    def _share_seen(self, rows: Indices) -> Floats:
        sizes = np.bincount(self.folds.of_row[rows], minlength=len(self.solutions))
        return sizes @ self._is_unreliable / max(len(rows), 1)

    @cached_property
    def _margins(self) -> Floats:
        return mean_margins(self.full, self.problem.costs[0])

    @cached_property
    def _is_unreliable(self) -> Mask:
        is_unreliable = unreliable_outputs(self.solutions, self.full, self._margins)
        if self.landmarks:  # the outputs of one expansion must share theirs
            return is_unreliable | is_unreliable.any(axis=1, keepdims=True)
        return is_unreliable

    def _blocks(self, own_pairs_only: bool, decoded: bool) -> Iterator[_Block]:
        """Yield each fold's model, and the shifts that level it, with blocks of its rows."""
        reserve = max((1 - _SHARE_OF_TIME) * self.team.time_left(), 0)
        if self.team.out_of_time():
            return
        margin = float(self._margins.min(initial=1))
        tol = self.tol * min(margin / WIDE_MARGIN, 1)  # as small as the scores vary

        def scorer_of(solution: Solution, landmarks: Landmarks | None = None) -> Scorer:
            problem = replace(self.problem, landmarks=landmarks) if landmarks else self.problem
            return Scorer(problem, expansion_over(solution, problem), tol, self.team)

        level = leveller(partial(scorer_of, self.full), self.folds, margin, own_pairs_only, decoded)
        for fold, solution in enumerate(self.solutions):
            if self.team.time_left() < reserve:
                return
            takes_full = self._is_unreliable[fold]
            landmarks = None if takes_full.all() else self.landmarks.get(fold)
            scorer = scorer_of(mix_outputs(solution, self.full, takes_full), landmarks)
            shifts = level(scorer)
            for part in self._parts(fold):
                for rows in scorer.split(part, own_pairs_only):
                    self.team.raise_if_stopped()
                    yield scorer, shifts, rows
                    if self.team.time_left() < reserve:
                        return

    def _parts(self, fold: int) -> list[Indices]:
        """Return a fold's rows. Under a time limit they come as growing samples, to stop after."""
        if self.team.time_left() == math.inf:
            return [np.flatnonzero(self.folds.of_row == fold)]
        rows = self.folds.in_sampling_order()
        rows = rows[self.folds.of_row[rows] == fold]
        ends = _FIRST_BLOCK * 2 ** np.arange((len(rows) // _FIRST_BLOCK).bit_length())
        return [np.sort(part) for part in np.split(rows, ends)]
