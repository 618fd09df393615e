"""Searches and reductions in joblib's workers, and on a Dask cluster of real processes."""

import os
import threading
from collections import Counter

import numpy as np
import pytest
from helpers.data import overlapping_classes
from helpers.searching import SENSITIVE, TIGHT, assert_same_results
from joblib import Parallel, cpu_count, delayed, parallel_config
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array, issparse
from sklearn.base import clone
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from mlsvm import ECOCSVC, OneVsOneSVC, OneVsRestSVC, PathSearchCV
from mlsvm._cluster import spreading
from mlsvm._cluster.client import map_on_cluster

X, y = overlapping_classes(150, n_classes=4)
GRID = {"C": [0.5, 2], "gamma": [0.1, 0.3, 1]}


@pytest.mark.parametrize("backend", ["loky", "threading"])
def test_joblib_workers_share_the_cores(backend, monkeypatch):
    for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
        monkeypatch.delenv(name, raising=False)

    def count_threads(X=X, y=y):
        n_threads = [1]

        def kernel(A, B):
            n_threads.append(1 + sum(thread.name == "mlsvm" for thread in threading.enumerate()))
            return rbf_kernel(A, B)

        OneVsOneSVC(kernel=kernel).fit(X, y).predict(X)
        return max(n_threads)

    counts = Parallel(2, backend=backend)(delayed(count_threads)() for _ in range(2))
    assert max(counts) <= max(1, cpu_count() // 2)


@pytest.fixture
def any_size(monkeypatch):
    """Let problems count as large that are quick to solve."""
    monkeypatch.setattr(spreading, "suits_cluster", lambda problem: True)


def witness(folder, dies=False):
    """Return a kernel that logs the processes it is sent to and runs in, and may end one."""
    home, log = os.getpid(), folder / "log"
    log.touch()

    class Witness:
        def __init__(self):
            self.folder = folder

        def note(self, event):
            if os.getpid() != home:
                with open(log, "a") as file:
                    file.write(f"{event} {os.getpid()}\n")

        def __deepcopy__(self, memo):
            return self

        def __setstate__(self, state):
            self.__dict__.update(state)
            self.note("sent")

        def __call__(self, A, B):
            self.note("ran")
            if dies and os.getpid() != home and log.read_text().count("ran") > 2:
                try:
                    (folder / "died").touch(exist_ok=False)
                except FileExistsError:
                    pass
                else:
                    os._exit(1)
            return rbf_kernel(A, B)

    return Witness()


def logged(folder, event):
    """Return how often each process logged an event."""
    lines = map(str.split, (folder / "log").read_text().splitlines())
    return Counter(process for name, process in lines if name == event)


def fit_on(client, estimator, *data, **params):
    with parallel_config(backend="dask", client=client):
        return clone(estimator).fit(*data, **params)


def assert_same_model(model, expected, X):
    assert_allclose(model.binary_scores(X), expected.binary_scores(X), atol=1e-3)
    assert_allclose(model.margin_, expected.margin_, rtol=1e-3)
    assert model.n_iter_.shape == expected.n_iter_.shape
    assert issparse(getattr(model, "coef_", None)) == issparse(getattr(expected, "coef_", None))


@pytest.mark.parametrize("in_pipeline", [False, True])
def test_search(client, in_pipeline):
    model, grid = OneVsOneSVC(tol=TIGHT), GRID
    if in_pipeline:
        model = make_pipeline(StandardScaler(), model)
        grid = {f"onevsonesvc__{name}": values for name, values in GRID.items()}
    options = {"scoring": SENSITIVE, "error_score": "raise"}
    ours = fit_on(client, PathSearchCV(model, grid, **options), X, y)
    assert_same_results(ours, GridSearchCV(model, grid, **options).fit(X, y))


def test_search_sends_the_data_once_to_every_worker(client, tmp_path):
    def score(model, X, y, witness=witness(tmp_path)):  # noqa: B008
        return witness(X, X).mean()

    fit_on(client, PathSearchCV(OneVsOneSVC(), GRID | {"gamma": ["scale"]}, scoring=score), X, y)
    assert len(logged(tmp_path, "ran")) == 2
    assert list(logged(tmp_path, "sent").values()) == [1, 1]


@pytest.mark.usefixtures("any_size")
@pytest.mark.parametrize("searches", [False, True])
def test_submit_options_of_the_backend(client, tmp_path, searches):
    address, process = next(iter(client.run(os.getpid).items()))
    model = OneVsOneSVC(kernel=witness(tmp_path))
    with parallel_config(backend="dask", client=client, workers=[address], pure=True):
        (PathSearchCV(model, {"C": [1, 2]}) if searches else model).fit(X, y)
    assert list(logged(tmp_path, "ran")) == [str(process)]


def test_error_on_a_worker_reaches_the_caller(client):
    with pytest.raises(ValueError, match="'C' parameter"):
        fit_on(client, PathSearchCV(OneVsOneSVC(), {"C": [1, -1]}, error_score="raise"), X, y)


@pytest.mark.usefixtures("any_size")
@pytest.mark.parametrize("estimator", [OneVsOneSVC, OneVsRestSVC, ECOCSVC])
@pytest.mark.parametrize(("kernel", "container"), [("rbf", np.asarray), ("linear", csr_array)])
def test_reduction(client, estimator, kernel, container):
    model, weights = estimator(kernel=kernel, tol=TIGHT), np.arange(len(y)) % 3
    spread = fit_on(client, model, container(X), y, sample_weight=weights)
    assert_same_model(spread, model.fit(container(X), y, weights), X)


@pytest.mark.usefixtures("any_size")
@pytest.mark.parametrize("estimator", [OneVsOneSVC, OneVsRestSVC])
def test_reduction_with_warm_start_and_probabilities(client, estimator):
    model = estimator(tol=TIGHT, probability=True, warm_start=True).fit(X, y)
    expected, cold_steps = model.predict_proba(X), model.n_iter_.sum()
    with parallel_config(backend="dask", client=client):
        model.fit(X, y)
    assert_allclose(model.predict_proba(X), expected, atol=1e-5)
    assert model.n_iter_.sum() < cold_steps / 4


@pytest.mark.usefixtures("any_size")
def test_multilabel_reduction(client):
    indicator = np.c_[y == 0, y < 2, X[:, 0] > 0]
    model = OneVsRestSVC(tol=TIGHT, class_weight="balanced")
    assert_same_model(fit_on(client, model, X, indicator), model.fit(X, indicator), X)


def test_only_a_large_reduction_is_spread(client, tmp_path):
    model = OneVsOneSVC(kernel=witness(tmp_path))
    fit_on(client, model, X, y)
    assert not logged(tmp_path, "ran")
    labels = np.arange(12_000) % 6
    fit_on(client, model, 3.0 * labels[:, None], labels)
    assert len(logged(tmp_path, "ran")) == 2
    assert list(logged(tmp_path, "sent").values()) == [1, 1]


@pytest.mark.usefixtures("any_size")
def test_plain_grid_search_on_the_cluster(client):
    search = GridSearchCV(OneVsOneSVC(tol=TIGHT), {"C": [1, 2]}, scoring=SENSITIVE, cv=2)
    assert_same_results(fit_on(client, search, X, y), search.fit(X, y))


@pytest.mark.usefixtures("any_size")
def test_worker_lost_during_a_reduction(client, tmp_path):
    model = OneVsOneSVC(kernel=witness(tmp_path, dies=True), tol=TIGHT)
    spread = fit_on(client, model, X, y)
    assert (tmp_path / "died").exists()
    assert_same_model(spread, model.fit(X, y), X)


def test_worker_lost_during_a_search(client, tmp_path):
    model = OneVsOneSVC(kernel=witness(tmp_path, dies=True), tol=TIGHT)
    options = {"param_grid": {"C": [0.5, 2]}, "scoring": SENSITIVE, "error_score": "raise"}
    ours = fit_on(client, PathSearchCV(model, **options), X, y)
    assert (tmp_path / "died").exists()
    assert_same_results(ours, GridSearchCV(model, **options).fit(X, y))


def test_every_copy_of_the_data_lost(client, tmp_path):
    """The first two processes to reach a late task end there, and their nannies replace them."""
    originals = set(client.run(os.getpid).values())

    def add(shared, task):
        if task >= 3 and os.getpid() in originals:
            os._exit(1)
        return shared[task]

    results = dict(map_on_cluster(client, add, np.arange(8) ** 2, range(8)))
    assert_array_equal([results[task] for task in range(8)], np.arange(8) ** 2)
    assert not originals & set(client.run(os.getpid).values())
