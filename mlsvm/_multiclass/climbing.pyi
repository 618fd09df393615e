import numpy as np
from numpy.typing import NDArray

from mlsvm._typing import Code

def climb(
    code: Code, distances: NDArray[np.int16], overlaps: NDArray[np.int16], seed: int
) -> Code: ...
