"""Refuse a custom kernel that is not symmetric, on which no solver could converge."""

from typing import Any

import numpy as np

from mlsvm._typing import Indices

# Beside the largest value. Well above the rounding of a kernel that was computed in float32.
_MOST_ASYMMETRY = 1e-3


def spaced(rows: Indices, count: int) -> Indices:
    """Return about `count` of the rows, evenly spaced."""
    return rows[:: max(1, len(rows) // count)]


def refuse_asymmetry(block: Any, mirror: Any, rows: Indices, columns: Indices) -> None:
    """Raise unless the kernel of `rows` with `columns`, and its transposed `mirror`, agree."""
    differences = np.abs(block - mirror)
    i, j = np.unravel_index(differences.argmax(), differences.shape)
    if differences[i, j] > _MOST_ASYMMETRY * np.abs(block).max():
        raise ValueError(
            f"The kernel must be symmetric, but it is {block[i, j]:g} for rows {rows[i]} and "
            f"{columns[j]}, and {mirror[i, j]:g} the other way round. Check that both sides have "
            "the same rows in the same order, or use the mean of the matrix and its transpose."
        )
