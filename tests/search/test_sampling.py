"""PathSearchCV with n_iter."""

from collections import Counter

import numpy as np
import pytest
from helpers.data import overlapping_classes
from helpers.searching import SENSITIVE, TIGHT
from numpy.testing import assert_allclose
from scipy.stats import kstest, loguniform
from sklearn.model_selection import GridSearchCV, ParameterGrid
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from mlsvm import OneVsOneSVC, OneVsRestSVC, PathSearchCV
from mlsvm._search.plan import find_paths
from mlsvm._search.sampling import draw_candidates

X, y = overlapping_classes()
CS, GAMMAS = loguniform(0.1, 10), loguniform(0.01, 1)
SPACE = {"C": CS, "gamma": GAMMAS}
LISTS = [{"C": [1, 2, 3, 4, 5], "gamma": [0.1, 1]}, {"C": [1, 2], "kernel": ["linear"]}, {}]
MODEL = OneVsOneSVC()


def draw(spaces, n_iter):
    return draw_candidates(spaces, n_iter, "C", np.random.RandomState(0))


def as_set(candidates):
    return {frozenset(candidate.items()) for candidate in candidates}


def tried(grid, estimator=MODEL, **options):
    search = PathSearchCV(estimator, grid, cv=2, refit=False, error_score="raise", **options)
    return search.fit(X, y).cv_results_["params"]


@pytest.mark.parametrize(
    "spaces",
    [
        [SPACE],
        [{"C": CS}],
        [{"gamma": GAMMAS}],
        [{"C": CS, "gamma": [0.1, 1]}],
        [{"C": [1, 2], "gamma": GAMMAS}],
        [{"C": [1], "kernel": ["linear"]}, SPACE],
        [{name: range(1000) for name in ("C", "gamma", "coef0")}],
    ],
)
@pytest.mark.parametrize("n_iter", [1, 2, 7, 30])
def test_exactly_n_iter_different_candidates(spaces, n_iter):
    candidates = draw(spaces, n_iter)
    assert len(candidates) == len(as_set(candidates)) == n_iter


@pytest.mark.parametrize("n_iter", [5, 12, 13, 100])
def test_lists_are_drawn_from_without_replacement(n_iter):
    candidates = draw(LISTS, n_iter)
    assert len(candidates) == len(as_set(candidates)) == min(n_iter, 13)
    assert as_set(candidates) <= as_set(ParameterGrid(LISTS))


def test_draws_follow_their_distributions():
    candidates = draw([SPACE], 900)
    for name, distribution in SPACE.items():
        assert kstest(list({each[name] for each in candidates}), distribution.cdf).pvalue > 0.01


def test_dicts_take_turns():
    candidates = draw([SPACE, {"C": CS, "kernel": ["linear"]}], 16)
    assert Counter(each.get("kernel") for each in candidates) == {None: 8, "linear": 8}


def test_values_of_c_share_a_path_in_a_pipeline():
    pipeline = Pipeline([("scale", StandardScaler()), ("svm", MODEL)])
    space = {"svm__C": CS, "svm__gamma": GAMMAS, "svm__class_weight": [{0: 2}, {1: 2}]}
    paths = find_paths(pipeline, tried(space, pipeline, n_iter=10))
    assert [len(path.Cs) for path in paths] == [3, 3, 3, 1]


def test_results_are_those_of_a_grid_of_the_same_candidates():
    model, options = OneVsRestSVC(tol=TIGHT), {"scoring": SENSITIVE, "cv": 2}
    ours = PathSearchCV(model, SPACE, n_iter=6, **options).fit(X, y)
    grid = [{name: [each[name]] for name in SPACE} for each in ours.cv_results_["params"]]
    theirs = GridSearchCV(model, grid, **options).fit(X, y)
    assert_allclose(*(each.cv_results_["mean_test_score"] for each in (ours, theirs)), atol=1e-5)
    assert ours.best_params_ == theirs.best_params_


@pytest.mark.parametrize("grid", [SPACE, None])
def test_random_state(grid):
    seeds = None, None, 1, np.random.RandomState(1)
    first, again, seeded, generated = (tried(grid, n_iter=4, random_state=seed) for seed in seeds)
    assert first == again != seeded == generated
    assert (len(first), len({each["gamma"] for each in first})) == (4, 2)


def test_no_grid_and_no_gamma():
    candidates = tried(None, OneVsOneSVC(kernel="linear"), n_iter=5)
    assert len(as_set(candidates)) == 5
    assert {name for each in candidates for name in each} == {"C"}


def test_a_foreign_estimator():
    assert tried(SPACE, SVC(), n_iter=3) == tried(SPACE, n_iter=3)


@pytest.mark.parametrize(
    ("grid", "options", "error", "message"),
    [
        (SPACE, {}, ValueError, "set n_iter"),
        ([{"C": [1]}, SPACE], {}, ValueError, "set n_iter"),
        (SPACE, {"n_iter": 0}, ValueError, "'n_iter' parameter"),
        (SPACE, {"n_iter": 2.5}, ValueError, "'n_iter' parameter"),
        (SPACE, {"n_iter": 2, "random_state": "a"}, ValueError, "'random_state' parameter"),
        ([], {"n_iter": 2}, ValueError, "No fits"),
        ({"C": [], "gamma": GAMMAS}, {"n_iter": 2}, ValueError, "non-empty"),
        ({"C": 1, "gamma": GAMMAS}, {"n_iter": 2}, TypeError, "list"),
        ("C", {"n_iter": 2}, TypeError, "param_grid must be"),
    ],
)
def test_bad_arguments(grid, options, error, message):
    with pytest.raises(error, match=message):
        tried(grid, **options)
