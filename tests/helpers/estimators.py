"""Every estimator with every solver, for the tests of what all of them promise."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

import mlsvm
from helpers.data import blobs as blobs

REDUCTIONS = [mlsvm.OneVsOneSVC, mlsvm.DAGSVC, mlsvm.OneVsRestSVC, mlsvm.ECOCSVC]
JOINT = [mlsvm.CrammerSingerSVC, mlsvm.WestonWatkinsSVC, mlsvm.LeeLinWahbaSVC, mlsvm.GenSVC]
ESTIMATORS = REDUCTIONS + JOINT
PROBABILISTIC = [estimator for estimator in ESTIMATORS if estimator is not mlsvm.DAGSVC]

LINEAR_METHODS = ["dca", "newton"]
KERNELS = [{"kernel": "rbf"}, {"kernel": "linear"}]
SOLVERS = KERNELS + [{"kernel": "linear", "solver": solver} for solver in ("smo", *LINEAR_METHODS)]

METHODS = ["predict", "decision_function", "predict_proba", "binary_scores"]


def for_each(settings, estimators=ESTIMATORS):
    """Run a test on a new `model` for each estimator, with each of the settings."""
    cases = [(estimator, setting) for estimator in estimators for setting in settings]
    names = ["-".join([cls.__name__, *map(str, setting.values())]) for cls, setting in cases]
    return pytest.mark.parametrize("model", cases, ids=names, indirect=True)


def tight(model, **parameters):
    """Return a copy that solves so closely that two fits of one problem can be compared."""
    return clone(model).set_params(**{"tol": 1e-10} | parameters)


def raw_scores(model, X):
    """Return scores that are continuous in the model, which votes are not."""
    return getattr(model, "binary_scores", model.decision_function)(X)


def assert_same_scores(actual, expected, atol=2e-4):
    assert_allclose(actual, expected, rtol=0, atol=atol, equal_nan=False)


def assert_usable(model, X):
    """Assert that the scores are finite, and that the predictions follow them."""
    scores = model.decision_function(X)
    assert np.isfinite(scores).all()
    winners = scores.argmax(axis=1) if scores.ndim == 2 else (scores > 0).astype(int)
    assert_array_equal(model.predict(X), model.classes_[winners])
