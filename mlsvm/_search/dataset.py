"""The caller's arrays, and the parts of them that a fold trains and scores on."""

from dataclasses import dataclass
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils import indexable

from mlsvm._data.objects import take_rows
from mlsvm._typing import Indices


class Fold(NamedTuple):
    """A split, and its place among the splitter's."""

    number: int
    train: Indices
    test: Indices


@dataclass(frozen=True)
class Dataset:
    """Samples and labels, in any container, with the keywords for `fit` and for the scorers.

    `groups` are those that the search was given without metadata routing.
    """

    X: Any
    y: Any
    fit_params: dict[str, Any]
    score_params: dict[str, Any]
    groups: Any = None

    @property
    def arguments(self) -> tuple[Any, ...]:
        return (self.X,) if self.y is None else (self.X, self.y)

    def part(self, rows: Indices, columns: Indices | None = None) -> Dataset:
        """Return a copy of some rows. `columns` are the training rows, if X is pairwise."""
        n_samples = count_rows(self.X)

        def take_from(params: dict[str, Any]) -> dict[str, Any]:
            return {
                name: take_rows(indexable(value)[0], rows) if _has_rows(value, n_samples) else value
                for name, value in params.items()
            }

        X = take_rows(self.X, rows) if columns is None else _take_block(self.X, rows, columns)
        y, groups = (None if v is None else take_rows(v, rows) for v in (self.y, self.groups))
        return Dataset(X, y, take_from(self.fit_params), take_from(self.score_params), groups)


def count_rows(array: Any) -> int:
    """Count by the shape or the length, and only failing those by conversion."""
    shape = getattr(array, "shape", None)
    if shape and isinstance(shape[0], Integral):
        return int(shape[0])
    return len(array) if hasattr(array, "__len__") else len(np.asarray(array))


def _take_block(X: Any, rows: Indices, columns: Indices) -> Any:
    shape: Any = getattr(X, "shape", ())
    if len(shape) != 2 or shape[0] != shape[1]:
        raise ValueError(
            "A precomputed kernel must be a square array or sparse matrix. "
            f"Got {type(X).__name__} of shape {np.shape(X)}."
        )
    return (X.iloc if hasattr(X, "iloc") else X)[np.ix_(rows, columns)]


def _has_rows(value: Any, n_samples: int) -> bool:
    """Return whether a keyword's value has an entry for each sample."""
    is_array_like = any(hasattr(value, name) for name in ("shape", "__len__", "__array__"))
    is_one_value = isinstance(value, (str, dict)) or getattr(value, "shape", None) == ()
    return is_array_like and not is_one_value and count_rows(value) == n_samples
