"""Put classes in an order: the one that the user lists, or the one that the labels' type has."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mlsvm._typing import Indices


def as_labels(classes: NDArray[Any]) -> list[Any]:
    """Return the classes as a user writes them. Dates stay NumPy's, lest they become numbers."""
    return list(classes) if classes.dtype.kind in "mM" else classes.tolist()


def line_up(classes: NDArray[Any], class_order: Any) -> Indices:
    """Return the places in `classes`, sorted as in `class_order` unless that is None."""
    if class_order is None:
        return np.arange(len(classes))
    labels = as_labels(classes)
    place = {label: i for i, label in enumerate(class_order)}
    # Labels beyond the classes are allowed, since a fold may lack a class.
    if len(place) < len(class_order) or not place.keys() >= set(labels):
        raise ValueError(
            f"class_order must list each of the classes {labels} once. Got {class_order}."
        )
    return np.argsort([place[label] for label in labels])


def declared_order(y: Any) -> Sequence[Any] | None:
    """Return the categories of an ordered Categorical or of a Polars Enum, or None."""
    if getattr(getattr(y, "type", None), "ordered", False):  # Arrow's kind of Categorical
        return y.unique().dictionary.to_pylist()
    is_table = hasattr(y, "columns") and hasattr(y, "dtypes")
    dtype: Any = next(iter(y.dtypes), None) if is_table else getattr(y, "dtype", None)
    is_ordered = getattr(dtype, "ordered", False) or type(dtype).__name__ == "Enum"
    return list(np.asarray(dtype.categories)) if is_ordered else None
