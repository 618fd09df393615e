"""The cache of kernel rows keeps to `cache_size`, saves kernel values, and changes no model."""

import tracemalloc

import numpy as np
import pytest
from helpers.data import shifted
from helpers.estimators import assert_same_scores, for_each, raw_scores
from helpers.oracle import audit
from helpers.reference import kernel_values
from sklearn.base import clone

from mlsvm import OneVsOneSVC, OneVsRestSVC, WestonWatkinsSVC

MEGABYTE = 2**20
NO_CACHE, AMPLE = 1e-3, 1024
# Pairs have a cache each. One-vs-rest machines share one, as do a joint machine's rounds.
USERS = [OneVsOneSVC, OneVsRestSVC, WestonWatkinsSVC]


def peak_megabytes(model, X, y, cache_size):
    """The cache's memory is NumPy's, so tracemalloc sees it, touched or not."""
    model = clone(model).set_params(cache_size=cache_size)
    tracemalloc.start()
    try:
        model.fit(X, y)
        return tracemalloc.get_traced_memory()[1] / MEGABYTE
    finally:
        tracemalloc.stop()


@for_each([{"n_jobs": 1}, {"n_jobs": 3}], USERS)
@pytest.mark.parametrize(
    ("n_rows", "n_features", "budget"), [(2400, 40, 2), (1400, 200, 4)], ids=["cheap", "costly"]
)
def test_a_fit_keeps_to_its_budget(model, n_rows, n_features, budget):
    """With room, the costly kernel's matrix is computed whole, and the cheap one's by rows."""
    X, y = shifted(n_rows, n_features, shift=2)
    X = X.astype(np.float32)
    clone(model).fit(X[:30], y[:30])  # whatever the first fit imports is no part of the peak
    without, limited, ample = (
        peak_megabytes(model, X, y, size) for size in (NO_CACHE, budget, AMPLE)
    )
    assert ample > without + budget, "the budget does not bind, or the cache cannot be seen"
    assert limited <= without + budget


class CountingKernel:
    """The RBF kernel of the rows that it is given the numbers of."""

    def __init__(self, X):
        self.values, self.n_computed = kernel_values("rbf", X, X, gamma=0.5), 0

    def __call__(self, A, B):
        self.n_computed += len(A) * len(B)
        return self.values[np.ix_(A[:, 0].astype(int), B[:, 0].astype(int))]


def fit_with_room_for(share, model, X, y):
    """Return the scores, and how many times over the kernel matrix was computed."""
    kernel, numbers = CountingKernel(X), np.arange(len(X))[:, None]
    cache_size = share * kernel.values.nbytes / MEGABYTE
    model.set_params(kernel=kernel, cache_size=cache_size).fit(numbers, y)
    n_matrices = kernel.n_computed / kernel.values.size
    assert not audit(model, numbers, y)[0]
    return raw_scores(model, numbers), n_matrices


@for_each([{"C": 3, "tol": 1e-6, "n_jobs": 1}], USERS)
def test_rows_are_reused_and_eviction_leaves_the_model_the_same(model):
    """All the rows fit in 1.9 times the matrix, though it would take 2 to compute it whole."""
    X, y = shifted(800, 4, shift=1.5)
    expected, with_all = fit_with_room_for(1.9, model, X, y)
    evicted, with_some = fit_with_room_for(0.35, model, X, y)
    uncached, with_none = fit_with_room_for(1e-4, model, X, y)
    assert with_all < 1.2  # the working sets are computed besides
    assert with_all < with_some < with_none
    assert_same_scores(evicted, expected)
    assert_same_scores(uncached, expected)
