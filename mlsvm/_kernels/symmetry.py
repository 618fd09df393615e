"""Refuse a custom kernel that is not symmetric, on which no solver could converge."""

from typing import Any

import numpy as np

from mlsvm._typing import Indices

# Beside the size of a value's terms. Well above the rounding of a kernel computed in float32.
_MOST_ASYMMETRY = 1e-3


def spaced(rows: Indices, count: int) -> Indices:
    """Return about `count` of the rows, evenly spaced."""
    return rows[:: max(1, len(rows) // count)]


def refuse_asymmetry(
    block: Any, mirror: Any, rows: Indices, columns: Indices, diagonal: Any
) -> None:
    """Raise unless the kernel of `rows` with `columns`, and its transposed `mirror`, agree.

    `diagonal` is the kernel of each of the `columns` with itself. The `rows` are among those.
    """
    differences = np.abs(block - mirror)
    if not differences.any():
        return
    # Each pair of rows has a scale of its own, or one outlier would excuse all the others.
    norms = np.sqrt(np.abs(diagonal))
    places = np.argmax(rows[:, None] == columns, axis=1)
    sizes = np.maximum(np.outer(norms[places], norms), np.abs(block).clip(np.median(np.abs(block))))
    excesses = differences - _MOST_ASYMMETRY * sizes
    i, j = np.unravel_index(excesses.argmax(), excesses.shape)
    if excesses[i, j] > 0:
        raise ValueError(
            f"The kernel must be symmetric, but it is {block[i, j]:g} for rows {rows[i]} and "
            f"{columns[j]}, and {mirror[i, j]:g} the other way round. Check that both sides have "
            "the same rows in the same order, or use the mean of the matrix and its transpose."
        )
