"""Random small problems, against plain NumPy statements of primal and dual.

A feasible dual whose objective meets the primal's proves both optimal, whichever solver ran.
"""

import numpy as np
import pytest
from helpers.estimators import JOINT, REDUCTIONS, SOLVERS
from helpers.reference import (
    coefficients,
    gram,
    joint_machine,
    kkt_violation,
    labels_and_costs,
    machines,
    stops_on_gap,
)
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.sparse import csr_array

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


def assert_gap_is_closed(model, primal, dual, total_cost):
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
    for intercept, machine in zip(model.intercept_, machines(model, X, y, weights), strict=True):
        half_norm = (machine.signs * machine.alpha) @ (machine.scores - intercept) / 2
        primal, dual = half_norm + machine.loss(), machine.gain() - half_norm
        assert_gap_is_closed(model, primal, dual, machine.costs.sum())


@pytest.mark.parametrize("estimator", JOINT)
@seeded
@given(problems(fewest_classes=3))
def test_a_joint_machine_is_optimal(estimator, problem):
    parameters, X, y, weights = problem
    model = estimator(**parameters).fit(X, y, weights)
    T, (_, costs) = coefficients(model, len(y)), labels_and_costs(model, y, weights)
    assert_allclose(T.sum(axis=1), 0, atol=1e-9 * costs.max())
    assert_allclose(
        T.sum(axis=0) if model.fit_intercept else model.intercept_, 0, atol=1e-9 * costs.max()
    )

    machine = joint_machine(model, X, y, weights, model.decision_function(X))
    assert np.all(machine.excess() <= 1e-9 * machine.costs)
    half_norm = np.sum(T * (gram(model, X, X) @ T)) / 2
    primal, dual = half_norm + machine.loss(), machine.gain() - half_norm
    assert_gap_is_closed(model, primal, dual, T.shape[1] * costs.sum())
