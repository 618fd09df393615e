"""The step for one row must close the duality gap of the problem that has only that row."""

import numpy as np
import pytest

from mlsvm._losses.formulation import Formulation
from mlsvm._solvers.joint.row_steps import Kind, step, violations

FORMULATIONS = [
    Formulation(Kind.CRAMMER_SINGER),
    Formulation(Kind.WESTON_WATKINS),
    Formulation(Kind.LEE_LIN_WAHBA),
    *(Formulation(Kind.GENSVM, p, kappa) for p in (1, 1.01, 1.5, 2) for kappa in (-0.999, 0, 5)),
]
LABEL = np.array([0])


@pytest.mark.parametrize("formulation", FORMULATIONS, ids=repr)
@pytest.mark.parametrize("cost", [1e-12, 0.01, 1.0, 100.0, 1e12, np.inf])
def test_step_is_exact(formulation, cost):
    rng = np.random.default_rng(0)
    costs = np.array([cost])
    for n_classes in (2, 3, 7, 40):
        for curvature in (1e-3, 1, 30) if cost > 100 else (0, 1e-3, 1, 30):
            scores = rng.normal(size=(1, n_classes))
            scores -= scores.mean()
            guess = rng.normal(size=(1, n_classes)) * min(cost, 1)
            guess[0, 0] = 0
            old = formulation.feasible(guess, costs)

            new = step(formulation, old[0], formulation.errors(scores, LABEL)[0], cost, curvature)
            new = new[None]
            scores += curvature * formulation.coefficients(new - old, LABEL)
            errors = formulation.errors(scores, LABEL)

            np.testing.assert_allclose(formulation.feasible(new, costs), new, rtol=1e-12)
            assert violations(formulation, new, errors, costs)[0] < 1e-9
            if cost <= 100:
                # Fenchel's inequality is tight exactly where the multipliers suit the errors.
                penalty = formulation.margin(n_classes) * new.sum() - formulation.dual(
                    new, costs, 0
                )
                gap = formulation.loss(errors, costs) + penalty - new[0, 1:] @ errors[0, 1:]
                assert abs(gap) < 1e-9 * cost


@pytest.mark.parametrize("formulation", FORMULATIONS, ids=repr)
def test_row_without_cost_has_no_multipliers(formulation):
    errors = np.array([-np.inf, 2, 0.5, -1])
    assert not step(formulation, np.array([0, 1.0, 0, 1]), errors, 0, 1).any()
