"""A weight is a number of copies of a row, down to none."""

import numpy as np
import pytest
from helpers.data import blobs
from helpers.estimators import (
    ESTIMATORS,
    KERNELS,
    SOLVERS,
    assert_same_scores,
    assert_usable,
    for_each,
    raw_scores,
    tight,
)
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from sklearn.metrics.pairwise import rbf_kernel

X, y = blobs(60, 4)
COUNTS = np.random.default_rng(1).integers(0, 4, len(y))
(KEPT,) = COUNTS.nonzero()
CALIBRATED = [cls for cls in ESTIMATORS if hasattr(cls(), "probability")]


@for_each(SOLVERS)
@pytest.mark.parametrize("store", [np.array, csr_array])
def test_a_zero_weight_removes_the_row(model, store):
    spoiled = np.where(COUNTS[:, None] > 0, X, 1e9)
    weighted = tight(model).fit(store(spoiled), y, COUNTS > 0)
    removed = tight(model).fit(store(X[KEPT]), y[KEPT])
    assert_same_scores(raw_scores(weighted, X), raw_scores(removed, X))
    assert np.isin(weighted.support_, KEPT).all()
    assert_array_equal(csr_array(weighted.support_vectors_).toarray(), X[weighted.support_])


@for_each([{}])
def test_a_zero_weight_removes_the_row_of_a_precomputed_or_callable_kernel(model):
    removed = tight(model, gamma=0.25).fit(X[KEPT], y[KEPT])
    for kernel, data in [("precomputed", rbf_kernel(X)), (rbf_kernel, X)]:
        weighted = tight(model, kernel=kernel).fit(data, y, COUNTS > 0)
        assert_same_scores(raw_scores(weighted, data), raw_scores(removed, X))
        assert np.isin(weighted.support_, KEPT).all()
        by_hand = rbf_kernel(X, X[weighted.support_]) @ weighted.dual_coef_.T + weighted.intercept_
        assert_same_scores(by_hand, raw_scores(removed, X))


@for_each(SOLVERS)
@pytest.mark.parametrize("settings", [{}, {"C": 1e-3}, {"class_weight": "balanced"}], ids=str)
def test_an_integer_weight_repeats_the_row(model, settings):
    weighted = tight(model, **settings).fit(X, y, COUNTS)
    repeated = tight(model, **settings).fit(X.repeat(COUNTS, axis=0), y.repeat(COUNTS))
    assert_same_scores(raw_scores(weighted, X), raw_scores(repeated, X))


@for_each(SOLVERS)
@pytest.mark.parametrize("absent", [[0], [1, 3]], ids=str)
def test_a_class_without_weight_is_never_predicted_and_shifts_no_label(model, absent):
    kept = ~np.isin(y, absent)
    removed = tight(model).fit(X[kept], y[kept])
    by_row = tight(model).fit(X, y, kept)
    assert_array_equal(by_row.classes_, range(4))
    assert_array_equal(by_row.predict(X), removed.predict(X))
    assert not by_row.n_support_[absent].any()
    assert_usable(by_row, X)
    by_class = tight(model, class_weight=dict.fromkeys(absent, 0)).fit(X, y)
    assert_array_equal(by_class.decision_function(X), by_row.decision_function(X))


@for_each(KERNELS, CALIBRATED)
@pytest.mark.parametrize("absent", [[0], [1, 3]], ids=str)
def test_a_class_without_weight_has_no_probability(model, absent):
    kept = ~np.isin(y, absent)
    weighted = tight(model, probability=True).fit(X, y, kept).predict_proba(X)
    removed = tight(model, probability=True).fit(X[kept], y[kept]).predict_proba(X)
    assert not weighted[:, absent].any()
    assert_allclose(np.delete(weighted, absent, axis=1), removed, atol=1e-4)


@for_each(SOLVERS)
@pytest.mark.parametrize("factor", [1e-200, 1e200])
def test_only_the_product_of_c_and_a_weight_counts(model, factor):
    scaled = tight(model, C=1 / factor, class_weight="balanced").fit(X, y, factor * COUNTS)
    plain = tight(model, class_weight="balanced").fit(X, y, COUNTS)
    assert_same_scores(raw_scores(scaled, X), raw_scores(plain, X))


@for_each([{}])
@pytest.mark.parametrize("weight", [-1, np.nan, np.inf])
def test_bad_weights_are_refused(model, weight):
    with pytest.raises(ValueError, match="sample_weight"):
        model.fit(X, y, np.where(y == 1, weight, 1))
    with pytest.raises(ValueError, match="class_weight"):
        model.set_params(class_weight={1: weight}).fit(X, y)


@for_each([{}])
def test_weights_that_leave_no_problem_are_refused(model):
    with pytest.raises(ValueError, match="zero weight"):
        model.fit(X, y, y == 1)
    with pytest.raises(ValueError, match="weights overflow"):
        model.fit(X, y, np.full(len(y), 1e308))
    with pytest.raises(ValueError, match="C times the weights"):
        model.set_params(C=1e200).fit(X, y, np.full(len(y), 1e200))
    with pytest.raises(ValueError, match="C times the weights"):
        model.set_params(C=1e-200).fit(X, y, np.full(len(y), 1e-200))
