"""On dirty data and after an unfinished fit, calibration costs a model little accuracy."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from sklearn.datasets import load_breast_cancer, load_iris, load_wine
from sklearn.metrics import log_loss
from sklearn.preprocessing import scale
from sklearn.utils.class_weight import compute_sample_weight

from mlsvm import ECOCSVC, CrammerSingerSVC, OneVsOneSVC, OneVsRestSVC, WestonWatkinsSVC
from mlsvm._calibration.folds import NO_FOLD, deal_folds
from mlsvm._calibration.scorer import Scorer
from mlsvm._estimators.training import Training
from mlsvm._solvers.stopping import Status

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

each_method = pytest.mark.parametrize(
    ("make", "n_classes"),
    [(OneVsOneSVC, 2), (OneVsOneSVC, 5), (OneVsRestSVC, 3), (ECOCSVC, 4), (CrammerSingerSVC, 3)],
)
each_kernel = pytest.mark.parametrize("kernel", ["linear", "rbf"])


def blobs(sizes, n_features=8, apart=3.0, seed=0):
    """Class c is shifted along column c + 1. Column 0 is noise."""
    y = np.repeat(np.arange(len(sizes)), sizes)
    X = np.random.default_rng(seed).normal(size=(len(y), n_features))
    X[np.arange(len(y)), 1 + y] += apart
    return X, y


def assert_harmless(model, X, y, weights=None):
    calibrated = model.score(X, y, weights)
    raw = model.set_params(probability=False).score(X, y, weights)
    model.set_params(probability=True)
    assert calibrated > raw - 0.05


def loss_of(model, X, y):
    return log_loss(y, model.predict_proba(X))


@pytest.mark.parametrize("make", [OneVsOneSVC, OneVsRestSVC, ECOCSVC, CrammerSingerSVC])
@pytest.mark.parametrize("convert", [np.array, csr_array])
def test_one_sentinel_in_iris(make, convert):
    X, y = load_iris(return_X_y=True)
    spoilt = X.copy()
    spoilt[1, 1] = -999
    model = make(kernel="linear", probability=True).fit(convert(spoilt), y)
    assert_harmless(model, X, y)
    assert loss_of(model, X, y) < 0.25


@pytest.mark.parametrize("make", [OneVsOneSVC, OneVsRestSVC, ECOCSVC, CrammerSingerSVC])
@pytest.mark.parametrize("sizes", [(5, 4), (8, 4), (7, 5)])
def test_small_classes_are_not_given_up_to_a_large_one(make, sizes):
    X, y = load_wine(return_X_y=True)
    for seed in range(5):
        rng = np.random.default_rng(seed)
        few = [rng.choice(np.flatnonzero(y == c), n, False) for c, n in enumerate(sizes, 1)]
        rows = np.concatenate([np.flatnonzero(y == 0), *few])
        model = make(kernel="linear", probability=True).fit(X[rows], y[rows])
        assert_harmless(model, X[rows], y[rows])


@pytest.mark.parametrize("make", [OneVsOneSVC, WestonWatkinsSVC])
def test_tiny_scores_are_not_lost_in_a_fold_s_intercept(make):
    X, y = load_breast_cancer(return_X_y=True)
    model = make(kernel="poly", gamma=1e-12, class_weight="balanced", probability=True)
    assert_harmless(model.fit(scale(X), y), scale(X), y)


@each_method
@pytest.mark.parametrize("value", [-999, 999_999, 1e9, 3.4e38])
@pytest.mark.parametrize("kernel", ["linear", "poly", "rbf"])
def test_a_few_outliers(make, n_classes, value, kernel):
    X, y = blobs([30] * n_classes)
    X[[1, 40, 41], [1, 2, 0]] = value
    model = make(kernel=kernel, max_iter=1000, probability=True).fit(X, y)
    assert_harmless(model, *blobs([100] * n_classes, seed=1))


def test_an_outlier_among_multilabel_targets():
    X, y = blobs([50] * 3)
    spoilt, Y = X.copy(), np.c_[y == 0, y > 1, y < 2]
    spoilt[1, 1] = -999_999
    assert_harmless(OneVsRestSVC(kernel="linear", probability=True).fit(spoilt, Y), X, Y)


@each_method
def test_heavy_tails(make, n_classes):
    def draw(size, seed):
        X, y = blobs([size] * n_classes, apart=5, seed=seed)
        return X + np.random.default_rng(seed).standard_cauchy(X.shape) / 2, y

    assert_harmless(make(kernel="linear", probability=True).fit(*draw(80, 0)), *draw(300, 1))


@pytest.mark.parametrize("make", [OneVsOneSVC, OneVsRestSVC, ECOCSVC, CrammerSingerSVC])
@each_kernel
@pytest.mark.parametrize("sizes", [[1, 2] * 7, [1, 5, 1], [1, 20], [2, 20, 1, 20]], ids=str)
def test_classes_of_one_or_two_rows(make, kernel, sizes):
    model = make(C=10, kernel=kernel, probability=True).fit(*blobs(sizes, 32, apart=8))
    assert_harmless(model, *blobs([40] * len(sizes), 32, apart=8, seed=1))


@each_method
@each_kernel
def test_balanced_classes_cost_little_of_either_accuracy(make, n_classes, kernel):
    sizes = np.resize([300, 15, 40], n_classes)
    model = make(kernel=kernel, class_weight="balanced", probability=True).fit(*blobs(sizes))
    X, y = blobs(5 * sizes, seed=1)
    assert_harmless(model, X, y)
    assert_harmless(model, X, y, compute_sample_weight("balanced", y))


@each_method
@each_kernel
def test_wrong_rows_of_negligible_weight(make, n_classes, kernel):
    X, y = blobs([3] + [30] * (n_classes - 1), apart=5)
    rows, labels = np.r_[X, 100 * X], np.r_[y, (y + 1) % n_classes]
    weights = np.repeat([1, 1e-12], len(y))
    model = make(kernel=kernel, gamma=0.05, probability=True).fit(rows, labels, weights)
    assert_harmless(model, *blobs([100] * n_classes, apart=5, seed=1))


@each_method
@each_kernel
def test_negligible_rows_do_not_change_the_probabilities(make, n_classes, kernel):
    X, y = blobs([30] * n_classes)
    model = make(kernel=kernel, gamma=0.05, tol=1e-8, probability=True)
    expected = model.fit(X, y).predict_proba(X)
    model.fit(np.r_[-X, X], np.r_[y, y], np.repeat([1e-12, 1], len(y)))
    assert_allclose(model.predict_proba(X), expected, atol=1e-3)


def test_negligible_rows_do_not_change_the_deal():
    strata = np.random.default_rng(0).integers(3, size=90)
    counts = np.arange(90) % 3 > 0
    expected = deal_folds(strata[counts], np.ones(counts.sum()), seed=0, n_folds=5)
    folds = deal_folds(strata, np.where(counts, 1, 1e-9), seed=0, n_folds=5)
    assert_array_equal(folds.of_row[counts], expected.of_row)
    assert_array_equal(folds.trains_on[:, counts], expected.trains_on)
    assert_array_equal(folds.of_row[~counts], NO_FOLD)


def test_a_row_that_is_nearly_all_of_its_class_is_never_left_out():
    weights = np.array([1, 0.01, 0.01, 1, 1, 1])
    folds = deal_folds(np.repeat([0, 1], 3), weights, seed=0, n_folds=5)
    assert_array_equal(folds.trains_on.all(axis=0), [True] + [False] * 5)


@each_method
@pytest.mark.parametrize(
    ("parameters", "constant"),
    [({}, 1e8), ({"C": 1e-14}, 0), ({"gamma": 1e-14}, 0), ({"gamma": 1e4}, 0)],
    ids=str,
)
def test_rounding_noise_is_not_magnified(make, n_classes, parameters, constant):
    X, y = blobs([40] * n_classes)
    new, truth = blobs([40] * n_classes, seed=1)
    X[:, 0] = new[:, 0] = constant
    model = make(probability=True, **parameters).fit(X, y)
    alone = np.vstack([model.predict_proba(row[None]) for row in new[::8]])
    assert_allclose(model.predict_proba(new)[::8], alone, atol=1e-6, rtol=0)
    assert_harmless(model, np.r_[X, new], np.r_[y, truth])


@each_method
def test_scores_that_never_vary_when_held_out_keep_the_ranking(make, n_classes):
    X, y = blobs(np.resize([59, 71, 48], n_classes))
    assert_harmless(make(C=10, gamma=1e4, probability=True).fit(X, y), X, y)


@each_method
@each_kernel
@pytest.mark.parametrize("max_iter", [1, 5])
def test_max_iter(make, n_classes, kernel, max_iter):
    model = make(kernel=kernel, max_iter=max_iter, probability=True).fit(*blobs([60] * n_classes))
    assert_harmless(model, *blobs([200] * n_classes, seed=1))


@each_method
@each_kernel
@pytest.mark.parametrize("factor", [0, -1])
@pytest.mark.parametrize("late", [np.s_[:], np.s_[::2]], ids=["all", "some"])
def test_what_a_late_fold_holds_does_not_matter(make, n_classes, kernel, factor, late, monkeypatch):
    solve = Training.solve

    def fit(factor):
        def spoil(fold):
            status = fold.status.copy()
            status[late] = Status.REACHED_MAX_TIME
            factors = np.broadcast_to(np.where(status, factor, 1.0), fold.intercept.shape)
            return replace(
                fold,
                status=status,
                dual_coef=csr_array(fold.dual_coef * factors[:, None]),
                intercept=fold.intercept * factors,
                coef=None if fold.coef is None else fold.coef * factors[:, None],
            )

        def solve_late(training, team):
            full, *folds = solve(training, team)
            return [full, *map(spoil, folds)]

        monkeypatch.setattr(Training, "solve", solve_late)
        return make(kernel=kernel, probability=True).fit(*blobs([40] * n_classes))

    X, y = blobs([100] * n_classes, seed=1)
    model = fit(factor)
    assert_allclose(model.predict_proba(X), fit(1).predict_proba(X), atol=1e-4)
    assert_harmless(model, X, y)
    assert loss_of(model, X, y) < np.log(n_classes) / 4


@each_method
def test_with_no_time_left_nothing_is_scored(make, n_classes, monkeypatch):
    solve = Training.solve

    def use_all_the_time(training, team):
        solutions = solve(training, team)
        team.deadline = -1.0
        return solutions

    monkeypatch.setattr(Training, "solve", use_all_the_time)
    monkeypatch.delattr(Scorer, "__init__")
    model = make(probability=True).fit(*blobs([40] * n_classes))
    X, y = blobs([100] * n_classes, seed=1)
    assert_harmless(model, X, y)
    assert loss_of(model, X, y) < np.log(n_classes) / 4


@each_method
def test_with_little_time_a_sample_stands_for_all_rows(make, n_classes, monkeypatch):
    sizes = np.resize([1500, 150], n_classes)
    rows, new = blobs(sizes), blobs(sizes, seed=1)
    unhurried = make(probability=True).fit(*rows)
    split, n_scored = Scorer.split, []

    def use_half_the_time(scorer, rows, own_pairs_only):
        scorer.team.deadline -= scorer.team.time_left() / 2
        n_scored.append(len(rows))
        return split(scorer, rows, own_pairs_only)

    monkeypatch.setattr(Scorer, "split", use_half_the_time)
    model = make(probability=True, max_time=1e6).fit(*rows)
    assert sum(n_scored) < sum(sizes) / 5
    assert_harmless(model, *new)
    assert loss_of(model, *new) < loss_of(unhurried, *new) + 0.05
