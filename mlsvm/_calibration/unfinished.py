"""Let the full model stand in for a fold's machines where either of them is unfinished.

A fold is evidence about the full model only if both are near their optima. One that ran out of
time may be anything, and one that went on from an unfinished model may be far ahead of it.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from mlsvm._solvers.problem import Solution
from mlsvm._solvers.stopping import Status

_CLOSE_GAP = 0.1  # leaving out a fifth of the rows changes the objective by more than this


def need_stand_ins(folds: Sequence[Solution], full: Solution) -> NDArray[np.bool_]:
    """Return whether each output of each fold is no likeness of the full model's."""
    statuses = np.array([solution.status for solution in (full, *folds)])
    gaps = np.array([solution.duality_gap for solution in (full, *folds)])
    is_close = (statuses == Status.CONVERGED) | (np.abs(gaps) <= _CLOSE_GAP)
    is_alike = is_close[0] & is_close[1:] & (statuses[1:] != Status.REACHED_MAX_TIME)
    return np.broadcast_to(~is_alike, (len(folds), len(full.intercept)))  # joint: one for all
