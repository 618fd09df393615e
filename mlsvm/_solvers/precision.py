"""Solve in float32 as far as that is accurate, and finish in float64 where it is not."""

from collections.abc import Callable

from mlsvm._kernels.basis import Basis
from mlsvm._kernels.gram import Gram
from mlsvm._kernels.kernel import Kernel
from mlsvm._kernels.whole_gram import store_if_worthwhile
from mlsvm._native.team import Team
from mlsvm._solvers.problem import Problem, Settings

_LOWEST_SINGLE_TOL = 2e-5  # below this, float32 could finish almost nothing
_ERRORS_IN_TOL = 10  # typical ones; tol must hold the largest, twice over


def solve_in_rising_precision(
    basis: Basis, problem: Problem, settings: Settings, team: Team, solve: Callable[[Gram], bool]
) -> None:
    """Call `solve`, and once more with float64 values if it returns that it needs them.

    `solve` must keep no reference to the Gram, so that only one copy of the data exists at a time.
    """
    for single in (settings.tol >= _LOWEST_SINGLE_TOL, False):
        gram = basis.gram(team, single)
        if not _is_too_rough(gram, basis.kernel, problem, settings.tol):
            gram = store_if_worthwhile(gram, problem.n_classes, settings.cache_bytes)
            if not solve(gram):
                return
        del gram


def _is_too_rough(gram: Gram, kernel: Kernel, problem: Problem, tol: float) -> bool:
    """Return whether a huge gamma makes float32 useless. Multipliers are then about 1, or C."""
    if not gram.single or not kernel.takes_distances:
        return False
    error = _ERRORS_IN_TOL * gram.least_rounding_error
    return error > tol and error * float(problem.costs.max()) > tol
