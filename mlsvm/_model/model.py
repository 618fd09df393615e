"""A fitted model: all that it takes to answer for a block of rows, and that no refit can change."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import log_expit

from mlsvm._calibration.calibration import Calibrated
from mlsvm._kernels.expansion import Expansion
from mlsvm._model.decoders import Decoder
from mlsvm._native.team import Team
from mlsvm._typing import Floats, Indices

UNDERFLOW = -750.0  # its exponential is exactly zero


@dataclass(frozen=True)
class Model:
    """An expansion, and a decoder that chooses among ``classes[trained]``."""

    expansion: Expansion
    decoder: Decoder
    classes: NDArray[Any]
    trained: Indices

    @property
    def is_calibrated(self) -> bool:
        return isinstance(self.decoder, Calibrated)

    def raw_scores(self, X: Any, team: Team) -> Floats:
        return self.expansion.scores(X, team)

    def labels(self, X: Any, team: Team) -> NDArray[Any]:
        return self.classes[self.trained[self.decoder.winners(self.expansion, X, team)]]

    def decisions(self, X: Any, team: Team) -> Floats:
        """Return a score for each class; of two classes, only one for the second."""
        scores = self._class_scores(X, team)
        return self.decoder.score_of_second(scores) if len(self.classes) == 2 else scores

    def log_probabilities(self, X: Any, team: Team) -> Floats:
        return self._class_scores(X, team)

    def _class_scores(self, X: Any, team: Team) -> Floats:
        """Put the classes that had no weight last, by a score that is still safe to average."""
        scores = self.decoder.scores(self.expansion, X, team)
        if len(self.trained) == len(self.classes):
            return scores
        lowest = scores.min(axis=1, keepdims=True)
        if self.is_calibrated:
            absent = np.minimum(lowest - 1, UNDERFLOW)
        else:
            absent = lowest - np.abs(lowest) - 1
        padded = absent.repeat(len(self.classes), axis=1)
        padded[:, self.trained] = scores
        return padded


@dataclass(frozen=True)
class MultilabelModel(Model):
    """Each output decides on a label of its own. The labels are returned as `dtype`."""

    dtype: str

    def labels(self, X: Any, team: Team) -> NDArray[Any]:
        return (self.decisions(X, team) > 0).astype(self.dtype)

    def decisions(self, X: Any, team: Team) -> Floats:
        scores = self.raw_scores(X, team)
        if isinstance(self.decoder, Calibrated):
            return self.decoder.slopes * scores + self.decoder.offsets
        return scores

    def log_probabilities(self, X: Any, team: Team) -> Floats:
        return log_expit(self.decisions(X, team))
