"""Choose among a joint machine's optimal intercepts."""

from typing import Any

import numpy as np
from scipy.sparse import issparse
from scipy.sparse.csgraph import connected_components

from mlsvm._losses.objective import Objective
from mlsvm._typing import Floats, Indices

_NOISE = 4 * np.finfo(float).eps  # of all multipliers: what balancing them leaves of a zero
_VALUES_PER_BLOCK = 2**17  # bounds the memory, and lets most problems end after one block


def central_shift(objective: Objective, multipliers: Any, scores: Floats) -> Floats:
    """Return what to add to optimal intercepts to reach the centre of all the optimal ones.

    They are those for which the multipliers, dense or sparse, still meet the KKT conditions. The
    centre does not depend on where in that set one starts, and for two classes it is LIBSVM's.
    """
    k, noise = objective.n_classes, _NOISE * multipliers.sum()
    size = k + objective.formulation.sums_to_zero
    room = np.full((size, size), np.inf)
    n_blocks = 1 + scores.size // max(_VALUES_PER_BLOCK, room.size)
    for first in range(n_blocks):
        rows = np.arange(first, len(scores), n_blocks)
        block = multipliers[rows].toarray() if issparse(multipliers) else multipliers[rows]
        objective[rows].limit_intercepts(block, objective[rows].errors(scores[rows]), noise, room)
        n_groups, groups = connected_components(room == 0, connection="strong")
        if n_groups == 1:  # free multipliers tie all the intercepts, as they nearly always do
            return np.zeros(k)
    if objective.formulation.sums_to_zero:
        return _centre_of_box(-room[:k, k], room[k, :k])
    return _centre_of_differences(room, n_groups, groups)


def _centre_of_differences(room: Floats, n_groups: int, groups: Indices) -> Floats:
    """Return the centre of the shifts d that sum to zero and have ``d[c] - d[r] <= room[r, c]``."""
    # Classes in one group move together.
    distances = np.full((n_groups, n_groups), np.inf)
    np.minimum.at(distances, (groups[:, None], groups), room)
    np.fill_diagonal(distances, 0)
    for via in range(n_groups):
        np.minimum(distances, distances[:, via, None] + distances[via], out=distances)
    if np.isinf(distances).any():  # only far from the optimum
        return np.zeros(len(room))
    # Each row of the distances is a corner of the set, and so is each negated column.
    distances = distances[np.ix_(groups, groups)]
    return (distances - distances.T).mean(axis=0) / 2


def _centre_of_box(lower: Floats, upper: Floats) -> Floats:
    """Return the point on the diagonal of a box, which holds the origin, that sums to zero."""
    if not -np.inf < lower.sum() < 0:
        return np.zeros_like(lower)
    # First trim the box, from above and then below, to the values that a zero sum allows.
    upper = np.minimum(upper, lower - lower.sum())
    widths = np.minimum(upper - lower, upper.sum())
    return upper - widths * (upper.sum() / (widths.sum() or 1))
