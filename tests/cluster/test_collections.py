"""Fits to rows that stay in a Dask collection or a mapped file equal those to rows in memory."""

import os
import pickle
import tracemalloc

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client
from helpers.convex import assert_optimal, objectives
from helpers.data import documents, noisy
from helpers.estimators import METHODS, assert_same_scores, for_each, raw_scores
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from sklearn.base import clone
from sklearn.metrics import log_loss
from sklearn.metrics.pairwise import rbf_kernel

from mlsvm import ECOCSVC, CrammerSingerSVC, OneVsOneSVC, OneVsRestSVC, PathSearchCV
from mlsvm._cluster.chunks import DaskChunks
from mlsvm._solvers.streaming import gathering

X, y = noisy(3000, n_classes=3, n_features=5, flip=0.4)
WEIGHTS = np.random.default_rng(0).uniform(0.2, 3, len(y)) * (np.arange(len(y)) % 10 > 0)
LINEAR, LANDMARKS = {"kernel": "linear", "tol": 1e-6}, {"n_landmarks": 12, "tol": 1e-6}
KINDS = [OneVsOneSVC, OneVsRestSVC, CrammerSingerSVC]
UNEVEN = (0, 1000, 1, 0, 1499, 500)


@pytest.fixture(autouse=True)
def few_rows_travel(monkeypatch):
    """On so few rows the solver would otherwise just fetch them."""
    monkeypatch.setattr(gathering, "_FEWEST_ROWS", 50)
    with dask.config.set(scheduler="synchronous"):
        yield


def chunked(array, sizes=UNEVEN):
    return da.from_array(array, chunks=(sizes, *array.shape[1:]), asarray=False)


def assert_as_local(model, X, y, sample_weight=None):
    """Compare with a fit in memory: for landmarks, a linear one to each machine's features."""
    assert model.duality_gap_.max() <= model.tol
    if model.kernel != "linear":
        assert_optimal(model, X, y, sample_weight)
        return
    local = clone(model).fit(X, y, sample_weight)
    expected = objectives(local, X, y, sample_weight)
    assert_allclose(objectives(model, X, y, sample_weight), expected, rtol=model.tol)
    assert_allclose(model.class_weight_, local.class_weight_)


@for_each([LINEAR, LANDMARKS])
def test_chunks_sorted_by_class_and_empty_ones(model):
    order = y[:900].argsort(kind="stable")
    rows, labels, weights, sizes = X[order], y[order], WEIGHTS[order], (0, 200, 1, 0, 399, 300)
    model.set_params(class_weight="balanced")
    model.fit(chunked(rows, sizes), chunked(labels, 250), chunked(weights, sizes))
    assert_as_local(model, rows, labels, weights)
    assert model.gamma_ == pytest.approx(clone(model).fit(rows, labels, weights).gamma_)


@for_each([LINEAR, LANDMARKS], KINDS)
def test_sparse_chunks_beside_dense_ones(model):
    rows = (X * (np.abs(X) > 1) + [0, 0, 0, 0, 50])[:900]
    parts = [csr_array(rows[:400]), rows[400:700], csr_array(rows[700:])]
    arrays = [da.from_delayed(dask.delayed(part), part.shape, float) for part in parts]
    model.fit(da.concatenate(arrays), y[:900])
    assert_as_local(model, rows, y[:900])


@for_each([{"kernel": "linear"}], KINDS)
def test_wide_sparse_rows(model):
    X, y = documents(3000, n_classes=3)
    assert_as_local(model.fit(chunked(X), y), X, y)


@for_each([LINEAR | {"fit_intercept": False}, LINEAR | {"C": 1e4}], KINDS)
def test_far_from_the_origin(model):
    rows = (X + 1000).astype(np.float32)
    assert_as_local(model.fit(chunked(rows), y), rows, y)


def test_a_linear_model_is_compact_and_a_class_without_weight_is_listed():
    model = OneVsOneSVC(**LINEAR).fit(chunked(X), y, sample_weight=y > 0)
    assert_as_local(model, X, y, 1.0 * (y > 0))
    assert not any(hasattr(model, name) for name in ("support_", "support_vectors_", "dual_coef_"))
    assert model.classes_.tolist() == [0, 1, 2]
    assert set(pickle.loads(pickle.dumps(model)).predict(X)) == {1, 2}


def test_a_data_frame_with_ordered_labels_and_unknown_lengths():
    table = pd.DataFrame(X, columns=list("abcde"))
    order = ["low", "medium", "high"]
    table["y"] = pd.Categorical.from_codes(y, order, ordered=True)
    lazy = dd.from_pandas(table, npartitions=4)
    lazy, table = lazy[lazy.a > -1], table[table.a > -1]
    model = ECOCSVC(code="ordinal", **LINEAR).fit(lazy[list("abcde")], lazy.y)
    local = clone(model).fit(table[list("abcde")], table.y)
    assert_array_equal(model.feature_names_in_, local.feature_names_in_)
    assert_array_equal(model.code_matrix_, local.code_matrix_)
    scores = model.binary_scores(lazy[list("abcde")])
    assert_same_scores(scores.compute(), local.binary_scores(table[list("abcde")]), atol=1e-2)
    assert model.score(lazy[list("abcde")], lazy.y) == model.score(table[list("abcde")], table.y)


def test_rows_keep_their_labels_through_a_shuffle():
    table = pd.DataFrame({"u": X[:, 0], "key": np.arange(len(X)) * 7 % 100, "y": X[:, 0] > 0})
    keys = dd.from_pandas(pd.DataFrame({"key": range(100)}), npartitions=3)
    merged = dd.from_pandas(table, npartitions=6).merge(keys, on="key", broadcast=False)
    model = OneVsOneSVC(**LINEAR).fit(merged[["u"]], merged.y)
    local = clone(model).fit(table[["u"]], table.y)
    assert_allclose(model.coef_, local.coef_, rtol=1e-2)
    assert model.score(merged[["u"]], merged.y) == model.score(table[["u"]], table.y)
    with pytest.raises(ValueError, match=r"shuffle by disk.*persist"):
        model.fit(merged[["u"]].to_dask_array(), merged.y)


def test_the_sample_does_not_follow_a_period_in_the_rows():
    sensors, y = np.arange(19_200) % 10, np.arange(19_200) // 10 % 2
    X = np.c_[10 * sensors, y ^ sensors % 2] + np.random.default_rng(0).normal(0, 0.1, (len(y), 2))
    model = OneVsOneSVC(n_landmarks=40, gamma=0.5).fit(chunked(X, 7000), y)
    assert model.score(X, y) > 0.95


def test_a_class_of_no_weight_takes_no_place_in_the_sample():
    y = np.repeat([0, 1, 2], [2600, 200, 200])
    exact = OneVsOneSVC(class_weight={0: 0}).fit(X, y, np.where(y == 0, 1e4, 1))
    model = clone(exact).set_params(n_landmarks=400).fit(chunked(X), y, np.where(y == 0, 1e4, 1))
    assert_array_equal(model.support_, exact.support_)


@for_each([{"kernel": "linear"}, {"n_landmarks": 12}], KINDS)
def test_warm_start(model):
    cold = clone(model).fit(chunked(X + 100), y)
    model.set_params(warm_start=True).fit(chunked(X + 100), y).fit(chunked(X + 100), y)
    assert model.n_iter_.sum() < cold.n_iter_.sum()
    assert_allclose(objectives(model, X + 100, y), objectives(cold, X + 100, y), rtol=model.tol)


def test_a_callable_kernel_gets_data_frames():
    table = pd.DataFrame(X, columns=list("abcde"))
    model = OneVsOneSVC(kernel=lambda A, B: rbf_kernel(A[["a", "c"]], B[["a", "c"]]), n_landmarks=9)
    model.fit(dd.from_pandas(table, npartitions=3), y)
    assert model.support_vectors_.equals(table.iloc[model.support_])


def test_probabilities_of_a_data_frame():
    table = pd.DataFrame(X[:200], columns=list("abcde"))
    model = OneVsOneSVC(probability=True).fit(table, y[:200])
    lazy = model.predict_proba(dd.from_pandas(table, npartitions=3))
    assert_allclose(lazy.compute(), model.predict_proba(table), atol=1e-7)


def test_what_cannot_be_predicted_or_searched_is_refused_at_once():
    model = OneVsOneSVC(n_landmarks=9).fit(X, y)
    with pytest.raises(ValueError, match="4 features"):
        model.predict(chunked(X[:, 1:]))
    with pytest.raises(ValueError, match="to_dask_array"):
        PathSearchCV(model, {"C": [1]}).fit(dd.from_array(X), y)


def test_a_copy_of_a_mapped_file_is_in_memory(tmp_path):
    np.save(tmp_path / "X.npy", X)
    rows = np.load(tmp_path / "X.npy", mmap_mode="r")
    model = OneVsOneSVC(kernel="linear", cache_size=0.01)
    assert not hasattr(model.fit(rows[::2], y[::2]), "support_")
    assert hasattr(model.fit(rows.copy(), y), "support_")


def test_a_callable_kernel_names_its_rows():
    model = OneVsOneSVC(kernel=rbf_kernel, n_landmarks=12).fit(chunked(X), y)
    assert_array_equal(model.support_vectors_, X[model.support_])
    assert_optimal(model, X, y)


def test_a_landmark_for_every_row_is_the_exact_model():
    weights = WEIGHTS[:200]
    model = OneVsOneSVC(n_landmarks=200, tol=1e-8).fit(chunked(X[:200], 70), y[:200], weights)
    exact = OneVsOneSVC(tol=1e-8).fit(X[:200], y[:200], weights)
    assert_array_equal(model.support_, exact.support_)
    assert_same_scores(model.binary_scores(X), exact.binary_scores(X))


@for_each([{"kernel": "linear"}, {"n_landmarks": 12}], KINDS)
@pytest.mark.parametrize("n_calibration_rows", [600, 30_000])
def test_probabilities(model, n_calibration_rows, monkeypatch):
    monkeypatch.setattr("mlsvm._estimators.population._CALIBRATION_ROWS", n_calibration_rows)
    local = clone(model.set_params(probability=True)).fit(X, y)
    model.fit(chunked(X, 1500), y)
    assert log_loss(y, model.predict_proba(X)) < log_loss(y, local.predict_proba(X)) + 0.02


def test_a_search():
    grid = {"C": [1e-4, 1]}
    lazy, local = (
        PathSearchCV(OneVsRestSVC(**LINEAR), grid, cv=2).fit(rows, y) for rows in (chunked(X), X)
    )
    assert_allclose(*(one.cv_results_["mean_test_score"] for one in (lazy, local)), atol=2e-3)


@pytest.mark.parametrize("kernel", ["rbf", "linear", "precomputed"])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_predictions_are_lazy_collections(kernel, n_classes):
    rows = rbf_kernel(X, X[:100]) if kernel == "precomputed" else X
    labels = np.array(["a", "b", "c"], object)[y[:100] % n_classes]
    model = OneVsOneSVC(kernel=kernel, probability=True).fit(rows[:100], labels)
    for name in [*METHODS, "predict_log_proba"]:
        with dask.config.set(scheduler=lambda *_, **__: pytest.fail("It was computed.")):
            lazy = getattr(model, name)(da.from_array(rows, chunks=(UNEVEN, 3)))
        expected = getattr(model, name)(rows)
        assert (lazy.shape, lazy.dtype) == (expected.shape, expected.dtype)
        if name == "predict":
            assert_array_equal(lazy.compute(), expected)
        else:
            assert_allclose(lazy.compute(), expected, atol=1e-7)


def test_predictions_for_sparse_chunks_that_only_the_cluster_holds(client):
    model = OneVsOneSVC(n_landmarks=12).fit(X, y)
    with dask.config.set(scheduler=client):
        lazy = model.predict(chunked(csr_array(X)).persist())
        assert_array_equal(lazy.compute(), model.predict(X))


@pytest.mark.parametrize(
    "params",
    [{}, {"kernel": "linear", "solver": "smo"}, {"kernel": "precomputed", "n_landmarks": 5}],
    ids=repr,
)
def test_the_exact_solver_refuses_without_loading(params):
    never = chunked(X).map_blocks(lambda _: pytest.fail("It was loaded."), meta=X[:0])
    with pytest.raises(ValueError, match=r"n_landmarks.*\.compute\(\)"):
        OneVsOneSVC(**params).fit(never, y)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((chunked(np.where(X[-1, 0] == X, np.nan, X)), y), "NaN"),
        ((chunked(X), y[1:]), "inconsistent numbers"),
        ((chunked(X), chunked(y[1:], 700)), "inconsistent numbers"),
        ((chunked(X), csr_array(y[:, None])), "sparse"),
        ((chunked(X), None), "y is None"),
        ((chunked(X), 0 * y), "at least 2 classes"),
        ((chunked(X), X[:, 0]), "continuous"),
        ((chunked(X), np.eye(3)[y]), "Multilabel"),
        ((chunked(X), y, -WEIGHTS), "Negative"),
        ((chunked(X), y, WEIGHTS[1:]), "sample_weight"),
        ((chunked(X), y, 0), "no class"),
        ((chunked(X)[:0], y[:0]), "no rows"),
        ((chunked(y), y), "2D"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        OneVsRestSVC(kernel="linear").fit(*arguments)


@for_each([{"kernel": "linear"}, {"n_landmarks": 12}], [OneVsOneSVC, CrammerSingerSVC])
def test_on_a_cluster_few_rows_travel(model, client, monkeypatch):
    X, y = noisy(40_000, n_classes=3, n_features=20, flip=0.4)
    sizes, run = [], DaskChunks._run

    def measured(self, how, tasks):
        results = run(self, how, tasks)
        sizes.append(len(pickle.dumps(results)))
        return results

    monkeypatch.setattr(DaskChunks, "_run", measured)
    with dask.config.set(scheduler=client):
        model.fit(chunked(X, 10_000), y)
    assert sum(sizes) < X.nbytes / 4
    monkeypatch.undo()
    with dask.config.set(scheduler="synchronous"):
        here = clone(model).fit(chunked(X, 7000), y)
    assert_allclose(objectives(model, X, y), objectives(here, X, y), rtol=model.tol)


def test_a_worker_killed_midway(monkeypatch):
    rounds, total = [], DaskChunks.total

    def total_after_a_death(self, *arguments):
        rounds.append(None)
        if len(rounds) == 3:
            held, processes = client.has_what(), client.run(os.getpid)
            os.kill(processes[max(processes, key=lambda worker: len(held[worker]))], 9)
        return total(self, *arguments)

    monkeypatch.setattr(DaskChunks, "total", total_after_a_death)
    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    with Client(n_workers=2, threads_per_worker=1, **options) as client:
        model = OneVsOneSVC(**LANDMARKS).fit(chunked(X[:900], 200), chunked(y[:900], 300))
    assert len(rounds) > 3
    assert_as_local(model, X[:900], y[:900])


@for_each([{"kernel": "linear"}, {"n_landmarks": 12}], [OneVsOneSVC, CrammerSingerSVC])
def test_a_mapped_file_beyond_the_cache_is_never_copied(model, tmp_path, monkeypatch):
    monkeypatch.setattr("mlsvm._cluster.chunks._VALUES_PER_MAPPED_CHUNK", 100_000)
    X, y = noisy(20_000, n_classes=3, n_features=100, flip=0.4)
    np.save(tmp_path / "X.npy", np.asfortranarray(10 * X, np.int16))
    rows = np.load(tmp_path / "X.npy", mmap_mode="r")
    tracemalloc.start()
    model.set_params(cache_size=1, n_jobs=1, C=0.01).fit(rows, y)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < X.nbytes / 2
    if model.kernel == "linear":
        local = clone(model).fit(np.array(rows), y)
        assert_allclose(objectives(model, rows, y), objectives(local, rows, y), rtol=model.tol)
    else:
        with_dask = clone(model).fit(chunked(np.array(rows), 5000), y)
        assert_same_scores(raw_scores(model, rows), raw_scores(with_dask, rows), atol=0.1)


@for_each([LINEAR], KINDS)
def test_costs_reach_the_chunks(model):
    model.set_params(cost_matrix=[[0, 3, 0.5], [1, 0, 2], [0.2, 1, 0]])
    assert_as_local(model.fit(chunked(X), y, WEIGHTS), X, y, WEIGHTS)


def test_groups_and_splitters_are_refused_but_calibrate_serves():
    model = OneVsOneSVC(kernel="linear", probability=True)
    with pytest.raises(ValueError, match=r"groups.*calibration_cv.*calibrate"):
        model.fit(chunked(X), y, groups=np.arange(len(y)) // 10)
    model.set_params(probability=False).fit(chunked(X), y)
    calibrated = model.calibrate(X[:500], y[:500]).set_params(cost_matrix="balanced")
    assert_array_equal(calibrated.predict(chunked(X)).compute(), calibrated.predict(X))
    with pytest.raises(ValueError, match="in memory"):
        model.calibrate(chunked(X), y)
