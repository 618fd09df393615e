"""The caller chooses the rows that calibration learns from: by groups, by splits, or outright."""

import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn
from helpers.data import clouds, noisy
from helpers.estimators import (
    KERNELS,
    PROBABILISTIC,
    assert_usable,
    for_each,
    raw_scores,
)
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.metrics import log_loss
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    KFold,
    LeaveOneOut,
    ShuffleSplit,
    TimeSeriesSplit,
    cross_val_score,
)
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from mlsvm import OneVsOneSVC, OneVsRestSVC, PathSearchCV, WestonWatkinsSVC
from mlsvm._calibration.folds import NO_FOLD, deal_groups

EACH_LINK = [OneVsOneSVC, OneVsRestSVC]


def repeated(n_groups, seed):
    """Return near copies of noisy rows, which flatter any split that parts them."""
    X, y = clouds(400, separation=0.6)
    chosen = np.random.default_rng(0).permutation(n_groups).repeat(4) + 100 * seed
    return (
        X[chosen] + np.random.default_rng(0).normal(0, 0.01, (len(chosen), 5)),
        y[chosen],
        np.arange(len(chosen)) // 4,
    )


X, y, GROUPS = repeated(60, seed=0)
X_NEW, y_NEW, _ = repeated(300, seed=1)
FLEXIBLE = {"C": 10, "gamma": 0.3, "probability": True}


@for_each([FLEXIBLE], PROBABILISTIC)
def test_groups_make_probabilities_honest_about_new_groups(model):
    shuffled = clone(model).fit(X, y)
    model.fit(X, y, groups=GROUPS)
    assert_array_equal(model.dual_coef_.toarray(), shuffled.dual_coef_.toarray())
    honest, flattered = (log_loss(y_NEW, one.predict_proba(X_NEW)) for one in (model, shuffled))
    assert honest < min(np.log(3), flattered - 0.3)


@pytest.mark.parametrize("n_folds", [2, 5, 100])
def test_a_group_is_never_on_both_sides(n_folds):
    folds = deal_groups(y, np.ones(len(y)), 0, n_folds, GROUPS)
    assert len(folds.trains_on) == min(n_folds, 60)
    assert NO_FOLD not in folds.of_row
    for fold, trains in enumerate(folds.trains_on):
        assert not set(GROUPS[trains]) & set(GROUPS[folds.of_row == fold])
        assert np.ptp(np.bincount(y[trains])) <= 4


@for_each([FLEXIBLE], EACH_LINK)
def test_a_splitter_its_splits_and_any_names_for_the_groups_agree(model):
    expected = model.set_params(calibration_cv=GroupKFold(3)).fit(X, y, None, GROUPS)
    expected = expected.predict_proba(X_NEW)
    splits = list(GroupKFold(3).split(X, y, GROUPS))
    masks = [[np.isin(np.arange(len(y)), part) for part in split] for split in splits]
    for cv in (splits, masks, [(list(a), list(b)) for a, b in splits], splits + splits):
        assert_array_equal(
            model.set_params(calibration_cv=cv).fit(X, y).predict_proba(X_NEW), expected
        )

    expected = model.set_params(calibration_cv=4).fit(X, y, None, GROUPS).predict_proba(X_NEW)
    names = [f"patient {number}" for number in GROUPS]
    for groups in (names, pd.Series(names, dtype="category"), GROUPS[:, None] / 2):
        assert_array_equal(model.fit(X, y, groups=groups).predict_proba(X_NEW), expected)


@for_each([FLEXIBLE], EACH_LINK)
def test_splits_count_the_callers_rows_whatever_their_weights(model):
    weights = 1.0 * (GROUPS % 7 > 0)
    model.set_params(calibration_cv=list(KFold(3).split(X))).fit(X, y, weights)
    (kept,) = weights.nonzero()
    splits = [[np.isin(kept, part) for part in split] for split in model.calibration_cv]
    expected = clone(model).set_params(calibration_cv=splits).fit(X[kept], y[kept])
    assert_allclose(model.predict_proba(X_NEW), expected.predict_proba(X_NEW), atol=1e-9)


@for_each([FLEXIBLE | {"kernel": kernel} for kernel in ("rbf", "linear")], PROBABILISTIC)
def test_splits_need_not_cover_every_row_or_class(model):
    late_class = np.where(np.arange(len(y)) >= 220, 3, y)
    for cv in (TimeSeriesSplit(4), ShuffleSplit(3, test_size=0.3, random_state=0)):
        model.set_params(calibration_cv=cv).fit(X, late_class)
        assert_allclose(model.predict_proba(X).sum(axis=1), 1)
        assert_usable(model, X)


@for_each([FLEXIBLE], EACH_LINK)
def test_a_class_in_a_single_group_is_still_predicted(model):
    rows, labels = np.vstack([X, X[:12] / 10 + 6]), np.r_[y, [3] * 12]
    model.fit(rows, labels, groups=np.r_[GROUPS, [-1] * 12])
    assert_array_equal(model.predict(rows[-12:]), 3)


@pytest.mark.parametrize(
    ("cv", "groups", "cause"),
    [
        (1, None, "'calibration_cv' parameter"),
        (2.5, None, "'calibration_cv' parameter"),
        ("prefit", None, "'calibration_cv' parameter"),
        (KFold().split(X), None, "'calibration_cv' parameter.*list of splits"),
        ([], None, "calibration_cv given, no row"),
        ([1, 2, 3], None, "calibration_cv"),
        ([([0, 1, 2], [999])], None, "calibration_cv.*out of bounds"),
        ([([0.5], [1.5])], None, "calibration_cv"),
        ([(range(100), range(90, 200))], None, "calibration_cv.*also holds out"),
        (GroupKFold(), None, "calibration_cv.*groups"),
        (ShuffleSplit(1001), None, "calibration_cv.*more than 1,000"),
        (LeaveOneOut, None, "calibration_cv"),
        (5, GROUPS[1:], "groups has shape"),
        (5, np.where(y, GROUPS, np.nan), "groups.*none missing"),
        (5, pd.array([None, *GROUPS[1:]], "Int64"), "groups.*none missing"),
        (5, [None, *GROUPS[1:]], "groups.*none missing"),
        (5, np.zeros(len(y)), "groups given, no row"),
        (5, y, "groups given, no row"),
    ],
)
def test_bad_splits_and_groups_are_named(cv, groups, cause):
    with pytest.raises(ValueError, match=cause):
        OneVsOneSVC(probability=True, calibration_cv=cv).fit(X, y, groups=groups)


def test_groups_reach_the_model_through_pipelines_and_searches():
    def pipeline():
        return make_pipeline(StandardScaler(), OneVsOneSVC(**FLEXIBLE, tol=1e-8))

    expected = pipeline().fit(X, y, onevsonesvc__groups=GROUPS).predict_proba(X_NEW)
    grid, options = {"onevsonesvc__C": [10]}, {"cv": GroupKFold(3), "scoring": "neg_log_loss"}
    searches = [PathSearchCV(pipeline(), grid, **options).fit(X, y, groups=GROUPS)]
    with sklearn.config_context(enable_metadata_routing=True):
        for kind in (PathSearchCV, GridSearchCV):
            searches.append(kind(pipeline(), grid, **options).fit(X, y, groups=GROUPS))
        scores = cross_val_score(pipeline(), X, y, params={"groups": GROUPS}, **options)
    for search in searches:
        assert_array_equal(search.predict_proba(X_NEW), expected)
        assert search.best_score_ == pytest.approx(scores.mean(), abs=1e-5)


def test_a_search_does_not_leak_through_a_splitter_that_never_repeats():
    """On labels of pure noise, a leak would make the model confident, and its loss great."""
    X, y = np.random.default_rng(0).normal(size=(150, 5)), np.arange(150) % 2
    model = OneVsOneSVC(gamma=1, probability=True, calibration_cv=KFold(shuffle=True))
    search = PathSearchCV(model, {"C": [10, 100]}, scoring="neg_log_loss").fit(X, y)
    assert search.best_score_ > -0.8


@for_each(KERNELS, PROBABILISTIC)
def test_calibrate_keeps_the_machines_and_learns_the_new_rates(model):
    X, y = noisy(1500, n_classes=3, shares=[0.7, 0.2, 0.1])
    model.set_params(class_weight="balanced").fit(X[:300], y[:300])
    before = pickle.dumps(model)
    calibrated = model.calibrate(X[300:900], y[300:900])
    assert pickle.dumps(model) == before
    assert not hasattr(model, "predict_proba")
    assert_array_equal(calibrated.dual_coef_.toarray(), model.dual_coef_.toarray())
    probabilities = pickle.loads(pickle.dumps(calibrated)).predict_proba(X[900:])
    assert_allclose(probabilities.mean(axis=0), np.bincount(y[900:]) / 600, atol=0.06)
    assert log_loss(y[900:], probabilities) < log_loss(
        y[900:], np.tile(probabilities.mean(axis=0), (600, 1))
    )
    assert_usable(calibrated, X)


@for_each([{}], EACH_LINK)
def test_calibrate_takes_every_kind_of_model(model):
    expected = clone(model).set_params(gamma=0.1).fit(X, y).calibrate(X_NEW, y_NEW)
    expected = expected.predict_proba(X_NEW)

    def kernel(A, B):
        return rbf_kernel(A, B, gamma=0.1)

    cases = [
        ({"kernel": "precomputed"}, kernel(X, X), kernel(X_NEW, X)),
        ({"kernel": kernel}, X, X_NEW),
        ({"gamma": 0.1, "probability": True}, csr_array(X), csr_array(X_NEW)),
    ]
    for parameters, rows, new in cases:
        fitted = clone(model).set_params(**parameters).fit(rows, y)
        assert_allclose(fitted.calibrate(new, y_NEW).predict_proba(new), expected, atol=0.01)
    compact = clone(model).set_params(kernel="linear").fit(X, y).compact()
    for fitted in (compact, clone(model).set_params(n_landmarks=10).fit(X, y)):
        calibrated = fitted.calibrate(X_NEW, y_NEW)
        assert_array_equal(raw_scores(calibrated, X), raw_scores(fitted, X))
        assert log_loss(y_NEW, calibrated.predict_proba(X_NEW)) < np.log(3)


@for_each([{}], EACH_LINK)
def test_calibrate_follows_sample_weights_and_copes_with_absent_classes(model):
    model.fit(X, y)
    weighted = model.calibrate(X_NEW, y_NEW, 1.0 * (y_NEW != 1))
    expected = model.calibrate(X_NEW[y_NEW != 1], y_NEW[y_NEW != 1])
    assert_allclose(weighted.predict_proba(X), expected.predict_proba(X), atol=1e-9)
    assert set(weighted.predict(X)) == {0, 1, 2}

    model.set_params(class_weight={1: 0}).fit(X, y)
    assert_array_equal(model.calibrate(X_NEW, y_NEW).predict_proba(X)[:, 1], 0)


def test_calibrate_multilabel():
    model = OneVsRestSVC().fit(X, np.c_[y == 0, y < 2])
    indicator = np.c_[y_NEW == 0, y_NEW < 2]
    probabilities = model.calibrate(X_NEW, indicator).predict_proba(X_NEW)
    assert_allclose(probabilities.mean(axis=0), indicator.mean(axis=0), atol=0.03)
    with pytest.raises(ValueError, match="indicator matrix of the model's 2 labels"):
        model.calibrate(X_NEW, y_NEW)


def test_calibrate_refuses_bad_input():
    with pytest.raises(NotFittedError):
        WestonWatkinsSVC().calibrate(X, y)
    model = WestonWatkinsSVC().fit(X, y)
    for rows, labels, cause in [
        (X, y + 1, r"labels \[3\], which are not classes"),
        (X, y.astype(str), "not classes"),
        (X, 0 * y, "at least 2 classes"),
        (X[:, 1:], y, "features"),
        (X[1:], y, "inconsistent"),
    ]:
        with pytest.raises(ValueError, match=cause):
            model.calibrate(rows, labels)


@for_each([{"n_landmarks": 20, "probability": True}], [*EACH_LINK, WestonWatkinsSVC])
def test_landmarks_do_not_see_the_held_out_labels(model, route):
    """Among many features, a class's landmarks lean towards each of its rows."""
    X, y = np.random.default_rng(0).normal(size=(600, 100)), np.arange(600) % 3
    assert model.fit(X[:300], y[:300]).predict_proba(X[300:]).max(axis=1).mean() < 0.42


@for_each([{"n_landmarks": 20, "probability": True}], [*EACH_LINK, WestonWatkinsSVC])
def test_a_fold_with_landmarks_may_lack_a_class(model, route):
    labels = np.where(np.arange(len(y)) >= 220, 1, 2 * y)
    model.set_params(calibration_cv=TimeSeriesSplit(2)).fit(X, labels)
    assert_usable(model, X)
    assert model.score(X, labels) > 0.5


class Subclass(OneVsOneSVC):
    pass


class TakesNoGroups(OneVsOneSVC):
    def fit(self, X, y, sample_weight=None):
        return super().fit(X, y, sample_weight)


def test_a_search_gives_groups_to_whatever_can_take_them():
    def searched(estimator):
        search = PathSearchCV(estimator, {}, cv=GroupKFold(3), scoring="neg_log_loss")
        return search.fit(X, y, groups=GROUPS).best_score_

    expected = searched(OneVsOneSVC(**FLEXIBLE))
    for model in (Subclass(**FLEXIBLE), make_pipeline(make_pipeline(OneVsOneSVC(**FLEXIBLE)))):
        assert searched(model) == pytest.approx(expected, abs=0.01)
    shuffled = searched(TakesNoGroups(**FLEXIBLE))
    assert shuffled < expected - 0.1
    with sklearn.config_context(enable_metadata_routing=True):
        assert searched(TakesNoGroups(**FLEXIBLE)) == shuffled
