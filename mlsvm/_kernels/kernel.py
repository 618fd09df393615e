"""A kernel and its parameters."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn.utils import gen_batches

from mlsvm._typing import Floats, Indices, Matrix

KERNEL_NAMES = ("linear", "poly", "rbf", "sigmoid", "laplacian", "precomputed")
KERNELS_WITH_GAMMA = ("poly", "rbf", "sigmoid", "laplacian")

_VALUES_PER_BATCH = 2**16


@dataclass(frozen=True)
class Kernel:
    """One of `KERNEL_NAMES` with its parameters, or a callable ``(A, B) -> Gram matrix``."""

    function: str | Callable[[Any, Any], Any]
    gamma: float = 1.0
    degree: int = 3
    coef0: float = 0.0


def resolve_gamma(
    gamma: float | str, name: str, X: Matrix, rows: Indices, weights: Floats
) -> float:
    """Return the number that `gamma` stands for, given the training rows and their weights."""
    if not isinstance(gamma, str):
        return float(gamma)
    if gamma == "auto":
        return 1 / X.shape[1]
    with np.errstate(over="ignore", invalid="ignore"):
        variance = _variance(X, rows, weights / weights.sum())
    if not np.isfinite(variance):
        raise ValueError("The variance of X overflows. Scale the features, as by StandardScaler.")
    spread = np.sqrt(variance) if name == "laplacian" else variance
    return float(1 / (X.shape[1] * spread)) if variance > np.finfo(float).tiny else 1.0


def _variance(X: Matrix, rows: Indices, shares: Floats) -> float:
    """Return the variance of all entries of ``X[rows]``, without a copy of it."""
    n_features = X.shape[1]
    values_per_row = 1 + X.size // X.shape[0]  # stored values, if X is sparse
    origin = float(X[rows[0], 0])  # moments about an entry do not cancel, whatever the offset
    first = second = 0.0
    for batch in gen_batches(len(rows), 1 + _VALUES_PER_BATCH // values_per_row):
        block, share = X[rows[batch]], shares[batch]
        if issparse(block):
            lengths = np.diff(block.indptr)
            share_of_zeros = share @ (n_features - lengths)
            first -= share_of_zeros * origin
            second += share_of_zeros * origin**2
            block, share = block.data[:, None], np.repeat(share, lengths)
        deviations = np.subtract(block, origin, dtype=float)
        first += np.dot(share, deviations).sum()
        second += share @ np.einsum("ij,ij->i", deviations, deviations)
    return max(second / n_features - (first / n_features) ** 2, 0.0)
