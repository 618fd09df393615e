"""A warm start saves steps, and never changes the optimum."""

import pickle

import numpy as np
import pytest
from helpers.data import overlapping_classes
from helpers.estimators import ESTIMATORS, raw_scores
from helpers.searching import TIGHT
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from sklearn.base import clone
from sklearn.metrics.pairwise import rbf_kernel

from mlsvm import ECOCSVC, OneVsOneSVC, OneVsRestSVC, WestonWatkinsSVC

X, y = overlapping_classes()
WEIGHTS = np.random.default_rng(0).choice([0, 0.5, 1, 3], len(y))

every_estimator = pytest.mark.parametrize("estimator", ESTIMATORS)
both_kernels = pytest.mark.parametrize("kernel", ["rbf", "linear"])


def assert_refit_matches_cold(model, X, y, sample_weight=None):
    """Fit the model again, and return a cold fit that agrees with it."""
    model.fit(X, y, sample_weight)
    cold = clone(model).fit(X, y, sample_weight)
    assert_array_equal(model.classes_, cold.classes_)
    assert_allclose(raw_scores(model, X), raw_scores(cold, X), atol=2e-3)
    return cold


@every_estimator
@both_kernels
@pytest.mark.parametrize("n_classes", [2, 3])
def test_changes_of_parameters(estimator, kernel, n_classes):
    X, y = overlapping_classes(n_classes=n_classes)
    model = estimator(kernel=kernel, tol=TIGHT, warm_start=True).fit(X, y)
    changes = [
        {"C": 10},
        {"C": 1e-3},  # where the intercept is a convention
        {"C": 1, "gamma": 1},
        {"class_weight": "balanced"},
        {"fit_intercept": False},
        {"fit_intercept": True},
        {"kernel": "poly", "gamma": 0.1},
    ]
    for change in changes:
        assert_refit_matches_cold(model.set_params(**change), X, y)


@every_estimator
@both_kernels
def test_changes_of_weights(estimator, kernel):
    model = estimator(kernel=kernel, tol=TIGHT, warm_start=True).fit(X, y)
    for weights in (WEIGHTS, WEIGHTS[::-1], 1.0 * (y != 1), None):
        assert_refit_matches_cold(model, X, y, weights)


@every_estimator
@both_kernels
def test_same_rows_with_other_labels(estimator, kernel):
    model = estimator(kernel=kernel, tol=TIGHT, warm_start=True).fit(X, y)
    for labels in ((y + 1) % 3, y[::-1]):
        assert_refit_matches_cold(model, X, labels)


@every_estimator
def test_other_rows_or_classes_start_cold(estimator):
    others = [(X[::-1], y[::-1]), (X[:60], y[:60]), (X[:, :3], y), (X, y.clip(max=1))]
    others += [(X, y.astype(str)), (csr_array(X), y)]
    for data in others:
        model = estimator(warm_start=True).fit(X, y)
        cold = assert_refit_matches_cold(model, *data)
        assert_array_equal(model.n_iter_, cold.n_iter_)


@every_estimator
@pytest.mark.parametrize("container", [np.asarray, csr_array])
def test_steps_are_saved(estimator, container):
    X, y = overlapping_classes(300)
    model = estimator(warm_start=True).fit(container(X), y)
    model = pickle.loads(pickle.dumps(model)).set_params(C=1.001).fit(container(X), y)
    assert model.n_iter_.sum() < 0.7 * clone(model).fit(container(X), y).n_iter_.sum()


@every_estimator
@pytest.mark.parametrize("n_classes", [2, 4])
def test_appended_rows_start_warm(estimator, n_classes):
    X, y = overlapping_classes(404, n_classes)
    model = estimator(gamma=0.1, warm_start=True).fit(X[:400], y[:400]).fit(X, y)
    assert model.n_iter_.sum() < 0.7 * clone(model).fit(X, y).n_iter_.sum()


@every_estimator
@both_kernels
@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("new_class", [-1, 1, 9])
def test_appended_classes_reach_the_same_optimum(estimator, kernel, n_classes, new_class):
    X, y = overlapping_classes(n_classes=n_classes)
    model = estimator(kernel=kernel, tol=TIGHT, warm_start=True).fit(X, 2 * y)
    assert_refit_matches_cold(model, np.vstack([X, X[:9] + 2]), np.r_[2 * y, [new_class] * 9])


@pytest.mark.parametrize("estimator", [OneVsOneSVC, OneVsRestSVC, ECOCSVC, WestonWatkinsSVC])
@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("new_class", [-1, 1, 9])
def test_an_appended_class_saves_steps(estimator, n_classes, new_class):
    X, y = overlapping_classes(400, n_classes)
    rows, labels = np.vstack([X, X[:3] + 9]), np.r_[2 * y, [new_class] * 3]
    model = estimator(gamma=0.1, warm_start=True).fit(X, 2 * y).fit(rows, labels)
    assert model.n_iter_.sum() < 0.9 * clone(model).fit(rows, labels).n_iter_.sum()


@every_estimator
def test_off_by_default(estimator):
    model = estimator().fit(X, y)
    steps = model.n_iter_
    assert_array_equal(model.fit(X, y).n_iter_, steps)


@every_estimator
def test_another_precomputed_kernel(estimator):
    model = estimator(kernel="precomputed", tol=TIGHT, warm_start=True).fit(rbf_kernel(X), y)
    assert_refit_matches_cold(model, rbf_kernel(X[::-1]), y)


@every_estimator
def test_to_the_hard_margin_and_back(estimator):
    model = estimator(gamma=1, tol=TIGHT, warm_start=True).fit(X, y)
    for C in (np.inf, 0.5):
        assert_refit_matches_cold(model.set_params(C=C), X, y)


@both_kernels
def test_change_of_loss_or_code(kernel):
    X, y = overlapping_classes(n_classes=5)
    model = ECOCSVC(kernel=kernel, code="sparse", n_machines=12, tol=TIGHT, warm_start=True)
    model.fit(X, y)
    for change in ({"loss": "squared_hinge"}, {"loss": "hinge"}, {"random_state": 1}):
        assert_refit_matches_cold(model.set_params(**change), X, y)


@both_kernels
def test_multilabel(kernel):
    indicator = np.c_[y == 0, y < 2, X[:, 0] > 0]
    model = OneVsRestSVC(kernel=kernel, tol=TIGHT, warm_start=True).fit(X, y)
    for labels in (indicator, ~indicator, y):
        assert_refit_matches_cold(model, X, labels)


def test_probabilities():
    model = OneVsOneSVC(probability=True, tol=TIGHT, warm_start=True).fit(X, y)
    cold = assert_refit_matches_cold(model.set_params(C=5), X, y)
    assert_allclose(model.predict_proba(X), cold.predict_proba(X), atol=1e-5)
