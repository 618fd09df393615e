from typing import Any

from scipy.sparse import csr_array

from mlsvm._typing import Floats, Indices

MOSTLY_STORED: float

def dense_centre(X: Any, chosen: Indices) -> Floats: ...
def sparse_centre(X: csr_array, chosen: Indices) -> csr_array: ...
def less_centre(X: csr_array, centre: csr_array) -> csr_array: ...
