"""Least squares over the graph of the classes, whose edges are multipliers that can change."""

import numpy as np

from mlsvm._typing import Floats

ROUNDING = 1e-12  # of a sum, relative to its terms


def laplacian(edges: Floats) -> Floats:
    """Return each class's outflow on the diagonal, less the flows into it from the others."""
    return np.diag(edges.sum(axis=1)) - edges.T


def potential(edges: Floats, sources: Floats) -> Floats:
    """Return heights whose differences, times the edges' conductances, carry the sources away."""
    return solve_symmetric(laplacian(edges + edges.T), sources)


def solve_symmetric(matrix: Floats, sources: Floats) -> Floats:
    """Return the solution that sums to zero, of a system that is singular along the ones."""
    units = np.sqrt(np.abs(matrix.diagonal()))  # so that a light class is not taken for rounding
    units[units == 0] = 1
    heights = np.linalg.lstsq(matrix / units / units[:, None], sources / units, ROUNDING)[0] / units
    return heights - heights.mean()
