"""A kernel and its parameters."""

import math
import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from mlsvm._kernels.variance import variance
from mlsvm._native.team import Team
from mlsvm._typing import Floats, Indices, Matrix

KERNEL_NAMES = ("linear", "poly", "rbf", "sigmoid", "laplacian", "precomputed")
KERNELS_WITH_GAMMA = ("poly", "rbf", "sigmoid", "laplacian")

MAX_MAGNITUDE = 1e150  # of a feature or a kernel value, so that the solvers can square and sum them


@dataclass(frozen=True)
class Kernel:
    """One of `KERNEL_NAMES` with its parameters, or a callable ``(A, B) -> Gram matrix``."""

    function: str | Callable[[Any, Any], Any]
    gamma: float = 1.0
    degree: int = 3
    coef0: float = 0.0


def resolve_gamma(
    gamma: float | str, name: str, X: Matrix, rows: Indices, weights: Floats, team: Team
) -> float:
    """Return the number that `gamma` stands for, given the training rows and their weights."""
    if not isinstance(gamma, str):
        return float(gamma)
    if gamma == "auto":
        return 1 / X.shape[1]
    spread = variance(X, rows, weights, team)
    if not math.isfinite(spread):
        raise ValueError("The variance of X overflows. Scale the features, as by StandardScaler.")
    if spread <= sys.float_info.min:
        return 1.0
    return 1 / (X.shape[1] * (math.sqrt(spread) if name == "laplacian" else spread))
