"""Keep each fold's preprocessing for the later rounds of a search."""

import math
from typing import Any

from scipy.sparse import issparse

from mlsvm._search.dataset import Dataset, Fold
from mlsvm._search.splits import PreprocessedSplit

_BYTES_PER_VALUE = 16  # a training row's float64, and as much for indices and the test rows


class KeptSplits:
    """Preprocesses folds, and keeps as many as fit in `n_bytes`.

    They are known by fold alone. So `n_bytes` must be 0 unless all candidates preprocess alike.
    """

    def __init__(self, n_bytes: float = 0) -> None:
        self._free_bytes = n_bytes
        self._splits: dict[int, PreprocessedSplit] = {}

    def split(self, data: Dataset, fold: Fold, estimator: Any) -> PreprocessedSplit:
        if fold.number in self._splits:
            return self._splits[fold.number]
        split = PreprocessedSplit(data, fold, estimator)
        n_bytes = _BYTES_PER_VALUE * _count_values(split.for_fitting().X)
        if 0 < n_bytes <= self._free_bytes:
            self._splits[fold.number] = split
            self._free_bytes -= n_bytes
        return split

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process gets none, since they would travel with every job."""
        return type(self), ()


def _count_values(X: Any) -> float:
    """Rows that have no shape may be of any size."""
    return X.nnz if issparse(X) else math.prod(getattr(X, "shape", [math.inf]))
