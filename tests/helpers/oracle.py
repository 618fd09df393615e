"""An independent float64 audit of a fitted model: its optimality, and its predictions."""

import pickle
from functools import partial
from types import SimpleNamespace

import numpy as np
from scipy.spatial.distance import cdist

from helpers.reference import dense

EPS = np.finfo(float).eps


def kernel_values(name, A, B, gamma=1.0, degree=3, coef0=0.0):
    """Distances come from direct differences."""
    A, B = dense(A), dense(B)
    if name == "rbf":
        return np.exp(-gamma * cdist(A, B, "sqeuclidean"))
    if name == "laplacian":
        return np.exp(-gamma * cdist(A, B, "cityblock"))
    if name == "linear":
        return A @ B.T
    inner = gamma * (A @ B.T) + coef0
    return inner**degree if name == "poly" else np.tanh(inner)


def raw_scores(model, X):
    """The raw values by the public interface, or None where it does not show them."""
    if hasattr(model, "binary_scores"):
        return model.binary_scores(X)
    if model.probability:
        return None
    scores = model.decision_function(X)
    if len(model._trained_) > 2:
        return scores[:, model._trained_]
    return scores[:, None] if scores.ndim == 1 else scores[:, model._trained_[1:]]


def judge_machines(sides, coef, expansion, scores, norms, costs, squared):
    """Return infeasibility, KKT violation, primal and dual. Arrays are rows by machines."""
    alpha, costs = sides * coef, costs[:, None]
    active = (sides != 0) & (costs > 0)
    safe = np.where(costs > 0, costs, 1)
    errors = np.where(active, 1 - sides * scores, 0)
    outside = np.maximum(-alpha, 0 if squared else alpha - costs) / safe
    infeasible = max(outside.max(), np.abs(coef[~active]).max(initial=0))
    slope = errors - alpha / (2 * safe) * squared
    may_rise = active & (squared | (alpha < costs * (1 - 1e-9)))
    violation = max(slope[may_rise].max(initial=0), (-slope)[alpha > 0].max(initial=0))
    primal = norms / 2 + (costs * np.maximum(errors, 0) ** (1 + squared)).sum(axis=0)
    dual = (alpha - squared * alpha**2 / (4 * safe) - coef * expansion / 2).sum(axis=0)
    return infeasible, violation, primal, dual


def huber_penalty(shares, p):
    """Each row's least sum(shares^2 / u) over u >= shares with |u|_q <= 1, by bisection."""
    if p == 1:
        return (shares**2).sum(axis=1)
    q = p / (p - 1)
    low, high = np.full((len(shares), 1), -60.0), np.full((len(shares), 1), 60.0)
    base = shares ** (2 / (q + 1))
    for _ in range(45):
        middle = (low + high) / 2
        u = np.maximum(shares, np.minimum(np.exp(middle) * base, 2))
        over = (u**q).sum(axis=1, keepdims=True) > 1
        low, high = np.where(over, low, middle), np.where(over, middle, high)
    u = np.maximum(shares, np.exp(low) * base)
    return (shares**2 / np.where(u > 0, u, 1)).sum(axis=1)


def judge_joint(model, labels, T, expansion, scores, norm, costs):
    """The same for a joint machine, given only rows of positive cost. Arrays are as above."""
    name, own, C = type(model).__name__, (np.arange(len(T)), labels), costs[:, None]
    if name == "LeeLinWahbaSVC":
        margin = 1 / (T.shape[1] - 1)
        a, z = T[own][:, None] - T, margin + scores
    else:
        margin = 1
        a, z = -T, 1 - scores[own][:, None] + scores
    a[own], z[own] = 0, -np.inf
    shares, hinge = a / C, np.maximum(z, 0)
    used = a > 1e-9 * np.abs(T).max(axis=1, keepdims=True)
    dual = margin * a.sum() - np.vdot(T, expansion) / 2
    order, violation = np.inf, 0.0
    if name == "CrammerSingerSVC":
        order, losses = 1, hinge.max(axis=1)
        lowest = np.where(used, z, np.inf).min(axis=1)
        lowest = np.where(shares.sum(axis=1) < 1 - 1e-9, np.minimum(lowest, 0), lowest)
        violation = (losses - lowest).max()
    elif name == "GenSVC":
        width, p = model.kappa + 1, model.p
        huber = np.where(hinge <= width, hinge**2 / (2 * width), hinge - width / 2)
        losses = (huber**p).sum(axis=1) ** (1 / p)
        order = np.inf if p == 1 else p / (p - 1)
        dual -= width / 2 * costs @ huber_penalty(np.maximum(shares, 0), p)
        z = z - width * shares
    else:
        losses = hinge.sum(axis=1)
    if order == np.inf:
        violation = max(z[shares < 1 - 1e-9].max(initial=0), (-z)[used].max(initial=0))
    infeasible = max(
        -shares.min(),
        np.linalg.norm(shares, order, axis=1).max() - 1,
        (np.abs(T.sum(axis=1)) / costs).max(),
    )
    return infeasible, violation, np.array([norm / 2 + costs @ losses]), np.array([dual])


def audit(model, X, y, weights, kernel, optimal=True):
    """Return the faults of a fitted model and its figures. `kernel(A, B)` is the oracle's."""
    faults, X = [], dense(X)
    labels = np.searchsorted(model.classes_, y)
    costs = model.C * model.class_weight_[labels] * (1.0 if weights is None else weights)
    coef, intercept = model.dual_coef_, model.intercept_
    T = np.zeros((len(X), coef.shape[0]))
    T[model.support_] = coef.T.toarray()
    if not (np.isfinite(T).all() and np.isfinite(intercept).all()):
        return ["dual_coef_ or intercept_ is not finite"], None
    if model.kernel == "linear":
        centred = X - np.median(X, axis=0) * model.fit_intercept
        W = dense(model.coef_).T
        expansion, scores, norms = centred @ (centred.T @ T), X @ W + intercept, (W**2).sum(axis=0)
        noise = 1e3 * EPS * (np.abs(centred).T @ np.abs(T)).max()
        if np.abs(centred.T @ T - W).max() > 1e-5 * np.abs(W).max() + noise + 1e-12:
            faults.append(f"coef_ is off dual_coef_ by {np.abs(centred.T @ T - W).max():.3g}")
    else:
        expansion = kernel(X, X[model.support_]) @ T[model.support_]
        scores, norms = expansion + intercept, (T * expansion).sum(axis=0)
    if hasattr(model, "code_matrix_"):
        sides, squared = model.code_matrix_[labels].astype(float), model.loss == "squared_hinge"
        verdict = judge_machines(sides, T, expansion, scores, norms, costs, squared)
    else:
        if T.shape[1] == 1:
            T, expansion, scores = (np.hstack([-v, v]) / 2 for v in (T, expansion, scores))
            norms = norms / 2
        rows = costs > 0
        if T[~rows].any():
            faults.append("a row of no weight is a support vector")
        trained = np.unique(labels[rows], return_inverse=True)[1]
        verdict = judge_joint(
            model, trained, T[rows], expansion[rows], scores[rows], norms.sum(), costs[rows]
        )
    infeasible, violation, primal, dual = verdict
    gaps = 1 - dual / np.where(primal > 0, primal, np.inf)
    figures = SimpleNamespace(violation=violation, gap=gaps.max(), primal=primal.sum())
    if not model.fit_intercept and intercept.any():
        faults.append("an intercept without fit_intercept")
    if not optimal:
        return faults, figures
    if infeasible > 1e-6:
        faults.append(f"multipliers are infeasible by {infeasible:.3g}")
    imbalance = (np.abs(T.sum(axis=0)) / (np.abs(T).sum(axis=0) + 1e-300)).max()
    if model.fit_intercept and imbalance > 1e-6:
        faults.append(f"multipliers are unbalanced by {imbalance:.3g}")
    if model.kernel == "linear" and model.solver != "smo":
        if gaps.max() > 1.02 * model.tol + 1e-7:
            faults.append(f"gap {gaps.max():.3g} > tol (reported {model.duality_gap_.max():.3g})")
    elif violation > 1.02 * model.tol + 1e-9:
        faults.append(f"KKT violation {violation:.3g} > tol")
    misreport = np.abs(np.maximum(gaps, 0) - model.duality_gap_).max()
    if model.kernel != "sigmoid" and misreport > 2 * model.tol + 0.2 * abs(gaps.max()) + 1e-6:
        faults.append(f"duality_gap_ is off by {misreport:.3g}")
    return faults, figures


def audit_predictions(model, given, weights, features):
    """Return the faults in predictions for `given`, whose raw scores weigh these features."""
    faults = []
    decision, predicted = model.decision_function(given), model.predict(given)
    table = decision if decision.ndim == 2 else np.c_[np.zeros(len(decision)), decision]
    if not np.isfinite(table).all():
        return ["decision_function is not finite"]
    if n_wrong := (model.classes_[table.argmax(axis=1)] != predicted).sum():
        faults.append(f"predict is not the argmax on {n_wrong} of {len(table)} rows")
    raw = raw_scores(model, given)
    if raw is not None:
        expected = (weights @ features.T).T + model.intercept_
        size = (abs(weights) @ np.abs(features).T).T + np.abs(model.intercept_)
        if (np.abs(raw - expected) > 1e-6 + 1e-8 * size).any():
            faults.append(f"raw scores are off by {np.abs(raw - expected).max():.3g}")
    copy = pickle.loads(pickle.dumps(model))
    if not np.array_equal(copy.decision_function(given), decision):
        faults.append("a pickled copy scores differently")
    if getattr(model, "probability", False):
        chances = model.predict_proba(given)
        if not np.allclose(chances.sum(axis=1), 1) or chances.min() < 0:
            faults.append("probabilities do not sum to one")
        if (model.classes_[chances.argmax(axis=1)] != predicted).any():
            faults.append("predict is not the likeliest class")
    return faults


def audit_single_rows(model, given):
    raw = raw_scores(model, given)
    batch = model.decision_function(given) if raw is None else raw
    score = model.decision_function if raw is None else partial(raw_scores, model)
    for i in range(0, given.shape[0], 1 + given.shape[0] // 4):
        alone = score(given[i : i + 1])[0]
        scale = 1 + np.abs(batch[i]).max()
        if np.abs(alone - batch[i]).max() > 1e-6 * scale:
            return [f"row {i} alone is off its batch by {np.abs(alone - batch[i]).max():.3g}"]
    return []


def boundary_rows(model, X, present):
    """Bisect between rows of different predictions, where a float32 screen would go wrong."""
    A, B = X[:32].copy(), X[::-1][:32].copy()
    first = model.predict(present(A))
    for step in range(24):
        middle = (A + B) / 2
        same = (model.predict(present(middle)) == first)[:, None]
        A, B = np.where(same, middle, A), np.where(same, B, middle)
        if step == 15:
            coarse = A
    return np.vstack([coarse, A, B])
