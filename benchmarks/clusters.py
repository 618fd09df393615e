"""Measure a fit on a LocalCluster whose workers cannot hold the rows."""

import multiprocessing
import pickle
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from typing import Any
from unittest.mock import patch

import mlsvm
from benchmarks.measure import peak_megabytes
from benchmarks.problems import Problem
from mlsvm._estimators.population import ChunkedRows

WORKER_BYTES = 500 * 2**20
_CHUNK_ROWS = 100_000


@dataclass
class ClusterFigures:
    """What one fit took. The megabytes are the caller's whole process, with the scheduler in it."""

    data_bytes: int = 0
    seconds: float = 0
    n_rounds: int = 0
    sent_bytes: int = 0
    received_bytes: int = 0
    accuracy: float = 0
    megabytes: float = 0


def measure_on_cluster(problem: Problem) -> ClusterFigures:
    """Fit in a fresh process, which starts its own workers."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as executor:
        return executor.submit(_fit, problem).result(problem.patience)


def _collections(data: Any) -> tuple[Any, Any]:
    """Return X and y, which the workers generate."""
    import dask
    import dask.array as da

    seeds = range(1, 1 + data.n_rows // _CHUNK_ROWS)
    chunks = [dask.delayed(data.curved_rows)(_CHUNK_ROWS, seed) for seed in seeds]
    X = [da.from_delayed(chunk[0], (_CHUNK_ROWS, data.n_features), float) for chunk in chunks]
    y = [da.from_delayed(chunk[1], (_CHUNK_ROWS,), int) for chunk in chunks]
    return da.concatenate(X), da.concatenate(y)


def _fit(problem: Problem) -> ClusterFigures:
    from distributed import Client

    figures, ask = ClusterFigures(), ChunkedRows.ask

    def counted(rows: ChunkedRows, questions: Any, costs: Any) -> Any:
        answers = ask(rows, questions, costs)
        figures.n_rounds += 1
        figures.sent_bytes += len(pickle.dumps(questions))
        figures.received_bytes += len(pickle.dumps(answers))
        return answers

    model = getattr(mlsvm, problem.estimator)(**problem.params)
    options = {"host": "127.0.0.1", "dashboard_address": None, "memory_limit": WORKER_BYTES}
    with (
        Client(n_workers=2, threads_per_worker=1, **options),
        patch.object(ChunkedRows, "ask", counted),
    ):
        X, y = _collections(problem.data)
        start = time.perf_counter()
        model.fit(X, y)
        figures.seconds, figures.data_bytes = time.perf_counter() - start, X.nbytes
    figures.megabytes = peak_megabytes()
    figures.accuracy = 100 * model.score(*problem.data.curved_rows(5000, seed=0))
    return figures
