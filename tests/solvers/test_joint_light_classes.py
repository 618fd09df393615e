"""A joint machine meets its intercept's constraint in every class, however light."""

import numpy as np
import pytest
from helpers.data import shifted
from helpers.estimators import JOINT, assert_same_scores, for_each, tight
from helpers.oracle import audit
from helpers.reference import kernel_values

from mlsvm import WestonWatkinsSVC

RNG = np.random.default_rng(1)
X, y = RNG.normal(size=(60, 5)), np.arange(60) % 12
WEIGHTS = {
    "rows": 10 ** RNG.uniform(-9, 0, 60),
    "classes": (10 ** RNG.uniform(-6, 0, 12))[y],
    "one class": np.where(y == 0, 1e-9, 1),
}


@for_each(
    [{"C": 1}, {"C": 0.01}, {"kernel": "linear"}, {"kernel": "linear", "solver": "smo"}], JOINT
)
@pytest.mark.parametrize("name", WEIGHTS)
def test_success_means_optimal(model, name):
    model.fit(X, y, WEIGHTS[name])
    assert not audit(model, X, y, WEIGHTS[name])[0]


def test_the_default_tol_gives_nearly_the_exact_scores():
    rough, exact = WestonWatkinsSVC(), tight(WestonWatkinsSVC(), tol=1e-8)
    scores = [model.fit(X, y, WEIGHTS["rows"]).decision_function(X) for model in (rough, exact)]
    assert_same_scores(*scores, atol=0.02)


@pytest.mark.parametrize("seed", [177, 347, 596, 685, 886])
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_a_tol_out_of_reach_leaves_a_model_near_the_optimum(seed):
    """These seeds make the sweeps stray, once they are near."""
    rng = np.random.default_rng(seed)
    n_classes = rng.choice([3, 5, 12])
    labels = np.arange(n_classes * rng.integers(1, 15)) % n_classes
    rows = np.random.default_rng(seed).normal(size=(len(labels), 5))
    rows[np.arange(len(labels)), 1 + labels % 4] += rng.choice([0, 2])
    estimator, kernel = JOINT[rng.integers(12) % 4], ["rbf", "linear", "poly"][rng.choice(3)]
    model = estimator(kernel=kernel, C=10 ** rng.uniform(-4, 2), tol=1e-8)
    weights = 10 ** rng.uniform(-rng.choice([0, 4, 8]), 0, n_classes)
    assert model.fit(rows, labels, weights[labels]).duality_gap_[0] < 1e-3


def test_a_warm_start_that_needs_only_its_intercepts_moved():
    def kernel(A, B):
        return kernel_values("rbf", A, B, gamma=0.25)

    rows, labels = shifted(150, 4, shift=2)
    model = WestonWatkinsSVC(kernel=kernel, C=1e-4, warm_start=True, cache_size=0.1)
    model.fit(rows, labels).set_params(class_weight={0: 0.99}).fit(rows, labels)
    assert not audit(model, rows, labels)[0]
