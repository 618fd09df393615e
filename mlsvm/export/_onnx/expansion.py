"""From a column for each sample to the model's raw scores."""

from typing import Any

from scipy.sparse import csr_array

from mlsvm._estimators.fitted import fitted_kernel
from mlsvm._kernels.kernel import Kernel
from mlsvm.export._onnx.distances import manhattan_distances, squared_distances
from mlsvm.export._onnx.graph import Tensor
from mlsvm.export._onnx.matrices import multiply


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
        return (-kernel.gamma * squared_distances(vectors, samples, kernel.gamma)).then("Exp")
    if kernel.function == "laplacian":
        return (-kernel.gamma * manhattan_distances(vectors, samples, kernel.gamma)).then("Exp")
    inner = kernel.gamma * multiply(vectors, samples) + kernel.coef0
    if kernel.function == "poly":
        return inner.then("Pow", float(kernel.degree))
    return inner.then("Tanh")
