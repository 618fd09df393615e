"""Names for the kinds of array that pass between the layers."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

Floats: TypeAlias = NDArray[np.float64]
Indices: TypeAlias = NDArray[np.intp]
Code: TypeAlias = NDArray[np.int8]

# Validated samples, float32 or float64: C-ordered, or CSR with sorted, unrepeated indices of
# either width. They may be the caller's own, read-only memory.
Matrix: TypeAlias = NDArray[Any] | csr_array
