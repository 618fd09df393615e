"""Each formulation's row methods, against Fenchel's inequality and against each other."""

import numpy as np
import pytest
from mlsvm._losses.crammer_singer import CrammerSinger
from mlsvm._losses.gensvm import gensvm
from numpy.testing import assert_allclose

from mlsvm._losses.flows import balancing_factors
from mlsvm._losses.formulation import Formulation
from mlsvm._losses.objective import Objective

FORMULATIONS = {
    "crammer-singer": CrammerSinger(),
    "weston-watkins": Formulation(),
    "lee-lin-wahba": Formulation(sums_to_zero=True),
    "squared": Formulation(0.5, np.inf),
    **{f"gensvm-{p}-{k}": gensvm(p, k) for p in (1, 1.01, 1.5, 2) for k in (-0.999, 0, 5)},
}
FORMULATIONS |= {
    f"{name}-costs": each.with_cost_matrix(100 ** np.random.default_rng(0).uniform(-1, 0, (40, 40)))
    for name, each in FORMULATIONS.items()
}
each_formulation = pytest.mark.parametrize("formulation", FORMULATIONS.values(), ids=FORMULATIONS)


def one_row(formulation, n_classes, cost):
    """Return the objective of a row of class 0."""
    simplest = formulation.simplest_form(n_classes, is_hard=cost == np.inf)
    if formulation.cost_matrix is not None:
        simplest = simplest.with_cost_matrix(formulation.cost_matrix[:n_classes, :n_classes])
    return Objective(simplest, np.array([0]), np.array([cost if cost < np.inf else 1.0]), n_classes)


def fenchel_gap(objective, multipliers, errors):
    """Return what is zero exactly where the multipliers suit the errors, and else positive."""
    margin = objective.formulation.margin(objective.n_classes)
    conjugate = margin * multipliers.sum() - objective.dual(multipliers, 0)
    return objective.primal(errors, 0) + conjugate - multipliers[0, 1:] @ errors[0, 1:]


def random_point(objective, rng):
    """Return scores that sum to zero, and feasible multipliers."""
    scores, guess = rng.normal(size=(2, 1, objective.n_classes))
    guess[0, 0] = 0
    return scores - scores.mean(), objective.feasible(guess * min(objective.costs[0], 1))


@each_formulation
@pytest.mark.parametrize("cost", [1e-12, 0.01, 1.0, 100.0, 1e12, np.inf])
def test_a_step_closes_the_gap_of_its_row(formulation, cost):
    rng = np.random.default_rng(0)
    for n_classes in (2, 3, 7, 40):
        objective = one_row(formulation, n_classes, cost)
        for curvature in (1e-3, 1, 30) if cost > 100 else (1e-100, 1e-3, 1, 30):
            scores, old = random_point(objective, rng)
            new, _ = objective.steps(old, objective.errors(scores), curvature)
            errors = objective.errors(scores + curvature * objective.coefficients(new - old))

            assert_allclose(objective.feasible(new), new, rtol=1e-12)
            assert objective.steps(new, errors, curvature)[1] < 1e-9
            if cost <= 100:
                assert abs(fenchel_gap(objective, new, errors)) < 1e-9 * cost


@each_formulation
def test_multipliers_that_do_not_suit_the_errors_have_a_gap_and_a_violation(formulation):
    rng, objective = np.random.default_rng(0), one_row(formulation, 7, 2.0)
    for _ in range(50):
        scores, multipliers = random_point(objective, rng)
        errors = objective.errors(scores)
        assert fenchel_gap(objective, multipliers, errors) > 1e-6
        assert objective.steps(multipliers, errors, 1)[1] > 1e-6


@each_formulation
def test_coefficients_are_the_adjoint_of_the_errors(formulation):
    rng, objective = np.random.default_rng(0), one_row(formulation, 7, 2.0)
    scores, multipliers = random_point(objective, rng)
    coefficients = objective.coefficients(multipliers)
    margins = formulation.margin(7) - objective.errors(scores)[0, 1:]
    assert_allclose(coefficients[0] @ scores[0], multipliers[0, 1:] @ margins)
    assert_allclose(objective.multipliers(coefficients), multipliers, atol=1e-15)


@each_formulation
def test_a_row_without_cost_has_no_multipliers(formulation):
    assert not one_row(formulation, 4, 0.0).feasible(np.array([[0, 1.0, 0, 1]])).any()


@pytest.mark.parametrize("name", ["weston-watkins", "lee-lin-wahba"])
def test_balancing_meets_the_constraints_and_keeps_nearly_all_of_a_near_balance(name):
    flows = (1 - np.eye(5)) * np.random.default_rng(0).uniform(1, 1.01, (5, 5))
    balanced = flows * balancing_factors(FORMULATIONS[name], flows)
    objective = Objective(FORMULATIONS[name], np.arange(5), np.ones(5), 5)
    assert_allclose(objective.coefficients(balanced).sum(axis=0), 0, atol=1e-12)
    assert np.all((0.98 * flows <= balanced) & (balanced <= flows))
