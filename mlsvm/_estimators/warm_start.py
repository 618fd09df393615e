"""Start a fit from the estimator's last one."""

from typing import Any

import numpy as np
from scipy.sparse import csr_array, issparse

from mlsvm._data.objects import Objects
from mlsvm._estimators.read_only import arrays_of
from mlsvm._estimators.samples import checked_csr
from mlsvm._estimators.targets import EncodedTargets


def previous_solution(
    last: Any, X: Any, targets: EncodedTargets, n_outputs: int
) -> csr_array | None:
    """Return the last fit's `dual_coef_` over the new training rows, if it had the same."""
    if not (
        hasattr(last, "dual_coef_")
        and last._n_samples_ == X.shape[0]
        and last.dual_coef_.shape == (n_outputs, len(last.support_))
        and np.array_equal(last.classes_[last._trained_], targets.classes[targets.trained])
        and _has_rows(X, last.support_, last.support_vectors_)
    ):
        return None
    place = np.full(X.shape[0], -1)
    place[targets.rows] = np.arange(len(targets.rows))
    entries = checked_csr(last.dual_coef_).tocoo()
    columns = place[np.take(last.support_, entries.col)]
    kept = columns >= 0  # a row may have lost its weight
    return csr_array(
        (entries.data[kept].astype(float), (entries.row[kept], columns[kept])),
        shape=(n_outputs, len(targets.rows)),
    )


def _has_rows(X: Any, rows: Any, expected: Any) -> bool:
    """Compare where that is possible. A wrong guess costs time, but never changes the optimum."""
    if isinstance(X, Objects) or not arrays_of(expected) or expected.shape[0] == 0:
        return True  # a precomputed kernel keeps no rows
    if X.shape[1:] != expected.shape[1:] or issparse(X) != issparse(expected):
        return False
    return not (X[rows] != expected).sum()
