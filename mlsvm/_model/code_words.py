"""Decode an output code: the class whose code word is nearest to the machines' scores wins."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from mlsvm._kernels.expansion import Expansion
from mlsvm._kernels.kernel import MAX_MAGNITUDE
from mlsvm._model.decoders import Decoder, clear_winners
from mlsvm._native.team import Team
from mlsvm._typing import Floats, Indices, Signs

LARGEST_EXPONENT = 600.0  # leaves the exponential loss room to be summed

# Each is a function of the margin: a machine's score, times the class's sign in that machine.
LOSSES: dict[str, Callable[[Floats], Floats]] = {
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

    Attributes
    ----------
    positive, negative : ndarray or csr_array of shape (n_classes, n_machines)
        One where the code is +1, or -1, and zero elsewhere.
    n_entries : ndarray of shape (n_classes,)
        The number of machines that each class takes part in.
    loss : str
        A key of `LOSSES`.
    """

    positive: Floats | csr_array
    negative: Floats | csr_array
    n_entries: Floats
    loss: str

    @classmethod
    def of(cls, code: Signs | None, n_classes: int, loss: str) -> NearestCodeWord:
        """Return the decoder of a code, or for None that of all pairs."""
        if code is None:
            pairs = np.triu_indices(n_classes, 1)
            machines, shape = np.arange(len(pairs[0])), (n_classes, len(pairs[0]))
            sides = [csr_array((np.ones(len(side)), (side, machines)), shape) for side in pairs]
        else:
            sides = [(code == side).astype(float) for side in (1, -1)]
        positive, negative = sides
        return cls(positive, negative, positive.sum(axis=1) + negative.sum(axis=1), loss)

    def class_scores(self, raw: Floats) -> Floats:
        loss = LOSSES[self.loss]
        return -(self.positive @ loss(raw.T) + self.negative @ loss(-raw.T)).T / self.n_entries

    def _sure_winners(self, expansion: Expansion, X: Any, team: Team) -> Indices | None:
        return clear_winners(self, expansion, X, team) if self.loss in _GENTLE_LOSSES else None
