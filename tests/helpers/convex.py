"""The primal problems in CVXPY, and a model's objective beside their optimum."""

import cvxpy as cp
import numpy as np

from helpers.reference import BinaryDual, dense, gram, labels_and_costs, machine_costs, rival_costs
from mlsvm import CrammerSingerSVC, GenSVC, LeeLinWahbaSVC


def objective(model, weights, scores, y, costs, factors=1):
    """State a joint machine's primal."""
    is_wrong = np.eye(scores.shape[1])[y] == 0
    if isinstance(model, LeeLinWahbaSVC):
        errors = scores + 1 / (scores.shape[1] - 1)
    else:
        errors = 1 + scores - cp.sum(cp.multiply(scores, ~is_wrong), axis=1, keepdims=True)
    hinges = cp.pos(cp.multiply(errors, is_wrong))
    if isinstance(model, GenSVC):
        hinges = cp.huber(hinges, model.kappa + 1) / (2 * (model.kappa + 1))
    hinges = cp.multiply(factors, hinges)
    if isinstance(model, CrammerSingerSVC):
        losses = cp.max(hinges, axis=1)
    elif isinstance(model, GenSVC) and model.p > 1:
        losses = cp.hstack([cp.pnorm(row, model.p) for row in hinges])
    else:
        losses = cp.sum(hinges, axis=1)
    return cp.sum_squares(weights) / 2 + costs @ losses


def joint_optimum(model, features, labels, costs, factors=1):
    k = labels.max() + 1
    W, b = cp.Variable((features.shape[1], k)), cp.Variable((1, k))
    constraints = [cp.sum(W, axis=1) == 0, cp.sum(b) == 0 if model.fit_intercept else b == 0]
    primal = objective(model, W, features @ W + b, labels, costs, factors)
    return cp.Problem(cp.Minimize(primal), constraints).solve(cp.CLARABEL)


def two_class_optimum(model, features, signs, costs):
    w, b = cp.Variable(features.shape[1]), cp.Variable()
    errors = cp.pos(1 - cp.multiply(signs, features @ w + b))
    primal = cp.sum_squares(w) / 2 + costs @ (errors if model.loss == "hinge" else errors**2)
    constraints = [] if model.fit_intercept else [b == 0]
    return cp.Problem(cp.Minimize(primal), constraints).solve(cp.CLARABEL)


def span(model, X, outputs):
    """Return the rows' features for some outputs, and those outputs' weights on them.

    For a kernel, they are coordinates in the span of the rows, or of the landmarks in use.
    """
    if model.kernel == "linear":
        return dense(X), dense(model.coef_)[outputs].T
    coefficients = model.dual_coef_.toarray()[outputs].T
    (used,) = coefficients.any(axis=1).nonzero()
    points = model.support_vectors_[used]
    if model.n_landmarks is None:
        lower = np.linalg.cholesky(gram(model, X, X))
        return lower, np.linalg.solve(lower, gram(model, X, points) @ coefficients[used])
    lower = np.linalg.cholesky(gram(model, points, points))
    return np.linalg.solve(lower, gram(model, points, X)).T, lower.T @ coefficients[used]


def problems(model, X, y, sample_weight=None):
    """Yield each problem's objective at the model, and a function that finds its optimum."""
    labels, costs = labels_and_costs(model, y, sample_weight)
    if hasattr(model, "code_matrix_"):
        for m, signs in enumerate(model.code_matrix_[labels].T):
            own_costs = machine_costs(model, labels, costs, m)
            (used,) = own_costs.nonzero()
            features, w = span(model, X[used], [m])
            scores = features @ w[:, 0] + model.intercept_[m]
            squared = model.loss == "squared_hinge"
            loss = BinaryDual(signs[used], own_costs[used], 0, scores, squared).loss()
            arguments = model, features, signs[used], own_costs[used]
            yield np.sum(w**2) / 2 + loss, lambda given=arguments: two_class_optimum(*given)
        return
    (used,) = costs.nonzero()
    features, W = span(model, X[used], slice(None))
    factors = rival_costs(model)[labels[used]][:, np.unique(labels[used])]
    scores, labels = features @ W + model.intercept_, np.unique_inverse(labels[used])[1]
    if W.shape[1] == 1:  # two classes are stored as their difference
        W, scores = (np.hstack([-values, values]) / 2 for values in (W, scores))
    ours = objective(model, W, scores, labels, costs[used], factors).value
    yield ours, lambda: joint_optimum(model, features, labels, costs[used], factors)


def objectives(model, X, y, sample_weight=None):
    return np.array([ours for ours, _ in problems(model, X, y, sample_weight)])


def assert_optimal(model, X, y, sample_weight=None):
    """Assert that each problem is within `tol` of CVXPY's optimum, and within its stated gap."""
    assert model.duality_gap_.max() <= model.tol
    found = problems(model, X, y, sample_weight)
    for (ours, find_optimum), gap in zip(found, model.duality_gap_, strict=True):
        assert -1e-7 <= 1 - find_optimum() / ours <= gap + 1e-7
