"""Precomputed and callable kernels: what they are given, and what they may return."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from helpers.data import blobs
from helpers.estimators import assert_same_scores, for_each, raw_scores
from helpers.reference import dense
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.metrics.pairwise import rbf_kernel

from mlsvm import CrammerSingerSVC, OneVsOneSVC, PathSearchCV

X, y = blobs()
WORDS = [" ".join(map(str, row)) for row in X]
CONTAINERS = {
    "array": X,
    "frame": pd.DataFrame(X, columns=list("abcd"), index=np.arange(len(X))[::-1]),
    "polars": pl.DataFrame(X, schema=list("abcd")),
    "csr_matrix": sparse.csr_matrix(X),
    "csc_array": sparse.csc_array(X),
    "coo_matrix": sparse.coo_matrix(X),
    "list": WORDS,
    "tuple": tuple(WORDS),
    "series": pd.Series(WORDS, index=np.arange(len(X))[::-1]),
}


class KernelFor:
    """The RBF kernel, for one type of rows only."""

    def __init__(self, kind):
        self.kind = kind

    def __call__(self, A, B):
        assert type(A) is type(B) is self.kind
        if self.kind in (list, tuple, pd.Series):
            A, B = ([text.split() for text in rows] for rows in (A, B))
        return rbf_kernel(dense(A), dense(B))


@pytest.mark.parametrize("estimator", [OneVsOneSVC, CrammerSingerSVC])
@pytest.mark.parametrize("name", CONTAINERS)
def test_a_callable_gets_the_caller_s_own_type(estimator, name):
    rows, settings = CONTAINERS[name], {"probability": True, "warm_start": True, "tol": 1e-8}
    model = estimator(kernel=KernelFor(type(rows)), **settings).fit(rows, y).fit(rows, y)
    expected = raw_scores(estimator(gamma=0.25, **settings).fit(X, y), X)
    assert type(model.support_vectors_) is type(rows)
    assert_same_scores(raw_scores(pickle.loads(pickle.dumps(model)), rows), expected)


@pytest.mark.parametrize("name", ["frame", "polars", "csr_matrix", "list", "series"])
def test_a_search_keeps_that_type(name):
    rows, grid = CONTAINERS[name], {"C": [0.1, 10]}
    search = PathSearchCV(OneVsOneSVC(kernel=KernelFor(type(rows))), grid, error_score="raise")
    expected = PathSearchCV(OneVsOneSVC(gamma=0.25), grid).fit(X, y)
    assert search.fit(rows, y).best_score_ == expected.best_score_


def test_new_rows_are_put_in_the_type_that_was_fitted():
    for fitted, given in [("array", "frame"), ("csr_matrix", "csc_array"), ("list", "series")]:
        rows = CONTAINERS[fitted]
        model = OneVsOneSVC(kernel=KernelFor(type(rows))).fit(rows, y)
        new = CONTAINERS[given] if given != "frame" else pd.DataFrame(X)
        assert_array_equal(model.predict(new), model.predict(rows))


@for_each([{}])
def test_an_asymmetric_kernel_is_named(model):
    gram, one_wrong = rbf_kernel(X), rbf_kernel(X)
    one_wrong[3, 40] += 0.1
    with_outlier = one_wrong.copy()
    with_outlier[0, 0] = 1e8
    triangle = np.triu(gram)
    for matrix in (one_wrong, with_outlier, gram[::-1], triangle, sparse.csr_array(triangle)):
        with pytest.raises(ValueError, match="must be symmetric"):
            model.set_params(kernel="precomputed").fit(matrix, y)
    with pytest.raises(ValueError, match="must be symmetric"):
        model.set_params(kernel=lambda A, B: rbf_kernel(A, B + 0.5)).fit(X, y)


@for_each([{"kernel": "precomputed"}])
def test_rounding_and_rows_of_zero_weight_are_no_asymmetry(model):
    gram, weights = rbf_kernel(X), np.arange(len(X)) > 0
    expected = raw_scores(clone(model).fit(gram, y, weights), gram)
    rough = gram * np.random.default_rng(0).normal(1, 1e-7, gram.shape)
    rough[0] = 5
    assert_same_scores(raw_scores(model.fit(rough, y, weights), gram), expected, atol=0.01)


@for_each([{}])
def test_a_callable_beyond_the_limit_is_refused(model):
    with pytest.raises(ValueError, match=r"its limit is 1e\+150"):
        model.set_params(kernel=lambda A, B: 1e200 * (A @ B.T)).fit(X, y)
