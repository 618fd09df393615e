"""Find the columns of a sparse matrix that can be centred without filling it in."""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

_VALUES_PER_BATCH = 2**22  # Ctrl-C has to wait for a NumPy call to end


def full_columns(X: csr_array) -> NDArray[np.bool_]:
    """Return whether each column is stored in every row. The indices must not repeat in a row."""
    counts = np.zeros(X.shape[1], np.intp)
    for start in range(0, X.nnz, _VALUES_PER_BATCH):
        counts += np.bincount(X.indices[start : start + _VALUES_PER_BATCH], minlength=X.shape[1])
    return counts == X.shape[0]
