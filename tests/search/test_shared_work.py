"""A fault in the search's shared work ends the search, rather than hide behind plain fits."""

import numpy as np
import pytest
from helpers.data import overlapping_classes
from helpers.searching import SENSITIVE, TIGHT, assert_same_results
from sklearn.metrics import make_scorer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

from mlsvm import OneVsRestSVC, PathSearchCV
from mlsvm._search import jobs, plan, runner, splits

X, y = overlapping_classes()
MODEL, GRID = OneVsRestSVC(gamma=0.1, tol=TIGHT), {"C": [0.25, 1, 4]}
SHARED_STEPS = [(plan, "pose_path"), (jobs, "solve_together"), (jobs, "score_together")]


def raising(error):
    def fail(*arguments, **keywords):
        raise error

    return fail


@pytest.mark.parametrize(("module", "name"), SHARED_STEPS)
@pytest.mark.parametrize("n_jobs", [None, 2])
@pytest.mark.parametrize("error_score", [np.nan, "raise"])
def test_a_fault_surfaces(module, name, n_jobs, error_score, monkeypatch):
    monkeypatch.setattr(module, name, raising(IndexError("a fault")))
    with pytest.raises(IndexError, match="a fault"):
        PathSearchCV(MODEL, GRID, n_jobs=n_jobs, error_score=error_score).fit(X, y)


def test_a_fault_in_shared_preprocessing_surfaces(monkeypatch):
    monkeypatch.setattr(splits._Recorder, "fit", raising(IndexError("a fault")))
    pipeline = Pipeline([("scale", StandardScaler()), ("svm", MODEL)])
    with pytest.raises(IndexError, match="No candidate raises this alone"):
        PathSearchCV(pipeline, {"svm__C": [1, 2]}).fit(X, y)


def test_a_fault_that_only_threads_meet_surfaces(monkeypatch):
    monkeypatch.setattr(runner, "lending", raising(IndexError("a fault")))
    with pytest.raises(IndexError, match="a fault"):
        PathSearchCV(MODEL, GRID, n_jobs=2).fit(X, y)


def test_another_kind_of_failure_is_no_excuse(monkeypatch):
    monkeypatch.setattr(jobs, "solve_together", raising(IndexError("a fault")))
    with pytest.raises(IndexError, match="a fault"):
        PathSearchCV(MODEL, {"C": [1, 1e200]}).fit(X, y)
    with pytest.raises(IndexError, match="a fault"):
        PathSearchCV(MODEL, GRID, scoring=make_scorer(raising(ArithmeticError))).fit(X, y)


def test_shared_work_that_lacks_memory_is_done_plainly(monkeypatch):
    monkeypatch.setattr(jobs, "solve_together", raising(MemoryError))
    searches = (kind(MODEL, GRID, scoring=SENSITIVE) for kind in (PathSearchCV, GridSearchCV))
    assert_same_results(*(search.fit(X, y) for search in searches))


@pytest.mark.parametrize("scoring", [None, ["accuracy", "f1_macro"]])
def test_rows_that_no_model_can_score_are_no_fault(scoring):
    rows, labels, train = np.r_[X, np.full((1, 5), np.nan)], np.r_[y, 0], np.arange(70)
    options = {"scoring": scoring, "error_score": -1, "refit": False}
    options["cv"] = [(train, np.arange(70, 90)), (train, np.arange(70, 91))]
    with pytest.warns(UserWarning, match="Scoring failed"):
        ours = PathSearchCV(MODEL, GRID, **options).fit(rows, labels)
    with pytest.warns(UserWarning, match="Scoring failed"):
        assert_same_results(ours, GridSearchCV(MODEL, GRID, **options).fit(rows, labels))


def test_a_score_that_reads_like_a_traceback_is_not_a_number():
    with pytest.raises(ValueError, match="must return a number"):
        PathSearchCV(MODEL, GRID, scoring=lambda *arguments: "Traceback").fit(X, y)


@pytest.mark.parametrize("scoring", [None, "f1_macro", SENSITIVE])
def test_standard_scorers_use_the_shared_scores(scoring, monkeypatch):
    for name in ("predict", "decision_function"):
        monkeypatch.setattr(OneVsRestSVC, name, raising(AssertionError))
    PathSearchCV(MODEL, GRID, scoring=scoring, error_score="raise").fit(X, y)
