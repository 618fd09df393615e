"""Names for the kinds of array that pass between the layers."""

from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

type Floats = NDArray[np.float64]
type Indices = NDArray[np.intp]
type Signs = NDArray[np.int8]

# Validated samples, float32 or float64: C-ordered, or CSR with sorted, unrepeated indices of
# either width. They may be the caller's own, read-only memory.
type Matrix = NDArray[Any] | csr_array


class HasArray(Protocol):
    """What NumPy can read as an array, such as a data frame."""

    def __array__(self) -> NDArray[Any]: ...


# As a user may give a small matrix. Unlike NumPy's ArrayLike, it does not take any string.
type Table = HasArray | Sequence[Sequence[float]]
