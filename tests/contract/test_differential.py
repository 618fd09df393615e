"""Random problems against the oracle. MLSVM_N_SEEDS runs more of them."""

import os
import warnings
from functools import partial

import numpy as np
import pytest
from helpers.oracle import audit, audit_predictions, audit_single_rows, boundary_rows
from helpers.random_problems import draw_case, in_form
from helpers.reference import dense, gram, kernel_values, labels_and_costs
from sklearn.exceptions import ConvergenceWarning

N_SEEDS = int(os.environ.get("MLSVM_N_SEEDS", 100))


def fit(model, X, y, weights):
    """Fit, from another solution if the model takes one, and return whether it converged."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        warnings.simplefilter("error", RuntimeWarning)
        if model.warm_start:
            C = model.C
            model.set_params(C=C / 3).fit(X, y).set_params(C=C)
            caught.clear()
        model.fit(X, y, weights)
    return not any(warning.category is ConvergenceWarning for warning in caught)


@pytest.mark.parametrize("seed", range(N_SEEDS))
@pytest.mark.parametrize("is_dirty", [False, True], ids=["clean", "dirty"])
def test_a_random_problem_is_solved_and_predicted_exactly(seed, is_dirty):
    case = draw_case(seed, is_dirty)
    X, X_test, y = case.X[: case.n], case.X[case.n :], case.y[: case.n]
    model = case.model
    name, kernel = model.kernel, partial(kernel_values, "rbf", gamma=1 / X.shape[1])
    if name == "callable":
        model.set_params(kernel=kernel)

    def present(rows):
        return kernel(rows, X) if name == "precomputed" else in_form(rows, case.form)

    is_solved = fit(model, present(X), y, case.weights)
    if name not in ("callable", "precomputed"):
        kernel = partial(gram, model)
    assert not audit(model, X, y, case.weights, kernel, is_solved)[0]

    labels, costs = labels_and_costs(model, y, case.weights)
    trained = np.unique(labels[costs > 0])
    rows = np.vstack([X_test, X[:30], boundary_rows(model, X_test, present)])
    rows = dense(in_form(rows, case.form))
    if name == "linear":  # the audit has compared coef_ with the dual
        assert not audit_predictions(model, present(rows), model.coef_, rows, trained)
    else:
        values = kernel(rows, X[model.support_])
        assert not audit_predictions(model, present(rows), model.dual_coef_, values, trained)
    assert not audit_single_rows(model, present(rows[:100]), trained)
