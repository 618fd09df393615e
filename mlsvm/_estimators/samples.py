"""Bring X, in whatever form it is held, to the form that a kernel reads."""

import copy
import math
from typing import Any

import numpy as np
from scipy.sparse import coo_array, csr_array, issparse
from sklearn.utils.validation import validate_data

from mlsvm._typing import Matrix

MAX_DIMENSION = 2**31 - 1  # row and feature numbers are stored in 32 bits

_FLOAT_TYPES = (np.dtype(np.float64), np.dtype(np.float32))


def read_samples(estimator: Any, X: Any, kernel: Any, reset: bool) -> Any:
    """Validate X, and with `reset` record its features on the estimator. X is never changed."""
    if issparse(X):
        X = checked_csr(X)
    if callable(kernel):
        return _read_objects(estimator, X, reset)
    X = _read_matrix(estimator, X, reset)
    if kernel == "precomputed":
        if reset and X.shape[0] != X.shape[1]:
            raise ValueError(f"A precomputed kernel must be a square matrix. Got shape {X.shape}.")
        return X.toarray(order="C") if issparse(X) else X
    return X


def _read_matrix(estimator: Any, X: Any, reset: bool) -> Matrix:
    # scikit-learn's validation takes longer than a small prediction, so skip it where it would
    # find nothing to do.
    if _is_clean(X) and not hasattr(estimator, "feature_names_in_"):
        if reset:
            estimator.n_features_in_ = X.shape[1]
        if X.shape[1] == estimator.n_features_in_:
            return X
    X = validate_data(
        estimator, X, reset=reset, accept_sparse="csr", dtype=[np.float64, np.float32], order="C"
    )
    if max(X.shape) > MAX_DIMENSION:
        raise ValueError(f"X has shape {X.shape}, but the limit each way is {MAX_DIMENSION}.")
    return checked_csr(X) if issparse(X) else np.require(X, requirements=["A", "C"])


def _is_clean(X: Any) -> bool:
    return (
        type(X) is np.ndarray
        and X.ndim == 2
        and X.dtype in _FLOAT_TYPES
        and 0 < X.size <= MAX_DIMENSION
        and X.flags.c_contiguous
        and X.flags.aligned
        and math.isfinite(np.vdot(X, X))
    )


def checked_csr(X: Any) -> csr_array:
    """Return CSR with sorted, unrepeated indices. SciPy's own conversions trust the structure."""
    if X.ndim != 2:
        raise ValueError(f"Expected a 2D sparse array. Got shape {X.shape}.")
    if X.format in ("csr", "csc", "bsr"):
        if np.any(X.indptr[1:] < X.indptr[:-1]):
            raise ValueError("The sparse matrix X is malformed: its index pointer decreases.")
        X = copy.copy(X)  # the check may replace attributes
        X.check_format(full_check=True)
    elif X.format == "coo":
        X = coo_array((X.data, X.coords), shape=X.shape)
    X = X.tocsr()
    # A new object also forgets any stale claim to be in canonical form.
    X = csr_array(tuple(map(np.ascontiguousarray, (X.data, X.indices, X.indptr))), shape=X.shape)
    if not X.has_canonical_format:
        X = X.copy()
        X.sum_duplicates()
    return X


def _read_objects(estimator: Any, X: Any, reset: bool) -> Any:
    """Read rows for a callable kernel: a table with its dtype kept, or else any objects."""
    if isinstance(X, (str, bytes)) or not hasattr(X, "shape" if issparse(X) else "__len__"):
        raise ValueError(f"X must be a sequence of rows. Got {type(X).__name__}.")
    if _is_table(X) if reset else hasattr(estimator, "n_features_in_"):
        return validate_data(
            estimator, X, reset=reset, accept_sparse="csr", dtype=None, ensure_all_finite=False
        )
    if len(X) == 0:
        raise ValueError("X has no rows.")
    if isinstance(X, np.ndarray):
        return X
    return np.fromiter(X, dtype=object, count=len(X))


def _is_table(X: Any) -> bool:
    if hasattr(X, "shape"):
        return len(X.shape) == 2
    try:
        table = np.asarray(X)
    except ValueError:  # rows of different lengths
        return False
    return table.ndim == 2 and table.dtype.kind in "biuf"
