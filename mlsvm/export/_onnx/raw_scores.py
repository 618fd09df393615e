"""From a column for each sample to the model's raw scores."""

from collections.abc import Callable
from typing import Any

from scipy.sparse import csr_array

from mlsvm._kernels.kernel import Kernel
from mlsvm._model.model import Model
from mlsvm.export._onnx.distances import manhattan_distances, squared_distances
from mlsvm.export._onnx.graph import Tensor
from mlsvm.export._onnx.matrices import multiply

# Each gives the kernel's values between the support vectors V and the samples x.
_FORMULAS: dict[str, Callable[[Kernel, Any, Tensor], Tensor]] = {
    "poly": lambda k, V, x: (k.gamma * multiply(V, x) + k.coef0).then("Pow", float(k.degree)),
    "rbf": lambda k, V, x: (-k.gamma * squared_distances(V, x, k.gamma)).then("Exp"),
    "sigmoid": lambda k, V, x: (k.gamma * multiply(V, x) + k.coef0).then("Tanh"),
    "laplacian": lambda k, V, x: (-k.gamma * manhattan_distances(V, x, k.gamma)).then("Exp"),
}


def raw_scores(model: Model, samples: Tensor) -> Tensor:
    """Return a row for each of the model's outputs."""
    kernel, coef, intercept = model.arrays.kernel, model.arrays.coef, model.arrays.intercept
    if callable(kernel.function):
        raise ValueError("ONNX cannot express a callable kernel. Use a built-in one.")
    if kernel.function == "linear":
        return multiply(coef, samples) + intercept[:, None]
    if kernel.function not in _FORMULAS:
        raise ValueError(
            f'kernel="{kernel.function}" has no formula for ONNX. Use one of '
            f"{', '.join(['linear', *_FORMULAS])}."
        )
    if coef.shape[1] == 0:  # every label was constant
        return multiply(csr_array((len(intercept), model.n_features)), samples) + intercept[:, None]
    values = _FORMULAS[kernel.function](kernel, model.arrays.vectors.astype(float), samples)
    return multiply(coef, values) + intercept[:, None]
