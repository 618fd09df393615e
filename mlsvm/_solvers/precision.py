"""Solve in float32 as far as that is accurate, and finish in float64 where it is not."""

from collections.abc import Callable

from mlsvm._kernels.basis import Basis
from mlsvm._kernels.gram import Gram
from mlsvm._native.team import Team

_LOWEST_SINGLE_TOL = 2e-5  # below this, float32 could finish almost nothing


def solve_in_rising_precision(
    basis: Basis, tol: float, team: Team, solve: Callable[[Gram], bool]
) -> None:
    """Call `solve`, and once more with float64 values if it returns that it needs them.

    `solve` must keep no reference to the Gram, so that only one copy of the data exists at a time.
    """
    if solve(basis.gram(team, single=tol >= _LOWEST_SINGLE_TOL)):
        solve(basis.gram(team, single=False))
