"""A point in the midst of the rows, from which they can be measured without losing digits.

It need not be exact, but no outlier may drag it away from the other rows. So each column gets an
approximate median of a sample. That is one of its entries, and a constant column becomes zero.
"""

from typing import Any

import numpy as np
from scipy.sparse import csr_array

from mlsvm._typing import Floats, Indices, Matrix

_SAMPLE_SIZES = (9, 27, 81)  # powers of three, for `medians`
_MOST_SAMPLED_VALUES = 2**16  # unless the rows are so long that the smallest sample has more
MOSTLY_STORED = 0.75  # centring such a sparse column adds few entries


def sample_rows(X: Matrix, rows: Indices) -> Any:
    """Return an evenly spaced sample of ``X[rows]``, of a size that suits `medians`."""
    affordable = _MOST_SAMPLED_VALUES * X.shape[0] // max(X.size, 1)
    size = max((n for n in _SAMPLE_SIZES if n <= affordable), default=_SAMPLE_SIZES[0])
    return X[rows[np.arange(size) * len(rows) // size]]


def medians(sample: Any) -> Floats:
    """Return each column's median of medians of three, which is many times quicker than a sort."""
    while len(sample) > 1:
        a, b, c = sample.reshape(3, len(sample) // 3, sample.shape[1])
        sample = np.maximum(np.minimum(a, b), np.minimum(np.maximum(a, b), c))
    return sample[0].astype(float)


def dense_centre(X: Any, rows: Indices) -> Floats:
    return medians(sample_rows(X, rows))


def sparse_centre(X: csr_array, rows: Indices) -> csr_array:
    """Return a row that is zero but in the columns that most rows store, so they stay sparse."""
    sample = sample_rows(X, rows).tocoo()
    columns, places, counts = np.unique(sample.col, return_inverse=True, return_counts=True)
    is_centred = counts > MOSTLY_STORED * sample.shape[0]
    table = np.zeros((sample.shape[0], np.count_nonzero(is_centred)))
    kept = is_centred[places]
    table[sample.row[kept], (is_centred.cumsum() - 1)[places[kept]]] = sample.data[kept]
    return csr_array((medians(table), columns[is_centred], [0, table.shape[1]]), (1, X.shape[1]))


def less_centre(X: csr_array, centre: csr_array) -> csr_array:
    return X - csr_array(np.ones((X.shape[0], 1))) @ centre if centre.nnz else X
