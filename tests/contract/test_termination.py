"""Every fit ends: with the optimum, or with a warning or an error that names the remedy."""

import re
import warnings

import numpy as np
import pytest
from helpers.data import blobs, clouds
from helpers.estimators import JOINT, LINEAR_METHODS, SOLVERS, assert_usable, for_each
from helpers.isolation import run_code
from helpers.oracle import audit
from helpers.reference import kkt_violation, stops_on_gap
from numpy.testing import assert_array_equal
from scipy.sparse import csr_array
from sklearn.base import clone
from sklearn.datasets import load_iris
from sklearn.exceptions import ConvergenceWarning

from mlsvm import CrammerSingerSVC, OneVsRestSVC

X, y = load_iris(return_X_y=True)


def assert_ends(model, X, y, may_stall=False):
    """Return whether the fit stalled, with a warning. If not, it must be at the optimum."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model.fit(X, y)
    assert np.isfinite(model.decision_function(X)).all()
    for warning in caught:
        assert warning.category is ConvergenceWarning
        assert re.search("could not reach tol.*(Lower C|Scale the features)", str(warning.message))
        assert may_stall
    if not caught:
        _, figures = audit(model, X, y, optimal=False)
        assert abs(figures.gap) <= model.tol or figures.violation <= model.tol
        if model.duality_gap_.max() > 0.01:
            assert_meets_margins(model, X, y)
    return bool(caught)


def assert_ends_at_a_huge_c(model, X, y, may_stall):
    """The optimum for a small C is feasible, so a solver that tries must get well beyond it."""
    easy = clone(model).set_params(C=1)
    assert not assert_ends(easy, X, y)
    if assert_ends(model.set_params(C=1e12), X, y, may_stall):
        reached, at_hand = (audit(one, X, y, optimal=False)[1].dual for one in (model, easy))
        assert reached > 100 * at_hand
        assert model.n_iter_.max() > 100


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
    assert_ends(model, X, y, may_stall=type(model) in JOINT)
    assert model.score(X, y) > 0.95


@for_each([{"kernel": "sigmoid", "gamma": 0.01, "coef0": coef0, "C": 1e4} for coef0 in (-1, 1)])
def test_an_indefinite_kernel_ends(model):
    assert_ends(model, X, y)


@for_each(SOLVERS)
def test_a_huge_c_ends(model):
    assert_ends_at_a_huge_c(model, X, y, may_stall=model.solver in ("smo", "dca"))


@for_each(SOLVERS)
def test_identical_rows_with_different_labels_end(model):
    has_newton = stops_on_gap(model) and model.solver != "dca"
    rows, labels = X[::10].repeat(3, axis=0), np.arange(45) % 3
    assert_ends_at_a_huge_c(model, rows, labels, may_stall=not has_newton)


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
def test_features_beyond_the_limit_are_refused(model):
    with pytest.raises(ValueError, match=r"overflows.*Scale the features"):
        model.fit(X * 1e200, y)
    with pytest.raises(ValueError, match=r"overflow.*Scale the features"):
        model.set_params(C=10).fit(X[::5], y[::5]).predict(np.full((1, 4), 1.7e308))


@for_each(
    [
        {"kernel": "linear", "solver": "smo"},
        {"kernel": "poly", "gamma": 1},
        {"kernel": "sigmoid", "gamma": 1e20},
    ]
)
@pytest.mark.parametrize("store", [np.array, csr_array])
def test_a_kernel_refuses_valid_features_on_which_it_overflows(model, store):
    with pytest.raises(ValueError, match=rf"{model.kernel} kernel overflows.*Scale the features"):
        model.fit(store(X * 1e149), y)


@for_each([{"kernel": "poly", "gamma": 1}])
def test_a_prediction_refuses_valid_features_on_which_the_kernel_overflows(model):
    model.fit(X[::5], y[::5])
    for method in (model.predict, model.decision_function):
        with pytest.raises(ValueError, match=r"poly kernel overflows.*Scale the features"):
            method(X * 1e149)


@pytest.mark.parametrize("solver", ["auto", *LINEAR_METHODS])
@pytest.mark.parametrize(
    ("estimator", "row"),
    [(OneVsRestSVC, 0), (CrammerSingerSVC, 0), (OneVsRestSVC, 4)],  # a sample would miss row 4
)
def test_a_linear_solver_refuses_valid_entries_whose_sum_overflows(estimator, row, solver):
    """No valid value overflows when it is squared, but the repeats of a sparse entry add up."""
    (rows, labels), n_repeats = clouds(3000), 30_000
    rows = csr_array(rows)
    start = rows.indptr[row]
    values = np.insert(rows.data, start, np.full(n_repeats, 1e150))
    columns = np.insert(rows.indices, start, np.zeros(n_repeats))
    starts = rows.indptr + n_repeats * (rows.indptr > start)
    with pytest.raises(ValueError, match=r"linear kernel overflows.*Scale the features"):
        estimator(kernel="linear", solver=solver).fit(csr_array((values, columns, starts)), labels)


ON_THE_LARGEST_VALID_FEATURES = """
    import faulthandler, itertools
    import numpy as np
    from sklearn.datasets import load_iris
    from mlsvm import CrammerSingerSVC, OneVsRestSVC

    faulthandler.dump_traceback_later(30, exit=True)  # ends a hang, which may ignore every limit
    X, y = (array[::5] for array in load_iris(return_X_y=True))
    estimators, solvers = [OneVsRestSVC, CrammerSingerSVC], ["dca", "newton"]
    for estimator, solver, C in itertools.product(estimators, solvers, [1, 1e10]):
        try:
            model = estimator(kernel="linear", solver=solver, C=C).fit(X * 1e149, y)
        except ValueError as error:
            print("linear kernel overflows" in str(error))
        else:
            print(np.isfinite(model.decision_function(X * 1e149)).all())
"""


def test_a_linear_solver_ends_on_the_largest_valid_features():
    assert run_code(ON_THE_LARGEST_VALID_FEATURES).split() == ["True"] * 8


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


@for_each([{"C": 1}, {"C": 10}], JOINT)
def test_a_few_nearly_orthogonal_rows_are_solved_in_a_few_sweeps(model):
    """The intercept and the rows can chase each other."""
    for n_rows in (12, 16, 20):
        for rows in (np.eye(n_rows), np.random.default_rng(1).normal(size=(n_rows, 200))):
            for n_classes in (2, 3):
                model.fit(rows, np.arange(n_rows) % n_classes)
                assert model.n_iter_.max() < 100 * n_rows
                assert model.duality_gap_.max() < 0.02
