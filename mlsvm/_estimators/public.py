"""What makes an estimator public, and the parts of their docstrings that all share."""

import inspect
from typing import dataclass_transform

from mlsvm._estimators.parameters import with_parameters

PUBLIC_ESTIMATORS: list[type] = []  # every class marked as `public_estimator`

_PARAMETERS = """
Parameters
----------
C : float, default=1.0
    The cost of a margin error, multiplied by the row's sample weight and its class's weight.
    ``np.inf`` is the hard margin.
kernel : str or callable, default="rbf"
    "linear", "poly", "rbf", "sigmoid", "laplacian", "precomputed", or a callable
    ``(A, B) -> Gram matrix`` whose rows may be any objects. It must be symmetric. A callable gets
    blocks of rows, in the type of container that `fit` was given, one call at a time.
gamma : {"scale", "auto"} or float, default="scale"
    The kernel's coefficient. "scale" is ``1 / (n_features * X.var())``, with the variance
    weighted by ``sample_weight`` (for "laplacian", its square root). "auto" is
    ``1 / n_features``.
degree : int, default=3
    The degree of the "poly" kernel.
coef0 : float, default=0.0
    The constant in the "poly" and "sigmoid" kernels.
n_landmarks : int, default=None
    Holds the weights to the span of at most so many points, which are placed in each class and near
    its boundary. Time is then linear in the rows. For any kernel but "linear". None, or as many as
    there are rows, gives the exact model.
fit_intercept : bool, default=True
    Whether to fit an intercept. It is never penalised.
class_weight : dict or "balanced", default=None
    Each class's weight. "balanced" gives all classes the same total weight.
solver : str, default="auto"
    "smo" serves any kernel. The linear one also has "dca", dual coordinate ascent, for wide or
    sparse data, and "newton", for few features. Landmarks have only those two. The choice never
    changes the problem, but only "auto" turns to another method where the first cannot finish.
tol : float, default=1e-3
    For SMO, the largest violation of the optimality conditions, as in LIBSVM. For the linear
    solvers and for landmarks, the relative duality gap.
max_iter : int, default=-1
    The most SMO updates or linear passes for each problem; -1 for no limit.
max_time : float, default=None
    The most seconds for a fit, which its machines share. Either limit gives a usable model, and a
    :class:`~sklearn.exceptions.ConvergenceWarning`.
cache_size : float, default=1024
    Megabytes of kernel values and mapped rows for the whole fit, taken only as needed.
warm_start : bool, default=False
    Whether to start from the last fit, if that was on the same rows.
n_jobs : int, default=None
    The number of threads. None is as many as BLAS may use: all the cores that the process may
    have, or a fair share inside a joblib worker. Negative values are as in joblib.
random_state : int or RandomState, default=None
    Seeds any random choices. None also gives the same model on every run.
verbose : bool, default=False
    Whether to show a progress bar.
"""
_ATTRIBUTES = """
Attributes
----------
classes_ : ndarray of shape (n_classes,)
    The labels. One whose rows all have zero weight is listed, but never predicted.
class_weight_ : ndarray of shape (n_classes,)
    Each class's weight.
support_ : ndarray of shape (n_support,)
    The rows of X that are support vectors, grouped by class. Landmarks have it only for a
    callable or precomputed kernel, since otherwise they are not rows of X.
support_vectors_ : ndarray or csr_array of shape (n_support, n_features)
    Those rows, or the landmarks. Empty for a precomputed kernel.
n_support_ : ndarray of shape (n_classes,)
    The number of support vectors in each class.
dual_coef_ : csr_array of shape (n_outputs, n_support)
    The raw scores are ``kernel(X, support_vectors_) @ dual_coef_.T + intercept_``. Two classes
    have one output, positive for ``classes_[1]``.
intercept_ : ndarray of shape (n_outputs,)
    Each output's intercept.
coef_ : ndarray or csr_array of shape (n_outputs, n_features)
    Each output's weights, for the linear kernel only. Sparse for pairs after a sparse fit.
gamma_ : float
    The value of gamma in use; 0 for a kernel that has none.
n_iter_ : ndarray of shape (n_problems,)
    The updates or passes that each problem took.
duality_gap_ : ndarray of shape (n_problems,)
    Each problem's duality gap, relative to its primal objective; 1 where no better bound is known.
n_features_in_ : int
    The number of features seen in `fit`.
feature_names_in_ : ndarray of shape (n_features,)
    Their names, if X had names that were all strings.
"""
_EXAMPLES = """
Examples
--------
>>> from mlsvm import {name}
>>> model = {name}().fit([[0], [1], [4], [5], [8], [9]], list("aabbcc"))
>>> model.predict([[0.5], [7.5]]).tolist()
['a', 'c']
"""
_LOSS = """\
loss : {"hinge", "squared_hinge"}, default="hinge"
    The cost of a margin error.
"""
_PROBABILITY = """\
probability : bool, default=False
    Whether to calibrate probabilities, on the held-out scores of five folds. This enables
    `predict_proba` and `predict_log_proba`, and then `predict` and `decision_function` follow
    them. The probabilities are those of the data as weighted by sample and by class, as far as
    that costs little accuracy beside the raw scores.
"""
_MACHINE_ATTRIBUTES = """\
code_matrix_ : ndarray of shape (n_classes, n_machines)
    Each class's side in each machine: -1, +1, or 0 if it takes no part.
margin_ : ndarray of shape (n_machines,)
    The width of each machine's margin, ``2 / |w|``.
"""


@dataclass_transform(kw_only_default=True, eq_default=False)
def public_estimator[Class: type](cls: Class) -> Class:
    """Fill in a class's docstring and its `__init__`, and have pickles name it in `mlsvm`."""
    parameters, attributes = _PARAMETERS, _ATTRIBUTES
    if hasattr(cls, "code_matrix_"):
        parameters, attributes = parameters + _LOSS, attributes + _MACHINE_ATTRIBUTES
    if hasattr(cls, "probability"):
        parameters += _PROBABILITY
    examples = _EXAMPLES.format(name=cls.__name__)
    sections = {"parameters": parameters, "attributes": attributes, "examples": examples}
    cls.__doc__ = inspect.cleandoc(cls.__doc__ or "")
    for name, text in sections.items():
        cls.__doc__ = cls.__doc__.replace(f"{{{name}}}", text.strip())
    cls.__module__ = "mlsvm"
    PUBLIC_ESTIMATORS.append(cls)
    return with_parameters(cls)
