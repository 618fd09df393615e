"""The joint machines with the kernel solver, against CVXPY, their KKT conditions, and peers."""

from functools import partial

import numpy as np
import pytest
from helpers.convex import joint_optimum
from helpers.data import clouds
from helpers.reference import gram, joint_kkt_violation, joint_machine, multipliers
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.datasets import load_digits, load_iris, load_wine
from sklearn.exceptions import ConvergenceWarning
from sklearn.svm import SVC, LinearSVC

from mlsvm import CrammerSingerSVC, GenSVC, LeeLinWahbaSVC, WestonWatkinsSVC

POLYHEDRAL = [CrammerSingerSVC(), WestonWatkinsSVC(), LeeLinWahbaSVC(), GenSVC(kappa=-0.5)]
MACHINES = [*POLYHEDRAL, GenSVC(p=1.5, kappa=1.0), GenSVC(p=2.0, kappa=-0.9)]
every_machine = pytest.mark.parametrize("machine", MACHINES, ids=repr)
polyhedral_machines = pytest.mark.parametrize("machine", POLYHEDRAL, ids=repr)
either_intercept = pytest.mark.parametrize("fit_intercept", [True, False])
four_clouds = partial(clouds, n_features=3, n_classes=4)


def variant(machine, **params):
    return clone(machine).set_params(solver="smo", **params)


@every_machine
@either_intercept
@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_objective_matches_cvxpy(machine, fit_intercept, kernel):
    X, y = four_clouds(28, separation=1.1)
    weights = np.random.default_rng(0).uniform(0.2, 3, len(y))
    model = variant(machine, C=2, kernel=kernel, fit_intercept=fit_intercept, tol=1e-8)
    model.fit(X, y, sample_weight=weights)

    values, vectors = np.linalg.eigh(gram(model, X, X))
    features = vectors[:, values > 1e-10] * np.sqrt(values[values > 1e-10])
    optimum = joint_optimum(model, features, y, 2 * weights)

    our_W = features[model.support_].T @ model.dual_coef_.toarray().T
    loss = joint_machine(model, X, y, weights, model.decision_function(X)).loss()
    assert np.sum(our_W**2) / 2 + loss == pytest.approx(optimum, rel=1e-6)
    assert model.duality_gap_[0] < 1e-6


@polyhedral_machines
@either_intercept
@pytest.mark.parametrize("C", [1e-9, 1e-3, 1, 1e4])
@pytest.mark.parametrize("tol", [1e-3, 1e-7])
def test_kkt_conditions_hold_in_float64(machine, fit_intercept, C, tol):
    X, y = four_clouds(150)
    X, y = X[y + np.arange(150) % 5 > 1], y[y + np.arange(150) % 5 > 1]  # unequal classes
    model = variant(machine, C=C, fit_intercept=fit_intercept, tol=tol).fit(X, y)
    assert joint_kkt_violation(model, X, y) <= tol


@polyhedral_machines
@pytest.mark.parametrize("cache_size", [0.01, 200])
def test_more_free_rows_than_a_working_set_holds(machine, cache_size):
    X, y = clouds(700, 8, 5, separation=0.5)
    model = variant(machine, C=3, gamma=0.4, cache_size=cache_size).fit(X, y)
    assert len(model.support_) > 500
    assert joint_kkt_violation(model, X, y) <= 1e-3


@polyhedral_machines
def test_many_classes(machine):
    X, y = clouds(200, 6, 100, separation=4)
    model = variant(machine, C=100).fit(X, y)
    assert joint_kkt_violation(model, X, y) <= 1e-3
    assert model.score(X, y) > 0.95


@polyhedral_machines
def test_nearly_constant_kernel(machine):
    X, y = load_iris(return_X_y=True)
    assert joint_kkt_violation(variant(machine, C=1e6, gamma=1e-7).fit(X, y), X, y) <= 1e-3


# This peer's n_iter_ can be arbitrary, and then so is its warning.
@pytest.mark.filterwarnings("ignore:Liblinear failed to converge")
def test_linear_crammer_singer_matches_liblinear():
    X, y = four_clouds(80)
    params = {"C": 0.5, "fit_intercept": False, "tol": 1e-9}
    peer = LinearSVC(multi_class="crammer_singer", random_state=0, max_iter=10**6, **params)
    model = variant(CrammerSingerSVC(), kernel="linear", **params)
    assert_allclose(model.fit(X, y).coef_, peer.fit(X, y).coef_, atol=1e-6)


@pytest.mark.parametrize(
    ("machine", "cost_factor", "score_factor"),
    [(CrammerSingerSVC(), 2, 1), (WestonWatkinsSVC(), 2, 1), (LeeLinWahbaSVC(), 0.5, 2)],
    ids=repr,
)
@pytest.mark.parametrize("C", [1e-3, 3])  # at the first, a whole interval of intercepts is optimal
def test_two_classes_give_the_binary_svm(machine, cost_factor, score_factor, C):
    X, y = clouds(60, 3, 2, separation=0.5)
    ours = variant(machine, C=C, tol=1e-9).fit(X, y).decision_function(X)
    theirs = SVC(C=cost_factor * C, tol=1e-9).fit(X, y).decision_function(X)
    assert_allclose(ours, score_factor * theirs, atol=1e-5)


@every_machine
@pytest.mark.parametrize("C", [1e-3, 5])
def test_model_does_not_depend_on_the_start(machine, C):
    X, y = four_clouds(60)
    cold = variant(machine, C=C, tol=1e-10).fit(X, y)
    warm = variant(machine, C=0.3, tol=1e-10, warm_start=True, random_state=1).fit(X, y)
    warm.set_params(C=C).fit(X, y)
    assert_allclose(warm.decision_function(X), cold.decision_function(X), atol=1e-7)


@every_machine
def test_warm_start_saves_steps(machine):
    X, y = load_iris(return_X_y=True)
    model = variant(machine, C=100, warm_start=True)
    cold_steps = model.fit(X, y).n_iter_[0]
    assert model.fit(X, y).n_iter_[0] < cold_steps / 2


def test_threads_do_not_change_the_model():
    X, y = load_digits(return_X_y=True)
    one, two = (WestonWatkinsSVC(n_jobs=n_jobs).fit(X, y) for n_jobs in (1, 2))
    assert_array_equal(one.dual_coef_.toarray(), two.dual_coef_.toarray())


@polyhedral_machines
@pytest.mark.parametrize("C", [1e12, np.inf])
def test_hard_margin(machine, C):
    X, y = load_iris(return_X_y=True)
    model = variant(machine, C=C).fit(X, y)
    assert joint_kkt_violation(model, X, y) <= 1e-3
    assert model.score(X, y) == 1


@every_machine
@either_intercept
def test_conflicting_rows(machine, fit_intercept):
    X, y = four_clouds(40)
    X, y = np.r_[X, X[:1]], np.r_[y, (y[0] + 1) % 4]
    with pytest.raises(ValueError, match="separa"):
        variant(machine, C=np.inf, fit_intercept=fit_intercept).fit(X, y)
    with pytest.warns(ConvergenceWarning):
        variant(machine, C=1e15, fit_intercept=fit_intercept).fit(X, y)


@polyhedral_machines
def test_zero_row_has_no_curvature(machine):
    X, y = four_clouds(40)
    X[:3] = 0
    model = variant(machine, kernel="linear", fit_intercept=False)
    assert joint_kkt_violation(model.fit(X, y), X, y) <= 1e-3
    with pytest.raises(ValueError, match="separa"):
        model.set_params(C=np.inf).fit(X, y)


@polyhedral_machines
@either_intercept
def test_indefinite_kernel_reaches_a_stationary_point(machine, fit_intercept):
    X, y = four_clouds(60)
    model = variant(machine, C=10, kernel="precomputed", fit_intercept=fit_intercept)
    K = np.tanh(X @ X.T - 1)
    assert K.diagonal().min() < 0
    assert model.fit(K, y).duality_gap_[0] < 1e-2


@every_machine
def test_tol_below_rounding_error(machine):
    X, y = four_clouds(40)
    assert variant(machine, tol=1e-300).fit(X, y).duality_gap_[0] < 1e-10


@every_machine
@pytest.mark.parametrize("limit", [{"max_iter": 1}, {"max_iter": 777}, {"max_time": 1e-9}], ids=str)
def test_limits_leave_a_feasible_model(machine, limit):
    X, y = load_wine(return_X_y=True)
    model = variant(machine, C=1000, **limit)
    with pytest.warns(ConvergenceWarning):
        model.fit(X, y)
    assert model.n_iter_[0] == limit.get("max_iter", 1)
    alpha = multipliers(model, y[model.support_], model.dual_coef_.toarray().T)
    assert np.all((alpha >= -1e-9) & (alpha <= 1000 + 1e-9))


@pytest.mark.parametrize(
    "params", [{"p": 0.9}, {"p": 2.1}, {"kappa": -1}, {"kappa": np.nan}], ids=str
)
def test_gensvm_refuses_bad_parameters(params):
    with pytest.raises(ValueError, match=next(iter(params))):
        GenSVC(**params).fit(*four_clouds(40))


@pytest.mark.parametrize("binary_C", [0.005, 0.5])
@pytest.mark.parametrize("tol", [1e-3, 1e-9])
@pytest.mark.parametrize(
    ("estimator", "C_factor", "score_factor"),
    [(LeeLinWahbaSVC, 2, 2), (WestonWatkinsSVC, 0.5, 1), (CrammerSingerSVC, 0.5, 1)],
)
def test_two_classes_take_the_binary_midpoint(estimator, C_factor, score_factor, tol, binary_C):
    X, y = load_iris(return_X_y=True)
    X, y = X[50:], y[50:]
    expected = score_factor * SVC(C=binary_C, tol=1e-9).fit(X, y).decision_function(X)
    for seed in range(20):  # some orders leave a multiplier at 1e-16, which must count as zero
        joint = estimator(C=C_factor * binary_C, tol=tol, random_state=seed).fit(X, y)
        assert_allclose(joint.decision_function(X), expected, atol=max(1e-5, 2 * tol))
