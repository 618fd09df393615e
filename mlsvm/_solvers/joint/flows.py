"""Meet a joint machine's equality constraints with little loss to its multipliers.

Class y's multipliers against class c, summed, are a flow from y to c. With an intercept, as much
must flow out of each class as into it.
"""

import numpy as np
from scipy.sparse.csgraph import connected_components

from mlsvm._solvers.joint.formulation import Formulation
from mlsvm._solvers.joint.intercepts import balanced
from mlsvm._solvers.joint.row_steps import Kind
from mlsvm._typing import Floats

_MOST_STEPS = 5


def balancing_factors(formulation: Formulation, flows: Floats) -> Floats:
    """Return a factor of at most one for each flow."""
    as_rows = np.arange(len(flows) + 1)
    kept = balanced(formulation, flows, as_rows)
    # That scales whole classes, so a rare class that is a little off can cost all the others dear.
    if formulation.kind != Kind.LEE_LIN_WAHBA and kept.sum() < (1 - 1e-12) * flows.sum():
        kept = max(kept, balanced(formulation, _in_cycles(_drained(flows)), as_rows), key=np.sum)
    return np.minimum(kept / np.where(flows, flows, 1), 1)


def _in_cycles(flows: Floats) -> Floats:
    """Remove the flows that have no way back, which no scaling could balance."""
    _, groups = connected_components(flows > 0, connection="strong")
    return flows * (groups[:, None] == groups)


def _drained(flows: Floats) -> Floats:
    """Remove the surpluses by least squares, which cuts only the flows that run downhill."""
    surpluses = flows.sum(axis=1) - flows.sum(axis=0)
    is_cut = flows > 0
    for _ in range(_MOST_STEPS):
        conductances = flows * (is_cut + 1e-9)
        conductances = conductances + conductances.T
        totals = conductances.sum(axis=1)
        laplacian = np.diag(totals * (1 + 1e-12) + (totals == 0)) - conductances
        heights = np.linalg.solve(laplacian, surpluses)
        falls = heights[:, None] - heights
        if np.array_equal(is_cut, falls > 0):
            break
        is_cut = falls > 0
    return flows * (1 - falls.clip(0, 1))
