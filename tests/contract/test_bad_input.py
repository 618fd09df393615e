"""Bad input gets an error that names the cause, and never reaches native code."""

import numpy as np
import pandas as pd
import pytest
import sklearn
from helpers.data import blobs
from helpers.estimators import KERNELS, assert_same_scores, for_each, raw_scores, tight
from numpy.testing import assert_array_equal
from scipy import sparse

from mlsvm import DAGSVC, ECOCSVC, OneVsOneSVC, OneVsRestSVC

X, y = blobs()


def with_entry(array, value):
    array = np.array(array, dtype=float if isinstance(value, float) else object)
    array.flat[-1] = value
    return array


@for_each(KERNELS)
def test_bad_rows_are_refused_by_fit_and_predict(model):
    model.fit(X, y)
    for rows, cause in [
        (with_entry(X, np.nan), "NaN"),
        (with_entry(X, np.nan).astype("f4"), "NaN"),
        (with_entry(X, None).tolist(), "NaN"),
        (pd.DataFrame(with_entry(X, np.nan)).astype("Int64"), "NaN"),
        (sparse.csr_array(with_entry(X, np.nan)), "NaN"),
        (with_entry(X, -np.inf), "infinity"),
        (with_entry(X, 1e200), "overflows"),
        (with_entry(X, "a word"), "could not convert"),
        (X + 1j, "Complex"),
        (sparse.csr_array(X + 1j), "Complex"),
        (X[:, 0], "Expected 2D"),
        (X[:, :, None], "dim 3"),
        (X[:0], "0 sample"),
        (X[:, :0], "0 feature"),
        (sparse.csr_array((len(X), 2**31)), "limit each way|expecting 4 features"),
    ]:
        with pytest.raises(ValueError, match=cause):
            model.fit(rows, y)
        with pytest.raises(ValueError, match=cause):
            model.predict(rows)
    with pytest.raises(ValueError, match="expecting 4 features"):
        model.predict(X[:, :3])
    with sklearn.config_context(assume_finite=True), pytest.raises(ValueError, match="nan"):
        model.predict(with_entry(X, np.nan))


@for_each([{}])
def test_bad_labels_are_refused(model):
    words = np.array(["ant", "bee", "cow"])[y]
    for labels, cause in [
        (y + 0.5, "continuous.*use a regressor"),
        (with_entry(y, np.nan), "NaN"),
        (with_entry(words, None), "missing"),
        (with_entry(words, 3), "all whole numbers or all strings"),
        (pd.Series(with_entry(words, None), dtype="string"), "missing"),
        (pd.Series(with_entry(words, None), dtype="category"), "missing"),
        (pd.Series(with_entry(y, None), dtype="Int64"), "NaN"),
        (y[1:], "inconsistent numbers of samples"),
        (0 * y, "1 class"),
        (np.c_[y, y], "1d array|2 columns"),
        (sparse.csr_array(y[:, None]), "sparse"),
        (None, "y is None"),
    ]:
        with pytest.raises(ValueError, match=cause):
            model.fit(X, labels)


@for_each([{}])
def test_measurements_are_not_taken_for_labels(model):
    with pytest.raises(ValueError, match=r"30,000 classes.*limit.*use a regressor"):
        model.fit(np.zeros((30_000, 1)), np.arange(30_000))
    with pytest.warns(UserWarning, match=r"24 classes in 24 rows.*use a regressor"):
        model.fit(blobs(24)[0], np.arange(24))


@for_each([{}])
def test_every_parameter_is_checked(model):
    for name, default in model.get_params().items():
        for value in ["nonsense", np.nan, 1j, ...]:
            with pytest.raises(ValueError, match=f"'{name}' parameter"):
                model.set_params(**{name: value}).fit(X, y)
        model.set_params(**{name: default})
    for name in ["C", "gamma", "degree", "tol", "max_iter", "max_time", "cache_size"]:
        with pytest.raises(ValueError, match=f"'{name}' parameter"):
            type(model)(**{name: -2}).fit(X, y)


@for_each(KERNELS)
def test_extreme_resources_change_nothing(model):
    expected = raw_scores(tight(model).fit(X, y), X)
    plenty = tight(model, n_jobs=2**70, max_iter=2**70, max_time=np.inf, cache_size=1e300)
    for extreme in [plenty, tight(model, n_jobs=-999, cache_size=1e-9)]:
        assert_same_scores(raw_scores(extreme.fit(X, y), X), expected)


def malformed(array):
    """Yield sparse copies of an array, each damaged in one way."""
    for name, part, index, value in [
        ("csr", "indices", -1, 10**6),
        ("csr", "indices", 0, -1),
        ("csr", "indptr", 1, 10**6),
        ("csr", "indptr", -1, 10**6),
        ("csr", "indptr", 0, -1),
        ("csc", "indices", -1, 10**6),
        ("bsr", "indices", -1, 10**6),
        ("coo", "row", 0, 10**6),
        ("coo", "col", 0, -1),
    ]:
        matrix = getattr(sparse, f"{name}_array")(array)
        getattr(matrix, part)[index] = value
        yield matrix
    for name, part in [("csr", "data"), ("csr", "indptr"), ("coo", "data"), ("dia", "data")]:
        matrix = getattr(sparse, f"{name}_array")(array)
        setattr(matrix, part, getattr(matrix, part)[:-1])
        yield matrix
    out_of_range, too_long = sparse.lil_array(array), sparse.lil_array(array)
    out_of_range.rows[0][-1] = 10**6
    too_long.data[-1].extend([1.0] * 1000)
    yield from (out_of_range, too_long)


@for_each(KERNELS)
def test_malformed_sparse_rows_are_refused(model):
    model.fit(sparse.csr_array(X), y)
    for matrix in malformed(X):
        with pytest.raises(ValueError, match="malformed"):
            model.fit(matrix, y)
        with pytest.raises(ValueError, match="malformed"):
            model.predict(matrix)


def test_malformed_sparse_labels_are_refused():
    for matrix in malformed(np.eye(3)[y]):
        for model in [OneVsRestSVC(), OneVsOneSVC()]:
            with pytest.raises(ValueError, match="malformed"):
                model.fit(X, matrix)


@for_each([{}])
@pytest.mark.parametrize("n_jobs", [1, 3])
def test_a_faulty_callable_kernel_is_caught(model, n_jobs):
    def kernel(A, B):
        return spoil(A @ B.T)

    for fault, error, cause in [
        (lambda K: {}["own error"], KeyError, "own error"),
        (lambda K: K[1:], ValueError, "shape"),
        (lambda K: K.ravel(), ValueError, "shape"),
        (lambda K: None, ValueError, "shape"),
        (lambda K: K * np.nan, ValueError, "NaN"),
        (lambda K: K + np.inf, ValueError, "infinit"),
    ]:
        spoil = np.asfortranarray
        model.set_params(kernel=kernel, n_jobs=n_jobs).fit(X, y)
        spoil = fault
        with pytest.raises(error, match=cause):
            model.fit(X, y)
        with pytest.raises(error, match=cause):
            model.predict(X)


@for_each([{"kernel": "precomputed"}])
def test_a_precomputed_kernel_must_fit_the_rows(model):
    with pytest.raises(ValueError, match="square"):
        model.fit(X, y)
    with pytest.raises(ValueError, match="expecting 48 features"):
        model.fit(X @ X.T, y).predict(X)
    model.support_ = model.support_ + len(X)
    with pytest.raises(ValueError, match="support_"):
        model.predict(X @ X.T)


@for_each(KERNELS)
@pytest.mark.parametrize("store", [np.array, sparse.csr_array])
def test_fitted_arrays_of_mismatched_shapes_are_refused(model, store):
    expected = model.fit(store(X), y).predict(X)
    for name in ["coef_"] if model.kernel == "linear" else ["dual_coef_", "support_vectors_"]:
        whole = getattr(model, name)
        damaged = malformed(whole.toarray() if sparse.issparse(whole) else whole)
        for array in [whole[1:], whole[:, 1:], *damaged]:
            setattr(model, name, array)
            with pytest.raises(ValueError, match=r"coef_|support_vectors_|malformed"):
                model.predict(X)
        setattr(model, name, whole)
    assert_array_equal(model.predict(X), expected)
    model.intercept_ = model.intercept_[1:]
    with pytest.raises(ValueError, match="intercept_"):
        model.predict(X)


@for_each([{"kernel": "linear"}])
def test_weights_can_be_replaced_but_not_edited(model):
    before = model.fit(X, y > 0).decision_function(X)
    with pytest.raises(ValueError, match="read-only"):
        model.coef_ *= 2
    model.coef_, model.intercept_ = 2 * model.coef_, 2 * model.intercept_
    assert_array_equal(model.decision_function(X), 2 * before)


@for_each(KERNELS, [OneVsOneSVC, DAGSVC, OneVsRestSVC, ECOCSVC])
def test_a_model_with_too_few_machines_is_refused(model):
    two_classes = type(model)(kernel=model.kernel).fit(X, y > 0)
    model.fit(X, y)
    for name in {"coef_", "dual_coef_", "support_vectors_", "intercept_"} & vars(model).keys():
        setattr(model, name, getattr(two_classes, name))
    with pytest.raises(ValueError, match="this model's classes need 3"):
        model.predict(X)


@for_each(KERNELS)
def test_rows_too_many_to_convert_are_a_memory_error(model):
    petabytes = np.broadcast_to(np.int8(1), (2**17, 2**30))
    with pytest.raises(MemoryError):
        model.fit(petabytes, np.arange(2**17) % 3)
