"""A plane through the space of features: two of them vary, and the others are held."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csc_array, csr_array, issparse
from sklearn.utils import gen_batches

from mlsvm._estimators.parameters import is_missing, is_number
from mlsvm._typing import Floats
from mlsvm.plot._canvas import shorten

_MOST_ENTRIES_AT_ONCE = 2**22
_MOST_NAMES_LISTED = 10


class Slice:
    """The plane of two features of an array, a sparse matrix or a data frame.

    `points` is the rows' shadows on it. `names` is its two features, and `held` maps the others to
    their values, those that the user stated first. A feature with no name goes by its position.
    """

    def __init__(self, X: Any, features: Any, held_values: Any) -> None:
        self._table = _as_table(X)
        positions = range(self._table.shape[1])
        self._names: Sequence[Any] = list(X.columns) if _is_frame(X) else positions
        self._drawn = self._find_drawn(features)
        stated = self._find_stated({} if held_values is None else held_values)
        self.names = tuple(self._names[place] for place in self._drawn)
        self.points = self.project(self._table)
        if np.isinf(self.points).any() or np.isnan(self.points).any(axis=1).all():
            raise ValueError(f"X must have finite values of the features {self.names}.")

        self._row = _typical_row(self._table)
        for place, value in stated.items():
            self._check_held(place, value)
            self._row[place] = value
        places = [*stated, *(place for place in positions if place not in stated)]
        self.held = {
            self._names[place]: self._row[place] for place in places if place not in self._drawn
        }

    def project(self, rows: Any) -> Floats:
        """Return the rows' two coordinates in the plane."""
        table = _as_table(rows)
        return np.column_stack([self._coordinates(table, place) for place in self._drawn])

    def lift(self, points: Floats) -> Iterator[Any]:
        """Yield the rows at some points of the plane, in blocks, and in X's kind of container."""
        is_sparse = issparse(self._table)
        width = 2 + np.count_nonzero(self._row) if is_sparse else len(self._row)
        build = (
            self._sparse if is_sparse else self._frame if _is_frame(self._table) else self._array
        )
        for block in gen_batches(len(points), max(1, _MOST_ENTRIES_AT_ONCE // width)):
            yield build(points[block])

    def _array(self, points: Floats) -> NDArray[Any]:
        row = np.array(self._row, object if self._table.dtype == object else float)
        rows = np.tile(row, (len(points), 1))
        rows[:, self._drawn] = points
        return rows

    def _sparse(self, points: Floats) -> Any:
        # Each row is a sum of the two features' unit vectors and the held values.
        basis = np.zeros((3, len(self._row)))
        basis[2] = self._row
        basis[:, self._drawn] = np.eye(3, 2)
        weights = np.column_stack([points, np.ones(len(points))])
        return type(self._table)(csr_array(weights) @ csr_array(basis))

    def _frame(self, points: Floats) -> Any:
        columns = {
            name: points[:, self._drawn.index(place)]
            if place in self._drawn
            else _repeat(self._row[place], len(points), like=self._table[name])
            for place, name in enumerate(self._names)
        }
        return type(self._table)(columns)

    def _find_drawn(self, features: Any) -> list[int]:
        if features is None and len(self._names) == 2:
            return [0, 1]
        if features is None or len(self._names) < 2:
            advice = " Choose two with features=(0, 1), say." if len(self._names) > 2 else ""
            raise ValueError(
                f"Regions are drawn for 2 features, but X has {len(self._names)}.{advice}"
            )
        is_pair = np.asarray(features, object).shape == (2,)
        places = [self._find(feature, "features") for feature in features] if is_pair else []
        if len(set(places)) != 2:
            raise ValueError(f"features must be two different columns of X. Got {features!r}.")
        return places

    def _find_stated(self, held_values: Any) -> dict[int, Any]:
        if not isinstance(held_values, Mapping):
            raise ValueError(
                f"held_values must be a dict from features to values. Got {shorten(held_values)}."
            )
        stated = {}
        for feature, value in held_values.items():
            place = self._find(feature, "held_values")
            if place in self._drawn or place in stated:
                raise ValueError(f"held_values has {feature!r}, which is already drawn or held.")
            stated[place] = value
        return stated

    def _find(self, feature: Any, argument: str) -> int:
        """Return the position of a column."""
        n_features = len(self._names)
        if isinstance(feature, str) and feature in self._names:
            return self._names.index(feature)
        is_position = is_number(feature) and isinstance(feature, Integral)
        if is_position and -n_features <= feature < n_features:
            return int(feature) % n_features
        names = [repr(name) for name in self._names[:_MOST_NAMES_LISTED] if isinstance(name, str)]
        names += ["..."] if names and n_features > _MOST_NAMES_LISTED else []
        by_name = f" or a name: {', '.join(names)}" if names else ""
        raise ValueError(
            f"{argument} has {feature!r}, which is not a column of X. Give a position below "
            f"{n_features}{by_name or ', since only pandas and polars give their names'}."
        )

    def _coordinates(self, table: Any, place: int) -> Floats:
        values = np.asarray(_column(table, place))
        if values.dtype.kind not in "biuf" and _numbers(values) is None:
            raise ValueError(f"features must be numeric, but {self._names[place]!r} is not.")
        if values.dtype == object:
            values = np.array([np.nan if is_missing(value) else value for value in values])
        return values.astype(float)

    def _check_held(self, place: int, value: Any) -> None:
        column, name = _column(self._table, place), self._names[place]
        if _numbers(column) is not None:
            if not is_number(value) or np.isinf(float(value)):
                raise ValueError(f"held_values needs a finite number for {name!r}. Got {value!r}.")
        # An encoder that ignores unknown categories would draw a misspelt one without a word.
        elif np.ndim(value) or value not in _present(column):
            raise ValueError(f"held_values has {value!r} for {name!r}, but no row of X does.")


def _is_frame(X: Any) -> bool:
    return hasattr(X, "columns") and hasattr(X, "dtypes")


def _as_table(X: Any) -> Any:
    """Return a data frame, CSR, or an array of numbers or of objects."""
    table = X.tocsr() if issparse(X) else X if _is_frame(X) else np.asarray(X)
    if isinstance(table, np.ndarray) and table.dtype.kind not in "biuf":
        table = np.asarray(X, object)  # or the numbers in a list would become strings
    if len(table.shape) != 2:
        raise ValueError(f"X must have rows and columns. Got shape {table.shape}.")
    return table


def _column(table: Any, place: int) -> Any:
    if _is_frame(table):
        return table[table.columns[place]]
    return table[:, [place]].toarray().ravel() if issparse(table) else table[:, place]


def _present(column: Any) -> list[Any]:
    values = column.to_list() if hasattr(column, "to_list") else column.tolist()
    return [value for value in values if not is_missing(value)]


def _numbers(column: Any) -> NDArray[Any] | None:
    """Return a column's values that are not missing, or None if it does not hold quantities."""
    values = np.asarray(column)
    if str(column.dtype) == "category" or values.dtype.kind not in "iufO":
        return None
    if values.dtype != object:
        return values[~np.isnan(values)]
    present = _present(column)
    return np.array(present) if all(map(is_number, present)) else None


def _typical(column: Any) -> Any:
    """Return the median of numbers, and the most frequent of anything else."""
    numbers = _numbers(column)
    if numbers is None:
        return next(iter(Counter(_present(column)).most_common(1)), [None])[0]
    # One that occurs, since the numbers may be the codes of categories.
    return np.quantile(numbers, 0.5, method="lower").item() if len(numbers) else np.nan


def _typical_row(table: Any) -> list[Any]:
    if not issparse(table):
        return [_typical(_column(table, place)) for place in range(table.shape[1])]
    table, row = csc_array(table, dtype=float), [0] * table.shape[1]
    is_half_full = 2 * np.diff(table.indptr) >= table.shape[0]  # any other median is 0
    for place in np.flatnonzero(is_half_full).tolist():
        row[place] = _typical(_column(table, place))
    return row


def _repeat(value: Any, n_rows: int, like: Any) -> Any:
    """Return a column for a data frame. Categories and dates keep their type."""
    if is_number(value) and str(like.dtype) != "category":
        return np.full(n_rows, value)
    return type(like)([value] * n_rows, dtype=like.dtype)
