"""Multilabel targets against one two-class model for each label."""

import pickle

import numpy as np
import pandas as pd
import pytest
from helpers.estimators import ESTIMATORS
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import coo_matrix, csc_array, csr_array
from scipy.special import expit
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import make_multilabel_classification
from sklearn.metrics import log_loss
from sklearn.model_selection import cross_val_score
from sklearn.svm import SVC

from mlsvm import OneVsRestSVC

X_ALL, Y_ALL = make_multilabel_classification(600, n_classes=4, random_state=0)
X_ALL /= 5
X, Y, X_NEW, Y_NEW = X_ALL[:150], Y_ALL[:150], X_ALL[150:], Y_ALL[150:]
WEIGHTS = np.random.default_rng(0).integers(0, 4, len(X))


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
@pytest.mark.parametrize("class_weight", [None, "balanced", {1: 3.0}])
@pytest.mark.parametrize("n_labels", [2, 4])
def test_each_label_gets_its_own_svc(kernel, class_weight, n_labels):
    shared = {"kernel": kernel, "gamma": 0.2, "tol": 1e-9, "class_weight": class_weight}
    model = OneVsRestSVC(**shared).fit(X, Y[:, :n_labels], WEIGHTS)
    scores = model.decision_function(X_NEW)
    assert scores.shape == (len(X_NEW), n_labels)
    assert_array_equal(model.predict(X_NEW), scores > 0)
    assert_array_equal(model.n_support_, Y[model.support_, :n_labels].sum(axis=0))
    assert model.code_matrix_.shape == (n_labels, n_labels)
    repeated = np.repeat(np.arange(len(X)), WEIGHTS)
    for label in range(n_labels):
        svc = SVC(**shared).fit(X[repeated], Y[repeated, label])
        assert_allclose(scores[:, label], svc.decision_function(X_NEW), atol=1e-3)
        assert_allclose(model.class_weight_[label], svc.class_weight_)


@pytest.mark.parametrize(
    ("convert", "dtype"),
    [
        (csr_array, Y.dtype),
        (csc_array, Y.dtype),
        (coo_matrix, Y.dtype),
        (pd.DataFrame, Y.dtype),
        (np.ndarray.tolist, Y.dtype),
        (lambda Y: Y.astype(bool), bool),
        (lambda Y: csr_array(Y.astype(np.float32)), np.float32),
    ],
)
def test_any_form_of_indicator_gives_the_same_model(convert, dtype):
    predicted = OneVsRestSVC().fit(X, convert(Y)).predict(X_NEW)
    assert predicted.dtype == dtype
    assert_array_equal(predicted, OneVsRestSVC().fit(X, Y).predict(X_NEW))


@pytest.mark.parametrize("probability", [False, True])
@pytest.mark.parametrize(
    "parameters",
    [
        {},
        {"class_weight": "balanced"},
        {"fit_intercept": False},
        {"kernel": "linear"},
        {"kernel": "linear", "loss": "squared_hinge", "class_weight": "balanced"},
        {"kernel": "linear", "fit_intercept": False},
    ],
    ids=str,
)
def test_labels_may_be_never_or_always_on(parameters, probability):
    constant = np.c_[Y[:, :1], np.zeros(len(Y)), np.ones(len(Y))]
    model = OneVsRestSVC(probability=probability, **parameters).fit(X, csr_array(constant))
    rows = np.r_[X_NEW, -X_NEW]
    assert np.isfinite(model.decision_function(rows)).all()
    assert (model.predict(rows)[:, 1:] == [0, 1]).all()
    if probability:
        assert np.abs(model.predict_proba(rows)[:, 1:] - [0, 1]).max() < 0.02


def test_probabilities_are_for_each_label():
    model = OneVsRestSVC(probability=True).fit(X, Y)
    probabilities = model.predict_proba(X_NEW)
    assert_allclose(probabilities, expit(model.decision_function(X_NEW)))
    assert_allclose(np.log(probabilities), model.predict_log_proba(X_NEW), atol=1e-12)
    assert_array_equal(model.predict(X_NEW), probabilities > 0.5)
    peers = [CalibratedClassifierCV(SVC(), ensemble=False).fit(X, labels) for labels in Y.T]
    theirs = np.transpose([peer.predict_proba(X_NEW)[:, 1] for peer in peers])
    our_loss, their_loss = (log_loss(Y_NEW.ravel(), p.ravel()) for p in (probabilities, theirs))
    assert our_loss < 1.03 * their_loss


def test_balanced_probabilities_centre_on_a_half():
    noise = np.random.default_rng(0).random((len(X_ALL), 2)) < [0.1, 0.8]
    for class_weight, expected in [(None, [0.1, 0.8]), ("balanced", [0.5, 0.5])]:
        model = OneVsRestSVC(probability=True, class_weight=class_weight).fit(X_ALL, noise)
        assert_allclose(model.predict_proba(X_ALL + 0.1).mean(axis=0), expected, atol=0.06)


def test_scorers_take_multilabel_models():
    for scoring in ["f1_micro", "roc_auc", "average_precision"]:
        assert cross_val_score(OneVsRestSVC(), X, Y, cv=2, scoring=scoring).min() > 0.6


def test_refit_forgets_the_kind_of_target():
    model = OneVsRestSVC(warm_start=True, tol=1e-8)
    for y in [Y, Y.argmax(axis=1), Y, Y[:, 0], Y[:, :2]]:
        expected = OneVsRestSVC(tol=1e-8).fit(X, y).decision_function(X_NEW)
        model = pickle.loads(pickle.dumps(model.fit(X, y)))
        assert_allclose(model.decision_function(X_NEW), expected, atol=1e-5)
        assert model.predict(X).shape == y.shape


@pytest.mark.parametrize(
    ("y", "parameters", "reason"),
    [
        (2 * Y - 1, {}, "indicator matrix of 0 and 1"),
        (csr_array(2 * Y), {}, "indicator matrix of 0 and 1"),
        (Y.astype(str), {}, "indicator matrix of 0 and 1"),
        (np.where(Y, 1, np.nan), {}, "NaN"),
        (Y[1:], {}, "inconsistent numbers of samples"),
        (Y, {"class_weight": {2: 5}}, "keys must be 0 and 1"),
        (Y, {"class_weight": {0: 0, 1: 0}}, "every class weight is zero"),
    ],
)
def test_bad_targets_are_refused(y, parameters, reason):
    with pytest.raises(ValueError, match=reason):
        OneVsRestSVC(**parameters).fit(X, y)


@pytest.mark.parametrize("convert", [np.array, csr_array])
@pytest.mark.parametrize("estimator", [each for each in ESTIMATORS if each is not OneVsRestSVC])
def test_other_estimators_refuse_multilabel_targets_by_name(estimator, convert):
    with pytest.raises(ValueError, match=r"multilabel.*OneVsRestSVC"):
        estimator().fit(X, convert(Y))


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_constant_labels_are_constant_without_an_intercept(kernel):
    X = np.random.default_rng(0).normal(size=(40, 3))
    Y = np.c_[X[:, 0] > 0, np.zeros(40), np.ones(40)].astype(int)
    model = OneVsRestSVC(kernel=kernel, fit_intercept=False).fit(X, Y)
    assert (model.decision_function(100 * X)[:, 1:] == [-1, 1]).all()
