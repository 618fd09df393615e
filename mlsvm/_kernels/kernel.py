"""The built-in kernels, and a kernel with its parameters."""

import math
import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

MAX_MAGNITUDE = 1e150  # of a feature or a kernel value, so that the solvers can square and sum them


@dataclass(frozen=True)
class Family:
    """What the rest of the package needs to know of a built-in kernel.

    Attributes
    ----------
    function : str
        The `formula_loops.Function` that makes a kernel value of the argument.
    argument : {"product", "euclidean", "manhattan"}
        Of two rows, times gamma. The Euclidean distance is squared.
    is_bounded : bool
        Whether the function and its slope are at most 1 in size, as those of a distance must be.
        Otherwise it grows as the product does, to the power of any degree.
    least_coef0 : float
        From which the kernel is positive semi-definite.
    reach : float
        The argument from which the kernel is as good as zero. With a heavy tail it is infinite, and
        rows far from the centre take direct differences for every pair.
    """

    function: str
    argument: str
    is_bounded: bool = True
    least_coef0: float = -math.inf
    reach: float = math.inf


FAMILIES: dict[Any, Family] = {
    "linear": Family("IDENTITY", "product", is_bounded=False),
    "poly": Family("POWER", "product", is_bounded=False, least_coef0=0),
    "rbf": Family("EXPONENTIAL", "euclidean", reach=64),
    "sigmoid": Family("TANH", "product", least_coef0=math.inf),
    "laplacian": Family("EXPONENTIAL", "manhattan", reach=64),
}
KERNEL_NAMES = (*FAMILIES, "precomputed")
KERNELS_WITH_GAMMA = tuple(name for name in FAMILIES if name != "linear")


@dataclass(frozen=True)
class Kernel:
    """One of `KERNEL_NAMES` with its parameters, or a callable ``(A, B) -> Gram matrix``."""

    function: str | Callable[[Any, Any], Any]
    gamma: float = 1.0
    degree: int = 3
    coef0: float = 0.0

    @property
    def family(self) -> Family | None:
        return None if callable(self.function) else FAMILIES.get(self.function)

    @property
    def is_definite(self) -> bool:
        """Whether it is positive semi-definite, as a custom kernel is taken to be."""
        return self.family is None or self.coef0 >= self.family.least_coef0

    @property
    def is_bounded(self) -> bool:
        return self.family is not None and self.family.is_bounded

    @property
    def takes_distances(self) -> bool:
        return self.family is not None and self.family.argument != "product"

    @property
    def growth(self) -> tuple[int, float]:
        """The power and the offset in ``(|product| + offset) ** power``, a bound on the values."""
        return (1, 0.0) if self.function == "linear" else (self.degree, abs(self.coef0))


def resolve_gamma(
    gamma: float | str, name: str, n_features: int, find_variance: Callable[[], float]
) -> float:
    """Return the number that `gamma` stands for. The variance is of the training rows' entries."""
    if not isinstance(gamma, str):
        return float(gamma)
    if gamma == "auto":
        return 1 / n_features
    spread = find_variance()
    if not math.isfinite(spread):
        raise ValueError("The variance of X overflows. Scale the features, as by StandardScaler.")
    if spread <= sys.float_info.min:
        return 1.0
    is_manhattan = FAMILIES[name].argument == "manhattan"
    return 1 / (n_features * (math.sqrt(spread) if is_manhattan else spread))
