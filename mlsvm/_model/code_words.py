"""Decode an output code: the class whose code word is nearest to the machines' scores wins."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from mlsvm._codes.code import Code
from mlsvm._kernels.expansion import Expansion
from mlsvm._kernels.kernel import MAX_MAGNITUDE
from mlsvm._model.decoders import Decoder, clear_winners
from mlsvm._native.team import Team
from mlsvm._typing import Floats, Indices

LARGEST_EXPONENT = 600.0  # leaves the exponential loss room to be summed

# Each is a function of the margin: a machine's score, times the class's sign in that machine.
DECODING_LOSSES: dict[str, Callable[[Floats], Floats]] = {
    "hamming": lambda margin: (1 - np.sign(margin)) / 2,
    "euclidean": lambda margin: np.clip(1 - margin, -MAX_MAGNITUDE, MAX_MAGNITUDE) ** 2,
    "hinge": lambda margin: np.maximum(1 - margin, 0),
    "exponential": lambda margin: np.exp(np.minimum(-margin, LARGEST_EXPONENT)),
    "logistic": lambda margin: np.log1p(np.exp(-np.abs(margin))) - np.minimum(margin, 0),
    "linear": lambda margin: -margin,
}
_GENTLE_LOSSES = ("hinge", "logistic", "linear")  # change no faster than the margin


@dataclass
class NearestCodeWord(Decoder):
    """A class's score is minus its mean loss over the machines that it takes part in.

    `loss` is a key of `DECODING_LOSSES`.
    """

    code: Code
    loss: str

    @cached_property
    def sides(self) -> tuple[Any, Any, Floats]:
        """Where the code is +1, where it is -1, and how many machines each class takes part in."""
        positive, negative = self.code.members(1), self.code.members(-1)
        return positive, negative, positive.sum(axis=1) + negative.sum(axis=1)

    def class_scores(self, raw: Floats) -> Floats:
        loss, (positive, negative, n_entries) = DECODING_LOSSES[self.loss], self.sides
        return -(positive @ loss(raw.T) + negative @ loss(-raw.T)).T / n_entries

    def _sure_winners(self, expansion: Expansion, X: Any, team: Team) -> Indices | None:
        return clear_winners(self, expansion, X, team) if self.loss in _GENTLE_LOSSES else None
