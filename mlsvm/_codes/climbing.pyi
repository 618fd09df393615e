import numpy as np
from numpy.typing import NDArray

from mlsvm._typing import Signs

def climb(
    code: Signs, distances: NDArray[np.int16], overlaps: NDArray[np.int16], seed: int
) -> Signs: ...
