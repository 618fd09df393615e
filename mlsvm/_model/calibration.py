"""From raw scores to probabilities, by a slope and an offset for each of some scores.

``Sigmoids``  two classes, or labels: ``expit(slopes * raw + offsets)``
``Coupling``  all pairs: the same for each pair, clipped, and then coupled
``Softmax``   the rest: ``softmax(slopes * (s - mean(s)) + offsets)`` of a row's class scores s
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import expit, log_expit, log_softmax

from mlsvm._model.code_words import NearestCodeWord
from mlsvm._model.coupling import couple
from mlsvm._model.decoders import Decoder, Votes
from mlsvm._typing import Floats

LEAST_PAIRWISE = 1e-7  # as in LIBSVM; keeps the coupled probabilities above their rounding error
LEAST_COUPLED = 1e-15  # about that rounding error
TIE = 1e-14  # log-probabilities this close could have the same exponential


class Lines(NamedTuple):
    """A slope and an offset for each score."""

    slopes: Floats
    offsets: Floats

    def at(self, scores: Floats) -> Floats:
        return self.slopes * scores + self.offsets


class Sigmoids:
    """Platt's sigmoid, on a score that is positive for the second of two classes, or a label."""

    def log_probabilities(self, raw: Floats, lines: Lines) -> Floats:
        log_odds = lines.at(raw)
        return log_expit(np.hstack([-log_odds, log_odds]))


@dataclass
class Coupling:
    """Platt's sigmoid for each pair of classes, then pairwise coupling."""

    n_classes: int

    def log_probabilities(self, raw: Floats, lines: Lines) -> Floats:
        pairwise = expit(lines.at(raw)).clip(LEAST_PAIRWISE, 1 - LEAST_PAIRWISE)
        return np.log(couple(pairwise, self.n_classes).clip(LEAST_COUPLED, 1))


@dataclass
class Softmax:
    """A softmax of a decoder's class scores, with a slope and an offset for each class."""

    decoder: Decoder

    def log_probabilities(self, raw: Floats, lines: Lines) -> Floats:
        scores = self.decoder.class_scores(raw)
        return log_softmax(lines.at(scores - scores.mean(axis=1, keepdims=True)), axis=1)


type Link = Sigmoids | Coupling | Softmax


def choose_link(decoder: Decoder, n_classes: int) -> Link:
    """Return the form of calibration for a model. It must not depend on the decoder's settings."""
    match decoder:
        case _ if n_classes == 2:
            return Sigmoids()
        case Votes():
            return Coupling(n_classes)
        case NearestCodeWord(code) if code.is_pairwise:
            return Coupling(n_classes)
        case NearestCodeWord(code):
            return Softmax(NearestCodeWord(code, "hinge"))
    return Softmax(decoder)


@dataclass
class Calibration(Decoder):
    """The likeliest class wins. The scores are log-probabilities."""

    link: Link
    lines: Lines

    def class_scores(self, raw: Floats) -> Floats:
        return with_ties(self.link.log_probabilities(raw, self.lines))


def with_ties(scores: Floats, is_relative: bool = False) -> Floats:
    highest = scores.max(axis=1, keepdims=True)
    return np.where(scores > highest - TIE * (abs(highest) if is_relative else 1), highest, scores)
