"""The estimators follow scikit-learn's conventions."""

import copy
import pickle
import warnings
from contextlib import suppress
from unittest import SkipTest

import numpy as np
import pandas as pd
import pytest
import sklearn
from helpers.data import blobs
from helpers.estimators import ESTIMATORS, KERNELS, for_each
from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import estimator_checks_generator

from mlsvm import OneVsOneSVC, OneVsRestSVC

X, y = blobs()
WEIGHTS = np.random.default_rng(0).exponential(size=len(y))


@for_each(KERNELS)
def test_estimator_checks(model):
    for estimator, check in estimator_checks_generator(model):
        name = check.func.__name__
        if "sample_weight_equivalence" in name:  # compares two fits to seven digits
            estimator = clone(estimator).set_params(tol=1e-12)
        # A check skips itself where it does not apply, as to a missing predict_proba.
        with warnings.catch_warnings(), suppress(SkipTest):
            if name == "check_class_weight_classifiers":  # sets max_iter
                warnings.filterwarnings("ignore", ".*reached max_iter")
            check(estimator)


@for_each([{}])
def test_weights_are_routed_through_a_search_and_a_pipeline(model):
    scaled = StandardScaler().fit_transform(X)
    expected = clone(model).fit(scaled, y, WEIGHTS).decision_function(scaled)
    with sklearn.config_context(enable_metadata_routing=True):
        model.set_fit_request(sample_weight="cost")
        pipeline = make_pipeline(StandardScaler(), pickle.loads(pickle.dumps(model)))
        search = GridSearchCV(pipeline, {}, cv=2, scoring="accuracy", error_score="raise")
        search.fit(X, y, cost=WEIGHTS)
        assert search.best_estimator_[-1].get_metadata_routing().consumes("fit", ["cost"])
    assert_array_equal(search.decision_function(X), expected)


@for_each([{}])
def test_cross_validation_slices_a_precomputed_kernel(model):
    by_rows = cross_val_predict(model.set_params(kernel="linear", solver="smo", tol=1e-9), X, y)
    assert_array_equal(
        cross_val_predict(model.set_params(kernel="precomputed"), X @ X.T, y), by_rows
    )


class Standardising(OneVsOneSVC):
    """A user's subclass, with parameters and fitted attributes of its own."""

    def __init__(self, lambda_=0.5, kernel="linear"):
        super().__init__(kernel=kernel)
        self.lambda_ = lambda_

    def fit(self, X, y):
        self.scaler_ = StandardScaler().fit(X)
        self.C = 1 / self.lambda_
        return super().fit(self.scaler_.transform(X), y)

    def predict(self, X):
        return super().predict(self.scaler_.transform(X))


@pytest.mark.parametrize(
    "duplicate", [clone, copy.deepcopy, lambda m: pickle.loads(pickle.dumps(m))]
)
def test_a_subclass_keeps_its_own_attributes(duplicate):
    by_pipeline = make_pipeline(StandardScaler(), OneVsOneSVC(kernel="linear", C=0.01)).fit(X, y)
    twin = duplicate(Standardising(lambda_=100).fit(X, y))
    assert type(twin) is Standardising
    assert twin.get_params() == {"lambda_": 100, "kernel": "linear"}
    assert_array_equal(
        (twin.fit(X, y) if duplicate is clone else twin).predict(X), by_pipeline.predict(X)
    )


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_a_refit_leaves_nothing_of_the_last_fit(estimator):
    model = estimator(kernel="linear")
    extras = {"probability": True} if hasattr(model, "probability") else {}
    first_y = np.eye(3)[y] if estimator is OneVsRestSVC else y
    model.set_params(**extras).fit(pd.DataFrame(X, columns=list("abcd")), first_y)
    fresh = estimator(kernel=lambda A, B: np.equal.outer(A, B))
    model.set_params(**fresh.get_params())
    assert (
        vars(model.fit(list("abc"), [0, 1, 2])).keys()
        == vars(fresh.fit(list("abc"), [0, 1, 2])).keys()
    )


@for_each(KERNELS)
def test_copies_outlive_a_refit_of_the_original(model):
    expected = model.fit(X, y).decision_function(X)
    twins = [copy.copy(model), copy.deepcopy(model)]
    model.fit(X[:, :2], y > 0).predict(X[:, :2])
    for twin in twins:
        assert_array_equal(twin.decision_function(X), expected)
