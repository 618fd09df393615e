"""What an intercept asks of a joint machine: a constraint on the dual, and a choice in the primal.

Rows come grouped by class, and every class has a row of positive cost.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import lstsq
from scipy.sparse.csgraph import connected_components

from mlsvm._solvers.joint.formulation import Formulation
from mlsvm._solvers.joint.row_steps import Kind
from mlsvm._typing import Floats, Indices

# A multiplier this close to its row's cost, in proportion, is taken to have reached it.
_ROUNDING = 1e-12


def balanced(formulation: Formulation, multipliers: Floats, class_start: Indices) -> Floats:
    """Scale multipliers down until each column of their coefficients sums to zero."""
    if formulation.kind == Kind.LEE_LIN_WAHBA:
        totals = multipliers.sum(axis=0)
        return multipliers * (totals.min() / totals if totals.all() else 0)
    # As much must flow into each class as out of it: scale by a stationary distribution.
    flows = np.add.reduceat(multipliers, class_start[:-1])
    net_inflows = flows.T - np.diag(flows.sum(axis=1))
    totals = np.abs(net_inflows).sum(axis=1, keepdims=True)
    net_inflows /= np.where(totals, totals, 1)  # so that a light class is not taken for rounding
    correction = lstsq(net_inflows, net_inflows.sum(axis=1), _ROUNDING, lapack_driver="gelsy")[0]
    factors = np.maximum(1 - correction, 0)
    return multipliers * np.repeat(factors / factors.max(), np.diff(class_start))[:, None]


def central_shift(
    formulation: Formulation,
    multipliers: Floats,
    errors: Floats,
    costs: Floats,
    class_start: Indices,
) -> Floats:
    """Return what to add to optimal intercepts to reach the centre of all the optimal ones.

    They are those for which the multipliers still meet the KKT conditions. The centre does not
    depend on where in that set one starts, and for two classes it is LIBSVM's midpoint.
    """
    if formulation.kind == Kind.CRAMMER_SINGER:
        return _centre_of_differences(_crammer_singer_room(multipliers, errors, costs, class_start))
    rise, fall = _room_of_errors(formulation, multipliers, errors, costs)
    if formulation.kind == Kind.LEE_LIN_WAHBA:
        return _centre_of_box(-fall.min(axis=0), rise.min(axis=0))
    rise, fall = (np.minimum.reduceat(room, class_start[:-1]) for room in (rise, fall))
    return _centre_of_differences(np.minimum(rise, fall.T))


def _is_positive(multipliers: Floats, costs: Floats) -> NDArray[np.bool_]:
    """Leave out what remains of a zero after the sums over all rows have been balanced."""
    noise = 4 * np.finfo(float).eps * multipliers.sum()
    return multipliers > np.minimum(noise, costs[:, None] / 2)


def _room_of_errors(
    formulation: Formulation, multipliers: Floats, errors: Floats, costs: Floats
) -> tuple[Floats, Floats]:
    """Return how far each margin error may rise, and fall, before its multiplier must change."""
    at_zero = ~_is_positive(multipliers, costs)
    at_cost = multipliers >= (1 - _ROUNDING) * costs[:, None]
    rise = np.where(at_zero, np.maximum(-errors, 0), 0)
    fall = np.where(at_cost, np.maximum(errors - formulation.huber_width, 0), 0)
    rise[at_cost] = np.inf
    fall[at_zero] = np.inf
    return rise, fall


def _crammer_singer_room(
    multipliers: Floats, errors: Floats, costs: Floats, class_start: Indices
) -> Floats:
    """Return how far each class's intercept may gain on each other's.

    A class with a share of a row's cost must keep the row's highest error. The row's own class
    has an error of zero, and the share that the others leave.
    """
    n_classes = len(class_start) - 1
    own = np.arange(len(costs)), np.repeat(np.arange(n_classes), np.diff(class_start))
    errors, has_share = errors.copy(), _is_positive(multipliers, costs)
    errors[own], has_share[own] = 0, multipliers.sum(axis=1) < (1 - _ROUNDING) * costs
    leads = np.where(has_share, 0, errors.max(axis=1, keepdims=True) - errors)
    return np.array([leads[rows].min(axis=0, initial=np.inf) for rows in has_share.T])


def _centre_of_differences(room: Floats) -> Floats:
    """Return the centre of the shifts d that sum to zero and have ``d[c] - d[r] <= room[r, c]``."""
    n_groups, groups = connected_components(room == 0, connection="strong")
    # Classes in one group move together. Most often there is one group, and no choice.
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
