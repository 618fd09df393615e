"""Keep fitted arrays from being edited: predictions use copies, which an edit would not reach."""

import copy
from typing import Any

import numpy as np
from scipy.sparse import issparse


def arrays_of(value: Any) -> tuple[Any, ...]:
    """Return the arrays that hold a dense or compressed matrix, or none for anything else."""
    if isinstance(value, np.ndarray):
        return (value,)
    if hasattr(value, "indptr") and issparse(value):
        return value.data, value.indices, value.indptr
    return ()


def lock(value: Any) -> Any:
    """Make a matrix that nobody else holds read-only, and return it.

    A sparse one should have sorted indices, since many of SciPy's operations sort them in place.
    """
    for array in arrays_of(value):
        array.flags.writeable = False
    return value


def locked_copy(value: Any) -> Any:
    """Return a read-only matrix with the same values, and leave this one as it is."""
    if isinstance(value, np.ndarray):
        return lock(value.copy())
    return lock(copy.deepcopy(value)) if arrays_of(value) else value  # even if it is malformed
