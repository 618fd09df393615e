"""From raw scores to probabilities.

Every method learns a slope and an offset for each of some scores, from held-out rows:

``Sigmoids``  two classes, or labels: ``expit(slopes * raw + offsets)``
``Coupling``  all pairs: the same for each pair, clipped, and then coupled
``Softmax``   the rest: ``softmax(slopes * (s - mean(s)) + offsets)`` of a row's class scores s
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, log_expit, log_softmax

from mlsvm._multiclass.coupling import couple
from mlsvm._multiclass.decoders import Decoder
from mlsvm._multiclass.held_out import HeldOut
from mlsvm._multiclass.platt import fit_sigmoids
from mlsvm._multiclass.softmax import fit_softmax
from mlsvm._native.team import Team
from mlsvm._typing import Floats

LEAST_PAIRWISE = 1e-7  # as in LIBSVM; keeps the coupled probabilities above their rounding error
LEAST_COUPLED = 1e-15

TIE = 1e-14  # log-probabilities this close could have the same exponential


class Method(ABC):
    """A form of calibration."""

    @abstractmethod
    def fit(self, held_out: HeldOut, weights: Floats) -> tuple[Floats, Floats]:
        """Return the slopes and the offsets, given a weight of at most 1 for each row."""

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
        scores = self.method.log_probabilities(raw, self.slopes, self.offsets)
        highest = scores.max(axis=1, keepdims=True)
        return np.where(scores > highest - TIE, highest, scores)

    def score_of_second(self, scores: Floats) -> Floats:
        return scores[:, 1] - scores[:, 0]


class Sigmoids(Method):
    """Platt's sigmoid, on one score that is positive for the second of two classes."""

    def fit(self, held_out: HeldOut, weights: Floats) -> tuple[Floats, Floats]:
        is_second = held_out.problem.labels == 1
        return fit_sigmoid(held_out.scores()[:, 0], is_second, weights, held_out.team)

    def log_probabilities(self, raw: Floats, slopes: Floats, offsets: Floats) -> Floats:
        log_odds = slopes * raw + offsets
        return log_expit(np.hstack([-log_odds, log_odds]))


def fit_sigmoid(
    scores: Floats, is_positive: NDArray[np.bool_], weights: Floats, team: Team
) -> tuple[Floats, Floats]:
    """Return one machine's slope and offset, each of shape (1,)."""
    order = np.argsort(~is_positive, kind="stable")
    side_start = np.array([0, np.count_nonzero(is_positive), len(order)], np.intp)
    return fit_sigmoids(
        scores[None, order], weights[order] / (weights.max() or 1), side_start, team
    )


@dataclass
class Coupling(Method):
    """Platt's sigmoid for each pair of classes, then pairwise coupling."""

    n_classes: int

    def fit(self, held_out: HeldOut, weights: Floats) -> tuple[Floats, Floats]:
        class_start = held_out.problem.class_start
        return fit_sigmoids(held_out.own_pair_scores(), weights, class_start, held_out.team)

    def log_probabilities(self, raw: Floats, slopes: Floats, offsets: Floats) -> Floats:
        pairwise = expit(slopes * raw + offsets).clip(LEAST_PAIRWISE, 1 - LEAST_PAIRWISE)
        return np.log(couple(pairwise, self.n_classes).clip(LEAST_COUPLED, 1))


@dataclass
class Softmax(Method):
    """A softmax of a decoder's class scores, with a slope and an offset for each class."""

    decoder: Decoder

    def fit(self, held_out: HeldOut, weights: Floats) -> tuple[Floats, Floats]:
        scores = held_out.levelled().scores(self.decoder)
        scores -= scores.mean(axis=1, keepdims=True)
        return fit_softmax(scores, held_out.problem.labels, weights, held_out.team)

    def log_probabilities(self, raw: Floats, slopes: Floats, offsets: Floats) -> Floats:
        scores = self.decoder.class_scores(raw)
        return log_softmax(slopes * (scores - scores.mean(axis=1, keepdims=True)) + offsets, axis=1)
