"""Plain NumPy statements of the kernels and of the two-class optimality conditions."""

import numpy as np
from scipy.sparse import issparse
from scipy.spatial.distance import cdist


def dense(X):
    return np.asarray(X.toarray() if issparse(X) else X, dtype=float)


def gram(model, A, B):
    """Return a fitted model's kernel between two sets of rows, in float64."""
    A, B = dense(A), dense(B)
    if model.kernel == "rbf":
        return np.exp(-model.gamma_ * cdist(A, B, "sqeuclidean"))
    if model.kernel == "laplacian":
        return np.exp(-model.gamma_ * cdist(A, B, "cityblock"))
    if model.kernel == "poly":
        return (model.gamma_ * A @ B.T + model.coef0) ** model.degree
    if model.kernel == "sigmoid":
        return np.tanh(model.gamma_ * A @ B.T + model.coef0)
    assert model.kernel == "linear"
    return A @ B.T


def machines(model, X, y, sample_weight=None):
    """Yield, for each machine: its rows' signs, costs, multipliers and raw scores."""
    labels = np.searchsorted(model.classes_, y)
    costs = model.class_weight_[labels] * (1.0 if sample_weight is None else sample_weight)
    scores = gram(model, X, model.support_vectors_) @ model.dual_coef_.T + model.intercept_
    beta = np.zeros((model.dual_coef_.shape[0], len(y)))
    beta[:, model.support_] = model.dual_coef_.toarray()
    for m, signs in enumerate(model.code_matrix_[labels].T):
        used = (signs != 0) & (costs > 0)
        assert not beta[m, ~used].any()
        yield signs[used], model.C * costs[used], (signs * beta[m])[used], scores[used, m]


def kkt_violation(model, X, y, sample_weight=None):
    """Assert that a reduction's dual is feasible, and return its largest KKT violation."""
    worst = 0.0
    for signs, costs, alpha, scores in machines(model, X, y, sample_weight):
        slack, upper = 1 - signs * scores, costs
        if model.loss == "squared_hinge":
            slack, upper = slack - alpha / (2 * costs), np.inf
        assert np.all((alpha >= 0) & (alpha <= upper))
        if model.fit_intercept:
            assert abs(signs @ alpha) <= 1e-10 * alpha.sum()
        can_grow, can_shrink = alpha < upper, alpha > 0
        # Including zero holds the model's own intercept to the conditions as well.
        top = (signs * slack)[np.where(signs > 0, can_grow, can_shrink)].max(initial=0)
        bottom = (signs * slack)[np.where(signs > 0, can_shrink, can_grow)].min(initial=0)
        worst = max(worst, top - bottom)
    return worst
