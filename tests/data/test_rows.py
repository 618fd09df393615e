"""The one view of the rows gives the same answers for every storage, as NumPy's."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array, random_array

from mlsvm._data.centre import dense_centre, less_centre, sparse_centre
from mlsvm._data.scores import sparse_scores
from mlsvm._data.used_columns import UsedColumns
from mlsvm._data.variance import variance
from mlsvm._native.threads import working_team


def wide_csr(X):
    X = csr_array(X)
    X.indices, X.indptr = X.indices.astype(np.int64), X.indptr.astype(np.int64)
    return X


each_dtype = pytest.mark.parametrize("dtype", [np.float32, np.float64])
each_sparse = pytest.mark.parametrize("storage", [csr_array, wide_csr])


def table(n_rows, n_features):
    """Return rows of every length from empty to full, which float32 holds exactly."""
    rng = np.random.default_rng(0)
    is_stored = rng.random((n_rows, n_features)) < np.linspace(0, 1, n_rows)[:, None]
    return rng.integers(1, 100, (n_rows, n_features)) / 8 * is_stored


@each_dtype
@each_sparse
@pytest.mark.parametrize("n_outputs", [1, 3, 8, 13, 40])
@pytest.mark.parametrize("shape", [(1, 1), (7, 5), (3001, 70)])
def test_scores(shape, n_outputs, storage, dtype):
    X, weights = table(*shape), np.random.default_rng(1).normal(size=(shape[1], n_outputs))
    with working_team(3) as team:
        scores = sparse_scores(storage(X.astype(dtype)), weights, team)
    assert_allclose(scores, X @ weights, rtol=0, atol=1e-11)


@each_dtype
@pytest.mark.parametrize("storage", [np.array, csr_array, wide_csr])
@pytest.mark.parametrize("offset", [0, 2**16])
@pytest.mark.parametrize("n_features", [1, 8, 21])
def test_variance_of_chosen_rows(n_features, offset, storage, dtype):
    X, rng = table(9000, n_features) + offset, np.random.default_rng(1)
    chosen, weights = rng.permutation(9000)[:6000], rng.integers(1, 4, 6000)
    with working_team(3) as team:
        actual = variance(storage(X.astype(dtype)), chosen, weights.astype(float), team)
    assert_allclose(actual, X[chosen].repeat(weights, axis=0).var(), rtol=1e-11)


@each_dtype
def test_the_centre_is_near_the_mean_of_skewed_columns_and_exact_for_constant_ones(dtype):
    X = np.random.default_rng(0).exponential(size=(2000, 200)).astype(dtype)
    X[:, 0], X[1000:] = 0.1, 1e6
    centre = dense_centre(X, np.arange(1000))
    assert centre[0] == dtype(0.1)
    assert abs(centre[1:].mean() - 1) < 0.05  # the median is 0.69


@pytest.mark.parametrize("share", [0.01, 0.1, 0.25])
def test_outliers_do_not_drag_the_centre(share):
    rng = np.random.default_rng(0)
    X = np.where(rng.random((500, 30)) < share, 1e20, rng.normal(size=(500, 30)))
    assert np.abs(dense_centre(X, np.arange(500))).max() < 100


@each_sparse
def test_sparse_rows_get_the_dense_centre_in_the_columns_that_most_store(storage):
    X = np.hstack([table(400, 3) + 1e9, table(400, 5)])
    rows = np.arange(400)
    centre = sparse_centre(storage(X), rows)
    assert_array_equal(centre.toarray()[0], np.r_[dense_centre(X, rows)[:3], np.zeros(5)])
    assert_array_equal(less_centre(storage(X), centre).toarray(), X - centre.toarray())


@pytest.mark.parametrize("n_columns", [300, 10**6])
def test_dropping_empty_columns_keeps_every_product(n_columns):
    X = random_array((20, n_columns), density=10 / n_columns, format="csr", rng=0)
    new = X + random_array((20, n_columns), density=10 / n_columns, format="csr", rng=1)
    columns = UsedColumns(X)
    narrow = columns.narrow(X)
    assert narrow.shape[1] == len(set(X.indices)) + 1
    assert_allclose((columns.narrow(new) @ narrow.T).toarray(), (new @ X.T).toarray())
    assert (columns.widen(narrow) != X).nnz == 0
    assert_array_equal(columns.widen(narrow[:2].toarray()), X[:2].toarray())
