"""Labels mean what the user meant, whatever holds them."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from helpers.data import blobs
from helpers.estimators import for_each
from numpy.testing import assert_array_equal
from sklearn.model_selection import KFold, cross_val_score

from mlsvm import ECOCSVC, OneVsRestSVC

X, y = blobs()
LEVELS = ["low", "medium", "high", "extreme"]
LINE = np.linspace(0, 4, 80, endpoint=False)[:, None]
GRADES = np.array(LEVELS)[LINE[:, 0].astype(int)]
IN_ORDER = pd.Categorical(GRADES, ["none", *LEVELS], ordered=True)


def ordinal(**settings):
    return ECOCSVC(code="ordinal", kernel="linear", C=100, **settings)


@for_each([{}])
@pytest.mark.parametrize("hold", [np.asarray, pd.Series])
def test_numbers_held_as_objects_are_labels(model, hold):
    expected = model.fit(X, 5 * y).predict(X)
    for boxed in ((5 * y).astype(object), np.array([np.int8(0), 5.0, 10], object)[y]):
        assert_array_equal(model.fit(X, hold(boxed)).predict(X), expected)
        assert model.score(X, hold(boxed)) == np.mean(expected == 5 * y)


@pytest.mark.parametrize(
    "labels",
    [
        np.array([5, 2**63 + 1, 2**63 + 2], object),
        pd.array([5, 2**60 + 1, 2**60 + 2], "Int64"),
        pd.array([5, 2**60 + 1, 2**60 + 2], "int64[pyarrow]"),
    ],
    ids=lambda labels: str(labels.dtype),
)
def test_large_integers_stay_distinct(labels):
    assert OneVsRestSVC().fit(X, pd.Series(labels[y])).classes_.tolist() == list(labels)


@pytest.mark.parametrize("labels", [[0, 1, 2**70], [-1, 2**63 + 1, 2**63 + 2]])
def test_integers_beyond_64_bits_are_refused(labels):
    with pytest.raises(ValueError, match="do not fit in 64 bits"):
        OneVsRestSVC().fit(X, np.array(labels, object)[y])


def test_an_indicator_matrix_may_hold_objects():
    indicator = np.c_[y > 0, y == 1].astype(int)
    expected = OneVsRestSVC().fit(X, indicator).predict(X)
    assert_array_equal(OneVsRestSVC().fit(X, indicator.astype(object)).predict(X), expected)


@pytest.mark.parametrize("odd_one", [None, np.nan, 0.5, "2", pd.NA])
def test_objects_that_are_not_all_whole_numbers_are_refused(odd_one):
    with pytest.raises(ValueError, match=r"label type|NaN"):
        OneVsRestSVC().fit(X, np.array([0, 1, odd_one], object)[y])


@pytest.mark.parametrize(
    ("labels", "class_order"),
    [
        (IN_ORDER, None),
        (pd.Series(IN_ORDER), None),
        (pl.Series(GRADES, dtype=pl.Enum(LEVELS)), None),
        (pa.array(IN_ORDER), None),
        (pa.chunked_array([pa.array(IN_ORDER)]), None),
        (GRADES, LEVELS),
        (pd.Categorical(GRADES, sorted(LEVELS), ordered=True), LEVELS),
    ],
)
def test_an_ordinal_code_follows_the_order(labels, class_order):
    model = ordinal(class_order=class_order).fit(LINE, labels)
    assert_array_equal(model.classes_, sorted(LEVELS))
    assert_array_equal((model.code_matrix_ > 0).sum(axis=1), [3, 2, 0, 1])
    assert_array_equal(model.predict(LINE), GRADES)


def test_ordered_numbers_follow_their_categories_and_others_their_size():
    numbers = np.array([7, 1, 9, 4])[LINE[:, 0].astype(int)]
    declared = pd.Categorical(numbers, [7, 1, 9, 4], ordered=True)
    assert ordinal().fit(LINE, declared).score(LINE, numbers) == 1
    assert_array_equal((ordinal().fit(LINE, numbers).code_matrix_ > 0).sum(axis=1), range(4))


def test_the_order_survives_folds_and_a_class_without_weight():
    folds = KFold(4, shuffle=True, random_state=0)
    assert cross_val_score(ordinal(), LINE, pd.Series(IN_ORDER), cv=folds).mean() > 0.9
    kept = GRADES != "medium"
    assert ordinal().fit(LINE, IN_ORDER, kept).score(LINE, GRADES, kept) == 1


@pytest.mark.parametrize("labels", [GRADES, GRADES.astype(object), pd.Categorical(GRADES)])
def test_strings_with_no_order_are_refused(labels):
    with pytest.raises(ValueError, match=r"strings have none.*class_order"):
        ordinal().fit(LINE, labels)


def test_an_incomplete_order_is_refused():
    with pytest.raises(ValueError, match="class_order must list each"):
        ordinal(class_order=LEVELS[1:]).fit(LINE, GRADES)
