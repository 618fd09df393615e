"""From a column for each sample to the model's raw scores."""

from typing import Any

import numpy as np
from scipy.sparse import csc_array, csr_array, issparse

from mlsvm._estimators.fitted import fitted_kernel
from mlsvm._kernels.kernel import Kernel
from mlsvm._typing import Floats
from mlsvm.export._onnx.graph import Tensor
from mlsvm.export._onnx.matrices import manhattan_distances, multiply


def raw_scores(model: Any, samples: Tensor) -> Tensor:
    """Return a row for each of the model's outputs."""
    kernel, intercept = fitted_kernel(model), model.intercept_[:, None]
    if callable(kernel.function):
        raise ValueError("ONNX cannot express a callable kernel. Use a built-in one.")
    if kernel.function == "precomputed":
        raise ValueError('kernel="precomputed" has no formula for ONNX. Use a built-in kernel.')
    if kernel.function == "linear":
        return multiply(model.coef_, samples) + intercept
    if len(model.support_) == 0:  # every label was constant
        return multiply(csr_array((len(intercept), model.n_features_in_)), samples) + intercept
    values = _kernel_values(kernel, model.support_vectors_.astype(float), samples)
    return multiply(model.dual_coef_, values) + intercept


def _kernel_values(kernel: Kernel, vectors: Any, samples: Tensor) -> Tensor:
    if kernel.function == "rbf":
        return (-kernel.gamma * _squared_distances(vectors, samples)).then("Exp")
    if kernel.function == "laplacian":
        return (-kernel.gamma * manhattan_distances(vectors, samples)).then("Exp")
    inner = kernel.gamma * multiply(vectors, samples) + kernel.coef0
    if kernel.function == "poly":
        return inner.then("Pow", float(kernel.degree))
    return inner.then("Tanh")


def _squared_distances(vectors: Any, samples: Tensor) -> Tensor:
    # The three terms would cancel for data far from the origin, so move that into their midst.
    center = _medians(vectors)
    if issparse(vectors):
        vectors = vectors - csr_array(np.ones((vectors.shape[0], 1))) @ csr_array(center[None])
    else:
        vectors = vectors - center
    samples = samples - center[:, None] if center.any() else samples
    own_norms = (vectors * vectors).sum(axis=1)[:, None]
    return multiply(-2 * vectors, samples) + own_norms + (samples * samples).sum()


def _medians(vectors: Any) -> Floats:
    """Return a middle entry of each column. Unlike the mean, it is zero where most entries are."""
    if not issparse(vectors):
        return np.quantile(vectors, 0.5, axis=0, method="lower")
    vectors, medians = csc_array(vectors), np.zeros(vectors.shape[1])
    (full,) = (2 * np.diff(vectors.indptr) >= vectors.shape[0]).nonzero()
    medians[full] = _medians(vectors[:, full].toarray())
    return medians
