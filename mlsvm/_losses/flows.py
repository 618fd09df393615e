"""Meet a joint machine's equality constraints by lowering its multipliers, as little as may be.

Class y's multipliers against class c, summed, are a flow from y to c. With an intercept, as much
must flow out of each class as into it; or if the scores sum to zero, as much into each class.
"""

import numpy as np
from scipy.linalg import lstsq
from scipy.sparse.csgraph import connected_components

from mlsvm._losses.class_graph import ROUNDING, laplacian, potential
from mlsvm._losses.formulation import Formulation
from mlsvm._typing import Floats

_MOST_DRAININGS = 5  # scaling takes up whatever they leave
_UNCUT = 1e-9  # the conductance of a flow that runs uphill, which keeps the graph connected


def balancing_factors(formulation: Formulation, flows: Floats) -> Floats:
    """Return a factor of at most one for each flow."""
    if formulation.sums_to_zero:
        inflows = flows.sum(axis=0)
        return np.ones_like(flows) * (inflows.min() / inflows if inflows.all() else 0)
    kept = _scaled(flows)
    # That scales whole classes, so a rare class that is a little off can cost all the others dear.
    if kept.sum() < (1 - ROUNDING) * flows.sum():
        kept = max(kept, _scaled(_in_cycles(_drained(flows))), key=np.sum)
    return np.minimum(kept / np.where(flows, flows, 1), 1)


def _scaled(flows: Floats) -> Floats:
    """Scale each class's outflows by a stationary distribution."""
    net_outflows = laplacian(flows)
    totals = np.abs(net_outflows).sum(axis=1, keepdims=True)
    net_outflows /= np.where(totals, totals, 1)  # so that a light class is not taken for rounding
    correction = lstsq(net_outflows, net_outflows.sum(axis=1), ROUNDING, lapack_driver="gelsy")[0]
    factors = np.maximum(1 - correction, 0)
    return flows * (factors / factors.max())[:, None]


def _in_cycles(flows: Floats) -> Floats:
    """Remove the flows that have no way back, which no scaling could balance."""
    _, groups = connected_components(flows > 0, connection="strong")
    return flows * (groups[:, None] == groups)


def _drained(flows: Floats) -> Floats:
    """Remove the surpluses by least squares, which cuts only the flows that run downhill."""
    surpluses = flows.sum(axis=1) - flows.sum(axis=0)
    is_cut = flows > 0
    for _ in range(_MOST_DRAININGS):
        heights = potential(flows * (is_cut + _UNCUT), surpluses)
        falls = heights[:, None] - heights
        if np.array_equal(is_cut, falls > 0):
            break
        is_cut = falls > 0
    return flows * (1 - falls.clip(0, 1))
