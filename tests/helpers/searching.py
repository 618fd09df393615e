"""What the tests of searches, warm starts and clusters have in common."""

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import make_scorer

from helpers.data import overlapping_classes as overlapping_classes
from helpers.estimators import ESTIMATORS as ESTIMATORS

TIGHT = 1e-9


def mean_size(y, scores, sample_weight=None):
    """A metric that, unlike accuracy, shows any change in the model."""
    sizes = np.abs(np.tanh(scores / 4)).reshape(len(scores), -1).mean(axis=1)
    return np.average(sizes, weights=sample_weight)


SENSITIVE = make_scorer(mean_size, response_method="decision_function")


def assert_same_results(ours, theirs, atol=1e-5):
    """Compare two fitted searches, in all but their times and their ranking of near ties."""
    assert list(ours.cv_results_) == list(theirs.cv_results_)
    for key, expected in theirs.cv_results_.items():
        actual = ours.cv_results_[key]
        if key == "params":
            assert actual == expected
            continue
        assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype), key
        if key.startswith("param_"):
            assert actual.tolist() == expected.tolist()
        elif key.startswith("rank_"):
            means = theirs.cv_results_[key.replace("rank", "mean", 1)]
            is_apart = (np.abs(means[:, None] - means) < 2 * atol).sum(axis=1) <= 1
            assert_array_equal(actual[is_apart], expected[is_apart], key)
        elif key.endswith("_time"):
            assert np.all(actual >= 0)
        else:
            assert_allclose(actual, expected, rtol=0, atol=atol, err_msg=key)
    for name in ("best_index_", "best_estimator_", "best_score_", "feature_names_in_"):
        assert hasattr(ours, name) == hasattr(theirs, name), name
    assert (ours.n_splits_, ours.multimetric_) == (theirs.n_splits_, theirs.multimetric_)
