"""PathSearchCV with no grid."""

import inspect
import pickle

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from helpers.data import overlapping_classes
from helpers.estimators import ESTIMATORS
from helpers.searching import SENSITIVE, TIGHT, assert_same_results
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from sklearn.base import clone
from sklearn.exceptions import FitFailedWarning
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from mlsvm import OneVsOneSVC, OneVsRestSVC, PathSearchCV
from mlsvm._search.automatic import climb
from mlsvm._search.data_scale import DataScale, Octaves
from mlsvm._search.dataset import Dataset

X, y = overlapping_classes()
MODEL = OneVsOneSVC()


def search(estimator=MODEL, data=(X, y), **options):
    return PathSearchCV(estimator, **{"cv": 2, "error_score": "raise"} | options).fit(*data)


def tried(fitted):
    return fitted.cv_results_["params"]


def units(estimator=MODEL, rows=X, **params):
    return DataScale(estimator, Dataset(rows, y, params, {})).candidate(Octaves(0, 0))


class Unscaled:
    """A scale that leaves the points as they are."""

    varies_gamma = True
    candidate = staticmethod(tuple)


def climb_on(score):
    points = []

    def evaluate(candidates):
        points.extend(candidates)
        return np.array([score(*candidate) for candidate in candidates], float)

    climb(Unscaled, evaluate)
    assert len(set(points)) == len(points)
    return points


@pytest.mark.parametrize("peak", [(5, 2), (-5, -7), (13, 11), (-3, 9), (11, -5)])
def test_it_climbs_to_a_peak_and_surrounds_it(peak):
    points = np.array(climb_on(lambda C, gamma: -np.hypot(C - peak[0], gamma - peak[1])))
    assert np.abs(points - peak).sum(axis=1).min() == 0
    assert np.all((points.min(axis=0) < peak) & (peak < points.max(axis=0)))
    assert len(points) < 36


def test_it_stops_at_the_stated_bounds():
    assert np.max(climb_on(lambda C, gamma: C + gamma), axis=0).tolist() == [15, 14]
    assert np.min(climb_on(lambda C, gamma: -C - gamma), axis=0).tolist() == [-7, -8]


def test_nan_is_never_followed():
    assert len(climb_on(lambda C, gamma: np.nan)) == 6
    points = climb_on(lambda C, gamma: np.nan if gamma < 0 else gamma)
    assert {gamma for _, gamma in points} >= {-2, 14}
    assert min(gamma for _, gamma in points) == -2


def test_a_flat_score_ends_soon_on_the_most_regular_of_the_first_grid():
    flat = search(scoring=lambda *arguments: 1.0)
    first = pd.DataFrame(tried(flat)[:6])
    assert flat.best_params_ == first[first.gamma == first.gamma.min()].min().to_dict()
    assert len(tried(flat)) == 14


def test_it_widens_to_a_pattern_far_finer_than_the_data():
    line = np.random.default_rng(0).random((300, 1))
    stripes = (line[:, 0] * 16).astype(int) % 2
    fitted = search(data=(line, stripes))
    gammas = fitted.cv_results_["param_gamma"]
    assert 4 * gammas[:6].max() < fitted.best_params_["gamma"] < gammas.max()
    assert fitted.best_score_ > 0.85


def test_results_are_those_of_a_grid_of_the_same_candidates():
    model = OneVsRestSVC(tol=TIGHT)
    options = {"scoring": {"accuracy": "accuracy", "size": SENSITIVE}, "refit": "accuracy", "cv": 2}
    ours = search(model, **options)
    grid = [{name: [value] for name, value in each.items()} for each in tried(ours)]
    theirs = GridSearchCV(model, grid, **options).fit(X, y)
    assert_same_results(ours, theirs, atol=1e-4)
    assert ours.best_params_ == theirs.best_params_
    assert_array_equal(ours.decision_function(X), theirs.decision_function(X))


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_every_estimator_does_as_well_as_its_defaults(estimator):
    fitted = search(estimator())
    assert set(fitted.best_params_) == {"C", "gamma"}
    assert fitted.best_score_ > search(estimator(), param_grid={}).best_score_ - 0.02


@pytest.mark.parametrize(
    ("params", "n_gammas"),
    [
        ({"kernel": "linear"}, 0),
        ({"kernel": "poly"}, 1),
        ({"kernel": "poly", "coef0": 1}, 2),
        ({"kernel": "laplacian"}, 2),
        ({"kernel": "sigmoid"}, 2),
        ({"n_landmarks": 10}, 2),
    ],
)
def test_gamma_is_searched_where_it_matters(params, n_gammas):
    candidates = tried(search(OneVsOneSVC(**params)))
    assert min(2, len({each["gamma"] for each in candidates if "gamma" in each})) == n_gammas
    assert len({each["C"] for each in candidates}) >= 5


def test_custom_kernels_are_scaled_as_the_built_in_one():
    expected = tried(search(OneVsOneSVC(kernel="linear"), (30 * X, y)))
    assert tried(search(OneVsOneSVC(kernel="precomputed"), (900 * X @ X.T, y))) == expected
    assert tried(search(OneVsOneSVC(kernel=lambda A, B: 900 * A @ B.T))) == expected


@pytest.mark.parametrize(
    ("kernel", "name", "factor"),
    [
        ("rbf", "gamma", 2**20),
        ("laplacian", "gamma", 2**10),
        ("poly", "gamma", 2**20),
        ("sigmoid", "gamma", 2**20),
        ("linear", "C", 2**20),
    ],
)
def test_units_follow_those_of_the_data(kernel, name, factor):
    model = OneVsOneSVC(kernel=kernel)
    expected = units(model)
    assert units(model, X / 2**10) == expected | {name: expected[name] * factor}


@pytest.mark.parametrize("kernel", ["rbf", "laplacian", "linear"])
def test_units_ignore_offsets_and_containers(kernel):
    model, wide = OneVsOneSVC(kernel=kernel), csr_array(X)
    wide = csr_array((wide.data, wide.indices.astype("i8"), wide.indptr), (len(y), 2**31 - 1))
    for rows in (X + 1e9, wide, pd.DataFrame(X), X.tolist(), da.from_array(X, chunks=50)):
        assert units(model, rows) == units(model)


def test_weights_count_in_the_units():
    outliers, weights = X.copy(), np.ones(len(y))
    outliers[:3], weights[:3] = 1e6, 0
    assert units(rows=outliers, sample_weight=weights) == units()
    assert units(sample_weight=64 * weights) == units() | {"C": units()["C"] / 64}


def test_constant_rows_get_ordinary_units():
    assert units(rows=np.full_like(X, 0.1)) == {"C": 1, "gamma": 1}


def test_a_pipeline_is_scaled_as_its_last_step_sees_the_data():
    pipeline = make_pipeline(StandardScaler(), MODEL)
    fitted = search(pipeline, (1000 * X, y))
    # The unit is near one over the five features.
    assert set(fitted.cv_results_["param_onevsonesvc__gamma"][:6]) == {1 / 16, 1}
    refitted = clone(pipeline).set_params(**fitted.best_params_).fit(1000 * X, y)
    assert_array_equal(fitted.decision_function(1000 * X), refitted.decision_function(1000 * X))


def test_preprocessing_is_kept_between_rounds_if_it_fits():
    class Counting(StandardScaler):
        def fit(self, X, y=None):
            fits.append(len(X))
            return super().fit(X, y)

    counts, scores = [], []
    for megabytes in (1024, 1e-4):
        fits, model = [], OneVsOneSVC(kernel="linear", cache_size=megabytes)
        fitted = search(make_pipeline(Counting(), model), refit=False)
        counts.append(len(fits))
        scores.append(fitted.cv_results_["mean_test_score"])
    assert counts[0] == 2 < counts[1]
    assert_allclose(*scores)


def test_weights_reach_the_scale():
    def first_c(estimator, **params):
        fitted = PathSearchCV(estimator, n_iter=1, cv=2, refit=False).fit(X, y, **params)
        return next(iter(tried(fitted)[0].values()))

    weights, pipeline = np.full(len(y), 64), make_pipeline(StandardScaler(), MODEL)
    assert first_c(MODEL, sample_weight=weights) == first_c(MODEL) / 64
    assert first_c(pipeline, onevsonesvc__sample_weight=weights) == first_c(pipeline) / 64


def test_dask_rows_give_the_same_candidates():
    model, options = OneVsRestSVC(kernel="linear"), {"n_iter": 1, "refit": False}
    lazy = search(model, (da.from_array(X, chunks=-1), y), **options)
    assert tried(lazy) == tried(search(model, **options))


@pytest.mark.parametrize(
    ("refit", "followed"), [("low", "low"), (False, "high"), (lambda results: 0, "high")]
)
def test_which_of_several_metrics_is_followed(refit, followed):
    scoring = {"high": lambda model, *data: model.C, "low": lambda model, *data: -model.C}
    model = OneVsOneSVC(kernel="linear")
    alone = search(model, scoring=scoring[followed], refit=False)
    assert tried(search(model, scoring=scoring, refit=refit)) == tried(alone)


def test_log_loss():
    fitted = search(OneVsOneSVC(probability=True), scoring="neg_log_loss")
    assert fitted.best_score_ >= fitted.cv_results_["mean_test_score"][:6].max() > -np.log(3)


def test_failed_candidates_are_listed_and_reported_once():
    class Fussy(OneVsOneSVC):
        def fit(self, X, y):
            if self.C > 8:
                raise ArithmeticError
            return super().fit(X, y)

    with pytest.warns(UserWarning, match="non-finite"), pytest.warns(FitFailedWarning) as caught:
        fitted = search(Fussy(kernel="linear"), error_score=np.nan)
    assert [each.category for each in caught].count(FitFailedWarning) == 1
    results = fitted.cv_results_
    assert_array_equal(np.isnan(results["mean_test_score"]), results["param_C"] > 8)


def test_every_round_has_the_same_folds():
    folds = KFold(2, shuffle=True, random_state=0)
    once, again = search(cv=folds.split(X)), search(cv=folds)
    assert_allclose(once.cv_results_["mean_test_score"], again.cv_results_["mean_test_score"])


def test_verbose_counts_every_fit(capsys):
    fitted = search(verbose=True)
    lines = capsys.readouterr().err.splitlines()
    totals = [int(line.split("| 0/")[1].split()[0]) for line in lines if "| 0/" in line]
    assert sum(totals) == 2 * len(tried(fitted))


@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        (SVC(), "Give a param_grid to search SVC"),
        (make_pipeline(StandardScaler(), SVC()), "Give a param_grid to search SVC"),
        (OneVsOneSVC(kernel="cubic"), "'kernel' parameter"),
    ],
)
def test_unsuitable_estimators(estimator, message):
    with pytest.raises(ValueError, match=message):
        search(estimator)


def test_parameters():
    unfitted = PathSearchCV(MODEL, n_iter=3)
    assert repr(clone(unfitted)) == "PathSearchCV(estimator=OneVsOneSVC(), n_iter=3)"
    ours, theirs = (inspect.signature(kind).parameters for kind in (PathSearchCV, GridSearchCV))
    assert set(ours) - set(theirs) == {"n_iter", "random_state"}
    for name in set(theirs) - {"param_grid"}:
        assert ours[name].kind == theirs[name].kind
        assert repr(ours[name].default) == repr(theirs[name].default)


def test_a_pickle_that_lacks_the_sampling_parameters():
    old = search(param_grid={"C": [1, 2]})
    del old.n_iter, old.random_state
    saved = pickle.dumps(old)
    loaded = pickle.loads(saved)
    assert not {"n_iter", "random_state"} & set(vars(loaded))
    assert_array_equal(loaded.predict(X), old.predict(X))
    assert "n_iter" not in repr(loaded)
    for each in (clone(loaded), loaded):
        assert tried(each.fit(X, y)) == [{"C": 1}, {"C": 2}]
