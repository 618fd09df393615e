"""Metadata routing, against SVC's."""

import pickle

import numpy as np
import pytest
import sklearn
from helpers.data import overlapping_classes
from helpers.estimators import ESTIMATORS
from helpers.searching import TIGHT, assert_same_results
from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.utils.metadata_routing import get_routing_for_object

from mlsvm import OneVsOneSVC, PathSearchCV

X, y = overlapping_classes()
WEIGHTS = np.random.default_rng(0).choice([0.1, 1, 5], len(y))


@pytest.fixture(autouse=True)
def _routing():
    with sklearn.config_context(enable_metadata_routing=True):
        yield


@pytest.mark.parametrize("estimator", ESTIMATORS)
@pytest.mark.parametrize("asked", [{}, {"sample_weight": False}, {"sample_weight": "costs"}])
def test_requests_are_those_of_svc(estimator, asked):
    ours, theirs = estimator(), SVC()
    if asked:
        ours, theirs = ours.set_fit_request(**asked), theirs.set_fit_request(**asked)
    expected = get_routing_for_object(theirs)
    for copy in ours, clone(ours), pickle.loads(pickle.dumps(ours)):
        actual = get_routing_for_object(copy)
        assert actual.fit.requests == expected.fit.requests | {"groups": True}
        assert actual.score.requests == expected.score.requests


@pytest.mark.parametrize("scoring", [None, "balanced_accuracy", ["accuracy", "f1_macro"]])
@pytest.mark.parametrize("in_pipeline", [False, True])
def test_a_search_with_weights_that_nobody_requested(in_pipeline, scoring):
    def search(kind, model):
        grid = {"svm__C" if in_pipeline else "C": [0.3, 3]}
        if in_pipeline:
            model = Pipeline([("scale", StandardScaler()), ("svm", model)])
        refit = "accuracy" if isinstance(scoring, list) else True
        unfitted = kind(model, grid, scoring=scoring, refit=refit, cv=3, error_score="raise")
        return unfitted.fit(X, y, sample_weight=WEIGHTS)

    model = OneVsOneSVC(gamma=0.1, tol=TIGHT, break_ties=False)
    theirs = search(GridSearchCV, SVC(gamma=0.1, tol=TIGHT))
    ours = search(PathSearchCV, model)
    assert_same_results(ours, theirs, atol=1e-12)
    assert_array_equal(ours.predict(X), theirs.predict(X))
