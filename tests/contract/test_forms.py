"""The same data in any form gives the same model, and is left as it was."""

import pickle
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
from helpers.data import blobs
from helpers.estimators import (
    KERNELS,
    SOLVERS,
    assert_same_scores,
    assert_usable,
    for_each,
    raw_scores,
    tight,
)
from helpers.reference import gram as gram_matrix
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from mlsvm import OneVsOneSVC

X, y = blobs()
NAMES = list("abcd")


def read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array


def unaligned(array):
    return np.frombuffer(b"0" + array.tobytes(), array.dtype, offset=1).reshape(array.shape)


def raw_csr(data, indices, indptr, index_type=np.int32):
    """Return read-only CSR with exactly these arrays, which the constructor would tidy."""
    matrix = sparse.csr_array(X.shape)
    matrix.data = read_only(data)
    matrix.indices, matrix.indptr = (read_only(a.astype(index_type)) for a in (indices, indptr))
    return matrix


def contents(form):
    return pickle.dumps(form.to_numpy(float) if isinstance(form, pd.DataFrame) else form)


def dense_forms(folder):
    np.save(folder / "X.npy", X)
    yield "list", X.tolist()
    for dtype in ["u1", "i2", "i8", "u8", "f2", "f4", "g", ">f8", "O"]:
        yield dtype, X.astype(dtype)
    yield "Fortran", np.asfortranarray(X)
    yield "strided", X.repeat(2, axis=0).repeat(3, axis=1)[::2, ::3]
    yield "reversed", X[::-1].copy()[::-1]
    yield "read-only", read_only(X)
    yield "read-only float32", read_only(X.astype("f4"))
    yield "unaligned", unaligned(X)
    yield "mapped", np.load(folder / "X.npy", mmap_mode="r")
    frame = pd.DataFrame(X, columns=NAMES, index=np.arange(len(X))[::-1])
    yield "pandas", frame
    yield "nullable", frame.astype({"a": "Int64", "b": "Float32", "c": "UInt8"})
    yield "polars", pl.DataFrame(X, schema=NAMES).cast({"a": pl.Int16})


def sparse_forms():
    for name in ["csr", "csc", "coo", "bsr", "lil", "dok", "dia"]:
        yield name, getattr(sparse, f"{name}_array")(X)
    yield "matrix", sparse.csr_matrix(X)
    for dtype in ["u1", "f4"]:
        yield f"sparse {dtype}", sparse.csr_array(X.astype(dtype))
    yield "sparse pandas", pd.DataFrame(X).astype(pd.SparseDtype(float, 0))
    tidy = sparse.csr_array(X)
    yield "64-bit", raw_csr(tidy.data, tidy.indices, tidy.indptr, np.int64)
    yield "repeated", raw_csr(tidy.data.repeat(2) / 2, tidy.indices.repeat(2), 2 * tidy.indptr)
    yield "unaligned", sparse.csr_array((unaligned(tidy.data), tidy.indices, tidy.indptr))
    columns, starts = np.tile([3, 2, 1, 0], len(X)), np.arange(0, X.size + 1, 4)
    for dtype in ["f8", "f4", "i8"]:
        values = X[:, ::-1].ravel().astype(dtype)
        yield f"unsorted {dtype}, with stored zeros", raw_csr(values, columns, starts)
    halves, columns = np.hstack([X, X]).ravel() / 2, np.tile(np.arange(4), 2 * len(X))
    yield "repeated apart", raw_csr(halves, columns, 2 * starts)


@for_each(SOLVERS)
def test_any_form_of_x_gives_the_same_model(model, tmp_path):
    expected = raw_scores(tight(model).fit(X, y), X)
    labels, weights = read_only(y), read_only(np.ones(len(y)))
    for name, form in [*dense_forms(tmp_path), *sparse_forms()]:
        before = contents(form)
        fitted = tight(model).fit(form, labels, weights)
        assert_allclose(raw_scores(fitted, form), expected, atol=2e-4, err_msg=name)
        assert contents(form) == before, name


@for_each([*KERNELS, {"kernel": "laplacian"}, {"kernel": "poly"}])
@pytest.mark.filterwarnings("ignore:X has feature names")
@pytest.mark.parametrize("store", [np.array, sparse.csr_array])
def test_any_form_of_x_gets_the_same_predictions(model, store, tmp_path):
    model.fit(store(X), y)
    scores, labels = raw_scores(model, X), model.predict(X)
    for name, form in [*dense_forms(tmp_path), *sparse_forms()]:
        assert_allclose(raw_scores(model, form), scores, atol=1e-10, err_msg=name)
        assert_array_equal(model.predict(form), labels, err_msg=name)


@for_each(KERNELS)
def test_boolean_features_are_zeros_and_ones(model):
    flags = X > 2
    expected = raw_scores(tight(model).fit(flags.astype(float), y), flags.astype(float))
    for form in [flags, sparse.csr_array(flags), pd.DataFrame(flags).astype("boolean")]:
        assert_same_scores(raw_scores(tight(model).fit(form, y), form), expected)


@for_each([{}])
def test_any_form_of_y_gives_the_same_model(model):
    expected = model.fit(X, y).predict(X)
    words = np.array(["ant", "bee", "cow"])[y]
    forms = [y.tolist(), y - 1, y.astype("u1"), y.astype(">i4"), y * 2.0, y + 2**62]
    forms += [words, words.tolist(), words.astype(object), pl.Series(y), pl.Series(words)]
    forms += [pd.Series(y, dtype=dtype) for dtype in ("Int64", "category")]
    forms += [pd.Series(words, dtype=dtype) for dtype in ("string", "category", object)]
    forms += [pd.Categorical(words, ["unused", "cow", "ant", "bee"])]
    forms += [pl.Series(words, dtype=pl.Categorical)]
    for form in forms:
        classes = np.array(sorted(set(form)))
        assert model.fit(X, form).predict(X).tolist() == classes[expected].tolist()
    flags = model.fit(X, pd.Series(y > 0, dtype="boolean")).predict(X)
    assert_array_equal(flags, model.fit(X, y > 0).predict(X))


@for_each(SOLVERS)
@pytest.mark.parametrize("store", [np.array, sparse.csr_array])
def test_offsets_and_constant_columns_change_nothing(model, store):
    model = tight(model, gamma=0.1)
    expected = raw_scores(model.fit(X, y), X)
    constants = np.tile([0, 1, -1e9], (len(X), 1))
    for moved in [store(X + 1e8), store(np.hstack([X, constants]))]:
        assert_same_scores(raw_scores(model.fit(moved, y), moved), expected)


@for_each(SOLVERS)
@pytest.mark.parametrize("scale", [1e-30, 1e-6, 1e6, 1e30])
def test_the_scale_of_the_features_changes_nothing(model, scale):
    expected = raw_scores(tight(model).fit(X, y), X)
    scaled = tight(model, C=scale**-2 if model.kernel == "linear" else 1).fit(X * scale, y)
    assert_same_scores(raw_scores(scaled, X * scale), expected)


@for_each(SOLVERS)
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_rows_of_zeros_are_the_limit_of_small_rows(model, fit_intercept):
    model = tight(model, fit_intercept=fit_intercept)
    zeroed = X * (np.arange(len(X)) % 5 > 0)[:, None]
    expected = raw_scores(model.fit(zeroed + 1e-9, y), X)
    for store in [np.array, sparse.csr_array]:
        assert_same_scores(raw_scores(model.fit(store(zeroed), y), X), expected)


@for_each(SOLVERS)
@pytest.mark.parametrize("store", [np.array, sparse.csr_array])
def test_without_any_features_the_largest_class_wins(model, store):
    nothing, labels = store(np.zeros((12, 2))), [0] * 2 + [1] * 7 + [2] * 3
    assert_usable(model.fit(nothing, labels), nothing)
    assert_array_equal(model.predict(nothing), 1)


@for_each(SOLVERS)
@pytest.mark.parametrize("labels", [[0, 1], [0, 1, 2], [0, 1, 1, 1, 1, 2, 2]], ids=str)
def test_a_class_of_one_row_is_learned(model, labels):
    corners = np.eye(3)[labels]
    assert_array_equal(model.set_params(C=100).fit(corners, labels).predict(corners), labels)
    if hasattr(model, "probability"):
        assert_usable(model.set_params(probability=True).fit(corners, labels), corners)


@for_each([*KERNELS, {"kernel": "poly"}])
@pytest.mark.parametrize("store", [np.array, sparse.csr_array])
def test_a_row_scores_the_same_alone_as_in_a_batch(model, store):
    model.fit(store(X), y)
    batch = store(np.vstack([X[:20], np.full(4, 1e7)]))  # an outlier must not disturb the others
    for method in [model.predict, model.decision_function]:
        alone = np.concatenate([method(batch[[row]]) for row in range(21)])
        assert_allclose(alone, method(batch), rtol=1e-10, atol=1e-12)


@for_each(KERNELS, [OneVsOneSVC])
def test_rows_that_are_converted_in_several_batches(model, monkeypatch, tmp_path):
    expected = raw_scores(tight(model).fit(X, y), X)
    monkeypatch.setattr("mlsvm._estimators.samples._VALUES_PER_BATCH", 20)
    monkeypatch.setattr("mlsvm._model.decoders._VALUES_PER_BLOCK", 100)
    for _, form in [*dense_forms(tmp_path), *sparse_forms()]:
        assert_same_scores(raw_scores(tight(model).fit(form, y), form), expected)
    gram = sparse.coo_array(gram_matrix(model.fit(X, y), X, X))
    assert_same_scores(raw_scores(tight(model, kernel="precomputed").fit(gram, y), gram), expected)


@for_each(KERNELS, [OneVsOneSVC])
def test_a_prediction_makes_no_whole_copy_of_x(model):
    model.fit(np.tile(X, 100), y)
    pixels = np.zeros((100_000, 400), np.uint8)
    tracemalloc.start()
    try:
        model.predict(pixels)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 8 * pixels.size / 4
