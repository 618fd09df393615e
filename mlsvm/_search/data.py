"""The caller's arrays, and the parts of them that a fold trains and scores on."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils import indexable

from mlsvm._typing import Indices


class Fold(NamedTuple):
    """A split, and its place among the splitter's."""

    number: int
    train: Indices
    test: Indices


@dataclass(frozen=True)
class Data:
    """Samples and labels, in any container, with the keywords for `fit` and for the scorers."""

    X: Any
    y: Any
    fit_params: dict[str, Any]
    score_params: dict[str, Any]

    @property
    def arguments(self) -> tuple[Any, ...]:
        return (self.X,) if self.y is None else (self.X, self.y)

    def part(self, rows: Indices, columns: Indices | None = None) -> "Data":
        """Return a copy of some rows. `columns` are the training rows, if X is pairwise."""
        n_samples = count_rows(self.X)

        def take_from(params: dict[str, Any]) -> dict[str, Any]:
            return {
                name: take_rows(indexable(value)[0], rows) if _has_rows(value, n_samples) else value
                for name, value in params.items()
            }

        X = take_rows(self.X, rows) if columns is None else _take_block(self.X, rows, columns)
        y = None if self.y is None else take_rows(self.y, rows)
        return Data(X, y, take_from(self.fit_params), take_from(self.score_params))


def count_rows(array: Any) -> int:
    return array.shape[0] if hasattr(array, "shape") else len(array)


def take_rows(array: Any, rows: Indices) -> Any:
    """Return rows by position, in the same kind of container."""
    if not hasattr(array, "shape"):
        return [array[row] for row in rows]
    if hasattr(array, "take") and not isinstance(array, np.ndarray):  # pandas and Arrow
        return array.take(rows)
    return array[rows]


def _take_block(X: Any, rows: Indices, columns: Indices) -> Any:
    shape: Any = getattr(X, "shape", ())
    if len(shape) != 2 or shape[0] != shape[1]:
        raise ValueError(
            "A precomputed kernel must be a square array or sparse matrix. "
            f"Got {type(X).__name__} of shape {np.shape(X)}."
        )
    return (X.iloc if hasattr(X, "iloc") else X)[np.ix_(rows, columns)]


def _has_rows(value: Any, n_samples: int) -> bool:
    if hasattr(value, "shape"):
        return value.shape[:1] == (n_samples,)
    is_sequence = hasattr(value, "__len__") and not isinstance(value, (str, dict))
    return is_sequence and len(value) == n_samples
