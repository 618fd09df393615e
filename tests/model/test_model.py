"""The frozen model: when it is built, and that each way to an answer gives the same."""

import pickle
from dataclasses import FrozenInstanceError

import numpy as np
import pytest
from helpers.data import blobs
from helpers.estimators import KERNELS, for_each
from numpy.testing import assert_array_equal

from mlsvm import DAGSVC, ECOCSVC, OneVsOneSVC
from mlsvm._codes.code import Code
from mlsvm._estimators import fitted
from mlsvm._estimators.fitted import fitted_model
from mlsvm._native.threads import working_team

X, y = blobs(60, 4)


@for_each(KERNELS)
def test_fit_builds_the_model_that_predicts(model, monkeypatch):
    model.fit(X, y)
    monkeypatch.delattr(fitted, "Model")
    model.predict(X)
    with pytest.raises(FrozenInstanceError):
        fitted_model(model).classes = None


def test_a_new_decoding_makes_a_new_model_of_the_same_arrays():
    estimator = ECOCSVC().fit(X, y)
    before = fitted_model(estimator)
    after = fitted_model(estimator.set_params(decoding="hamming"))
    assert (before.decoder.loss, after.decoder.loss) == ("hinge", "hamming")
    assert after.arrays is before.arrays


def test_replacing_a_part_of_a_sparse_array_is_noticed():
    estimator = OneVsOneSVC().fit(X, y)
    estimator.predict(X)
    estimator.dual_coef_.data = np.zeros(estimator.dual_coef_.nnz)
    assert_array_equal(estimator.binary_scores(X[:1])[0], estimator.intercept_)


@pytest.mark.parametrize("estimator", [OneVsOneSVC(), DAGSVC(), ECOCSVC(code="ovo")], ids=repr)
def test_predictions_do_not_build_the_pairs_again(estimator, monkeypatch):
    loaded = pickle.loads(pickle.dumps(estimator.fit(X, y)))
    expected = loaded.predict(X)
    monkeypatch.delattr(Code, "of_pairs")
    assert_array_equal(loaded.predict(X), expected)
    assert_array_equal(estimator.predict(X), expected)


@for_each(KERNELS)
@pytest.mark.parametrize("absent", [[], [1], [0, 2]], ids=str)
def test_labels_from_raw_scores_are_the_predictions(model, absent):
    frozen = fitted_model(model.fit(X, y, ~np.isin(y, absent)))
    with working_team(1) as team:
        assert_array_equal(frozen.labels_from(frozen.raw_scores(X, team), team), model.predict(X))
