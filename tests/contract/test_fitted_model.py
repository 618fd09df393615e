"""A fitted model is one whole, which neither an edit nor another thread's refit can mix."""

import copy
import pickle

import numpy as np
import pytest
from helpers.data import blobs
from helpers.estimators import KERNELS, METHODS, for_each
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array, issparse
from sklearn.base import clone
from sklearn.ensemble import BaggingClassifier, StackingClassifier

from mlsvm import OneVsOneSVC
from mlsvm._estimators import predictor

X, y = blobs(60, 3)


@for_each(KERNELS)
def test_a_prediction_that_a_refit_overtakes_is_the_old_model_s(model, monkeypatch):
    if hasattr(model, "probability"):
        model.set_params(probability=model.kernel == "rbf")
    read_expansion = predictor.fitted_model

    def refit_and_read(estimator):
        model.fit(X[:, :2], np.arange(len(X)) % 7 + 10)
        return read_expansion(estimator)

    for name in [name for name in METHODS if hasattr(model, name)]:
        expected = getattr(model.fit(X, y), name)(X)
        with monkeypatch.context() as patch:
            patch.setattr(predictor, "fitted_model", refit_and_read)
            assert_array_equal(getattr(model, name)(X), expected)
        assert len(model.classes_) == 7


@for_each(KERNELS)
@pytest.mark.parametrize("store", [np.array, csr_array])
@pytest.mark.filterwarnings("ignore::scipy.sparse.SparseEfficiencyWarning")
def test_no_fitted_array_can_be_edited(model, store):
    copies = [model.fit(store(X), y), pickle.loads(pickle.dumps(model)), copy.deepcopy(model)]
    if model.kernel == "linear":
        copies.append(model.compact())
    for fitted in copies:
        derived = {"code_matrix_": getattr(fitted, "code_matrix_", None)}
        for name, value in (vars(fitted) | derived).items():
            if not name.startswith("_") and (issparse(value) or isinstance(value, np.ndarray)):
                with pytest.raises(ValueError, match="read-only"):
                    value[(0,) * value.ndim] = 1


@for_each(KERNELS)
@pytest.mark.parametrize(
    "hand_over", [np.asarray, lambda array: np.broadcast_to(array, array.shape)]
)
def test_a_replaced_array_is_copied(model, hand_over):
    before = model.fit(X, y > 0).decision_function(X)
    intercept = model.intercept_ + 1
    model.intercept_ = hand_over(intercept)
    intercept += 1
    assert_allclose(model.decision_function(X), before + 1)


def test_a_replaced_gamma_is_used_at_once():
    model = OneVsOneSVC().fit(X, y)
    before = model.binary_scores(X)
    model.gamma_ *= 3
    assert np.abs(model.binary_scores(X) - before).max() > 0.1
    assert_array_equal(model.binary_scores(X), copy.deepcopy(model).binary_scores(X))


def test_the_caller_s_arrays_stay_writeable():
    rows, labels = csr_array(X), y.copy()
    OneVsOneSVC(kernel="linear", C=1e-6).fit(rows, labels)
    assert rows.data.flags.writeable and rows.indices.flags.writeable and labels.flags.writeable


@pytest.mark.parametrize("n_features", [20, 300])
def test_scipy_can_work_on_support_vectors_that_came_unsorted(n_features):
    rows = np.random.default_rng(0).normal(size=(60, n_features))
    flipped = csr_array(rows[:, ::-1])
    unsorted = csr_array((flipped.data, n_features - 1 - flipped.indices, flipped.indptr))
    model = OneVsOneSVC(kernel="linear").fit(unsorted, y)
    assert_array_equal(abs(model.support_vectors_).toarray(), abs(rows[model.support_]))
    assert_array_equal(np.diff(model.support_vectors_.indices[:n_features]), 1)


@for_each(KERNELS)
@pytest.mark.parametrize("absent", [[0], [1, 3]], ids=str)
def test_a_class_without_weight_scores_a_little_below_the_others(model, absent):
    rows, labels = blobs(60, 4)
    scores = model.fit(rows, labels, ~np.isin(labels, absent)).decision_function(rows)
    lowest = np.delete(scores, absent, axis=1).min(axis=1, keepdims=True)
    assert np.all((2 * -abs(lowest) - 1.001 < scores[:, absent]) & (scores[:, absent] < lowest))


def test_ensembles_can_use_the_scores_of_a_class_without_weight():
    weights, svm = 1.0 * (y > 0), OneVsOneSVC()
    best = clone(svm).fit(X, y, weights).score(X, y, weights)
    stack = StackingClassifier([("svm", svm)]).fit(X, y, sample_weight=weights)
    assert stack.score(X, y, weights) > best - 0.1
    bag = BaggingClassifier(svm, max_samples=8, random_state=1).fit(*blobs(60, 8))
    assert np.abs(bag.decision_function(X)).max() < 10
