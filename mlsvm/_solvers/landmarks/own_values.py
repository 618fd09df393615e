"""Compute a row's kernel values with its own class's landmarks once, for all of its pairs."""

from collections.abc import Iterator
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
        self.starts = landmarks.owners.searchsorted(np.arange(problem.n_classes + 1))

        def of_class(label: int) -> Any:
            rows = problem.rows[problem.class_start[label] : problem.class_start[label + 1]]
            points = landmarks.points.take(np.arange(*self.starts[label : label + 2]))
            return points.values(problem.X, rows, team, single=True)

        self._by_class = team.map(of_class, range(problem.n_classes))

    def split(self, rows: Indices) -> Iterator[tuple[int, Indices, Any]]:
        """Split rows of X into each class's, with their values. Those must be a run of its rows."""
        places = self._places[rows]
        labels = self._class_start.searchsorted(places, "right") - 1
        for label, first, count in zip(*np.unique(labels, True, return_counts=True), strict=True):
            start = places[first] - self._class_start[label]
            yield label, rows[first : first + count], self._by_class[label][start : start + count]


@dataclass(frozen=True, eq=False)
class PairValues:
    """The `KernelValues` of the `listed` landmarks, which are sorted, for a block of `HeldRows`."""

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
        first, stop = self.own.starts[label : label + 2]
        low, high = self.listed.searchsorted([first, stop])
        if high - low < stop - first:
            kept = kept[:, self.listed[low:high] - first]
        others = np.r_[:low, high : len(self.listed)]
        values = self.points.take(others).values(X, rows, team, single=True)[:, : len(others)]
        return np.hstack([values[:, :low], kept[:, : high - low], values[:, low:]])
