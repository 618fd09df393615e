"""The reductions on the linear solvers, against CVXPY, SVC and the gap recomputed in NumPy."""

import cvxpy as cp
import numpy as np
import pytest
from helpers.data import categories, clouds, documents
from helpers.estimators import LINEAR_METHODS
from helpers.reference import dense, machines
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import datasets
from sklearn.exceptions import ConvergenceWarning
from sklearn.svm import SVC

from mlsvm import OneVsOneSVC, OneVsRestSVC

LOSSES = ["hinge", "squared_hinge"]
IRIS = datasets.load_iris(return_X_y=True)


def true_gaps(model, X, y, sample_weight=None):
    """Assert that the dual is feasible and yields `coef_`, and return each machine's gap."""
    coef = dense(model.coef_)
    origin = dense(X).mean(axis=0) * model.fit_intercept
    dual_weights = model.dual_coef_ @ (dense(model.support_vectors_) - origin)
    assert_allclose(dual_weights, coef, atol=1e-6 * np.abs(coef).max() + 1e-8)
    scores = X @ coef.T + model.intercept_
    gaps = []
    for m, machine in enumerate(machines(model, X, y, sample_weight, scores)):
        alpha = machine.alpha
        assert np.all((alpha >= 0) & (alpha <= machine.upper * (1 + 1e-15)))
        assert not model.fit_intercept or abs(machine.signs @ alpha) <= 1e-12 * alpha.sum()
        primal, dual = coef[m] @ coef[m] / 2, machine.gain() - dual_weights[m] @ dual_weights[m] / 2
        if np.isinf(model.C):
            primal /= (1 - machine.errors.max(initial=0)) ** 2
        else:
            primal += machine.loss()
        gaps.append(1 - dual / primal)
    return np.array(gaps)


def assert_one_model(model):
    coef = dense(model.coef_)
    dual_weights = dense(model.dual_coef_ @ model.support_vectors_)
    assert_allclose(dual_weights, coef, atol=1e-7 * np.abs(coef).max())


def assert_solved(model, X, y, sample_weight=None):
    gaps = true_gaps(model.fit(X, y, sample_weight), X, y, sample_weight)
    assert gaps.max() <= model.tol
    assert_allclose(model.duality_gap_, gaps, atol=1e-7)


@pytest.mark.parametrize("solver", [*LINEAR_METHODS, "smo"])
@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("loss", LOSSES)
def test_weights_match_a_general_convex_solver(loss, fit_intercept, solver):
    X, y = clouds(n_classes=2)
    costs = np.random.default_rng(1).uniform(0.2, 3, len(y))
    w, b = cp.Variable(X.shape[1]), cp.Variable()
    errors = cp.pos(1 - cp.multiply(2 * y - 1, X @ w + b))
    objective = cp.sum_squares(w) / 2 + costs @ (errors if loss == "hinge" else errors**2)
    cp.Problem(cp.Minimize(objective), [] if fit_intercept else [b == 0]).solve(cp.CLARABEL)

    model = OneVsRestSVC(
        kernel="linear", loss=loss, fit_intercept=fit_intercept, solver=solver, tol=1e-8
    ).fit(X, y, costs)
    assert_allclose(model.coef_[0], w.value, atol=1e-4)
    assert_allclose(model.intercept_[0], b.value, atol=1e-4)


@pytest.mark.parametrize("solver", [*LINEAR_METHODS, "auto"])
@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("name", ["wine", "digits", "breast_cancer"])
def test_defaults_converge_on_unscaled_data(name, loss, solver):
    X, y = getattr(datasets, f"load_{name}")(return_X_y=True)
    assert_solved(OneVsRestSVC(kernel="linear", loss=loss, solver=solver), X, y)


@pytest.mark.parametrize("solver", LINEAR_METHODS)
@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("estimator", [OneVsOneSVC, OneVsRestSVC])
@pytest.mark.parametrize(
    "data", [documents(600, 1500), clouds(3000, 20, 4, 0.5)], ids=["text", "long"]
)
def test_gap_holds_with_weights_and_absent_rows(data, estimator, loss, solver):
    X, y = data
    weights = np.random.default_rng(0).integers(3, size=len(y)).astype(float)
    assert_solved(estimator(kernel="linear", loss=loss, solver=solver), X, y, weights)


@pytest.mark.parametrize("C", [1e-4, 1, 1e3])
@pytest.mark.parametrize("solver", [*LINEAR_METHODS, "auto"])
def test_small_problems_are_as_exact_as_svc(solver, C):
    # At the smallest C every multiplier is at a bound, so this checks the intercept's midpoint.
    X, y = clouds()
    model = OneVsOneSVC(kernel="linear", C=C, solver=solver).fit(X, y)
    peer = SVC(kernel="linear", C=C, tol=1e-9, decision_function_shape="ovo").fit(X, y)
    assert_allclose(model.binary_scores(X), peer.decision_function(X), rtol=2e-3, atol=2e-3)


@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("solver", LINEAR_METHODS)
def test_shifting_all_rows_changes_only_the_intercept(solver, storage):
    X, y = clouds()
    shift = np.array([1e7, -3e5, 0, 12, 1e3])
    near = OneVsRestSVC(kernel="linear", solver=solver, tol=1e-6).fit(X, y)
    far = OneVsRestSVC(kernel="linear", solver=solver, tol=1e-6).fit(storage(X + shift), y)
    assert_allclose(far.coef_, near.coef_, atol=1e-5)
    assert_allclose(far.intercept_ + far.coef_ @ shift, near.intercept_, atol=1e-5)


@pytest.mark.parametrize("solver", LINEAR_METHODS)
@pytest.mark.parametrize("scale", [1e-9, 1, 1e9])
def test_hard_margin_of_the_textbook_case(scale, solver):
    X = scale * np.array([[1.0, 1], [2, 0], [2, 3]])
    model = OneVsOneSVC(kernel="linear", C=np.inf, solver=solver).fit(X, [0, 0, 1])
    assert_allclose(scale * model.coef_, [[0.4, 0.8]], atol=1e-6)
    assert_allclose(model.intercept_, [-2.2], atol=1e-6)


@pytest.mark.parametrize("solver", ["auto", "newton"])
def test_hard_margin_is_found_when_thin_and_refused_when_absent(solver):
    model = OneVsRestSVC(kernel="linear", C=np.inf, solver=solver)
    X, y = datasets.load_breast_cancer(return_X_y=True)
    assert model.fit(X, y).score(X, y) == 1
    assert model.duality_gap_.max() <= model.tol
    X, y = documents(300, 3500, 2)
    for data in [IRIS, (sparse.vstack([X, X[:1]]), np.r_[y, 1 - y[0]])]:
        with pytest.raises(ValueError, match="not separable"):
            model.fit(*data)


@pytest.mark.parametrize("solver", ["auto", "newton"])
@pytest.mark.parametrize("loss", LOSSES)
def test_huge_cost_is_solved(loss, solver):
    model = OneVsOneSVC(kernel="linear", C=1e12, loss=loss, solver=solver).fit(*IRIS)
    hard = OneVsOneSVC(kernel="linear", C=np.inf).fit(IRIS[0][:100], IRIS[1][:100])
    assert model.duality_gap_.max() <= model.tol
    assert_allclose(model.coef_[0], -hard.coef_[0], atol=1e-3)
    assert model.score(*IRIS) > 0.98


def test_ascent_stays_ascent_where_only_newton_would_finish():
    with pytest.warns(ConvergenceWarning, match="leave solver at 'auto'"):
        model = OneVsOneSVC(kernel="linear", C=1e12, solver="dca").fit(*IRIS)
    assert model.n_iter_.max() > 1000
    assert model.score(*IRIS) > 0.9


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("solver", LINEAR_METHODS)
@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("n_zero_rows", [30, 120])
def test_all_zero_rows(n_zero_rows, storage, solver, fit_intercept):
    X, y = clouds()
    X[:n_zero_rows] = 0
    model = OneVsRestSVC(kernel="linear", solver=solver, fit_intercept=fit_intercept)
    assert_solved(model, storage(X), y)


@pytest.mark.parametrize("estimator", [OneVsOneSVC, OneVsRestSVC])
def test_storage_and_threads_do_not_matter(estimator):
    X, y = documents(500, 300, 12)
    X = X.astype(np.float32)
    wide = X.astype(np.float64)
    wide.indices, wide.indptr = wide.indices.astype(np.int64), wide.indptr.astype(np.int64)
    first = estimator(kernel="linear", tol=1e-8, n_jobs=1).fit(X, y)
    assert sparse.issparse(first.coef_) == (estimator is OneVsOneSVC)
    threaded = estimator(kernel="linear", tol=1e-8, n_jobs=3).fit(wide, y)
    assert_array_equal(dense(threaded.coef_), dense(first.coef_))
    filled = estimator(kernel="linear", tol=1e-8, solver="dca").fit(X.toarray(), y)
    assert_allclose(filled.coef_, dense(first.coef_), atol=1e-3)


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("solver", ["auto", *LINEAR_METHODS])
@pytest.mark.parametrize("n_levels", [30, 300])
def test_one_hot_rows(n_levels, solver, loss):
    X, y = categories(3000, n_levels)
    assert_solved(OneVsRestSVC(kernel="linear", loss=loss, solver=solver, C=3), X, y)


@pytest.mark.parametrize("estimator", [OneVsOneSVC, OneVsRestSVC])
def test_empty_columns_get_no_weight_and_change_no_other(estimator):
    X, y = documents(300, 200, 3)
    X = sparse.hstack([X, 5 + y[:, None] % 2], format="csr")  # a full column, to be centred
    spread = sparse.csr_array((X.data, 7 * X.indices + 3, X.indptr), (len(y), 7 * X.shape[1]))
    expected, model = (estimator(kernel="linear", tol=1e-8).fit(A, y) for A in (X, spread))
    coef = np.zeros(model.coef_.shape)
    coef[:, 3::7] = dense(expected.coef_)
    assert_allclose(dense(model.coef_), coef, atol=1e-5)
    assert_allclose(model.binary_scores(spread), expected.binary_scores(X), atol=1e-5)


@pytest.mark.parametrize("solver", LINEAR_METHODS)
def test_threads_within_one_machine_do_not_matter(solver):
    X, y = clouds(20_000, 40, 2, 0.1)
    one, three = (OneVsOneSVC(kernel="linear", solver=solver, n_jobs=n).fit(X, y) for n in (1, 3))
    assert_array_equal(one.coef_, three.coef_)


@pytest.mark.parametrize("solver", LINEAR_METHODS)
@pytest.mark.parametrize("data", [documents(), clouds(3000, 20)], ids=["text", "long"])
def test_limits_leave_a_usable_model(data, solver):
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        model = OneVsRestSVC(kernel="linear", solver=solver, max_iter=3).fit(*data)
    assert_array_equal(model.n_iter_, 3)
    assert model.score(*data) > 0.6
    assert_one_model(model)
    with pytest.warns(ConvergenceWarning, match="max_time"):
        model.set_params(max_iter=-1, max_time=1e-9).fit(*data)
    assert_one_model(model)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("max_iter", [2, 5, 20])
@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize(
    "data", [datasets.load_wine(return_X_y=True), documents(300, 1500, 3)], ids=["unscaled", "text"]
)
def test_stopped_newton_reports_one_good_model_and_an_honest_gap(data, fit_intercept, max_iter):
    X, y = data
    model = OneVsOneSVC(kernel="linear", solver="newton", fit_intercept=fit_intercept)

    def objectives():
        errors = np.maximum(1 - model.code_matrix_[y] * model.binary_scores(X), 0)
        losses = errors.sum(axis=0, where=model.code_matrix_[y] != 0)
        return (dense(model.coef_) ** 2).sum(axis=1) / 2 + losses

    model.fit(X, y)
    best = objectives()
    model.set_params(max_iter=max_iter).fit(X, y)
    assert_one_model(model)
    assert model.score(X, y) > 0.85
    assert np.all(1 - best / objectives() <= model.duality_gap_ + 1e-9)
    assert model.duality_gap_.max() <= 1


@pytest.mark.parametrize("solver", LINEAR_METHODS)
@pytest.mark.parametrize(
    "data", [documents(600, 1500), clouds(3000, 20, 3, 0.5)], ids=["text", "long"]
)
def test_warm_start_saves_passes(data, solver):
    model = OneVsRestSVC(kernel="linear", solver=solver, warm_start=True)
    n_cold = model.fit(*data).n_iter_.sum()
    assert model.fit(*data).n_iter_.sum() < n_cold / 2
    for C in (4, 0.1):
        assert_solved(model.set_params(C=C), *data)


@pytest.mark.parametrize("C", [100, 1e12])
def test_auto_holds_the_gap_where_smo_would_not(C):
    X, y = clouds(40, 200)
    model = OneVsOneSVC(kernel="linear", C=C, solver="smo")
    assert true_gaps(model.fit(X, y), X, y).max() > model.tol
    assert true_gaps(model.set_params(solver="auto").fit(X, y), X, y).max() <= model.tol


def test_tolerance_below_rounding_ends_quietly():
    model = OneVsRestSVC(kernel="linear", tol=1e-300).fit(*datasets.load_wine(return_X_y=True))
    assert model.duality_gap_.max() < 1e-9
