"""From raw scores to probabilities.

Every method learns a slope and an offset for each of some scores, from held-out rows:

``Sigmoids``  two classes, or labels: ``expit(slopes * raw + offsets)``
``Coupling``  all pairs: the same for each pair, clipped, and then coupled
``Softmax``   the rest: ``softmax(slopes * (s - mean(s)) + offsets)`` of a row's class scores s

Each then draws them towards the raw ranking, as `mlsvm._calibration.shrinkage` describes.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, log_expit, log_softmax

from mlsvm._calibration.held_out import HeldOut
from mlsvm._calibration.platt import fit_sigmoids
from mlsvm._calibration.scorer import machines_by_class
from mlsvm._calibration.shrinkage import Blend, Lines, Mask, blend, first_harmless, is_loss
from mlsvm._calibration.softmax import fit_softmax
from mlsvm._model.coupling import couple
from mlsvm._model.decoders import Decoder, Votes
from mlsvm._typing import Floats, Indices

LEAST_PAIRWISE = 1e-7  # as in LIBSVM; keeps the coupled probabilities above their rounding error
LEAST_COUPLED = 1e-15

TIE = 1e-14  # log-probabilities this close could have the same exponential

# In log-likelihood. A sigmoid's offset gains this much by chance about one time in twenty.
_PRICE_OF_OFFSET = 2.0

_FEW_DECISIONS = 0.01  # a softmax that changes fewer than this share pays less for its freedom

_MOST_ROWS_TO_COUPLE = 512  # enough to notice a loss of a few points of accuracy
_MOST_VALUES_TO_COUPLE = 2**22  # bounds the memory and the time with many classes


class Method(ABC):
    """A form of calibration."""

    @abstractmethod
    def fit(self, held_out: HeldOut, weightings: Sequence[Floats]) -> Lines:
        """Return the slopes and the offsets, fitted to the rows as weighted by ``weightings[0]``.

        Beside the raw ranking, they must cost little accuracy under any of the weightings.
        """

    @abstractmethod
    def log_probabilities(self, raw: Floats, slopes: Floats, offsets: Floats) -> Floats:
        """Return an array of shape (n_rows, n_classes)."""


@dataclass
class Calibrated(Decoder):
    """The likeliest class wins. The scores are log-probabilities."""

    method: Method
    slopes: Floats
    offsets: Floats

    def class_scores(self, raw: Floats) -> Floats:
        return _with_ties(self.method.log_probabilities(raw, self.slopes, self.offsets))

    def score_of_second(self, scores: Floats) -> Floats:
        return scores[:, 1] - scores[:, 0]


def _with_ties(scores: Floats) -> Floats:
    highest = scores.max(axis=1, keepdims=True)
    return np.where(scores > highest - TIE, highest, scores)


class Sigmoids(Method):
    """Platt's sigmoid, on one score that is positive for the second of two classes."""

    def fit(self, held_out: HeldOut, weightings: Sequence[Floats]) -> Lines:
        is_second = held_out.problem.labels[:, None] == 1
        return fit_labels(held_out, is_second, lambda _: weightings[0], weightings)

    def log_probabilities(self, raw: Floats, slopes: Floats, offsets: Floats) -> Floats:
        log_odds = slopes * raw + offsets
        return log_expit(np.hstack([-log_odds, log_odds]))


def fit_labels(
    held_out: HeldOut,
    indicator: Mask,
    weights_for: Callable[[int], Floats],
    weightings: Sequence[Floats],
) -> Lines:
    """Return a sigmoid for each machine, which is positive for a column of the indicator.

    A row is right if all its labels are. That accuracy must hold under each of the `weightings`.
    """
    evidence, steepest, team = held_out.scores(), held_out.steepest_slopes(), held_out.team
    scores, is_on = evidence.scores, indicator[evidence.rows]

    def fit_label(label: int) -> Floats:
        order, one = np.argsort(~is_on[:, label], kind="stable"), slice(label, label + 1)
        side_start = np.array([0, np.count_nonzero(is_on[:, label]), len(order)], np.intp)
        column, weights = scores[None, order, label], evidence.weigh(weights_for(label))[order]
        fit = fit_sigmoids(column, weights, side_start, evidence.seen[one], steepest[one], team)
        blended = blend(fit, _PRICE_OF_OFFSET, odds_factor=1, steepest=steepest[one])
        return np.array([*blended.lines, blended.plain, blended.unit])

    def is_right(lines: Lines) -> Mask:
        return np.all((lines.slopes * scores + lines.offsets > 0) == is_on, axis=1)

    slopes, offsets, plain, unit = np.hstack(team.map(fit_label, range(indicator.shape[1])))
    blended = Blend(Lines(slopes, offsets), plain, unit, steepest)
    raw_is_right = np.all((scores > 0) == is_on, axis=1)
    return first_harmless(blended, is_right, raw_is_right, list(map(evidence.weigh, weightings)))


@dataclass
class Coupling(Method):
    """Platt's sigmoid for each pair of classes, then pairwise coupling."""

    n_classes: int

    def fit(self, held_out: HeldOut, weightings: Sequence[Floats]) -> Lines:
        evidence, steepest = held_out.own_pair_scores(), held_out.steepest_slopes()
        class_start = evidence.rows.searchsorted(held_out.problem.class_start)
        scores, seen = evidence.scores.T, evidence.seen
        weights = list(map(evidence.weigh, weightings))
        fit = fit_sigmoids(scores, weights[0], class_start, seen, steepest, held_out.team)
        # Coupling buries a class whose many pairs are each a little unsure, hence the square.
        blended = blend(fit, _PRICE_OF_OFFSET, (self.n_classes - 1) ** 2, steepest)
        at_risk = _at_risk(scores, class_start, blended.lines)
        if not any(is_loss(at_risk, each) for each in weights):
            return blended.lines
        return self._first_harmless(held_out, blended, weightings)

    def _first_harmless(
        self, held_out: HeldOut, blended: Blend, weightings: Sequence[Floats]
    ) -> Lines:
        """Compare coupling with voting. Both need all machines, so only a sample is scored."""
        n_rows = min(_MOST_ROWS_TO_COUPLE, 1 + _MOST_VALUES_TO_COUPLE // self.n_classes**2)
        evidence = held_out.sampled(n_rows).scores()
        raw, labels = np.ascontiguousarray(evidence.scores), held_out.problem.labels[evidence.rows]

        def is_right(lines: Lines) -> Mask:
            return Calibrated(self, *lines).class_scores(raw).argmax(axis=1) == labels

        winners = Votes(self.n_classes, break_ties=True).class_scores(raw).argmax(axis=1)
        return first_harmless(
            blended, is_right, winners == labels, list(map(evidence.weigh, weightings))
        )

    def log_probabilities(self, raw: Floats, slopes: Floats, offsets: Floats) -> Floats:
        pairwise = expit(slopes * raw + offsets).clip(LEAST_PAIRWISE, 1 - LEAST_PAIRWISE)
        return np.log(couple(pairwise, self.n_classes).clip(LEAST_COUPLED, 1))


def _at_risk(own_scores: Floats, class_start: Indices, lines: Lines) -> Floats:
    """Return 1 for each row that wins all its pairs, yet whose class may not be the likeliest."""
    at_risk = np.empty(own_scores.shape[1])
    for label, machines in enumerate(machines_by_class(len(class_start) - 1)):
        rows = slice(class_start[label], class_start[label + 1])
        signs = np.where(np.arange(len(machines)) < label, -1.0, 1.0)
        margins = signs * own_scores[:, rows].T
        log_odds = lines.slopes[machines] * margins + signs * lines.offsets[machines]
        odds_against = np.exp(-np.maximum(log_odds, 0)).sum(axis=1)
        at_risk[rows] = (margins > 0).all(axis=1) & (odds_against >= 1)
    return at_risk


@dataclass
class Softmax(Method):
    """A softmax of a decoder's class scores, with a slope and an offset for each class."""

    decoder: Decoder

    def fit(self, held_out: HeldOut, weightings: Sequence[Floats]) -> Lines:
        evidence, steepest = held_out.scores(self.decoder), held_out.steepest_slopes().min()
        scores, labels = evidence.scores, held_out.problem.labels[evidence.rows]
        raw_winners = scores.argmax(axis=1)
        scores -= scores.mean(axis=1, keepdims=True)
        weights = list(map(evidence.weigh, weightings))
        seen, n_classes = evidence.seen.mean(), scores.shape[1]
        fit = fit_softmax(scores, labels, weights[0], seen, steepest, held_out.team)

        def winners(lines: Lines) -> Indices:
            return _with_ties(lines.slopes * scores + lines.offsets).argmax(axis=1)

        # Chance alone gains about a unit for each class. But the free model has a penalty of its
        # own, which is caution enough as far as it leaves the decisions as they are.
        changed = weights[0] @ (winners(fit.free) != raw_winners) / (weights[0].sum() or 1)
        price = n_classes * min(changed / _FEW_DECISIONS, 1)
        blended = blend(fit, price, n_classes - 1, np.full(n_classes, steepest))
        return first_harmless(
            blended, lambda lines: winners(lines) == labels, raw_winners == labels, weights
        )

    def log_probabilities(self, raw: Floats, slopes: Floats, offsets: Floats) -> Floats:
        scores = self.decoder.class_scores(raw)
        return log_softmax(slopes * (scores - scores.mean(axis=1, keepdims=True)) + offsets, axis=1)
