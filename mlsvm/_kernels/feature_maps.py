"""What turns a block of rows into the features of a linear problem.

A map's `values` are cheap to compute anywhere. The features are those values, whitened. Whitening
costs the square of their number, so a pass over many rows applies it to the weights instead.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol

import numpy as np
from scipy.linalg import solve_triangular
from scipy.sparse import issparse

from mlsvm._data.centre import less_centre
from mlsvm._kernels.basis import Basis, make_basis
from mlsvm._kernels.kernel import Kernel
from mlsvm._kernels.span import independent_points
from mlsvm._native.team import Team
from mlsvm._typing import Floats, Indices

_COPIED_VALUES = 2**18  # of the rows, at a time
_FEWEST_COPIED_ROWS = 64
_LARGEST_PER_LEAST_ERROR = 4  # of float32 kernel values, which is least for rows near the centre


class FeatureMap(Protocol):
    @property
    def width(self) -> int: ...

    def values(self, X: Any, rows: Indices, team: Team, single: bool) -> Any:
        """Return those of ``X[rows]``, in float32 if that is asked for and suits them."""


@dataclass(frozen=True, eq=False)
class CentredRows:
    """The rows themselves, less a centre: dense of shape (n_features,), or one sparse row."""

    centre: Any

    @property
    def width(self) -> int:
        return self.centre.shape[-1]

    def values(self, X: Any, rows: Indices, team: Team, single: bool) -> Any:
        if issparse(X):
            return less_centre(X[rows].astype(float, copy=False), self.centre)
        return X.take(rows, axis=0) - self.centre


@dataclass(frozen=True, eq=False)
class KernelValues:
    """The kernel between rows and the points ``X[rows]``; with no points, one value of zero."""

    kernel: Kernel
    X: Any
    rows: Indices

    @property
    def width(self) -> int:
        return max(len(self.rows), 1)

    @cached_property
    def basis(self) -> Basis:
        return make_basis(self.kernel, self.X, self.rows)

    def __reduce__(self) -> tuple[Any, ...]:
        return KernelValues, (self.kernel, self.X, self.rows)  # without the basis

    def values(self, X: Any, rows: Indices, team: Team, single: bool) -> Any:
        if len(self.rows) == 0:
            return np.zeros((len(rows), 1))
        values = np.empty((len(rows), len(self.rows)), np.float32 if single else float)
        size = max(_COPIED_VALUES * X.shape[0] // (X.size + 1), _FEWEST_COPIED_ROWS)
        for start in range(0, len(rows), size):
            some = slice(start, start + size)
            gram = self.basis.gram_with(X[rows[some]], team, single, as_sources=True)
            if gram.single != single:
                return self.values(X, rows, team, single=False)
            gram.write_values(values[some])
        return values

    def take(self, places: Indices) -> KernelValues:
        """Return the map for some of the points."""
        return KernelValues(self.kernel, self.X, self.rows[places])


@dataclass(frozen=True, eq=False)
class Whitening:
    """The change from a map's values to features. Each array has a row for each row or output.

    Attributes
    ----------
    lower : ndarray or None
        The L of `span`. None if the values are the features.
    pivots : ndarray or None
        The value that each row of L is for.
    rounding : float
        The typical error of a value in float32, or infinity if that must not be used.
    """

    lower: Floats | None = None
    pivots: Any = None
    rounding: float = np.inf

    @cached_property
    def _places(self) -> Indices:
        return np.argsort(self.pivots)

    @cached_property
    def _among_points(self) -> Floats:
        assert self.lower is not None
        factor = self.lower[self._places]
        return factor @ factor.T

    def add_penalty(self, matrix: Floats) -> None:
        """Add the matrix that gives the squared norm of the weights from their coefficients."""
        if self.lower is None:
            matrix[np.diag_indices_from(matrix)] += 1
        else:
            matrix += self._among_points

    def features(self, values: Any) -> Any:
        if self.lower is None:
            return values
        return _solve_rows(self.lower, values.take(self.pivots, axis=1), "N")

    def values(self, features: Floats) -> Floats:
        """Invert `features`."""
        return features if self.lower is None else (features @ self.lower.T)[:, self._places]

    def coefficients(self, weights: Floats) -> Floats:
        """Return what scores values as these weights score features."""
        if self.lower is None:
            return weights
        return _solve_rows(self.lower, weights, "T")[:, self._places]

    def weights(self, coefficients: Floats) -> Floats:
        """Invert `coefficients`."""
        return coefficients if self.lower is None else coefficients[:, self.pivots] @ self.lower


def _solve_rows(lower: Floats, rows: Floats, transposition: str) -> Floats:
    return solve_triangular(lower, rows.T, transposition, lower=True, check_finite=False).T


def span_of(points: KernelValues, team: Team) -> tuple[Indices, Whitening]:
    """Return the sorted places of points that span all these, and the whitening of their values."""
    if len(points.rows):
        gram = np.empty((len(points.rows), len(points.rows)))
        points.basis.gram(team, single=False).write_values(gram)
        places, lower = independent_points(gram)
        if len(places):
            error = points.basis.gram(team, single=True).least_rounding_error
            pivots = places.argsort().argsort()
            return np.sort(places), Whitening(lower, pivots, _LARGEST_PER_LEAST_ERROR * error)
    return np.empty(0, np.intp), Whitening()
