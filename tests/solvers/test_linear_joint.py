"""The joint machines on the linear solvers, against the gap recomputed in NumPy and LinearSVC."""

import numpy as np
import pytest
from helpers.data import categories, clouds, documents
from helpers.estimators import LINEAR_METHODS
from mlsvm._losses.crammer_singer import CrammerSinger
from mlsvm._losses.gensvm import gensvm
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn import datasets
from sklearn.svm import LinearSVC

from mlsvm._kernels.kernel import Kernel
from mlsvm._losses.formulation import Formulation
from mlsvm._losses.objective import Objective
from mlsvm._native.threads import working_team
from mlsvm._solvers.linear.solve_linear import solve_linear
from mlsvm._solvers.problem import Problem, Settings
from mlsvm._solvers.stopping import Status

FORMULATIONS = {
    "crammer-singer": CrammerSinger(),
    "weston-watkins": Formulation(),
    "lee-lin-wahba": Formulation(sums_to_zero=True),
    "gensvm-1": gensvm(1.0, 0.5),
    "gensvm-1.5": gensvm(1.5, -0.9),
}
each_formulation = pytest.mark.parametrize("formulation", FORMULATIONS.values(), ids=FORMULATIONS)
each_method = pytest.mark.parametrize("method", LINEAR_METHODS)


def solve(X, y, formulation, method, costs=1.0, tol=1e-3, max_iter=-1, **options):
    """Return the problem and its solutions, for a cost or for one or more rows of costs."""
    rows = np.argsort(y, kind="stable")
    costs = np.atleast_2d(costs * np.ones(len(y))).take(rows, axis=1)
    X = X if sparse.issparse(X) else np.ascontiguousarray(X)
    class_start = np.r_[0, np.bincount(y).cumsum()]
    problem = Problem(X, Kernel("linear"), formulation, rows, class_start, costs, **options)
    with working_team(2) as team:
        return problem, *solve_linear(problem, Settings(method, tol, max_iter), team)


def assert_solved(X, formulation, problem, solution, tol=1e-3, variant=0):
    X, labels, costs = X[problem.rows], problem.labels, problem.costs[variant]
    if np.isinf(costs).all():
        formulation, costs = formulation.simplest_form(3, is_hard=True), np.ones_like(costs)
    objective = Objective(formulation, labels, costs, problem.n_classes)
    dual_coef = solution.dual_coef.toarray()
    multipliers = objective.multipliers(np.ascontiguousarray(dual_coef.T))
    rounding = 1e-12 * multipliers.max()
    assert_allclose(objective.feasible(multipliers), multipliers, atol=rounding)
    if problem.fit_intercept:
        assert_allclose(dual_coef.sum(axis=1), 0, atol=len(labels) * rounding)
    assert_allclose(dual_coef @ X, solution.coef, atol=1e-6 * np.abs(solution.coef).max())
    assert abs(solution.intercept.sum()) < 1e-9

    errors = objective.errors(X @ solution.coef.T + solution.intercept)
    squared_norm = (solution.coef**2).sum()
    primal = objective.primal(errors, squared_norm)
    assert solution.status == Status.CONVERGED
    assert (
        -1e-8 <= 1 - objective.dual(objective.feasible(multipliers), squared_norm) / primal <= tol
    )


@each_formulation
@each_method
@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("n_classes", [2, 4])
def test_tight_gap_with_unequal_costs(n_classes, fit_intercept, method, formulation):
    X, y = clouds(n_classes=n_classes)
    costs = np.random.default_rng(0).integers(4, size=len(y))
    solved = solve(X, y, formulation, method, costs, 1e-7, fit_intercept=fit_intercept)
    assert_solved(X, formulation, *solved, tol=1e-7)


@each_formulation
@each_method
@pytest.mark.parametrize(
    "data",
    [
        documents(200, 400, 9),
        clouds(3000, 18, 4),
        datasets.load_wine(return_X_y=True),
        categories(3000),
    ],
    ids=["text", "long", "unscaled", "one-hot"],
)
def test_default_gap(data, method, formulation):
    assert_solved(data[0], formulation, *solve(*data, formulation, method))


def test_newton_brings_back_intercepts_that_a_small_working_set_let_stray():
    X, y = datasets.make_blobs(300_000, 10, centers=3, random_state=0)
    formulation = FORMULATIONS["crammer-singer"]
    assert_solved(X, formulation, *solve(X, y, formulation, "newton"))


@pytest.mark.parametrize("name", ["crammer-singer", "lee-lin-wahba"])
def test_too_many_weights_to_factor_at_once(name):
    X, y = clouds(240, 100, 30, 0.3)
    X *= np.geomspace(0.1, 30, X.shape[1])
    assert_solved(X, FORMULATIONS[name], *solve(X, y, FORMULATIONS[name], "newton", 0.01))


@pytest.mark.parametrize("cost", [1, 1e6])
@pytest.mark.parametrize("name", ["crammer-singer", "weston-watkins"])
def test_separable_rows_at_a_large_cost(name, cost):
    X, y = clouds(600, 50, 20, 0.7)
    assert_solved(X, FORMULATIONS[name], *solve(X, y, FORMULATIONS[name], "dca", cost))


@each_formulation
@each_method
@pytest.mark.parametrize("max_iter", [2, 4])
@pytest.mark.parametrize("data", [documents(200, 400, 4), clouds(600, 18, 4)], ids=["text", "long"])
def test_a_stopped_fit_is_one_good_model(data, max_iter, method, formulation):
    X, y = data
    problem, solution = solve(X, y, formulation, method, max_iter=max_iter)
    assert solution.status == Status.REACHED_MAX_ITER
    assert_allclose(
        solution.dual_coef.toarray() @ X[problem.rows], solution.coef, rtol=0, atol=1e-9
    )
    assert_allclose(solution.dual_coef.sum(axis=0), 0, atol=1e-9)
    assert_allclose(solution.dual_coef.sum(axis=1), 0, atol=1e-9)
    if method == "newton":
        assert np.mean((X @ solution.coef.T + solution.intercept).argmax(axis=1) == y) > 0.8


# This peer's n_iter_ can be arbitrary, and then so is its warning.
@pytest.mark.filterwarnings("ignore:Liblinear failed to converge")
@each_method
def test_crammer_singer_matches_liblinear(method):
    X, y = clouds()
    _, ours = solve(X, y, FORMULATIONS["crammer-singer"], method, fit_intercept=False)
    peer = LinearSVC(multi_class="crammer_singer", fit_intercept=False, tol=1e-9, random_state=0)
    assert_allclose(ours.coef, peer.fit(X, y).coef_, atol=1e-3)


@each_formulation
def test_intercepts_do_not_depend_on_the_method_where_many_are_optimal(formulation):
    X, y = clouds()
    first, second = (solve(X, y, formulation, method, 1e-4, 1e-10)[1] for method in LINEAR_METHODS)
    assert_allclose(first.intercept, second.intercept, atol=1e-5)


@each_formulation
@each_method
def test_hard_margin(method, formulation):
    X, y = clouds(40, 60)
    assert_solved(X, formulation, *solve(X, y, formulation, method, np.inf))
    assert (
        solve(*clouds(separation=0.3), formulation, method, np.inf)[1].status == Status.INSEPARABLE
    )


@each_formulation
@each_method
def test_a_path_of_costs_starts_from_parents(method, formulation):
    X, y = clouds(600)
    costs = np.outer([0.1, 1, 1], np.ones(len(y)))
    costs[2, ::5] = 0
    problem, *solutions = solve(X, y, formulation, method, costs, parents=(-1, 0, 1))
    for variant, solution in enumerate(solutions):
        assert_solved(X, formulation, problem, solution, variant=variant)


@each_formulation
def test_a_class_without_cost_is_left_out(formulation):
    X, y = clouds(n_classes=4)
    _, solution = solve(X, y, formulation, "auto", y != 3)
    _, expected = solve(X[y != 3], y[y != 3], formulation, "auto")
    assert_allclose(solution.coef[:3], expected.coef, atol=1e-9)
    assert (X @ solution.coef.T + solution.intercept).argmax(axis=1).max() == 2
