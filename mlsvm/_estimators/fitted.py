"""Between a solver's solution and an estimator's fitted attributes, in both directions."""

from typing import Any

import numpy as np
from scipy.sparse import csr_array, issparse

from mlsvm._data.columns import sort_columns
from mlsvm._data.objects import Objects
from mlsvm._estimators.read_only import arrays_of, lock
from mlsvm._estimators.samples import checked_csr
from mlsvm._estimators.targets import Targets
from mlsvm._kernels.basis import make_basis
from mlsvm._kernels.expansion import Expansion, KernelExpansion, LinearExpansion
from mlsvm._kernels.kernel import Kernel
from mlsvm._solvers.problem import Solution
from mlsvm._typing import Indices

# A fit replaces or removes these. Any other attribute belongs to the user, or to a subclass.
PUBLIC_ATTRIBUTES = frozenset(
    {"n_features_in_", "feature_names_in_", "classes_", "class_weight_", "gamma_", "min_distance_"}
    | {"support_", "support_vectors_", "n_support_", "dual_coef_", "coef_", "intercept_"}
    | {"margin_", "n_iter_", "duality_gap_"}
)
FITTED_ATTRIBUTES = PUBLIC_ATTRIBUTES | (
    {"_cache_", "_kernel_", "_n_samples_", "_trained_"}
    | {"_code_", "_indicator_dtype_", "_slopes_", "_offsets_"}
)


def store_solution(
    model: Any, solution: Solution, kernel: Kernel, X: Any, targets: Targets
) -> None:
    """Set the fitted attributes that all estimators share."""
    used, dual_coef = solution.support()
    support = targets.rows[used]
    arrays = {
        "dual_coef_": dual_coef,
        "support_": support,
        "support_vectors_": _support_vectors(kernel, X, support),
        "n_support_": targets.count_by_class(used),
        "intercept_": solution.intercept,
        "n_iter_": np.maximum(solution.n_iter, 1),
        "duality_gap_": solution.duality_gap,
    }
    if solution.coef is not None:
        arrays["coef_"] = solution.coef
    if kernel.function == "linear":  # whose rows are read in any order
        for matrix in filter(issparse, arrays.values()):
            sort_columns(matrix)
    vars(model).update({name: lock(array) for name, array in arrays.items()})
    model.gamma_ = kernel.gamma
    # Kept apart from the parameters, which may be changed after the fit.
    model._kernel_ = {"function": kernel.function, "degree": kernel.degree, "coef0": kernel.coef0}
    model._n_samples_ = X.shape[0]
    model._cache_ = {}


def _support_vectors(kernel: Kernel, X: Any, support: Indices) -> Any:
    if kernel.function == "precomputed":
        return np.empty((0, 0))
    if isinstance(X, Objects):
        return X.take(support)
    return X[support] if issparse(X) else X.take(support, axis=0)  # quicker than indexing


def fitted_kernel(model: Any) -> Kernel:
    """Return the kernel that the model was fitted with."""
    return Kernel(gamma=model.gamma_, **model._kernel_)


def expansion_of(model: Any) -> Expansion:
    """Return the model's expansion, which is built on first use and when an array is replaced."""
    is_linear = model._kernel_["function"] == "linear"
    parts: tuple[Any, ...]
    if is_linear:
        parts = (model.intercept_, model.coef_)
    else:
        parts = (model.intercept_, model.dual_coef_, model.support_vectors_, model.support_)
        parts += (model.gamma_,)
    parts += tuple(array for part in parts for array in arrays_of(part))
    known_parts, expansion = model._cache_.get("expansion", ((), None))
    if list(map(id, parts)) != list(map(id, known_parts)):
        expansion = _linear_expansion(model) if is_linear else _kernel_expansion(model)
        model._cache_["expansion"] = parts, expansion
    return expansion


def _linear_expansion(model: Any) -> Expansion:
    if model.coef_.shape[1:] != (model.n_features_in_,):
        raise ValueError(f"coef_ has shape {model.coef_.shape}, which does not match the features.")
    coef = _checked(model.coef_) if issparse(model.coef_) else np.asarray(model.coef_, float)
    return LinearExpansion(coef, model.intercept_)


def _kernel_expansion(model: Any) -> Expansion:
    kernel, vectors = fitted_kernel(model), model.support_vectors_
    if kernel.function == "precomputed":
        rows = np.array(model.support_, np.intp)
        if np.any((rows < 0) | (rows >= model.n_features_in_)):
            raise ValueError("support_ has an index beyond the training rows.")
    elif callable(kernel.function):
        vectors = Objects(vectors)
        rows = np.arange(vectors.shape[0])
    elif vectors.shape[1:] == (model.n_features_in_,):
        vectors, rows = _checked(vectors), np.arange(vectors.shape[0])
    else:
        raise ValueError(f"support_vectors_ has shape {vectors.shape}, unlike the training rows.")
    dual_coef = csr_array(_checked(model.dual_coef_))
    if rows.shape != dual_coef.shape[1:]:
        raise ValueError(
            f"dual_coef_ has shape {dual_coef.shape}, but there are {len(rows)} support vectors."
        )
    return KernelExpansion(make_basis(kernel, vectors, rows), dual_coef, model.intercept_)


def _checked(array: Any) -> Any:
    """Return a fitted matrix in a form that native code can read."""
    dtype = np.float32 if array.dtype == np.float32 else np.float64
    if issparse(array):
        return checked_csr(array).astype(dtype, copy=False)
    return np.require(array, dtype, ["A", "C"])


def previous_solution(model: Any, X: Any, targets: Targets, n_outputs: int) -> csr_array | None:
    """Return the model's `dual_coef_` over the new training rows, if it was fitted to the same."""
    if not (
        hasattr(model, "dual_coef_")
        and model._n_samples_ == X.shape[0]
        and model.dual_coef_.shape == (n_outputs, len(model.support_))
        and np.array_equal(model.classes_[model._trained_], targets.classes[targets.trained])
        and _has_rows(X, model.support_, model.support_vectors_)
    ):
        return None
    place = np.full(X.shape[0], -1)
    place[targets.rows] = np.arange(len(targets.rows))
    entries = checked_csr(model.dual_coef_).tocoo()
    columns = place[np.take(model.support_, entries.col)]
    kept = columns >= 0  # a row may have lost its weight
    return csr_array(
        (entries.data[kept].astype(float), (entries.row[kept], columns[kept])),
        shape=(n_outputs, len(targets.rows)),
    )


def _has_rows(X: Any, rows: Any, expected: Any) -> bool:
    """Compare where that is possible. A wrong guess costs time, but never changes the optimum."""
    if isinstance(X, Objects) or not arrays_of(expected):
        return True
    if expected.shape[0] == 0:  # as for a precomputed kernel
        return True
    if X.shape[1:] != expected.shape[1:] or issparse(X) != issparse(expected):
        return False
    return not (X[rows] != expected).sum()
