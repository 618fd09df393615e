"""Solve in float32 as far as that is accurate, and finish in float64 where it is not."""

from collections.abc import Callable

from mlsvm._kernels.basis import Basis
from mlsvm._kernels.gram import Gram
from mlsvm._kernels.whole_gram import store_if_worthwhile
from mlsvm._native.team import Team
from mlsvm._solvers.problem import Limits

_LOWEST_SINGLE_TOL = 2e-5  # below this, float32 could finish almost nothing


def solve_in_rising_precision(
    basis: Basis, n_classes: int, limits: Limits, team: Team, solve: Callable[[Gram], bool]
) -> None:
    """Call `solve`, and once more with float64 values if it returns that it needs them.

    `solve` must keep no reference to the Gram, so that only one copy of the data exists at a time.
    """
    for single in (limits.tol >= _LOWEST_SINGLE_TOL, False):
        if not solve(store_if_worthwhile(basis.gram(team, single), n_classes, limits.cache_bytes)):
            return
