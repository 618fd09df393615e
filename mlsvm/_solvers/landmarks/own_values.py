"""Compute a row's kernel values with its own class's landmarks once, for all of its pairs."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from mlsvm._data.objects import stack_rows
from mlsvm._kernels.feature_maps import KernelValues
from mlsvm._native.team import Team
from mlsvm._solvers.problem import Landmarks, Problem
from mlsvm._typing import Indices

_LONG_ROW = 128  # values; a shorter row's kernel costs little more than copying it
_SHARE_OF_CACHE = 0.5


def bytes_to_keep(problem: Problem, landmarks: Landmarks, cache_bytes: int) -> int:
    """Return the room that `OwnValues` need, or 0 if they are not worth keeping."""
    if problem.population is not None or problem.kernel.family is None:
        return 0
    n_own = np.bincount(landmarks.owners, minlength=problem.n_classes)
    n_bytes = 4 * int(n_own @ np.diff(problem.class_start))
    is_costly = problem.n_values > _LONG_ROW * len(problem.rows)
    return n_bytes if is_costly and n_bytes < _SHARE_OF_CACHE * cache_bytes else 0


class OwnValues:
    """For each class, those of all its rows, in float32 where that suits the kernel."""

    def __init__(self, problem: Problem, landmarks: Landmarks, team: Team) -> None:
        self.landmarks, self._class_start = landmarks, problem.class_start
        self._places = np.empty(problem.X.shape[0], np.intp)
        self._places[problem.rows] = np.arange(len(problem.rows))

        def of_class(label: int) -> Any:
            rows = problem.rows[problem.class_start[label] : problem.class_start[label + 1]]
            points = landmarks.points.take(self.landmarks_of(label))
            return points.values(problem.X, rows, team, single=True)

        self._by_class = team.map(of_class, range(problem.n_classes))

    def landmarks_of(self, label: int) -> Indices:
        return np.flatnonzero(self.landmarks.owners == label)

    def split(self, rows: Indices) -> list[tuple[int, Indices, Any]]:
        """Split rows of X, which are grouped by class, into each class's rows and their values."""
        places = self._places[rows]
        labels = self._class_start.searchsorted(places, "right") - 1
        parts = []
        for label in np.unique(labels).tolist():
            is_member = labels == label
            values = self._by_class[label][places[is_member] - self._class_start[label]]
            parts.append((label, rows[is_member], values))
        return parts


@dataclass(frozen=True, eq=False)
class PairValues:
    """The `KernelValues` of the `listed` landmarks, as far as may be from those that are kept."""

    listed: Indices
    own: OwnValues

    @property
    def points(self) -> KernelValues:
        return self.own.landmarks.points.take(self.listed)

    @property
    def width(self) -> int:
        return self.points.width

    def values(self, X: Any, rows: Indices, team: Team, single: bool) -> Any:
        if not single or len(self.listed) == 0:
            return self.points.values(X, rows, team, single)
        return stack_rows([self._complete(X, *part, team) for part in self.own.split(rows)])

    def _complete(self, X: Any, label: int, rows: Indices, kept: Any, team: Team) -> Any:
        own = self.own.landmarks_of(label)
        is_own = np.isin(self.listed, own)
        others = self.points.take(np.flatnonzero(~is_own)).values(X, rows, team, single=True)
        after_own = kept.shape[1] + np.cumsum(~is_own) - 1
        columns = np.where(is_own, own.searchsorted(self.listed), after_own)
        return np.hstack([kept, others]).take(columns, axis=1)
