import pickle

import numpy as np
import pytest
from helpers.data import clouds
from helpers.estimators import ESTIMATORS
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.exceptions import NotFittedError

from mlsvm import OneVsOneSVC, OneVsRestSVC

X, y = clouds(300, 8, separation=0.3)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_a_small_pickle_predicts_the_same(estimator, container):
    model = estimator(kernel="linear").fit(container(X), y)
    saved = pickle.dumps(model.compact())
    assert len(saved) < 2500 < len(pickle.dumps(model)) / 5
    assert_array_equal(pickle.loads(saved).decision_function(X), model.decision_function(X))
    assert_array_equal(pickle.loads(saved).predict(X), model.predict(X))


@pytest.mark.parametrize("targets", [y, y[:, None] >= [1, 2]], ids=["classes", "multilabel"])
def test_probabilities_stay(targets):
    model = OneVsRestSVC(kernel="linear", probability=True).fit(X, targets)
    assert_array_equal(model.compact().compact().predict_proba(X), model.predict_proba(X))


def test_the_original_is_untouched():
    model = OneVsOneSVC(kernel="linear").fit(X, y)
    scores = model.decision_function(X)
    model.compact().coef_ = np.zeros_like(model.coef_)
    assert_array_equal(model.support_vectors_, X[model.support_])
    assert_array_equal(pickle.loads(pickle.dumps(model)).decision_function(X), scores)


def test_a_compact_model_can_be_fitted_again():
    model = OneVsOneSVC(kernel="linear", warm_start=True).fit(X, y)
    assert_allclose(model.compact().fit(X, y).dual_coef_.toarray(), model.dual_coef_.toarray())


def test_refusals():
    with pytest.raises(NotFittedError):
        OneVsOneSVC(kernel="linear").compact()
    with pytest.raises(ValueError, match="fitted with kernel='rbf'"):
        OneVsOneSVC().fit(X, y).set_params(kernel="linear").compact()
