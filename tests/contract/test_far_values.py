"""Sentinels, timestamps and distant groups change nothing but what the mathematics says."""

import warnings

import numpy as np
import pytest
from helpers.data import shifted
from helpers.estimators import ESTIMATORS, SOLVERS, assert_same_scores, for_each, raw_scores, tight
from helpers.reference import dense, expansion_scores, kkt_violation
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from mlsvm import DAGSVC, CrammerSingerSVC, OneVsOneSVC, OneVsRestSVC

STORES = pytest.mark.parametrize("store", [np.array, csr_array])


def shifted_blobs(n_rows=150, n_features=5):
    """Class c is shifted along column c + 1. Column 0 is noise."""
    return shifted(n_rows, n_features, shift=3, first_column=1)


def spoiled(how, size, n_features=5):
    X, y = shifted_blobs(n_features=n_features)
    if how == "one value":
        X[0, 0] = size
    elif how == "one row":
        X[0] = size
    elif how == "sentinels":
        X[::7, 0] = size
    elif how == "two groups":
        X[::2, 0] += size
    elif how == "timestamps":  # in bursts, and missing in a third of the rows
        X[:, 0] += size * (1 + np.arange(len(X)) // 30 / 100)
        X[np.arange(len(X)) % 9 < 3, 0] = 0
    elif how == "wide noise":
        X[:, 0] = size * (50 + X[:, 0])
    elif how == "wide signal":
        X[:, 1] *= size
    return X, y


FAR = [(how, 1e9) for how in ("one value", "one row", "sentinels", "two groups", "timestamps")]
FAR += [("two groups", 500), ("one value", 3.4e38), ("sentinels", -3.4e38), ("one row", 1e150)]


@STORES
@pytest.mark.parametrize("kernel", ["rbf", "laplacian"])
@pytest.mark.parametrize("n_features", [5, 300])
@pytest.mark.parametrize(("how", "size"), FAR)
def test_distances_are_exact_wherever_the_rows_lie(how, size, n_features, kernel, store):
    X, y = spoiled(how, size, n_features)
    model = OneVsOneSVC(kernel=kernel, gamma=1 / n_features).fit(store(X), y)
    assert kkt_violation(model, X, y) <= model.tol
    expected = expansion_scores(model, X)
    for rows in (X, csr_array(X), X[:3]):
        assert_allclose(model.binary_scores(rows), expected[: rows.shape[0]], atol=1e-8)
        assert_array_equal(model.predict(rows), model.decision_function(rows).argmax(axis=1))


@for_each([{"gamma": 0.2}, {"gamma": 0.2, "kernel": "laplacian"}])
@STORES
def test_how_far_apart_two_groups_are_does_not_matter(model, store):
    near, far = (spoiled("two groups", size) for size in (1e3, 2.0**30))
    far[0][::2, 0] = 2.0**30 + np.round(near[0][::2, 0] - 1e3, 3)
    near[0][::2, 0] = 1e3 + (far[0][::2, 0] - 2.0**30)
    scores = [raw_scores(tight(model).fit(store(X), y), X) for X, y in (near, far)]
    assert_same_scores(*scores)


@pytest.mark.parametrize("estimator", [OneVsOneSVC, DAGSVC, OneVsRestSVC, CrammerSingerSVC])
@pytest.mark.parametrize(
    ("settings", "size"),
    [({"kernel": kernel, "gamma": 10}, 1e150) for kernel in ("rbf", "laplacian", "linear")]
    + [({"kernel": "poly", "degree": degree}, 3.4e38) for degree in (3, 7)]
    + [({"kernel": "sigmoid"}, 1e150)],
    ids=str,
)
@STORES
def test_an_extreme_row_does_not_affect_its_batch(estimator, settings, size, store):
    X, y = shifted_blobs()
    model = estimator(**settings).fit(store(X), y)
    labels, scores = model.predict(X), raw_scores(model, X)
    X[0, :2] = size
    assert_array_equal(model.predict(store(X))[1:], labels[1:])
    assert_allclose(raw_scores(model, store(X))[1:], scores[1:], rtol=1e-9, atol=1e-9)
    assert np.isfinite(model.decision_function(store(X))).all()


@pytest.mark.parametrize("kernel", ["poly", "rbf"])
@STORES
def test_tol_holds_on_long_rows_of_equal_values(kernel, store):
    rng, y = np.random.default_rng(0), np.arange(40) % 2
    X = (rng.random((40, 60_000)) < 0.5 + 0.05 * rng.normal(size=(2, 60_000))[y]).astype(float)
    model = OneVsOneSVC(kernel=kernel, C=10, tol=1e-4).fit(store(X), y)
    assert kkt_violation(model, X, y) <= model.tol


@for_each([{"kernel": "linear"}, {"kernel": "linear", "solver": "newton"}])
@pytest.mark.parametrize("how", ["wide noise", "wide signal", "sentinels"])
@STORES
def test_a_vastly_wider_column_is_solved_as_one_without_a_penalty(model, how, store):
    (X, y), (narrower, _) = spoiled(how, 1e16), spoiled(how, 1e7)
    rows = X[:, 0] != 1e16  # if all the sentinels' rows are beyond a margin, their score is free
    expected = raw_scores(clone(model).fit(narrower, y), narrower[rows])
    assert_same_scores(raw_scores(model.fit(store(X), y), X[rows]), expected, atol=1e-3)
    assert model.duality_gap_.max() <= model.tol


@pytest.mark.parametrize("size", [1e12, 1e18, 3.4e38])
@STORES
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_one_vast_value_on_the_right_side_does_not_hide_its_column(size, store):
    for row in range(0, 60, 3):
        X, y = shifted_blobs()
        others = np.arange(len(X)) != row
        expected = OneVsRestSVC(kernel="linear").fit(X[others], y[others]).coef_[0]
        X[row, 1] = size
        assert_allclose(
            OneVsRestSVC(kernel="linear").fit(store(X), y).coef_[0], expected, atol=0.02
        )


@for_each([{"kernel": "linear", "C": np.inf}], [OneVsOneSVC, CrammerSingerSVC])
def test_a_wide_column_does_not_hide_a_hard_margin(model):
    X, y = spoiled("wide noise", 1e16)
    X[np.arange(len(X)), 1 + y] += 10
    assert model.fit(X, y).score(X, y) == 1


@for_each(SOLVERS[1:], [OneVsRestSVC, CrammerSingerSVC])
@pytest.mark.parametrize("how", ["one value", "one row", "wide noise"])
def test_every_linear_solver_leaves_a_useful_model_on_vast_values(model, how):
    X, y = spoiled(how, 3.4e38)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", ConvergenceWarning)
        model.fit(X, y)
    assert model.score(X, y) > 0.9
    assert bool(caught) == (model.duality_gap_.max() > model.tol)


@for_each([{"kernel": "linear"}])
@STORES
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_a_column_of_noise_with_a_vast_tail_costs_no_accuracy(model, store):
    X, y = shifted_blobs()
    best = clone(model).fit(X[:, 1:], y).score(X[:, 1:], y)
    X[:, 0] = 10 ** np.random.default_rng(2).uniform(0, 20, len(X))
    assert model.fit(store(X), y).score(X, y) > best - 0.02


@for_each(SOLVERS[1:], [OneVsRestSVC, CrammerSingerSVC])
@pytest.mark.parametrize("how", ["one value", "wide noise"])
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_the_support_vectors_still_add_up_to_the_weights(model, how):
    X, y = spoiled(how, 3.4e38)
    model.fit(X, y)
    vectors = model.support_vectors_ - np.median(X, axis=0)
    rounding = 1e-9 * abs(model.dual_coef_) @ np.abs(vectors)
    assert np.all(np.abs(model.dual_coef_ @ vectors - model.coef_) <= rounding)


@pytest.mark.parametrize("estimator", ESTIMATORS)
@pytest.mark.parametrize("settings", [*SOLVERS, {"kernel": "poly"}], ids=str)
@STORES
def test_rows_of_zero_weight_do_not_even_steer_the_solver(estimator, settings, store):
    X, y = shifted_blobs(60)
    X[:, 0] += 10
    extra = np.tile([0, 1e30, -1e9, 5, 0], (20_000, 1))
    weights = np.r_[np.zeros(len(extra)), np.ones(len(X))]
    alone = estimator(**settings).fit(store(X), y)
    beside = estimator(**settings).fit(store(np.r_[extra, X]), np.r_[[0] * len(extra), y], weights)
    assert_allclose(dense(beside.dual_coef_), dense(alone.dual_coef_), rtol=1e-9, atol=1e-12)
    assert_array_equal(beside.n_iter_, alone.n_iter_)
