"""Machines over landmarks reach their optimum, whether the rows are mapped or streamed."""

import numpy as np
import pytest
from helpers.convex import assert_optimal, objectives
from helpers.data import clouds, noisy
from helpers.estimators import ESTIMATORS, assert_same_scores, assert_usable, raw_scores
from helpers.reference import expansion_scores
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from mlsvm import (
    ECOCSVC,
    CrammerSingerSVC,
    GenSVC,
    LeeLinWahbaSVC,
    OneVsOneSVC,
    OneVsRestSVC,
    WestonWatkinsSVC,
)
from mlsvm._solvers.landmarks import solve_landmarks
from mlsvm._solvers.landmarks.own_values import OwnValues
from mlsvm._solvers.streaming import curvature, descent

X, y = noisy(150, n_classes=3, n_features=4)
WEIGHTS = np.random.default_rng(0).uniform(0.2, 3, len(y)) * (np.arange(len(y)) % 10 > 0)
MACHINES = [
    *(estimator() for estimator in ESTIMATORS),
    OneVsOneSVC(loss="squared_hinge"),
    OneVsRestSVC(loss="squared_hinge"),
    ECOCSVC(code=[[1, 0, 1], [-1, 1, -1], [0, -1, -1]]),
    GenSVC(kappa=-0.9),
]
every_machine = pytest.mark.parametrize("machine", MACHINES, ids=repr)
each_kind = pytest.mark.parametrize(
    "machine", [OneVsOneSVC(), OneVsRestSVC(), WestonWatkinsSVC()], ids=repr
)


def variant(machine, **params):
    return clone(machine).set_params(**{"n_landmarks": 15, "C": 3, "tol": 1e-6} | params)


@every_machine
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_optimum_over_the_landmarks(machine, fit_intercept, route):
    model = variant(machine, fit_intercept=fit_intercept, class_weight={0: 2})
    model.fit(X, y, WEIGHTS)
    assert len(model.support_vectors_) == model.n_support_.sum() == 15
    assert_optimal(model, X, y, WEIGHTS)
    assert_allclose(raw_scores(model, X), expansion_scores(model, X), atol=1e-9)


def test_optimum_of_a_norm_of_hinges(route):
    model = variant(GenSVC(p=1.5, kappa=0.5), n_landmarks=9).fit(X[:45], y[:45])
    assert_optimal(model, X[:45], y[:45])


@pytest.mark.parametrize("machine", [OneVsOneSVC(), CrammerSingerSVC(), LeeLinWahbaSVC()], ids=repr)
def test_two_classes(machine, route):
    assert_optimal(variant(machine).fit(X, y > 0), X, y > 0)


@each_kind
def test_default_tol_holds_in_float64(machine, route):
    """It lets streamed values be float32, which a tiny gamma at a large C then rules out."""
    for params in ({}, {"gamma": 1e-3, "C": 1e5}):
        assert_optimal(variant(machine, tol=1e-3, **params).fit(X, y), X, y)


@each_kind
@pytest.mark.parametrize("kernel", ["poly", "laplacian", "sigmoid"])
def test_other_kernels_on_sparse_rows(machine, kernel, route):
    sparse = csr_array(X * (np.abs(X) > 0.5))
    model = variant(machine, kernel=kernel, coef0=0.5, gamma=0.1).fit(sparse, y)
    assert isinstance(model.support_vectors_, csr_array)
    assert_optimal(model, sparse, y)


@pytest.mark.parametrize("route", ["descent"], indirect=True)
@pytest.mark.parametrize("machine", [CrammerSingerSVC(), LeeLinWahbaSVC(), GenSVC()], ids=repr)
@pytest.mark.parametrize("form", [curvature.Form.EACH_OUTPUT, curvature.Form.SHARED])
def test_part_of_newtons_matrix_is_enough(machine, form, route, monkeypatch):
    monkeypatch.setattr(descent, "choose_form", lambda *_: (form, 0))
    assert_optimal(variant(machine, tol=1e-3).fit(X, y), X, y)


def test_some_pairs_are_streamed_and_others_not(monkeypatch):
    monkeypatch.setattr(solve_landmarks, "suits_streaming", lambda n, *_: np.arange(len(n)) == 1)
    assert_optimal(variant(OneVsOneSVC()).fit(X, y), X, y)


@each_kind
def test_a_cache_too_small_for_the_mapped_rows_changes_nothing(machine):
    X, y = noisy(4000, n_classes=3, n_features=4, flip=0.5)
    roomy, cramped = (variant(machine, cache_size=size).fit(X, y) for size in (100, 0.05))
    assert_allclose(objectives(cramped, X, y), objectives(roomy, X, y), rtol=1e-6)


@pytest.mark.parametrize("route", ["mapped", "gathering"], indirect=True)
@each_kind
def test_hard_margin(machine, route):
    X, y = clouds(90, separation=4)
    hard, stiff = (variant(machine, C=C).fit(X, y) for C in (np.inf, 1e5))
    assert_same_scores(raw_scores(hard, X), raw_scores(stiff, X), atol=1e-2)
    with pytest.raises(ValueError, match="not separable"):
        hard.fit(X, np.roll(y, 1) ^ (np.arange(90) % 2))


def test_pairs_far_apart_use_few_landmarks(route):
    """The rows of a large class that its rival's landmarks do not reach are merged."""
    rng = np.random.default_rng(0)
    y = np.repeat([0, 1, 2], [400, 30, 5])
    X = rng.normal(size=(len(y), 2)) * np.take([6, 1, 1], y)[:, None]
    X += np.array([[0, 0], [8, 0], [100, 0]])[y]
    for loss in ("hinge", "squared_hinge"):
        model = variant(OneVsOneSVC(gamma=0.5, loss=loss), n_landmarks=40).fit(X, y)
        near, far, _ = np.diff(model.dual_coef_.indptr)
        assert far == model.n_support_[2] < near < 20
        assert_optimal(model, X, y)


def test_pairs_of_many_widths_share_a_solver():
    """A narrower problem must not see what a wider one left in the solver's memory."""
    rng = np.random.default_rng(0)
    y = np.repeat(np.arange(30), rng.geometric(0.01, 30))
    X = rng.uniform(0, 40, (30, 2))[y] + rng.normal(size=(len(y), 2))
    model = OneVsOneSVC(C=100, gamma=1, n_landmarks=200, solver="newton", n_jobs=1).fit(X, y)
    assert np.ptp(np.diff(model.dual_coef_.indptr)) > 10
    assert model.duality_gap_.max() <= model.tol


@each_kind
def test_repeated_and_dependent_rows_do_no_harm(machine, route):
    rng = np.random.default_rng(0)
    places = rng.integers(8, size=len(y))
    few = X[places] + 1e-9 * rng.normal(size=X.shape)
    model = variant(machine, n_landmarks=60, gamma=0.3).fit(few, y)
    exact = variant(machine, n_landmarks=None, gamma=0.3, tol=1e-8).fit(X[places], y)
    assert len(model.support_vectors_) <= 24
    assert_same_scores(raw_scores(model, X), raw_scores(exact, X), atol=1e-2)


@each_kind
@pytest.mark.parametrize("params", [{"gamma": 0}, {"kernel": "sigmoid", "coef0": -50}], ids=repr)
def test_a_kernel_that_spans_nothing_gives_the_commonest_class(machine, params, route):
    labels = np.where(np.arange(len(y)) < 90, 1, y)
    assert set(variant(machine, **params).fit(X, labels).predict(X)) == {1}


@each_kind
def test_threads_do_not_change_the_model(machine, route):
    one, three = (variant(machine, n_jobs=n_jobs).fit(X, y) for n_jobs in (1, 3))
    assert_array_equal(one.dual_coef_.toarray(), three.dual_coef_.toarray())


@each_kind
@pytest.mark.parametrize("limit", [{"max_iter": 2}, {"max_time": 1e-4}], ids=repr)
def test_a_limit_leaves_a_usable_model(machine, limit, route):
    with pytest.warns(ConvergenceWarning, match=next(iter(limit))):
        model = variant(machine, **limit).fit(X, y)
    assert_usable(model, X)


@pytest.mark.parametrize("route", ["descent"], indirect=True)
@pytest.mark.parametrize("n_landmarks", [2, 30])
def test_pairs_of_long_rows_share_their_own_classes_values(n_landmarks, route, monkeypatch):
    X, y = noisy(200, n_classes=3, n_features=130)
    calls, split = [], OwnValues.split
    monkeypatch.setattr(OwnValues, "split", lambda *given: calls.append(0) or split(*given))
    model = variant(OneVsOneSVC(), tol=1e-3, n_landmarks=n_landmarks).fit(X, y, np.arange(200) % 7)
    assert calls
    assert_optimal(model, X, y, np.arange(200) % 7)
