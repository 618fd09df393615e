"""Multilabel targets: an indicator matrix, with a column for each label."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import issparse
from sklearn.utils import check_array

from mlsvm._estimators.class_costs import ClassCosts, read_class_weight
from mlsvm._estimators.samples import checked_csr
from mlsvm._estimators.targets import (
    EncodedTargets,
    check_length,
    read_sample_weight,
    unboxed,
)
from mlsvm._typing import Floats, Indices

_SIDES = np.array([0, 1])


@dataclass(frozen=True)
class LabelSets(EncodedTargets):
    """Targets in which each row is a class of its own, as far as the solvers can tell.

    `classes` and `trained` number the labels. `class_weight` has shape (n_labels, 2), for the rows
    without and with each label, and is not a part of `weight`.

    Attributes
    ----------
    indicator : ndarray of shape (n_rows, n_labels)
        Whether each of `rows` has each label.
    dtype : str
        That of the caller's matrix.
    """

    indicator: NDArray[np.bool_]
    dtype: str

    def strata(self) -> Indices:
        """Group the rows by their rarest label, so that the folds share out rare labels."""
        strata = np.full(len(self.rows), len(self.classes))
        for label in np.argsort(-self.indicator.sum(axis=0), kind="stable"):
            strata[self.indicator[:, label]] = label
        return strata

    def count_by_class(self, rows: Indices) -> Indices:
        return self.indicator[rows].sum(axis=0)

    def count_by_stratum(self, strata: Indices) -> Indices:
        labels = np.unique(self.strata())[strata]
        return np.bincount(labels, minlength=len(self.classes) + 1)[:-1]

    def weights_for(self, label: int) -> Floats:
        """Return each row's weight in one label's machine."""
        sides = self.indicator[:, label].astype(np.intp)
        return self.weight * self.class_costs.class_weight[label, sides]


def has_label_columns(y: Any) -> bool:
    """Return whether y is a table of several columns, rather than one label for each row."""
    shape = y.shape if hasattr(y, "shape") else np.asarray(y, dtype=object).shape
    return len(shape) == 2 and shape[1] > 1


def read_label_sets(y: Any, sample_weight: Any, class_weight: Any, n_samples: int) -> LabelSets:
    """Validate and encode an indicator matrix, dense or sparse, and the weights."""
    y = checked_csr(y) if issparse(y) else check_array(unboxed(y), dtype=None, input_name="y")
    check_length(y.shape[0], n_samples)
    values = y.data if issparse(y) else y
    if y.dtype.kind in "SU" or not ((values == 0) | (values == 1)).all():
        raise ValueError(
            f"y has {y.shape[1]} columns, so it must be a multilabel indicator matrix of 0 and 1. "
            "For several outputs of many classes each, use MultiOutputClassifier."
        )
    sample_weight = read_sample_weight(sample_weight, n_samples)
    (rows,) = sample_weight.nonzero()
    if len(rows) == 0:
        raise ValueError("Training needs at least 1 row, but every sample weight is zero.")
    indicator = y.astype(bool)[rows]
    indicator = indicator.toarray(order="F") if issparse(y) else np.asfortranarray(indicator)
    labels, weight = np.arange(y.shape[1]), sample_weight[rows]
    side_weights = _read_side_weights(class_weight, indicator, weight)
    return LabelSets(
        classes=labels,
        class_costs=ClassCosts(np.empty(0), side_weights, None, np.ones(len(labels))),
        trained=labels,
        rows=rows,
        class_start=np.arange(len(rows) + 1),
        sample_weight=weight,
        weight=weight,
        categories=None,
        indicator=indicator,
        dtype=y.dtype.name,
    )


def _read_side_weights(class_weight: Any, indicator: NDArray[np.bool_], weight: Floats) -> Floats:
    if isinstance(class_weight, Mapping) and not class_weight.keys() <= {0, 1}:
        raise ValueError(
            "With multilabel targets, class_weight weighs the rows without and with each label, so "
            f"its keys must be 0 and 1. Got {list(class_weight)}."
        )
    totals: list[Any] = [np.bincount(column, weight, 2) for column in indicator.T]
    side_weights = np.array([read_class_weight(class_weight, _SIDES, sides) for sides in totals])
    if not side_weights.any():
        raise ValueError("Training needs at least 1 row, but every class weight is zero.")
    return side_weights
