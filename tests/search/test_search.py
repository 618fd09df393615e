"""PathSearchCV against GridSearchCV."""

import pickle
import subprocess
import sys
import tempfile
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from helpers.data import overlapping_classes
from helpers.estimators import ESTIMATORS
from helpers.searching import SENSITIVE, TIGHT, assert_same_results, mean_size
from joblib import parallel_config
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import coo_matrix, csr_array, csr_matrix, dia_array
from sklearn.base import clone
from sklearn.decomposition import PCA
from sklearn.exceptions import ConvergenceWarning, FitFailedWarning
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.feature_selection import SelectKBest
from sklearn.metrics import make_scorer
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
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler, TargetEncoder
from sklearn.svm import SVC

from mlsvm import ECOCSVC, OneVsOneSVC, OneVsRestSVC, PathSearchCV
from mlsvm._search import plan

X, y = overlapping_classes()
WEIGHTS = np.random.default_rng(0).choice([0, 0.5, 1, 3], len(y))
CS = [4, 0.25, 1]  # out of order, as a user may give them
GRID = {"C": CS, "gamma": [0.1]}


def compare(estimator, grid, data=(X, y), params=None, atol=1e-5, **options):
    """Run both searches. Errors are raised, since otherwise equal failures would agree."""
    options = {"scoring": SENSITIVE, "error_score": "raise", "cv": 4} | options
    ours = PathSearchCV(estimator, grid, **options).fit(*data, **params or {})
    options.pop("n_jobs", None)
    theirs = GridSearchCV(estimator, grid, **options).fit(*data, **params or {})
    assert_same_results(ours, theirs, atol)
    return ours, theirs


def exact(**params):
    return OneVsRestSVC(tol=TIGHT, **params)


def scaled(model):
    return Pipeline([("scale", StandardScaler()), ("svm", model)])


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_every_estimator_bare(estimator):
    grid = [{"C": CS, "gamma": [0.1, "scale"]}, {"C": CS, "kernel": ["linear"]}]
    model = estimator(tol=TIGHT, class_weight="balanced")
    ours, theirs = compare(model, grid, params={"sample_weight": WEIGHTS}, atol=1e-4)
    assert ours.best_params_ == theirs.best_params_
    assert ours.best_score_ == pytest.approx(theirs.best_score_, abs=1e-4)
    assert_array_equal(ours.decision_function(X), theirs.decision_function(X))


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_every_estimator_in_a_pipeline(estimator):
    pipeline = Pipeline([("select", SelectKBest()), ("svm", estimator(tol=TIGHT))])
    compare(pipeline, {"select__k": [2, 4], "svm__C": CS}, cv=3, return_train_score=True, atol=1e-4)


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_two_classes(estimator):
    compare(estimator(tol=TIGHT), GRID, (X, np.where(y == 2, "yes", "no")), atol=1e-4)


@pytest.mark.parametrize("tol", [1e-3, 3e-5])  # the second leaves float32 too rough for some rows
def test_single_precision_stays_within_tol(tol):
    grid = {"C": [1, 30, 1000], "gamma": [0.05, 1]}
    compare(OneVsRestSVC(tol=tol), grid, overlapping_classes(300), atol=tol)


def test_default_scoring_matches_svc():
    grid = {"C": CS, "gamma": [0.1, 1]}
    ours = PathSearchCV(OneVsOneSVC(tol=TIGHT, break_ties=False), grid).fit(X, y)
    theirs = GridSearchCV(SVC(tol=TIGHT), grid).fit(X, y)
    assert_same_results(ours, theirs, atol=1e-12)
    assert_array_equal(ours.cv_results_["rank_test_score"], theirs.cv_results_["rank_test_score"])
    assert ours.score(X, y) == theirs.score(X, y)


@pytest.mark.parametrize("n_jobs", [2, 7])
@pytest.mark.parametrize("backend", [None, "threading"])
def test_threads(n_jobs, backend):
    grid = [{"C": CS, "gamma": [0.1, 1, "scale"]}, {"C": CS, "kernel": ["linear"]}]
    with parallel_config(**{"backend": backend} if backend else {}):
        compare(exact(), grid, n_jobs=n_jobs, atol=1e-4)


@pytest.mark.parametrize("backend", ["loky", "multiprocessing"])
def test_processes(backend):
    with parallel_config(backend):
        compare(scaled(exact()), {"svm__C": CS, "svm__gamma": [0.1, 1]}, n_jobs=2)
        compare(exact(), GRID, cv=8, n_jobs=2)


def bootstrap():
    draws = np.random.default_rng(0).integers(len(y), size=(3, len(y)))
    return [(rows, np.setdiff1d(np.arange(len(y)), rows)) for rows in draws]


def one_fold_lacks_a_class():
    return [(np.flatnonzero(y != 0), np.arange(20)), *KFold(5).split(X)]


@pytest.mark.parametrize(
    "cv",
    [
        2,
        12,
        ShuffleSplit(3, train_size=0.8, test_size=0.1, random_state=0),
        TimeSeriesSplit(3),
        bootstrap(),
        one_fold_lacks_a_class(),
        [(tuple(train), tuple(test)) for train, test in KFold(3).split(X)],
        [(np.arange(len(y)) % 5 != fold, np.arange(len(y)) % 5 == fold) for fold in range(3)],
    ],
)
def test_splitters(cv):
    compare(exact(class_weight="balanced"), GRID, cv=cv)


def test_leave_one_out():
    compare(exact(), {"C": [1, 4], "gamma": [0.1]}, (X[:14], y[:14]), cv=LeaveOneOut())


def test_rows_outside_every_fold_are_not_read():
    data = np.r_[X, np.full((1, 5), np.nan)], np.r_[y, 0]
    compare(exact(), GRID, data, cv=list(KFold(5).split(X)), refit=False)


def test_groups():
    compare(exact(), GRID, params={"groups": np.arange(len(y)) % 7}, cv=GroupKFold(4))


def test_no_leak_between_folds_that_are_solved_together():
    def first_fold(labels):
        search = PathSearchCV(exact(), GRID, scoring=SENSITIVE, cv=KFold(5), error_score="raise")
        return search.fit(X, labels).cv_results_

    held_out = np.arange(len(y)) < len(y) // 5
    before, after = first_fold(y), first_fold(np.where(held_out, (y + 1) % 3, y))
    assert_allclose(after["split0_test_score"], before["split0_test_score"], atol=1e-7)
    assert np.all(np.abs(after["split1_test_score"] - before["split1_test_score"]) > 1e-4)


@pytest.mark.parametrize(
    "container",
    [csr_array, np.float32, np.ndarray.tolist, lambda X: pd.DataFrame(X, columns=list("abcde"))],
)
def test_containers(container):
    labels = pd.Series(y, index=np.arange(len(y))[::-1])
    compare(exact(), GRID, (container(X), labels), {"sample_weight": WEIGHTS.tolist()})


class Convertible:
    """An array-like that has nothing but ``__array__``."""

    def __init__(self, values):
        self.values = np.asarray(values)

    def __array__(self, dtype=None, copy=None):
        return np.asarray(self.values, dtype)


class Tensor(Convertible):
    """Behaves as PyTorch's does, in all that a search might try."""

    @property
    def shape(self):
        return self.values.shape

    def __len__(self):
        return len(self.values)

    def __getitem__(self, key):
        return Tensor(self.values[key])

    def size(self):
        return self.shape

    def take(self, index):
        if not isinstance(index, Tensor):
            raise TypeError("take(): argument 'index' must be Tensor")
        return Tensor(self.values.ravel()[index.values])


def memory_mapped(values):
    with tempfile.TemporaryFile() as file:
        mapped = np.memmap(file, values.dtype, "w+", shape=values.shape)
    mapped[:] = values
    return mapped


def in_pandas(values):
    index = np.arange(len(values))[::-1] // 2  # labels that repeat, and are not the positions
    return (pd.DataFrame if values.ndim == 2 else pd.Series)(values, index)


def in_polars(values):
    return pl.DataFrame(values, orient="row") if values.ndim == 2 else pl.Series(values)


@pytest.mark.parametrize(
    "container", [Tensor, Convertible, tuple, np.ma.array, memory_mapped, in_pandas, in_polars]
)
@pytest.mark.parametrize("in_pipeline", [False, True])
def test_every_argument_in_a_container(container, in_pipeline):
    model, grid, prefix = exact(), GRID, ""
    if in_pipeline:
        model, grid, prefix = scaled(model), {"svm__C": CS}, "svm__"
    params = {f"{prefix}sample_weight": WEIGHTS, "groups": np.arange(len(y)) % 7}
    expected = GridSearchCV(model, grid, scoring=SENSITIVE, cv=GroupKFold(4)).fit(X, y, **params)
    ours = PathSearchCV(model, grid, scoring=SENSITIVE, cv=GroupKFold(4), error_score="raise")
    ours.fit(container(X), container(y), **{k: container(v) for k, v in params.items()})
    assert_allclose(
        ours.cv_results_["mean_test_score"], expected.cv_results_["mean_test_score"], 1e-5
    )


def test_arrow():
    pa = pytest.importorskip("pyarrow")
    table, labels = pa.table(dict(zip("abcde", X.T, strict=True))), pa.chunked_array([y[:9], y[9:]])
    expected = GridSearchCV(exact(), GRID, scoring=SENSITIVE).fit(X, y, sample_weight=WEIGHTS)
    ours = PathSearchCV(exact(), GRID, scoring=SENSITIVE, error_score="raise")
    ours.fit(table, labels, sample_weight=pa.array(WEIGHTS))
    assert_allclose(
        ours.cv_results_["mean_test_score"], expected.cv_results_["mean_test_score"], 1e-5
    )


@pytest.mark.filterwarnings("ignore::scipy.sparse.SparseEfficiencyWarning")
@pytest.mark.parametrize("container", [Tensor, Convertible, memory_mapped, coo_matrix, dia_array])
def test_precomputed_in_a_container(container):
    compare(exact(kernel="precomputed"), {"C": CS}, (container(rbf_kernel(X)), y))


@pytest.mark.parametrize(
    ("rows", "labels"),
    [
        (in_pandas(X), pd.Categorical(y, [2, 0, 1], ordered=True)),
        (csr_matrix(X), in_pandas(y).astype(pd.CategoricalDtype([2, 0, 1], ordered=True))),
        (in_polars(X), pl.Series(y.astype(str)).cast(pl.Enum(["2", "0", "1"]))),
    ],
)
def test_folds_keep_the_callers_types(rows, labels, monkeypatch):
    def watch(model, X, y, *others, **params):
        seen.append((type(X), type(y), y.dtype))
        return pose_path(model, X, y, *others, **params)

    seen, pose_path = [], plan.pose_path
    monkeypatch.setattr(plan, "pose_path", watch)
    PathSearchCV(exact(), GRID, error_score="raise", refit=False).fit(rows, labels)
    assert set(seen) == {(type(rows), type(labels), labels.dtype)}


def test_read_only_data():
    data = X.copy(), y.copy()
    for array in data:
        array.flags.writeable = False
    compare(exact(), GRID, data)


@pytest.mark.parametrize("wrap", [False, True])
def test_precomputed(wrap):
    model, name = exact(kernel="precomputed"), "C"
    if wrap:
        model, name = Pipeline([("svm", model)]), "svm__C"
    compare(model, {name: CS}, (rbf_kernel(X), y), return_train_score=True)


def test_precomputed_must_be_square():
    with pytest.raises(ValueError, match="square"):
        PathSearchCV(exact(kernel="precomputed"), {"C": CS}).fit(X, y)


def test_kernel_values_are_shared_among_folds_and_cs():
    n_values = 0

    def kernel(A, B):
        nonlocal n_values
        n_values += len(A) * len(B)
        return rbf_kernel(A, B)

    PathSearchCV(exact(kernel=kernel), {"C": CS}, refit=False).fit(X, y)
    assert n_values <= 2.1 * len(y) ** 2  # once to train and once to score, rather than 15 times
    compare(exact(kernel=kernel), {"C": CS})


def test_kernel_on_objects():
    def overlap(A, B):
        return np.array([[len(a & b) for b in B] for a in A], float)

    sets = [set(np.flatnonzero(row > 0)) for row in X[:40]]
    compare(exact(kernel=overlap), {"C": [0.3, 1.1]}, (sets, y[:40]))


@pytest.mark.parametrize("cache_size", [1e-4, 0.01, 0.02])  # the last holds only some folds
@pytest.mark.parametrize("n_jobs", [None, 2])
def test_tiny_cache(cache_size, n_jobs):
    compare(exact(cache_size=cache_size), GRID, n_jobs=n_jobs)


@pytest.mark.parametrize("estimator", [OneVsOneSVC, OneVsRestSVC])
def test_probabilities(estimator):
    model = estimator(tol=TIGHT, probability=True, random_state=np.random.RandomState(0))
    ours, _ = compare(model, GRID, scoring="neg_log_loss", atol=1e-4)
    assert_allclose(ours.predict_proba(X).sum(axis=1), 1)


def test_random_code_is_the_same_in_every_fold():
    random_state = np.random.RandomState(0)
    model = ECOCSVC(tol=TIGHT, code="dense", n_machines=5, random_state=random_state)
    compare(model, GRID, overlapping_classes(n_classes=5))


def test_multilabel():
    indicator = np.c_[y == 0, y < 2, X[:, 0] > 0].astype(int)
    compare(exact(class_weight="balanced"), GRID, (X, indicator), scoring="roc_auc")


@pytest.mark.parametrize(
    "params", [{"max_iter": 5}, {"kernel": "sigmoid"}, {"kernel": "poly", "coef0": -1}]
)
def test_fits_that_depend_on_their_start_begin_cold(params):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        compare(OneVsRestSVC(**params), GRID, atol=1e-12)
        compare(scaled(OneVsRestSVC(**params)), {"svm__C": CS}, atol=1e-12)


def test_grids_without_c_and_with_unhashable_values():
    grid = [{}, {"class_weight": [{0: 3}, {1: 3}], "C": [1, 1, 2]}, {"fit_intercept": [False]}]
    compare(exact(C=2), grid)


def test_steps_can_be_swapped():
    grid = {
        "scale": ["passthrough", StandardScaler(), PCA(3)],
        "svm": [exact(), OneVsOneSVC(tol=TIGHT), SVC()],
        "svm__C": [1, 3],
    }
    compare(scaled(exact()), grid, cv=2)


def test_subclass_keeps_its_own_fit():
    class Doubled(OneVsRestSVC):
        def fit(self, X, y):
            return super().fit(X, y, np.full(len(y), 2))

    compare(Doubled(), GRID, atol=1e-12)


def test_preprocessing_is_fitted_once_for_each_fold_and_setting():
    seen = []

    class Watched(StandardScaler):
        def fit(self, X, y=None):
            seen.append((self.with_mean, X[:, 0].tolist()))
            return super().fit(X, y)

    grid = {"watched__with_mean": [True, False], "onevsrestsvc__C": CS}
    grid |= {"onevsrestsvc__kernel": ["rbf", "sigmoid"]}
    PathSearchCV(make_pipeline(Watched(), OneVsRestSVC()), grid, cv=KFold(3), refit=False).fit(X, y)
    columns = [X[train, 0].tolist() for train, _ in KFold(3).split(X)]
    assert sorted(seen) == sorted((flag, column) for flag in (True, False) for column in columns)


def test_transform_differs_from_fit_transform():
    encoder = TargetEncoder(target_type="multiclass", cv=KFold(3))
    pipeline = Pipeline([("encode", encoder), ("svm", exact())])
    compare(pipeline, {"svm__C": CS}, (X.round(), y), return_train_score=True, cv=2)


def test_text():
    texts = [" ".join(f"w{i}x{round(value)}" for i, value in enumerate(row)) for row in X]
    pipeline = Pipeline([("words", TfidfVectorizer()), ("svm", exact(kernel="linear"))])
    compare(pipeline, {"svm__C": CS}, (texts, y), atol=1e-4)


def test_parameters_for_steps():
    params = {"scale__sample_weight": WEIGHTS, "svm__sample_weight": WEIGHTS[::-1]}
    compare(scaled(exact()), {"svm__C": CS}, params=params)


@pytest.mark.parametrize("in_pipeline", [False, True])
def test_metadata_routing(in_pipeline):
    with sklearn.config_context(enable_metadata_routing=True):
        model, grid = exact().set_fit_request(sample_weight="costs"), GRID
        if in_pipeline:
            model, grid = scaled(model), {"svm__C": CS}
            model["scale"].set_fit_request(sample_weight="shares")
        scorer = make_scorer(mean_size, response_method="decision_function")
        scorer.set_score_request(sample_weight="shares")
        params = {"costs": WEIGHTS, "shares": WEIGHTS[::-1], "groups": np.arange(len(y)) % 7}
        compare(model, grid, params=params, scoring=scorer, cv=GroupKFold(4))


@pytest.mark.parametrize("refit", ["size", False, lambda results: 2])
def test_several_scorers(refit):
    scoring = {"size": SENSITIVE, "f1": "f1_macro", "own": lambda model, X, y: model.C}
    ours, theirs = compare(exact(), GRID, scoring=scoring, refit=refit, return_train_score=True)
    assert list(ours.scorer_) == list(theirs.scorer_)
    assert getattr(ours, "best_index_", None) == getattr(theirs, "best_index_", None)


def test_several_scorers_with_weights():
    scoring = ["accuracy", "balanced_accuracy"]
    compare(exact(), GRID, params={"sample_weight": WEIGHTS}, scoring=scoring, refit="accuracy")


@pytest.mark.filterwarnings("ignore:The scor.*does not support sample_weight")
@pytest.mark.parametrize(
    "scoring",
    [
        None,
        make_scorer(lambda y, predicted: np.mean(y == predicted)),
        lambda model, X, y: model.score(X, y),
        lambda model, X, y, sample_weight=None: model.score(X, y, sample_weight),
    ],
)
def test_weights_reach_the_scorers_that_take_them(scoring):
    compare(exact(), GRID, params={"sample_weight": WEIGHTS}, scoring=scoring)


def test_callable_scorer_sees_the_folds_own_model():
    def inspect(model, X, y):
        return {"rows": model.support_.mean(), "vectors": model.support_vectors_.mean()} | {
            "dual": np.abs(model.dual_coef_ @ model.support_vectors_).sum() / 100,
            "weight": model.class_weight_[0],
        }

    cv = ShuffleSplit(3, test_size=0.2, random_state=0)
    compare(exact(class_weight="balanced"), GRID, scoring=inspect, refit="rows", cv=cv)


def test_callable_scorer_sees_the_whole_pipeline_and_fresh_rows():
    def inspect(pipeline, X, y):
        return X.mean() + pipeline["scale"].mean_[0] + SENSITIVE(pipeline, X, y)

    pipeline = scaled(exact()).set_params(scale__copy=False)
    compare(pipeline, {"svm__C": CS}, scoring=inspect, refit=False)


@pytest.mark.filterwarnings("ignore:One or more of the")
@pytest.mark.parametrize("error_score", [np.nan, -1])
@pytest.mark.parametrize("n_jobs", [None, 2])
def test_failure_costs_only_its_own_candidate(error_score, n_jobs):
    clashing = np.tile(X[:12], (2, 1)), np.r_[y[:12], (y[:12] + 1) % 3]  # no margin can hold
    grid = [{"C": [1, np.inf, 2], "gamma": [0.1]}, {"C": [1, -1, "big"]}, {"gamma": [-1]}]
    options = {"cv": KFold(4, shuffle=True, random_state=0), "return_train_score": True}
    failing = pytest.warns(FitFailedWarning, match="16 fits failed out of a total of 28")
    with failing, parallel_config("threading"):
        compare(exact(), grid, clashing, error_score=error_score, n_jobs=n_jobs, **options)
    with pytest.raises(ValueError, match="hard margin"):
        PathSearchCV(exact(), grid[0], error_score="raise", n_jobs=n_jobs).fit(*clashing)


def test_failure_to_predict_costs_only_its_own_fold():
    def kernel(A, B):
        return rbf_kernel(A, B) * (np.nan if 1000 in A else 1)

    marked = np.r_[X, np.full((1, 5), 1000)], np.r_[y, 0]
    cv = [(train, np.r_[test, len(y)] if 0 in test else test) for train, test in KFold(5).split(X)]
    for scoring in (None, lambda model, X, y: model.score(X, y)):
        with pytest.warns(UserWarning, match="Scoring failed"):
            options = {"cv": cv, "scoring": scoring, "error_score": -1, "refit": False}
            compare(exact(kernel=kernel), {"C": CS}, marked, **options)


@pytest.mark.filterwarnings("error:Scoring failed")
@pytest.mark.parametrize("n_jobs", [None, 2])
@pytest.mark.parametrize("error", [MemoryError, ArithmeticError])
def test_failure_inside_a_parallel_loop(n_jobs, error, monkeypatch):
    solve = OneVsRestSVC._solve

    def fail(_):
        raise error

    def solve_or_fail(model, problem, settings, team):
        if model.gamma == 1:
            team.map(fail, range(2))
        return solve(model, problem, settings, team)

    monkeypatch.setattr(OneVsRestSVC, "_solve", solve_or_fail)
    with pytest.warns(FitFailedWarning, match="12 fits failed"):
        compare(exact(n_jobs=2), {"C": CS, "gamma": [0.1, 1, 2]}, error_score=0, n_jobs=n_jobs)


def test_failure_in_preprocessing():
    grid = {"pca__n_components": [2, 50], "onevsrestsvc__C": CS}
    with pytest.warns(FitFailedWarning, match="12 fits failed"):
        compare(
            make_pipeline(PCA(), exact()), grid, error_score=0, scoring=["accuracy"], refit=False
        )


def test_failure_in_scoring():
    def refuse_small(X):
        if len(X) < 30:
            raise ArithmeticError("too few rows")
        return X

    pipeline = Pipeline([("check", FunctionTransformer(refuse_small)), ("svm", exact())])
    with pytest.warns(UserWarning, match="Scoring failed"):
        compare(pipeline, {"svm__C": CS}, error_score=-1, return_train_score=True)
    scoring = {"good": "accuracy", "bad": "f1"}  # which needs two classes
    with pytest.warns(UserWarning, match="Scoring failed"):
        compare(exact(), GRID, scoring=scoring, refit="good", error_score=-1)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"param_grid": {"C": [-1]}}, ValueError, "All the 5 fits failed"),
        ({"param_grid": {"cost": [1]}}, ValueError, "Invalid parameter 'cost'"),
        ({"param_grid": []}, ValueError, "No fits"),
        ({"cv": []}, ValueError, "No fits"),
        ({"estimator": "svm"}, ValueError, "'estimator' parameter"),
        ({"n_jobs": 0}, ValueError, "'n_jobs' parameter"),
        ({"error_score": "ignore"}, ValueError, "'error_score' parameter"),
        ({"scoring": "speed"}, ValueError, "scoring"),
        ({"scoring": lambda *arguments: "good"}, ValueError, "must return a number"),
        ({"scoring": ["accuracy", "f1_macro"]}, ValueError, "refit must be one of"),
        ({"refit": lambda results: 0.5}, TypeError, "integer"),
        ({"refit": lambda results: 3}, IndexError, "not the index"),
    ],
)
def test_bad_arguments(options, error, message):
    with pytest.raises(error, match=message):
        PathSearchCV(**{"estimator": exact(), "param_grid": GRID} | options).fit(X, y)


def test_nests_clones_and_pickles():
    ours, theirs = PathSearchCV(exact(), GRID), GridSearchCV(exact(), GRID)
    assert_array_equal(*(cross_val_score(s, X, y, cv=2) for s in (clone(ours), theirs)))
    restored = pickle.loads(pickle.dumps(ours.fit(X, y)))
    assert_array_equal(restored.predict(X), ours.predict(X))
    assert not hasattr(ours.estimator, "classes_")


def test_import_loads_nothing_for_searches():
    code = (
        "import sys, mlsvm; assert 'PathSearchCV' in dir(mlsvm); "
        "assert not {'sklearn.model_selection', 'tqdm', 'distributed'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
