"""Where `n_landmarks` puts its points, and that the rest of the package takes the result."""

import pickle

import numpy as np
import onnxruntime
import pytest
from helpers.convex import objectives
from helpers.data import noisy
from helpers.estimators import ESTIMATORS, assert_same_scores, assert_usable, for_each, raw_scores
from helpers.searching import assert_same_results
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from sklearn.base import clone
from sklearn.datasets import load_digits
from sklearn.kernel_approximation import Nystroem
from sklearn.metrics import log_loss
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

from mlsvm import CrammerSingerSVC, OneVsOneSVC, OneVsRestSVC, PathSearchCV
from mlsvm.export import save_libsvm, to_onnx

X, y = noisy(300, n_classes=3, n_features=5)
with_landmarks = for_each([{"n_landmarks": 20}])
each_kind = for_each([{"n_landmarks": 20}], [OneVsOneSVC, OneVsRestSVC, CrammerSingerSVC])


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_a_landmark_for_every_row_is_the_exact_model(estimator):
    model, exact = estimator(n_landmarks=len(y)).fit(X, y), estimator().fit(X, y)
    assert_array_equal(model.support_, exact.support_)
    assert_array_equal(raw_scores(model, X), raw_scores(exact, X))


def test_landmarks_beat_random_rows():
    X, y = load_digits(return_X_y=True)
    ours = OneVsRestSVC(C=10, gamma=0.001, n_landmarks=20)
    random = make_pipeline(
        Nystroem(gamma=0.001, n_components=20, random_state=0), OneVsRestSVC(C=10, kernel="linear")
    )
    scores = [model.fit(X[::2], y[::2]).score(X[1::2], y[1::2]) for model in (ours, random)]
    assert scores[0] > scores[1] + 0.04


@each_kind
def test_a_rare_class_has_a_landmark(model):
    rare = np.vstack([X, np.full((2, 5), 9.0)]), np.r_[y, 3, 3]
    model.set_params(n_landmarks=4, C=10).fit(*rare)
    assert model.n_support_.tolist() == [1, 1, 1, 1]
    assert model.predict(rare[0][-2:]).tolist() == [3, 3]


@each_kind
def test_fewer_landmarks_than_classes(model):
    assert len(model.set_params(n_landmarks=2).fit(X, y).support_vectors_) == 2
    assert_usable(model, X)


@each_kind
def test_an_outlier_takes_no_landmark_from_its_class(model):
    dirty = X.copy()
    dirty[0] = 1e12
    model.set_params(gamma=0.1, n_landmarks=3)
    assert model.fit(dirty, y).score(X, y) > clone(model).fit(X, y).score(X, y) - 0.05


@each_kind
def test_the_seed_picks_them_and_no_seed_repeats(model):
    first, again, other = (
        clone(model).set_params(random_state=seed).fit(X, y).support_vectors_
        for seed in (None, None, 1)
    )
    assert_array_equal(first, again)
    assert not np.array_equal(first, other)
    assert not hasattr(model.fit(X, y), "support_")


@each_kind
def test_forms_of_the_rows_and_those_of_no_weight_change_nothing(model):
    model.set_params(tol=1e-9, gamma=0.1)
    expected = raw_scores(clone(model).fit(X, y), X)
    assert_same_scores(raw_scores(clone(model).fit(csr_array(X), y), X), expected)
    assert_same_scores(raw_scores(clone(model).fit(X + 1e6, y), X + 1e6), expected)
    model.fit(np.vstack([X, -X]), np.r_[y, y], np.repeat([1, 0], len(y)))
    assert_same_scores(raw_scores(model, X), expected)


@each_kind
def test_custom_kernels_have_training_rows_as_landmarks(model, route):
    def kernel(A, B):
        return rbf_kernel([X[int(a)] for a in A], [X[int(b)] for b in B])

    names = [str(i) for i in range(len(y))]
    model.set_params(tol=1e-7)
    called = clone(model).set_params(kernel=kernel).fit(names, y)
    stored = clone(model).set_params(kernel="precomputed").fit(rbf_kernel(X), y)
    assert called.support_vectors_ == [names[i] for i in called.support_]
    assert_array_equal(called.support_, stored.support_)
    expected = rbf_kernel(X, X[called.support_]) @ called.dual_coef_.T + called.intercept_
    assert_same_scores(raw_scores(called, names), expected, atol=1e-9)
    assert_same_scores(raw_scores(stored, rbf_kernel(X)), expected, atol=2e-3)


@each_kind
def test_probabilities(model, route):
    X, y = noisy(1000, n_classes=3, n_features=5)
    model.set_params(probability=True, n_landmarks=40)
    exact = clone(model).set_params(n_landmarks=None)
    ours, best = (
        log_loss(y[400:], one.fit(X[:400], y[:400]).predict_proba(X[400:]))
        for one in (model, exact)
    )
    assert ours < best + 0.05
    assert_usable(model, X)


def test_multilabel(route):
    Y = np.column_stack([y == 0, X[:, 0] > 0, np.zeros(len(y)), np.ones(len(y))]).astype(int)
    model = OneVsRestSVC(n_landmarks=30, tol=1e-9).fit(X, Y)
    points = model.support_vectors_
    features = np.linalg.solve(
        np.linalg.cholesky(rbf_kernel(points, gamma=model.gamma_)),
        rbf_kernel(points, X, gamma=model.gamma_),
    ).T
    linear = OneVsRestSVC(kernel="linear", tol=1e-9).fit(features, Y)
    assert_same_scores(model.decision_function(X), linear.decision_function(features), atol=2e-3)
    probabilities = model.set_params(probability=True, tol=1e-3).fit(X, Y).predict_proba(X)
    assert np.mean((probabilities > 0.5) == Y) > 0.9


@pytest.mark.parametrize("route", ["mapped", "descent"], indirect=True)
@pytest.mark.parametrize("n_classes", [2, 3])
@each_kind
def test_warm_start(model, n_classes, route):
    labels = y % n_classes
    cold = clone(model.set_params(tol=1e-4)).fit(X, labels)
    model.set_params(warm_start=True).fit(X, labels).fit(X, labels)
    assert model.n_iter_.sum() < cold.n_iter_.sum()
    for change in ({"C": 5}, {"gamma": 0.5}, {"n_landmarks": 9}):
        model.set_params(**change).fit(X, labels)
        cold.set_params(**change).fit(X, labels)
        assert_allclose(objectives(model, X, labels), objectives(cold, X, labels), rtol=1e-4)


@pytest.mark.parametrize("route", ["mapped", "gathering"], indirect=True)
@each_kind
def test_a_search_is_that_of_separate_fits(model, route):
    """So no fold's landmarks know its held-out labels."""
    grid = {"C": [0.5, 4], "n_landmarks": [6, 20]}
    model.set_params(gamma=0.1, tol=1e-9)
    ours, plain = (search(model, grid, cv=2).fit(X, y) for search in (PathSearchCV, GridSearchCV))
    assert_same_results(ours, plain)


@with_landmarks
def test_pickles_and_onnx(model):
    model.fit(X, y)
    assert_array_equal(raw_scores(pickle.loads(pickle.dumps(model)), X), raw_scores(model, X))
    session = onnxruntime.InferenceSession(to_onnx(model).SerializeToString())
    rows = X.astype(np.float32)
    assert_array_equal(session.run(None, {"X": rows})[0], model.predict(rows))


def test_libsvm_refuses_pairs_that_borrow_landmarks(tmp_path):
    model = OneVsOneSVC(n_landmarks=20, break_ties=False).fit(X, y)
    with pytest.raises(ValueError, match="n_landmarks"):
        save_libsvm(model, tmp_path / "model")


@pytest.mark.parametrize(
    "params",
    [{"n_landmarks": bad} for bad in (0, -1, 2.5, True, "auto")]
    + [{"kernel": "linear"}, {"solver": "smo"}],
    ids=repr,
)
def test_what_cannot_be_is_refused_by_name(params):
    with pytest.raises(ValueError, match="n_landmarks"):
        OneVsOneSVC(**{"n_landmarks": 5} | params).fit(X, y)
