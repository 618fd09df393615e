"""ECOCSVC against one SVC for each column, and its decodings against their formulas."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import make_blobs
from sklearn.svm import SVC

from mlsvm import ECOCSVC, OneVsOneSVC, OneVsRestSVC

CODES = ["auto", "exhaustive", "bch", "dense", "sparse", "ordinal", "ternary", "ovr", "ovo"]
LOSSES = {
    "hamming": lambda score, side: (1 - np.sign(score * side)) / 2,
    "euclidean": lambda score, side: (score - side) ** 2,
    "hinge": lambda score, side: np.maximum(0, 1 - score * side),
    "exponential": lambda score, side: np.exp(-score * side),
    "logistic": lambda score, side: np.logaddexp(0, -score * side),
    "linear": lambda score, side: -score * side,
}
OWN_CODE = np.array([[1, 1, 0, 1], [-1, 1, 1, 0], [-1, -1, 1, 1], [0, -1, -1, -1]])

X, y = make_blobs(120, centers=4, cluster_std=2.0, random_state=0)
X_NEW = np.random.default_rng(0).uniform(X.min(0), X.max(0), (200, 2))


@pytest.mark.parametrize("code", [*CODES, OWN_CODE], ids=[*CODES, "own"])
def test_each_machine_is_the_svc_of_its_column(code):
    model = ECOCSVC(code=code, gamma=0.2, tol=1e-8).fit(X, y)
    matrix = model.code_matrix_
    for column, scores in zip(matrix.T, model.binary_scores(X_NEW).T, strict=True):
        used = column[y] != 0
        svc = SVC(gamma=0.2, tol=1e-8).fit(X[used], column[y][used])
        assert_allclose(scores, svc.decision_function(X_NEW), atol=1e-4)
    distances = (matrix[:, None] * matrix < 0).sum(axis=2)
    assert model.min_distance_ == distances[np.triu_indices(4, 1)].min()


@pytest.mark.parametrize("decoding", LOSSES)
@pytest.mark.parametrize("code", ["exhaustive", "ovo", OWN_CODE], ids=["dense", "ovo", "own"])
def test_scores_are_minus_the_mean_loss_over_non_zero_entries(code, decoding):
    model = ECOCSVC(code=code).fit(X, y)
    model.predict(X)  # must leave nothing behind of the first decoding
    model.set_params(decoding=decoding)
    raw = model.binary_scores(X_NEW)
    expected = [
        -LOSSES[decoding](raw[:, word != 0], word[word != 0]).mean(axis=1)
        for word in model.code_matrix_
    ]
    scores = model.decision_function(X_NEW)
    assert_allclose(scores, np.transpose(expected), atol=1e-12)
    assert_array_equal(model.predict(X_NEW), scores.argmax(axis=1))


@pytest.mark.parametrize("decoding", LOSSES)
def test_predict_follows_the_scores_on_a_boundary(decoding):
    model = ECOCSVC(decoding=decoding).fit(X, y)
    labels = model.predict(X)
    inside, outside = X[labels == 0][0], X[labels == 1][0]
    for _ in range(22):
        middle = (inside + outside) / 2
        inside, outside = (middle, outside) if model.predict([middle]) == 0 else (inside, middle)
    rows = np.linspace(inside, outside, 64)
    assert_array_equal(model.predict(rows), model.decision_function(rows).argmax(axis=1))


@pytest.mark.parametrize("decoding", LOSSES)
def test_scores_stay_finite_far_from_the_data(decoding):
    model = ECOCSVC(code=OWN_CODE, kernel="linear", decoding=decoding).fit(X, y)
    assert np.isfinite(model.decision_function(1e6 * X_NEW)).all()


def test_named_reductions_match_their_own_estimators():
    pairs = ECOCSVC(code="ovo", decoding="hamming").fit(X, y)
    voting = OneVsOneSVC(break_ties=False).fit(X, y)
    assert_array_equal(pairs.code_matrix_, voting.code_matrix_)
    assert_array_equal(pairs.predict(X_NEW), voting.predict(X_NEW))
    rest = ECOCSVC(code="ovr").fit(X, y)
    assert_array_equal(rest.predict(X_NEW), OneVsRestSVC().fit(X, y).predict(X_NEW))


def test_own_code_follows_the_sorted_labels_and_is_copied():
    names, code = np.array(list("dbca")), OWN_CODE.astype(np.int8)
    model = ECOCSVC(code=code).fit(X, names[y])
    code[:] = 0
    assert_array_equal(model.code_matrix_, OWN_CODE)
    numbered = ECOCSVC(code=OWN_CODE[[3, 1, 2, 0]].tolist()).fit(X, y)
    assert_array_equal(model.predict(X_NEW), names[numbered.predict(X_NEW)])


@pytest.mark.parametrize(
    ("parameters", "reason"),
    [
        ({"code": OWN_CODE[:3]}, r"shape \(3, 4\).*4 classes"),
        ({"code": [1, -1, 1, -1]}, r"shape \(4,\)"),
        ({"code": np.empty((4, 0))}, r"shape \(4, 0\)"),
        ({"code": [[1, -1], [1], [1], [-1]]}, "must be a matrix"),
        ({"code": OWN_CODE / 2}, "only -1, 0 and .1. Got 0.5"),
        ({"code": OWN_CODE * 257}, "only -1, 0 and .1. Got 257"),
        ({"code": np.c_[OWN_CODE, [1, 0, 1, 1]]}, "Column 4 of code is one-sided"),
        ({"code": [[1, 1], [1, -1], [-1, 0], [-1, 1]]}, "Rows 2 and 3 of code are at distance 0"),
        ({"code": OWN_CODE, "n_machines": 5}, "n_machines must be None or 4"),
        ({"code": "random"}, "'code' parameter"),
        ({"code": None}, "'code' parameter"),
        ({"n_machines": 2.5}, "'n_machines' parameter"),
        ({"n_machines": 8}, "from 2 to 7"),
        ({"decoding": "nearest"}, "'decoding' parameter"),
    ],
)
def test_bad_parameters_are_refused_with_the_reason(parameters, reason):
    with pytest.raises(ValueError, match=reason):
        ECOCSVC(**parameters).fit(X, y)


def test_bad_decoding_on_a_fitted_model_is_refused():
    with pytest.raises(ValueError, match="'decoding' parameter"):
        ECOCSVC().fit(X, y).set_params(decoding="nearest").predict(X)


@pytest.mark.parametrize("code", [*CODES, [[1, -1], [-1, 1]]], ids=[*CODES, "own"])
def test_two_classes_make_one_machine(code):
    model = ECOCSVC(code=code, tol=1e-8).fit(X, y > 1)
    assert_array_equal(model.code_matrix_, [[-1], [1]])
    assert model.min_distance_ == 1
    expected = SVC(tol=1e-8).fit(X, y > 1).decision_function(X_NEW)
    assert_allclose(model.decision_function(X_NEW), expected, atol=1e-4)


@pytest.mark.parametrize("code", ["auto", "sparse", "ovo"])
def test_class_without_weight_is_out_of_the_design(code):
    model = ECOCSVC(code=code, tol=1e-8).fit(X, y, sample_weight=y != 1)
    without = ECOCSVC(code=code, tol=1e-8).fit(X[y != 1], y[y != 1])
    assert_array_equal(model.code_matrix_, np.insert(without.code_matrix_, 1, 0, axis=0))
    assert_array_equal(model.predict(X_NEW), without.predict(X_NEW))


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_own_code_may_lose_a_side_to_the_weights(kernel):
    model = ECOCSVC(code=OWN_CODE, kernel=kernel).fit(X, y, sample_weight=y != 3)
    assert_array_equal(model.binary_scores(X_NEW)[:, 2:], 1)
    assert set(model.predict(X_NEW)) == {0, 1, 2}


def test_model_ignores_later_parameters_and_survives_pickling():
    many_X, many_y = make_blobs(100, centers=10, random_state=0)
    model = ECOCSVC().fit(many_X, many_y)
    expected = model.decision_function(X_NEW)
    assert_array_equal(ECOCSVC().fit(many_X, many_y).code_matrix_, model.code_matrix_)
    saved = pickle.dumps(model.set_params(code="ovo", random_state=1))
    assert b"_multiclass" not in saved
    assert_array_equal(pickle.loads(saved).decision_function(X_NEW), expected)
