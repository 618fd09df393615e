"""Find the outputs of a fold that say nothing about the full model, whose own then replace them.

A fold is evidence only if both are near their optima. One that ran out of time may be anything, and
one that went on from an unfinished model may be far ahead of it. Nor is it evidence if its scores
are lost in the rounding of its intercepts.
"""

from collections.abc import Sequence

import numpy as np

from mlsvm._calibration.shrinkage import Mask
from mlsvm._solvers.problem import Solution
from mlsvm._solvers.stopping import Status
from mlsvm._typing import Floats

_CLOSE_GAP = 0.1  # leaving out a fifth of the rows changes the objective by more than this
_ROUNDING = 1e-15  # of an intercept: a few units in its last place


def unreliable_outputs(folds: Sequence[Solution], full: Solution, margins: Floats) -> Mask:
    """Return a mask of shape (n_folds, n_outputs), given the full model's `mean_margins`."""
    statuses = np.array([solution.status for solution in (full, *folds)])
    gaps = np.array([solution.duality_gap for solution in (full, *folds)])
    is_close = (statuses == Status.CONVERGED) | (np.abs(gaps) <= _CLOSE_GAP)
    is_alike = is_close[0] & is_close[1:] & (statuses[1:] != Status.REACHED_MAX_TIME)
    intercepts = np.abs([solution.intercept for solution in folds])
    is_lost = _ROUNDING * intercepts.max(axis=1, keepdims=True) > np.abs(margins).max(initial=0)
    return np.broadcast_to(~is_alike | is_lost, intercepts.shape)  # joint: one status for all
