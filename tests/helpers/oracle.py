"""An independent float64 audit of a fitted model: its optimality, and its predictions."""

import pickle
from functools import partial
from types import SimpleNamespace

import numpy as np

from helpers.reference import (
    coefficients,
    dense,
    gram,
    joint_machine,
    machines,
    stops_on_gap,
)
from helpers.reference import kernel_values as kernel_values

EPS = np.finfo(float).eps
DUST = 1e-9  # a multiplier this near a bound, as a share of its size, counts as being there


def judge_machines(duals, norms, dual_norms):
    """Return the infeasibility, the KKT violation, and each machine's primal and dual objective."""
    infeasible = np.max([(one.excess() / one.costs).max(initial=0) for one in duals])
    violation = np.max([one.violations(DUST) for one in duals])
    primal = norms / 2 + [one.loss() for one in duals]
    return infeasible, violation, primal, [one.gain() for one in duals] - dual_norms / 2


def judge_joint(joint, norms, dual_norms):
    """The same for a joint machine."""
    share = 1 / 2 if len(norms) > 1 else 1 / 4  # two classes are stored as their difference
    infeasible = (np.maximum(joint.excess(), np.abs(joint.T.sum(axis=1))) / joint.costs).max()
    violation = 0.0
    if joint.is_polyhedral:
        sizes = np.abs(joint.T).max(axis=1, keepdims=True)
        violation = joint.violation(DUST * sizes, DUST * joint.costs[:, None])
    primal, dual = share * norms.sum() + joint.loss(), joint.gain() - share * dual_norms.sum()
    return infeasible, violation, np.array([primal]), np.array([dual])


def audit(model, X, y, weights=None, kernel=None, optimal=True):
    """Return the faults of a fitted model and its figures.

    `kernel(A, B)` is by default the reference's statement of the model's.
    """
    faults, X, kernel = [], dense(X), kernel or partial(gram, model)
    T, intercept = coefficients(model, len(X)), model.intercept_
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
    dual_norms = (T * expansion).sum(axis=0)
    if hasattr(model, "code_matrix_"):
        verdict = judge_machines(list(machines(model, X, y, weights, scores)), norms, dual_norms)
    else:
        verdict = judge_joint(joint_machine(model, X, y, weights, scores), norms, dual_norms)
    infeasible, violation, primal, dual = verdict
    gaps = 1 - dual / np.where(primal > 0, primal, np.inf)
    figures = SimpleNamespace(violation=violation, gap=gaps.max(), dual=dual.sum())
    if not model.fit_intercept and intercept.any():
        faults.append("an intercept without fit_intercept")
    if not optimal:
        return faults, figures
    if infeasible > 1e-6:
        faults.append(f"multipliers are infeasible by {infeasible:.3g}")
    imbalance = (np.abs(T.sum(axis=0)) / (np.abs(T).sum(axis=0) + 1e-300)).max()
    if model.fit_intercept and imbalance > 1e-6:
        faults.append(f"multipliers are unbalanced by {imbalance:.3g}")
    if stops_on_gap(model):
        if gaps.max() > 1.02 * model.tol + 1e-7:
            faults.append(f"gap {gaps.max():.3g} > tol (reported {model.duality_gap_.max():.3g})")
    elif violation > 1.02 * model.tol + 1e-9:
        faults.append(f"KKT violation {violation:.3g} > tol")
    misreport = np.abs(np.maximum(gaps, 0) - model.duality_gap_).max()
    if model.kernel != "sigmoid" and misreport > 2 * model.tol + 0.2 * abs(gaps.max()) + 1e-6:
        faults.append(f"duality_gap_ is off by {misreport:.3g}")
    return faults, figures


def shown_scores(model, X, trained=None):
    """Return the expansion's values by the public interface, or None where it hides them.

    `trained` lists the places of the classes that have weight, if not all do.
    """
    if hasattr(model, "binary_scores"):
        return model.binary_scores(X)
    if model.probability:
        return None
    scores = model.decision_function(X)
    if scores.ndim == 1:
        return scores[:, None]
    if trained is None:
        return scores
    return scores[:, trained if len(trained) > 2 else trained[1:]]


def audit_predictions(model, given, weights, features, trained=None):
    """Return the faults in predictions for `given`, whose raw scores weigh these features."""
    faults = []
    decision, predicted = model.decision_function(given), model.predict(given)
    table = decision if decision.ndim == 2 else np.c_[np.zeros(len(decision)), decision]
    if not np.isfinite(table).all():
        return ["decision_function is not finite"]
    if n_wrong := (model.classes_[table.argmax(axis=1)] != predicted).sum():
        faults.append(f"predict is not the argmax on {n_wrong} of {len(table)} rows")
    raw = shown_scores(model, given, trained)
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


def audit_single_rows(model, given, trained=None):
    raw = shown_scores(model, given, trained)
    batch = model.decision_function(given) if raw is None else raw
    score = (
        model.decision_function if raw is None else partial(shown_scores, model, trained=trained)
    )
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
