"""A cost matrix is trained into the loss, or decides among the probabilities."""

import io
import pickle
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers.convex import problems
from helpers.data import noisy
from helpers.estimators import (
    JOINT,
    KERNELS,
    PROBABILISTIC,
    REDUCTIONS,
    SOLVERS,
    assert_same_scores,
    assert_usable,
    for_each,
    raw_scores,
    tight,
)
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from sklearn.base import clone
from sklearn.metrics import recall_score
from sklearn.model_selection import GridSearchCV

from mlsvm import DAGSVC, GenSVC, OneVsOneSVC, OneVsRestSVC, PathSearchCV, WestonWatkinsSVC
from mlsvm._estimators.training import pose_path
from mlsvm._native.threads import working_team
from mlsvm._solvers.mistakes import cost_of_mistakes
from mlsvm.export import save_libsvm

X, y = noisy(48, n_classes=4, n_features=5, n_informative=4)
WORDS = np.array(["ant", "bee", "cow", "dog"])


def random_costs(seed, n_classes=4):
    """Return costs that differ up to 30 times, with some zeros but no row of them."""
    rng, shape = np.random.default_rng(seed), (n_classes, n_classes)
    is_kept = (rng.random(shape) > 0.35) | np.roll(np.eye(n_classes, dtype=bool), 1, axis=1)
    return 30 ** rng.uniform(-0.5, 0.5, shape) * is_kept * (1 - np.eye(n_classes))


COSTS = random_costs(0)


def assert_all_optimal(model, solvers, X, y, sample_weight=None):
    optima = None
    for solver in solvers:
        fitted = clone(model).set_params(solver=solver, tol=1e-7).fit(X, y, sample_weight)
        ours, finders = zip(*problems(fitted, X, y, sample_weight), strict=True)
        optima = optima or [find() for find in finders]
        assert_allclose(ours, optima, rtol=1e-5, atol=1e-7, err_msg=solver)


def solvers_of(model):
    return ["auto", "smo", "dca", "newton"] if model.kernel == "linear" else ["auto"]


@for_each(KERNELS, JOINT)
@pytest.mark.parametrize("seed", range(4))
def test_joint_machines_reach_the_optimum(model, seed):
    weights = np.random.default_rng(seed).uniform(0.5, 2, len(y))
    model.set_params(cost_matrix=random_costs(seed), fit_intercept=seed > 0, C=0.1 * 3**seed)
    assert_all_optimal(model.set_params(class_weight={1: 2}), solvers_of(model), X, y, weights)


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_a_norm_of_hinges_reaches_the_optimum(kernel):
    model = GenSVC(kernel=kernel, p=1.5, kappa=-0.5, cost_matrix=COSTS)
    assert_all_optimal(model, solvers_of(model), X, y)


@for_each([{}, {"kernel": "linear"}, {"kernel": "linear", "loss": "squared_hinge"}], REDUCTIONS)
def test_reductions_reach_the_optimum(model):
    assert (COSTS == 0).sum() > 4
    assert_all_optimal(model.set_params(cost_matrix=COSTS), solvers_of(model), X, y)


@for_each([{"n_landmarks": 12}], [OneVsOneSVC, OneVsRestSVC, *JOINT])
def test_the_optimum_over_landmarks(model, route):
    costs = COSTS + (type(model) is OneVsOneSVC) * (1 - np.eye(4))  # so that each pair has a span
    model.set_params(cost_matrix=costs, tol=1e-6).fit(X, y)
    for ours, find_optimum in problems(model, X, y):
        assert_allclose(ours, find_optimum(), rtol=2e-6)


@for_each(KERNELS, JOINT)
def test_a_class_that_is_free_to_predict(model):
    costs = COSTS * [1, 1, 1, 0] + np.eye(4, k=-1)
    assert_all_optimal(
        model.set_params(cost_matrix=costs + np.eye(4, k=1) * [0, 1, 0, 0]), solvers_of(model), X, y
    )


@for_each(KERNELS)
def test_the_hard_margin_ignores_all_but_the_zeros(model):
    rows = np.hstack([X, 2 * np.eye(4)[y]])
    weighted = tight(model, C=np.inf, cost_matrix=COSTS).fit(rows, y)
    plain = tight(model, C=np.inf, cost_matrix=COSTS > 0).fit(rows, y)
    assert_allclose(
        weighted.dual_coef_ @ weighted.support_vectors_,
        plain.dual_coef_ @ plain.support_vectors_,
        atol=1e-3,
    )


@for_each(SOLVERS)
def test_ones_change_nothing(model):
    expected = raw_scores(clone(model).fit(X, y), X)
    assert_array_equal(model.set_params(cost_matrix={}).fit(X, y).cost_matrix_, 1 - np.eye(4))
    assert_array_equal(raw_scores(model, X), expected)


@for_each([*KERNELS, {"n_landmarks": 12}])
@pytest.mark.parametrize("weights", [[3, 0.5, 1, 2], [3, 0, 1, 2], [1, 4], "balanced"], ids=str)
def test_constant_rows_are_class_weights(model, weights):
    labels, costs, class_weight = np.minimum(y, 2), weights, weights
    if weights != "balanced":
        labels, class_weight = y % len(weights), dict(enumerate(weights))
        costs = np.array(weights)[:, None] * (1 - np.eye(len(weights)))
    expected = clone(model).set_params(class_weight=class_weight).fit(X, labels)
    model.set_params(cost_matrix=costs).fit(X, labels)
    assert_array_equal(model.decision_function(X), expected.decision_function(X))
    assert_array_equal(model.cost_matrix_.max(axis=1), expected.class_weight_)
    assert_array_equal(model.class_weight_, 1)


@for_each(KERNELS)
def test_a_warm_start_from_other_costs(model):
    model = tight(model, warm_start=True, cost_matrix=1 - np.eye(4) + random_costs(1)).fit(X, y)
    costs = 1 - np.eye(4) + COSTS
    cold = clone(model).set_params(cost_matrix=costs).fit(csr_array(X), y)
    model.set_params(cost_matrix=costs).fit(X, y)
    assert_same_scores(raw_scores(model, X), raw_scores(cold, X), atol=2e-3)


@for_each([{}], PROBABILISTIC)
def test_with_probabilities_the_least_expected_cost_wins(model):
    plain = clone(model).set_params(probability=True).fit(X, y)
    model.set_params(probability=True, cost_matrix=COSTS).fit(X, y)
    probabilities = plain.predict_proba(X)
    assert_array_equal(model.predict_proba(X), probabilities)
    assert_allclose(model.decision_function(X), -probabilities @ COSTS, rtol=1e-12)
    assert_usable(model, X)
    assert np.any(model.predict(X) != plain.predict(X))
    assert_array_equal(model.set_params(cost_matrix=1 - np.eye(4)).predict(X), plain.predict(X))


def test_two_classes_give_a_difference_of_expected_costs():
    model = OneVsOneSVC(probability=True, cost_matrix=[[0, 1], [5, 0]]).fit(X, y > 1)
    first, second = model.predict_proba(X).T
    assert_allclose(model.decision_function(X), 5 * second - first, atol=1e-12)
    assert_usable(model, X)


def test_costs_change_on_a_fitted_model_even_in_place():
    model = pickle.loads(pickle.dumps(OneVsOneSVC(probability=True).fit(X, y)))
    costs = {(0, 1): 2}
    assert model.set_params(cost_matrix=costs).cost_matrix_[0, 1] == 2
    assert len(set(model.predict(X))) == 4
    costs |= {(true, 3): 0 for true in range(3)}
    assert set(model.predict(X)) == {3}
    with pytest.raises(ValueError, match="cost_matrix"):
        model.set_params(cost_matrix="equal").predict(X)


def test_costs_that_were_trained_in_stay_until_a_refit():
    model = WestonWatkinsSVC(cost_matrix=COSTS).fit(X, y)
    expected = model.decision_function(X)
    assert_array_equal(model.set_params(cost_matrix=None).decision_function(X), expected)
    assert_array_equal(model.cost_matrix_, COSTS)


def test_balanced_costs_find_the_rare_class_and_keep_the_true_rates():
    X, y = noisy(1500, n_classes=2, flip=0.05, shares=[0.93, 0.07])
    model = OneVsOneSVC(kernel="linear", probability=True).fit(X, y)
    before = recall_score(y, model.predict(X))
    assert recall_score(y, model.set_params(cost_matrix="balanced").predict(X)) > before + 0.1
    assert model.predict_proba(X)[:, 1].mean() == pytest.approx(y.mean(), abs=0.01)
    assert_allclose(model.cost_matrix_.max(axis=1), len(y) / 2 / np.bincount(y))


def test_a_class_without_weight_is_not_predicted_however_cheap():
    costs = (1 - np.eye(4)) * [1, 1, 1, 0]
    model = OneVsOneSVC(probability=True, class_weight={3: 0}, cost_matrix=costs).fit(X, y)
    assert set(model.predict(X)) == {0, 1, 2}
    assert_usable(model, X)


def test_a_model_of_format_1_takes_costs():
    path = Path(__file__).parents[1] / "contract/pickles/format_1/OneVsOneSVC-probability.pkl"
    model, rows, expected = pickle.loads(path.read_bytes())
    model.set_params(cost_matrix=COSTS)
    assert_allclose(model.decision_function(rows), -expected["predict_proba"] @ COSTS)
    with pytest.raises(ValueError, match=r"cost_matrix='balanced'.*Fit it again"):
        model.set_params(cost_matrix="balanced").predict(rows)


@pytest.mark.parametrize("labels", [WORDS, np.array([10, 20, 30, 40])], ids=["words", "numbers"])
def test_every_form_gives_the_same_matrix(labels):
    frame = pd.DataFrame(COSTS, index=labels, columns=labels)
    with_spare = frame.reindex(index=[*labels, "x"], columns=[*labels, "x"], fill_value=1)
    forms = [COSTS.tolist(), csr_array(COSTS), frame.iloc[::-1, [1, 0, 3, 2]], with_spare]
    forms += [frame.stack().to_dict(), with_spare.stack().to_dict(), frame.convert_dtypes()]
    forms += [pd.read_csv(io.StringIO(frame.to_csv()), index_col=0)]
    for form in forms:
        assert_allclose(OneVsOneSVC(cost_matrix=form).fit(X, labels[y]).cost_matrix_, COSTS)


@pytest.mark.parametrize("probability", [False, True])
@pytest.mark.parametrize(
    ("costs", "cause"),
    [
        ("equal", "must be None, 'balanced'"),
        (3, "must be None, 'balanced'"),
        (COSTS[:3, :3], r"shape \(3, 3\), but y has 4 classes"),
        ([1, 2, 3, 4], "shape"),
        ([[0, 1], [1]], "square table of numbers"),
        (COSTS.astype(str), "square table of numbers"),
        (COSTS * 1j, "square table of numbers"),
        (COSTS + np.eye(4), r"zeros on its diagonal.*\('ant', 'ant'\) is 1"),
        ({("bee", "cow"): -1}, r"not negative.*\('bee', 'cow'\) is -1"),
        ({("bee", "cow"): np.nan}, "finite"),
        ({("bee", "cow"): np.inf}, "finite"),
        ({("bee", "cat"): 2}, r"\['cat'\], which are not classes"),
        ({"bee": {"cow": 2}}, "true label, predicted label"),
        (pd.DataFrame(COSTS, columns=WORDS), "index"),
        (pd.DataFrame(COSTS, index=WORDS, columns=WORDS[[0, 1, 2, 2]]), "columns"),
    ],
)
def test_a_bad_matrix_is_named(costs, cause, probability):
    with pytest.raises(ValueError, match=cause) as caught:
        OneVsOneSVC(cost_matrix=costs, probability=probability).fit(X, WORDS[y])
    assert "cost_matrix" in str(caught.value)


@pytest.mark.parametrize("costs", [np.zeros((4, 4)), np.tri(4, k=-1), {(0, 1): 1e20}], ids=str)
def test_costs_that_cannot_be_trained_in_can_still_decide(costs):
    with pytest.raises(ValueError, match="cost_matrix"):
        WestonWatkinsSVC(cost_matrix=costs).fit(X, y)
    assert_usable(WestonWatkinsSVC(cost_matrix=costs, probability=True).fit(X, y), X)


def test_multilabel_targets_refuse_costs():
    indicator = np.c_[y > 1, y % 2]
    with pytest.raises(ValueError, match=r"cost_matrix.*multilabel"):
        OneVsRestSVC(cost_matrix="balanced").fit(X, indicator)
    model = OneVsRestSVC(probability=True).fit(X, indicator)
    with pytest.raises(ValueError, match=r"cost_matrix.*multilabel"):
        model.set_params(cost_matrix="balanced").predict(X)


@for_each([{"probability": False}, {"probability": True}], [OneVsOneSVC, WestonWatkinsSVC])
def test_a_search_follows_the_costs(model):
    grid = {"C": [0.3, 3], "cost_matrix": [1 - np.eye(4) + COSTS, "balanced"]}
    ours, theirs = (
        search(tight(model, gamma=0.1), grid, cv=3).fit(X, y)
        for search in (PathSearchCV, GridSearchCV)
    )
    assert_allclose(ours.cv_results_["mean_test_score"], theirs.cv_results_["mean_test_score"])


def test_libsvm_cannot_decide_by_costs(tmp_path):
    model = OneVsOneSVC(probability=True, cost_matrix=COSTS).fit(X, y)
    with pytest.raises(ValueError, match="cost_matrix"):
        save_libsvm(model, tmp_path / "model")


@pytest.mark.parametrize("name", ["cost_matrix", "class_weight"])
def test_a_search_with_no_grid_does_not_depend_on_the_unit_of_cost(name):
    def best(unit):
        value = (
            unit * (1 - np.eye(4) + COSTS)
            if name == "cost_matrix"
            else dict.fromkeys(range(4), unit)
        )
        return PathSearchCV(OneVsOneSVC(**{name: value}), cv=2).fit(X, y).best_params_

    plain = best(1)
    assert best(1024) == plain | {"C": plain["C"] / 1024}


def test_an_array_beside_a_declared_order_is_ambiguous():
    order, distances = WORDS[[1, 0, 3, 2]], abs(np.arange(4)[:, None] - np.arange(4))
    labels = pd.Categorical(WORDS[y], order, ordered=True)
    for model, given in [(OneVsOneSVC(), labels), (DAGSVC(class_order=order), WORDS[y])]:
        with pytest.warns(UserWarning, match="cost_matrix is read in the order of classes_"):
            model.set_params(cost_matrix=distances).fit(X, given)
    with warnings.catch_warnings(action="error"):
        OneVsOneSVC(cost_matrix=pd.DataFrame(distances, order, order)).fit(X, labels)
        OneVsOneSVC(cost_matrix=distances).fit(X, pd.Categorical(WORDS[y], WORDS, ordered=True))


@for_each([{"kernel": "linear"}], [OneVsOneSVC, OneVsRestSVC, WestonWatkinsSVC])
def test_unfinished_models_are_judged_by_the_costs(model):
    """A model that predicts the first class pays each other row's entry for it, in all."""
    costs = 1 - np.eye(4) + COSTS
    with working_team(1) as team:
        training = pose_path(model.set_params(cost_matrix=costs), X, y, [1.0], team)
        (solution,) = training.solve(team)
        solution.coef = 0 * solution.coef
        solution.intercept = np.where(
            np.arange(len(solution.intercept)) < (3 if type(model) is OneVsOneSVC else 1), 1.0, -1.0
        )
        paid = cost_of_mistakes(solution, training.problem, team)
    paid = paid[:3].sum() if type(model) is OneVsOneSVC else paid[0]
    assert paid / 512 == pytest.approx(costs[y, 0].mean(), rel=0.15)
