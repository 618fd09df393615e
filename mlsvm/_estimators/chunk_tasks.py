"""What is done with each chunk of rows, in the place where it is. See `_cluster.chunks`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, issparse

from mlsvm._data.objects import Objects, stack_rows
from mlsvm._data.variance import variance
from mlsvm._estimators.class_order import declared_order
from mlsvm._estimators.samples import read_samples
from mlsvm._estimators.targets import encode_labels, read_sample_weight
from mlsvm._native.team import Team
from mlsvm._solvers.streaming.passes import ask_chunk
from mlsvm._typing import Floats, Indices

type Pieces = list[tuple[Any, int, int | None]]  # of labels or weights: (chunk, start, stop)


@dataclass(frozen=True)
class ChunkReader:
    """Validates and converts every chunk alike, for an estimator that knows the features."""

    estimator: Any
    is_sparse: bool

    def read(self, chunk: Any) -> Any:
        """Return the rows as the kernel reads them. A callable gets them as they were given."""
        X = csr_array(as_scipy(chunk)) if self.is_sparse else chunk
        if callable(self.estimator.kernel):
            return Objects(X)
        return read_samples(self.estimator, X, self.estimator.kernel, reset=False)

    def join(self, parts: Sequence[Any]) -> Any:
        """Return one X with the rows of several that were read."""
        if not callable(self.estimator.kernel):
            return stack_rows(parts)
        tables = [part.take(np.arange(part.shape[0])) for part in parts]
        if not hasattr(tables[0], "iloc"):
            return Objects(stack_rows(tables))
        import pandas as pd

        return Objects(pd.concat(tables))


class ChunkLabels:
    """A chunk's own classes, each row's place among them, and its weight."""

    def __init__(self, _team: Team, y: Pieces | None, sample_weight: Any, n_rows: int) -> None:
        self.classes, labels = encode_labels(_joined(y), n_rows)
        self._labels = labels.astype(np.min_scalar_type(len(self.classes)))
        self._weights = None
        if sample_weight is not None:
            self._weights = read_sample_weight(_joined(sample_weight), n_rows)

    def __sizeof__(self) -> int:
        """Dask spills to disk by this."""
        return self._labels.nbytes + (0 if self._weights is None else self._weights.nbytes)

    @property
    def weights(self) -> Floats:
        return np.ones(len(self._labels)) if self._weights is None else self._weights

    def among(self, classes: NDArray[Any]) -> Indices:
        """Return each row's place among classes that include the chunk's."""
        return classes.searchsorted(self.classes)[self._labels]


@dataclass(frozen=True)
class Costing:
    """Gives the rows the classes and the costs that the solver knows.

    `trained_as` has each class's place among those of any weight.
    """

    reader: ChunkReader
    classes: NDArray[Any]
    trained_as: Indices
    class_weight: Floats
    C: float

    def answer(
        self,
        questions: Sequence[Any],
        left_out: Indices,
        team: Team,
        chunk: Any,
        labels: ChunkLabels,
        first: int,
    ) -> list[Any]:
        places = labels.among(self.classes)
        costs = labels.weights * self.class_weight[places]
        costs[left_out[(first <= left_out) & (left_out < first + len(costs))] - first] = 0
        np.multiply(costs, self.C, costs, where=costs > 0)
        X = self.reader.read(chunk)
        numbers = first + np.arange(len(costs))
        return ask_chunk(questions, X, self.trained_as[places], numbers, costs, team)

    def moments(self, team: Team, chunk: Any, labels: ChunkLabels) -> tuple[float, float, float]:
        """Return the rows' total weight, and the mean and the variance of their entries."""
        weights = labels.weights * (self.class_weight[labels.among(self.classes)] > 0)
        (rows,) = weights.nonzero()
        if len(rows) == 0:
            return 0, 0, 0
        X = self.reader.read(chunk)
        mean = np.average(X.sum(axis=1, dtype=float), weights=weights) / X.shape[1]
        return weights.sum(), mean, variance(X, rows, weights[rows], team)


@dataclass(frozen=True)
class Sampler:
    """Takes the rows of any weight that have been drawn, whatever the chunks.

    They are numbered class after class, so that class c's begin at ``class_start[c]``.
    """

    reader: ChunkReader
    classes: NDArray[Any]
    class_start: Indices
    drawn: Indices

    def draw(
        self, _team: Team, chunk: Any, labels: ChunkLabels, first: int, n_passed: Indices
    ) -> tuple[Indices, Any, Indices, Floats]:
        """Return the rows' numbers, values, classes and weights. `n_passed` came before."""
        places, weights = labels.among(self.classes), labels.weights
        rows = np.flatnonzero(weights)
        rows = rows[places[rows].argsort(kind="stable")]
        own = places[rows]
        ranks = n_passed[own] + np.arange(len(rows)) - own.searchsorted(own)
        is_drawn = np.isin(self.class_start[own] + ranks, self.drawn)
        # A class without any weight must still be listed.
        (weightless,) = np.nonzero(np.diff(self.class_start)[places] == 0)
        _, firsts = np.unique(places[weightless], return_index=True)
        rows = np.union1d(rows[is_drawn], weightless[firsts])
        return first + rows, self.reader.read(chunk)[rows], places[rows], weights[rows]


def as_scipy(chunk: Any) -> Any:
    """Return a chunk of the `sparse` package's as SciPy's, and any other as it is."""
    return chunk.tocsr() if hasattr(chunk, "to_scipy_sparse") else chunk


def describe(_team: Team, chunk: Any) -> tuple[int, int, bool]:
    """Return a chunk's rows, its stored values, and whether it is sparse."""
    chunk = as_scipy(chunk)
    return chunk.shape[0], chunk.size, issparse(chunk)


def header(_team: Team, chunk: Any) -> Any:
    """Return something small with a chunk's features, and any names that they have."""
    return chunk.iloc[:1] if hasattr(chunk, "iloc") else np.zeros((1, chunk.shape[1]), bool)


def count_classes(_team: Team, labels: ChunkLabels) -> tuple[NDArray[Any], Indices, Any]:
    """Return a chunk's classes, and for each its rows of any weight and their total weight."""
    places, weights, k = labels.among(labels.classes), labels.weights, len(labels.classes)
    counts = np.bincount(places[weights > 0], minlength=k)
    return labels.classes, counts, np.bincount(places, weights, k)


def order_of_classes(_team: Team, y: Pieces) -> Sequence[Any] | None:
    return declared_order(y[0][0])


def rows_between(values: Any, start: int, stop: int | None) -> Any:
    return getattr(values, "iloc", values)[start:stop]


def _joined(pieces: Any) -> Any:
    """Return the values of some pieces, or a single value as it is."""
    if not isinstance(pieces, list):
        return pieces
    arrays = [np.asarray(rows_between(*piece)) for piece in pieces]
    return np.concatenate([array for array in arrays if len(array)])
