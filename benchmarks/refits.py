"""The suite that sets a warm refit, after 1% more rows, against a cold fit of them all."""

from collections.abc import Iterator
from copy import copy

import numpy as np
from sklearn.base import clone

import mlsvm
from benchmarks import problems
from benchmarks.data import Public
from benchmarks.measure import Bench, times_of
from benchmarks.problems import CS, OVO, OVR, WW, Problem
from benchmarks.report import Row, number

GROWTH = 1.01
BUDGET = 0.5  # seconds for which a short fit is repeated, to steady its time

DATA = problems.DNA, problems.SATIMAGE, problems.LETTER, problems.SHUTTLE
CASES = [
    pose(estimator, data)
    for pose in (problems.rbf, problems.linear)
    for data in DATA
    for estimator in (OVO, OVR, CS, WW)
]


def _shares_of_cold(problem: Problem) -> tuple[float, float]:
    """Return the refit's steps and time, beside a cold fit's."""
    assert isinstance(problem.data, Public)
    X, y, _, _ = problem.data.load()
    order = np.random.default_rng(0).permutation(len(y))
    X, y, n_first = X[order], y[order], round(len(y) / GROWTH)
    first = getattr(mlsvm, problem.estimator)(warm_start=True, **problem.params)
    first.fit(X[:n_first], y[:n_first])
    warm, cold = (renew(first).fit(X, y).n_iter_.sum() for renew in (copy, clone))
    warm_time = min(times_of(lambda: copy(first).fit(X, y), BUDGET))
    return warm / cold, warm_time / min(times_of(lambda: clone(first).fit(X, y), BUDGET))


def refits(bench: Bench) -> Iterator[Row]:
    """Steps and time of a warm start after 1% more rows, as shares of a cold fit's."""
    rows: dict[tuple[str, str], Row] = {}
    for problem in bench.chosen(CASES):
        data, kernel = str(problem.data), problem.params.get("kernel", "rbf")
        steps, seconds = _shares_of_cold(problem)
        row = rows.setdefault((kernel, data), {"Kernel": kernel, "Data": data})
        row[problem.estimator] = f"{number(steps, 2)} / {number(seconds, 2)}"
    yield from rows.values()
