"""Every fit ends: with the optimum, or with a warning or an error that names the remedy."""

import warnings

import numpy as np
import pytest
from helpers.data import blobs
from helpers.estimators import SOLVERS, assert_usable, for_each
from helpers.reference import kkt_violation
from numpy.testing import assert_array_equal
from sklearn.datasets import load_iris
from sklearn.exceptions import ConvergenceWarning

X, y = load_iris(return_X_y=True)


def assert_solves_or_warns(model, X, y):
    """A fit that stays silent must have closed its gap, or else have met its margins."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model.fit(X, y)
    assert np.isfinite(model.decision_function(X)).all()
    for warning in caught:
        assert warning.category is ConvergenceWarning
        assert "Scale the features" in str(warning.message)
    if not caught and model.duality_gap_.max() > 0.01:
        assert_meets_margins(model, X, y)


def assert_meets_margins(model, X, y):
    """At a huge C the gap says little, since it counts each error below tol C times."""
    if hasattr(model, "code_matrix_"):
        assert kkt_violation(model, X, y) <= model.tol
    else:
        scores = model.decision_function(X)
        leads = scores[np.arange(len(y)), y] - np.sort(scores)[:, -2]
        assert leads.min() >= 1 - 3 * model.tol


@for_each([{"kernel": "poly", "degree": 7, "gamma": 4000}])
def test_a_huge_polynomial_ends(model):
    assert_solves_or_warns(model, X, y)


@for_each([{"kernel": "sigmoid", "gamma": 0.01, "coef0": coef0, "C": 1e4} for coef0 in (-1, 1)])
def test_an_indefinite_kernel_ends(model):
    assert_solves_or_warns(model, X, y)


@for_each(SOLVERS)
def test_a_huge_c_ends(model):
    assert_solves_or_warns(model.set_params(C=1e12), X, y)


@for_each(SOLVERS)
@pytest.mark.parametrize("C", [1, 1e12])
def test_identical_rows_with_different_labels_end(model, C):
    assert_solves_or_warns(model.set_params(C=C), X[::10].repeat(3, axis=0), np.arange(45) % 3)


@for_each(SOLVERS)
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_the_hard_margin_refuses_inseparable_data(model, fit_intercept):
    model.set_params(C=np.inf, fit_intercept=fit_intercept)
    with pytest.raises(ValueError, match=r"not separable.*finite C"):
        model.fit(np.vstack([X[::5], X[0]]), [*y[::5], 1])
    if model.kernel == "linear":
        with pytest.raises(ValueError, match=r"not separable.*finite C"):
            model.fit(X, y)


@for_each(SOLVERS)
@pytest.mark.parametrize("C", [1e6, np.inf])
def test_a_narrow_margin_is_found(model, C):
    rows = X if model.kernel == "rbf" else np.hstack([X, 0.02 * np.eye(3)[y]])
    model.set_params(C=C, gamma=0.5).fit(rows, y)
    assert_array_equal(model.predict(rows), y)
    if model.duality_gap_.max() > model.tol:
        assert_meets_margins(model, rows, y)


@for_each([*SOLVERS, {"kernel": "poly", "gamma": 1}, {"kernel": "rbf", "gamma": 1}])
def test_features_that_overflow_are_refused(model):
    with pytest.raises(ValueError, match=r"overflows.*Scale the features"):
        model.fit(X * 1e200, y)
    with pytest.raises(ValueError, match=r"overflow.*Scale the features"):
        model.set_params(C=10).fit(X[::5], y[::5]).predict(np.full((1, 4), 1.7e308))


@for_each([{"kernel": "poly", "degree": 500, "gamma": 10}])
def test_a_kernel_that_overflows_is_refused(model):
    with pytest.raises(ValueError, match=r"overflows.*lower gamma or degree"):
        model.fit(X, y)


@for_each(SOLVERS)
@pytest.mark.parametrize("limit", [{"max_iter": 0}, {"max_iter": 2}, {"max_time": 1e-9}], ids=str)
def test_a_limit_gives_a_model_and_a_warning(model, limit):
    rows, labels = blobs(300, 4)
    with pytest.warns(ConvergenceWarning, match=next(iter(limit))) as caught:
        model.set_params(C=100, **limit).fit(rows, labels)
    assert [warning.filename for warning in caught] == [__file__]
    assert_usable(model, rows)
    assert model.n_iter_.max() <= max(1, limit.get("max_iter", 1))


@for_each(SOLVERS)
def test_many_classes_of_one_row_are_solved(model):
    corners, labels = np.eye(20), np.arange(20)
    assert_array_equal(model.fit(corners, labels).predict(corners), labels)
    assert model.duality_gap_.max() < 0.01
