"""The kernel reductions against SVC and against the optimality conditions."""

import numpy as np
import pytest
from helpers.data import noisy
from helpers.reference import gram, kkt_violation, machines
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from sklearn.datasets import load_digits, load_iris, load_wine
from sklearn.exceptions import ConvergenceWarning
from sklearn.svm import SVC

from mlsvm import DAGSVC, OneVsOneSVC, OneVsRestSVC

KERNELS = [
    {"kernel": "rbf"},
    {"kernel": "linear"},
    {"kernel": "poly", "degree": 3, "coef0": 1.0},
    {"kernel": "poly", "degree": 2},
    {"kernel": "sigmoid", "gamma": 0.002, "coef0": 0.2},
]
LAPLACIAN = {"kernel": "laplacian"}


@pytest.mark.parametrize("kernel", KERNELS, ids=str)
def test_pairs_match_svc(kernel):
    X, y = noisy()
    weights = np.random.default_rng(0).uniform(0.2, 3, len(y))
    params = {"gamma": 0.05, **kernel, "tol": 1e-7, "class_weight": {0: 2.0, 2: 0.5}}
    ours = OneVsOneSVC(solver="smo", break_ties=False, **params).fit(X, y, weights)
    theirs = SVC(decision_function_shape="ovo", **params).fit(X, y, weights)
    assert_allclose(ours.binary_scores(X), theirs.decision_function(X), atol=2e-3)
    assert_array_equal(ours.predict(X), theirs.predict(X))
    assert_array_equal(ours.support_, theirs.support_)
    assert_array_equal(ours.n_support_, theirs.n_support_)


def test_default_settings_match_svc():
    X, y = load_digits(return_X_y=True)
    ours, theirs = OneVsOneSVC().fit(X, y), SVC(decision_function_shape="ovo").fit(X, y)
    assert ours.gamma_ == pytest.approx(1 / (X.shape[1] * X.var()), rel=1e-12)
    assert_allclose(ours.binary_scores(X), theirs.decision_function(X), atol=3e-3)


def test_one_vs_rest_matches_an_svc_for_each_class():
    X, y = noisy()
    ours = OneVsRestSVC(tol=1e-6).fit(X, y)
    theirs = [SVC(tol=1e-6).fit(X, y == label).decision_function(X) for label in range(4)]
    assert_allclose(ours.decision_function(X), np.transpose(theirs), atol=1e-4)


@pytest.mark.parametrize("estimator", [OneVsOneSVC, OneVsRestSVC, DAGSVC])
def test_two_classes_match_svc(estimator):
    X, y = noisy(n_classes=2)
    ours, theirs = estimator(tol=1e-6).fit(X, y), SVC(tol=1e-6).fit(X, y)
    assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=1e-4)
    assert_array_equal(ours.code_matrix_, [[-1], [1]])


def test_precomputed_and_callable_kernels_match_the_built_in_one():
    X, y = noisy()
    built_in = OneVsOneSVC(tol=1e-9, **LAPLACIAN).fit(X[:400], y[:400])
    assert built_in.gamma_ == pytest.approx(1 / (X.shape[1] * X[:400].std()))
    K = gram(built_in, X, X[:400])
    precomputed = OneVsOneSVC(tol=1e-9, kernel="precomputed").fit(K[:400], y[:400])
    called = OneVsOneSVC(tol=1e-9, kernel=lambda A, B: gram(built_in, A, B)).fit(X[:400], y[:400])
    theirs = SVC(tol=1e-9, kernel="precomputed", decision_function_shape="ovo")
    expected = built_in.binary_scores(X)
    assert_allclose(theirs.fit(K[:400], y[:400]).decision_function(K), expected, atol=1e-5)
    assert_allclose(precomputed.binary_scores(K), expected, atol=1e-7)
    assert_allclose(called.binary_scores(X), expected, atol=1e-7)
    assert_array_equal(precomputed.predict(K), built_in.predict(X))
    assert_array_equal(called.predict(X), built_in.predict(X))
    assert precomputed.support_vectors_.size == 0


def test_callable_kernel_takes_any_objects():
    def shared_letters(A, B):
        return [[len(set(a) & set(b)) for b in B] for a in A]

    words = ["abc", "abd", "bad", "xyz", "wxy", "zyx", "mno", "nop", "mop"]
    model = OneVsOneSVC(kernel=shared_letters).fit(words, list("aaaxxxmmm"))
    assert model.predict(["cab", "wyz", "pom"]).tolist() == ["a", "x", "m"]


@pytest.mark.parametrize("kernel", [*KERNELS, LAPLACIAN], ids=str)
@pytest.mark.parametrize("loss", ["hinge", "squared_hinge"])
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_kkt_conditions_hold(kernel, loss, fit_intercept):
    X, y = noisy()
    weights = np.random.default_rng(0).integers(0, 4, len(y))
    for estimator in (OneVsOneSVC, OneVsRestSVC):
        model = estimator(loss=loss, fit_intercept=fit_intercept, solver="smo", C=0.1, **kernel)
        assert kkt_violation(model.fit(X, y, weights), X, y, weights) <= model.tol
        assert fit_intercept or not model.intercept_.any()


@pytest.mark.parametrize("C", [1e-4, 100, 1e4, 1e7])
@pytest.mark.parametrize("params", [{"gamma": 0.1}, {"kernel": "linear", "solver": "smo"}], ids=str)
def test_kkt_conditions_hold_at_extreme_costs(C, params):
    X, y = noisy(n_features=4, n_classes=3, flip=0.02)
    assert kkt_violation(OneVsOneSVC(C=C, **params).fit(X, y), X, y) <= 1e-3


@pytest.mark.parametrize("tol", [0.1, 1e-4, 1e-6, 1e-10])
def test_kkt_conditions_hold_to_any_tol(tol):
    X, y = noisy()
    assert kkt_violation(OneVsRestSVC(C=10, tol=tol).fit(X, y), X, y) <= tol


def test_tol_below_rounding_error_stops_there_without_a_warning():
    X, y = noisy()
    assert kkt_violation(OneVsRestSVC(tol=1e-300).fit(X, y), X, y) <= 1e-11


def test_unscaled_data_converges():
    X, y = load_wine(return_X_y=True)
    for params in ({"kernel": "linear", "solver": "smo"}, {"kernel": "poly", "C": 1e4}):
        assert kkt_violation(OneVsOneSVC(**params).fit(X, y), X, y) <= 1e-3


@pytest.mark.parametrize("gamma", [0.3, 30], ids=["few free vectors", "nearly all free"])
@pytest.mark.parametrize("cache_size", [0.001, 1024])
def test_large_problems_are_exact_through_shrinking_and_full_working_sets(gamma, cache_size):
    X, y = noisy(5000, n_classes=3, n_features=3, flip=0.05)
    model = OneVsRestSVC(C=30, gamma=gamma, cache_size=cache_size).fit(X, y)
    assert kkt_violation(model, X, y) <= model.tol


def test_textbook_hard_margin():
    model = OneVsOneSVC(kernel="linear", C=np.inf).fit([[1, 1], [2, 0], [2, 3]], [0, 0, 1])
    assert_allclose(model.coef_, [[0.4, 0.8]], atol=1e-6)
    assert_allclose(model.intercept_, [-2.2], atol=1e-6)
    assert_allclose(model.margin_, [np.sqrt(5)], atol=1e-6)


def test_hard_margin_separates_or_refuses():
    X, y = load_iris(return_X_y=True)
    model = OneVsOneSVC(C=np.inf).fit(X, y)
    assert kkt_violation(model, X, y) <= model.tol
    assert model.score(X, y) == 1
    assert model.duality_gap_.max() < 5e-3
    with pytest.raises(ValueError, match="not separable"):
        OneVsOneSVC(C=np.inf, kernel="linear", solver="smo").fit(X, y)
    with pytest.raises(ValueError, match="not separable"):
        OneVsOneSVC(C=np.inf).fit([[0], [0], [1]], [0, 1, 1])


def test_intercept_is_the_midpoint_when_every_multiplier_is_at_a_bound():
    X, y = load_iris(return_X_y=True)
    ours, theirs = OneVsOneSVC(C=0.003).fit(X, y), SVC(C=0.003).fit(X, y)
    assert_allclose(np.abs(ours.dual_coef_.data), 0.003)
    assert_allclose(ours.intercept_, theirs.intercept_, atol=1e-6)


@pytest.mark.parametrize("loss", ["hinge", "squared_hinge"])
def test_reported_gap_and_margin_are_those_of_the_model(loss):
    X, y = noisy()
    model = OneVsOneSVC(loss=loss, tol=0.05).fit(X, y)
    for m, machine in enumerate(machines(model, X, y)):
        squared_norm = (machine.signs * machine.alpha) @ (machine.scores - model.intercept_[m])
        primal, dual = squared_norm / 2 + machine.loss(), machine.gain() - squared_norm / 2
        assert model.duality_gap_[m] == pytest.approx(1 - dual / primal, abs=1e-5)
        assert model.margin_[m] == pytest.approx(2 / np.sqrt(squared_norm), rel=1e-5)


@pytest.mark.parametrize("estimator", [OneVsOneSVC, OneVsRestSVC])
@pytest.mark.parametrize("kernel", ["rbf", "laplacian", "poly"])
def test_results_ignore_threads_cache_and_storage(estimator, kernel):
    X, y = load_digits(return_X_y=True)
    X, y = X[y < 4], y[y < 4]
    expected = estimator(kernel=kernel, tol=1e-9).fit(X, y).binary_scores(X)
    for params, data in [
        ({"n_jobs": 1}, X),
        ({"n_jobs": 5}, X),
        ({"cache_size": 0.001}, X),
        ({"cache_size": 1.6, "n_jobs": 2}, X),
        ({}, X.astype(np.float32)),
        ({}, csr_array(X)),
        ({}, csr_array(X.astype(np.float32))),
    ]:
        model = estimator(kernel=kernel, tol=1e-4, **params).fit(data, y)
        assert kkt_violation(model, X, y) <= model.tol
        assert_allclose(model.binary_scores(data), expected, atol=5e-4)


def test_threads_give_the_same_model_on_every_run():
    X, y = noisy(1500)
    for estimator in (OneVsOneSVC, OneVsRestSVC):
        first, *others = (estimator(n_jobs=3).fit(X, y) for _ in range(4))
        for other in others:
            assert_array_equal(other.dual_coef_.toarray(), first.dual_coef_.toarray())


def test_unbounded_dual_of_an_indefinite_kernel_ends_with_a_warning():
    X, y = noisy()
    model = OneVsOneSVC(kernel="sigmoid", coef0=-1, loss="squared_hinge", fit_intercept=False)
    with pytest.warns(ConvergenceWarning, match="not convex"):
        assert np.isfinite(model.fit(X, y).decision_function(X)).all()


@pytest.mark.parametrize("cache_size", [1024, 2])
@pytest.mark.parametrize("params", [{}, {"tol": 1e-8}, {"loss": "squared_hinge"}], ids=str)
def test_pairs_that_share_rows_of_a_costly_kernel_are_exact(params, cache_size):
    X, y = noisy(900, n_features=300, n_classes=5)
    model = OneVsOneSVC(C=3, cache_size=cache_size, **params).fit(X, y)
    assert kkt_violation(model, X, y) <= model.tol


@pytest.mark.parametrize("kernel", ["rbf", "laplacian"])
@pytest.mark.parametrize("estimator", [OneVsOneSVC, OneVsRestSVC])
def test_few_rows_with_many_features_are_exact(estimator, kernel):
    X, y = noisy(300, n_features=1100)
    assert kkt_violation(estimator(kernel=kernel).fit(X, y), X, y) <= 1e-3


def test_wide_pairs_give_the_same_model_when_few_may_be_trained_at_once():
    """Eight threads would pack several copies of these rows, so some help the others instead."""
    X, y = noisy(6000, n_features=1500, n_classes=5, flip=0)
    X[:, :5] += 40 * np.eye(5)[y]
    one, eight = (OneVsOneSVC(cache_size=20, n_jobs=n_jobs).fit(X, y) for n_jobs in (1, 8))
    assert_allclose(eight.binary_scores(X[:200]), one.binary_scores(X[:200]), atol=5e-3)
