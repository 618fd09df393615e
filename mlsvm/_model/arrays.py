"""The plain arrays of a fitted expansion."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from mlsvm._data.objects import Objects
from mlsvm._kernels.basis import make_basis
from mlsvm._kernels.expansion import Expansion, KernelExpansion, LinearExpansion
from mlsvm._kernels.kernel import Kernel
from mlsvm._typing import Floats


@dataclass(frozen=True, eq=False)
class FittedArrays:
    """The raw scores are ``kernel(X, vectors) @ coef.T + intercept``.

    Attributes
    ----------
    coef : ndarray or csr_array
        The dual coefficients. For the linear kernel, the weights of the features instead.
    vectors : object
        The support vectors. For a precomputed kernel their columns in X, and for the linear None.
    """

    kernel: Kernel
    coef: Any
    intercept: Floats
    vectors: Any

    @cached_property
    def expansion(self) -> Expansion:
        """The same, prepared for native code. That waits for a first prediction."""
        if self.kernel.function == "linear":
            return LinearExpansion(self.coef, self.intercept)
        if self.kernel.function == "precomputed":
            basis = make_basis(self.kernel, np.empty((0, 0)), self.vectors)
        else:
            vectors = Objects(self.vectors) if callable(self.kernel.function) else self.vectors
            basis = make_basis(self.kernel, vectors, np.arange(vectors.shape[0]))
        return KernelExpansion(basis, self.coef, self.intercept)
