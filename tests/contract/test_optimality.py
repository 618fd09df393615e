"""Random small problems, against plain NumPy statements of primal and dual.

A feasible dual whose objective meets the primal's proves both optimal, whichever solver ran.
"""

import numpy as np
import pytest
from helpers.estimators import JOINT, REDUCTIONS, SOLVERS
from helpers.reference import gram, kkt_violation, machines
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.sparse import csr_array

from mlsvm import CrammerSingerSVC, GenSVC, LeeLinWahbaSVC

OTHER_KERNELS = [{"kernel": "laplacian"}, {"kernel": "poly", "degree": 2, "coef0": 1}]
seeded = settings(max_examples=60, derandomize=True, deadline=None, database=None)


@st.composite
def problems(draw, fewest_classes):
    """Return parameters, rows, labels and weights. A coarse grid brings ties and repeated rows."""
    n_classes = draw(st.integers(fewest_classes, 5))
    n_rows, n_features = draw(st.integers(n_classes, 30)), draw(st.integers(1, 6))
    rng = np.random.default_rng(draw(st.integers(0, 2**16)))
    y = np.append(np.arange(n_classes), rng.integers(n_classes, size=n_rows - n_classes))
    centres = draw(st.sampled_from([0, 2])) * rng.normal(size=(n_classes, n_features))
    X = rng.normal(centres[y]).round(draw(st.sampled_from([0, 6])))
    X = draw(st.sampled_from([np.array, np.float32, csr_array]))(X)
    weights = rng.choice(draw(st.sampled_from([[1], [0, 1, 2], [0.01, 1, 10]])), n_rows)
    weights[:n_classes] = 1
    parameters = draw(st.sampled_from(SOLVERS + OTHER_KERNELS)) | {
        "C": 10.0 ** draw(st.integers(-3, 3)),
        "fit_intercept": draw(st.booleans()),
        "class_weight": draw(st.sampled_from([None, "balanced"])),
        "tol": 1e-7,
    }
    return parameters, X, y, weights


def stops_on_gap(model):
    return model.kernel == "linear" and model.solver != "smo"


def assert_gap_is_closed(model, primal, dual, total_cost):
    """The linear solvers' tol bounds the relative gap, and SMO's the error of each margin."""
    allowance = model.tol * (primal if stops_on_gap(model) else total_cost)
    assert abs(primal - dual) <= allowance + 1e-11 * total_cost


@pytest.mark.parametrize("estimator", REDUCTIONS)
@seeded
@given(problems(fewest_classes=2), st.sampled_from(["hinge", "squared_hinge"]))
def test_each_machine_of_a_reduction_is_optimal(estimator, problem, loss):
    parameters, X, y, weights = problem
    model = estimator(loss=loss, **parameters).fit(X, y, weights)
    violation = kkt_violation(model, X, y, weights)
    if not stops_on_gap(model):
        assert violation <= model.tol
    for intercept, (signs, costs, alpha, scores) in zip(
        model.intercept_, machines(model, X, y, weights), strict=True
    ):
        half_norm = (signs * alpha) @ (scores - intercept) / 2
        errors, dual = np.maximum(1 - signs * scores, 0), alpha.sum() - half_norm
        if loss == "squared_hinge":
            errors, dual = errors**2, dual - alpha @ (alpha / costs) / 4
        assert_gap_is_closed(model, half_norm + costs @ errors, dual, costs.sum())


def joint_objectives(model, T, scores, is_own, costs):
    """Assert that each row's multipliers are feasible, and return the sums of losses and gains."""
    margin, dust = 1, 1e-9 * costs[:, None]
    if isinstance(model, LeeLinWahbaSVC):
        margin = 1 / (T.shape[1] - 1)
        a, errors = T[is_own][:, None] - T, scores + margin
    else:
        a, errors = -T * ~is_own, 1 + scores - scores[is_own][:, None]
    errors = np.maximum(errors, 0) * ~is_own
    assert np.all((a >= -dust) & (a <= costs[:, None] + dust))
    if isinstance(model, CrammerSingerSVC):
        assert np.all(a.sum(axis=1) <= costs + dust[:, 0])
        return costs @ errors.max(axis=1), a.sum()
    gain = margin * a.sum()
    if isinstance(model, GenSVC):
        knee = model.kappa + 1
        errors = np.where(errors < knee, errors**2 / (2 * knee), errors - knee / 2)
        gain -= knee / 2 * (a**2).sum(axis=1) @ (1 / costs)
    return costs @ errors.sum(axis=1), gain


@pytest.mark.parametrize("estimator", JOINT)
@seeded
@given(problems(fewest_classes=3))
def test_a_joint_machine_is_optimal(estimator, problem):
    parameters, X, y, weights = problem
    model = estimator(**parameters).fit(X, y, weights)
    T = np.zeros((len(y), len(model.classes_)))
    T[model.support_] = model.dual_coef_.toarray().T
    costs, kept = model.C * weights * model.class_weight_[y], weights > 0
    assert not T[~kept].any()
    assert_allclose(T.sum(axis=1), 0, atol=1e-9 * costs.max())
    assert_allclose(
        T.sum(axis=0) if model.fit_intercept else model.intercept_, 0, atol=1e-9 * costs.max()
    )

    half_norm = np.sum(T * (gram(model, X, X) @ T)) / 2
    scores, is_own = model.decision_function(X), y[:, None] == model.classes_
    loss, gain = joint_objectives(model, T[kept], scores[kept], is_own[kept], costs[kept])
    assert_gap_is_closed(model, half_norm + loss, gain - half_norm, T.shape[1] * costs.sum())
