"""Distances between the support vectors and a column for each sample, for ``exp(-gamma * d)``.

They are accurate wherever the rows lie, up to the distance at which that kernel is zero.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csc_array, csr_array, issparse

from mlsvm._model.model import UNDERFLOW
from mlsvm._typing import Floats
from mlsvm.export._onnx.graph import Tensor
from mlsvm.export._onnx.matrices import by_groups, dense, is_worth_keeping_sparse, multiply

# The error that cancellation may leave in a kernel's exponent: far below the outputs' float32.
_ERROR_BUDGET = 1e-10
# That error is about eps * gamma * a vector's distance from the centre. A sample's own does not
# matter: if it is much larger, then the sample is so far from the vector that the kernel is zero.
_FAR = _ERROR_BUDGET / np.finfo(float).eps


def manhattan_distances(vectors: Any, samples: Tensor, gamma: float) -> Tensor:
    """Return a row of L1 distances for each vector."""
    is_far = gamma * abs(vectors).sum(axis=1) > _FAR
    cap = -UNDERFLOW / gamma if is_far.any() else None
    return _by_differences(vectors, samples, _absolute, cap)


def squared_distances(vectors: Any, samples: Tensor, gamma: float) -> Tensor:
    """Return a row of squared Euclidean distances for each vector.

    Products are quick, but cancel far from the centre. So direct differences take over the far
    vectors or the wide columns, whichever are the smaller part of the matrix.
    """
    centre = _medians(vectors)
    squares = gamma * _centred(vectors, centre) ** 2
    is_far = squares.sum(axis=1) > _FAR
    if not is_far.any():
        return _by_products(vectors, samples, centre)

    is_wide, cap = _find_wide_columns(squares), -UNDERFLOW / gamma
    if is_far.mean() < is_wide.mean():
        near = _by_products(vectors[~is_far], samples, centre)
        far = _by_differences(vectors[is_far], samples, _square, cap)
        places = is_far.argsort(stable=True).argsort()
        return near.then("Concat", far, axis=0).then("Gather", places)

    (wide,), (rest,) = is_wide.nonzero(), (~is_wide).nonzero()
    distances = _by_differences(vectors[:, wide], samples.then("Gather", wide), _square, cap)
    if len(rest):
        distances += _by_products(vectors[:, rest], samples.then("Gather", rest), centre[rest])
    return distances


def _find_wide_columns(squares: Any) -> NDArray[np.bool_]:
    """Mark the widest columns, until no vector can be far in those that are left."""
    largest = dense(squares.max(axis=0)).ravel()
    order = largest.argsort()
    is_wide = np.empty(len(largest), bool)
    is_wide[order] = largest[order].cumsum() > _FAR
    return is_wide


def _by_products(vectors: Any, samples: Tensor, centre: Floats) -> Tensor:
    vectors = _centred(vectors, centre)
    samples = samples - centre[:, None] if centre.any() else samples
    own_norms = (vectors * vectors).sum(axis=1)[:, None]
    return multiply(-2 * vectors, samples) + own_norms + _square(samples).sum()


def _by_differences(
    vectors: Any, samples: Tensor, size: Callable[[Tensor], Tensor], cap: float | None
) -> Tensor:
    """Sum the `size` of the difference in each feature. A sum beyond `cap` may be too low."""
    if not is_worth_keeping_sparse(vectors):
        # Features come last, since a large matrix leaves room for only one sample in a block.
        samples.graph.reserve(vectors.shape[0] * vectors.shape[1])
        return size(samples.then("Transpose") - dense(vectors)[:, None]).sum(axis=2)

    # Start from the distance to the origin, and correct it at each vector's entries. Without the
    # cap, a huge term would swamp the others before its correction took it out again.
    def term(difference: Tensor) -> Tensor:
        return size(difference) if cap is None else size(difference).then("Min", cap)

    def correction(entries: Floats, met: Tensor) -> Tensor:
        return (term(met - entries[:, :, None]) - term(met)).then("ReduceSum", [1])

    return term(samples).sum() + by_groups(vectors, samples, correction)


def _absolute(values: Tensor) -> Tensor:
    return values.then("Abs")


def _square(values: Tensor) -> Tensor:
    return values * values


def _centred(vectors: Any, centre: Floats) -> Any:
    if issparse(vectors):
        return vectors - csr_array(np.ones((vectors.shape[0], 1))) @ csr_array(centre[None])
    return vectors - centre


def _medians(vectors: Any) -> Floats:
    """Return a middle entry of each column. Unlike the mean, it is zero where most entries are."""
    if not issparse(vectors):
        return np.quantile(vectors, 0.5, axis=0, method="lower")
    vectors, medians = csc_array(vectors), np.zeros(vectors.shape[1])
    (full,) = (2 * np.diff(vectors.indptr) >= vectors.shape[0]).nonzero()
    medians[full] = _medians(vectors[:, full].toarray())
    return medians
