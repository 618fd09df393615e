"""A warning says how far the model is from the optimum, and gives only advice that fits."""

import re

import numpy as np
import pytest
from helpers.data import documents, noisy
from scipy.sparse import csr_array
from sklearn.exceptions import ConvergenceWarning
from sklearn.preprocessing import StandardScaler

from mlsvm import CrammerSingerSVC, OneVsOneSVC

X, y = noisy(2000)
X = StandardScaler().fit_transform(X)
ONE_WIDE = X * np.r_[1000, np.ones(11)]


def warning_of(model, X, y):
    with pytest.warns(ConvergenceWarning) as caught:
        model.fit(X, y)
    (warning,) = caught
    assert warning.filename == __file__
    return str(warning.message)


@pytest.mark.parametrize("verbose", [False, True])
def test_the_count_and_the_worst_gap(verbose):
    steps = np.sort(OneVsOneSVC().fit(X, y).n_iter_)
    model = OneVsOneSVC(max_iter=steps[-3] + 1, verbose=verbose)
    message = warning_of(model, X, y)
    assert "on 2 of 6 machines reached max_iter" in message
    assert f"gap is {model.duality_gap_[model.n_iter_ == model.max_iter].max():.2g}," in message


def test_a_nearly_finished_model_is_told_from_a_useless_one():
    n_steps = CrammerSingerSVC().fit(X, y).n_iter_[0]
    assert "fit for use" in warning_of(CrammerSingerSVC(max_iter=int(0.95 * n_steps)), X, y)
    assert "far worse" in warning_of(CrammerSingerSVC(max_iter=20), X, y)


@pytest.mark.parametrize(
    ("kernel", "rows", "is_unscaled"),
    [
        ("rbf", X, False),
        ("rbf", 100 * X, False),  # gamma makes up for it
        ("rbf", ONE_WIDE, True),
        ("linear", X, False),
        ("linear", 100 * X, True),
        ("linear", csr_array(ONE_WIDE), True),
        ("linear", documents(2000)[0], False),
        ("precomputed", 1e3 * X[:200] @ X[:200].T, False),
    ],
)
def test_scaling_is_advised_only_for_unscaled_features(kernel, rows, is_unscaled):
    message = warning_of(OneVsOneSVC(kernel=kernel, max_iter=1), rows, y[: rows.shape[0]])
    assert bool(re.search("scal", message, re.I)) == is_unscaled
    assert ("lower C" in message) == ("warm_start" in message) == (not is_unscaled)


def test_landmarks_are_advised_only_where_they_would_help():
    assert "n_landmarks" in warning_of(OneVsOneSVC(max_iter=1), X, y)
    assert "n_landmarks" not in warning_of(OneVsOneSVC(max_iter=1), X[:200], y[:200])
    for parameters in ({"kernel": "linear"}, {"n_landmarks": 20}):
        assert "n_landmarks" not in warning_of(OneVsOneSVC(max_iter=1, **parameters), X, y)
