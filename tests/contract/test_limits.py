"""A fit that is cut short leaves one model, and as good a one as it can."""

import time
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from helpers.data import blobs, shifted
from helpers.estimators import JOINT, SOLVERS, assert_same_scores, for_each, raw_scores, tight
from helpers.reference import dense
from numpy.testing import assert_allclose
from scipy.sparse import csr_array
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics.pairwise import rbf_kernel

from mlsvm import CrammerSingerSVC, LeeLinWahbaSVC, OneVsOneSVC, OneVsRestSVC
from mlsvm._solvers import dispatch
from mlsvm._solvers.deadlines import unfinished
from mlsvm._solvers.problem import Solution
from mlsvm._solvers.solutions import mix_outputs

AN_HOUR = 3600
three_classes = partial(shifted, n_features=3, shift=1.5)


def cut_short(monkeypatch, is_cut):
    """Have the problems that `is_cut` picks run out of time, with a worthless model."""
    solve = dispatch._solve

    def solve_or_not(problem, *others):
        solutions = solve(problem, *others)
        if not is_cut(problem):
            return solutions
        return [
            replace(unfinished(one), intercept=one.intercept + 100 * np.arange(len(one.intercept)))
            for one in solutions
        ]

    monkeypatch.setattr(dispatch, "_solve", solve_or_not)


@for_each(SOLVERS[1:])
@pytest.mark.parametrize("max_iter", [0, 1, 3])
@pytest.mark.parametrize("store", [np.array, csr_array])
def test_a_stopped_fit_is_one_model_within_max_iter(model, max_iter, store):
    X, y = blobs(200, 4, 30)
    X[:, :10] += 100
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        model.set_params(C=100, max_iter=max_iter).fit(store(X), y)
    coef = dense(model.coef_)
    assert model.n_iter_.max() <= max(max_iter, 1)
    assert_allclose(dense(model.dual_coef_ @ model.support_vectors_), coef, atol=1e-7)
    if hasattr(model, "margin_"):
        assert_allclose(2 / model.margin_, np.linalg.norm(coef, axis=1), atol=1e-9)


@for_each([{"max_iter": 30}], JOINT)
def test_a_stopped_joint_machine_meets_its_constraints(model):
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        model.fit(*blobs(200, 4))
    assert model.dual_coef_.nnz > 0
    assert_allclose(model.dual_coef_.sum(axis=1), 0, atol=1e-9)


def test_every_pair_gets_some_of_the_time():
    def slow_kernel(A, B):
        time.sleep(0.02)
        return rbf_kernel(A, B, gamma=3)

    model = OneVsOneSVC(kernel=slow_kernel, C=1e4, tol=1e-9, cache_size=1e-3, n_jobs=1)
    with pytest.warns(ConvergenceWarning, match="3 of 3 machines reached max_time"):
        model.set_params(max_time=1.5).fit(*three_classes(3000))
    assert np.diff(model.dual_coef_.indptr).min() > 0


@for_each([{"C": 0.1}, {"kernel": "linear"}])
def test_time_enough_changes_nothing(model):
    X, y = three_classes(3200)
    model = tight(model, tol=1e-6)
    expected = raw_scores(model.fit(X, y), X)
    assert_same_scores(raw_scores(model.set_params(max_time=AN_HOUR).fit(X, y), X), expected)


@for_each([{}, {"kernel": "linear"}], [OneVsOneSVC, OneVsRestSVC, CrammerSingerSVC])
def test_a_sample_stands_in_for_a_worse_model_and_a_warm_start_goes_on(model, monkeypatch):
    X, y = three_classes(4000)
    best = model.fit(X, y).score(X, y)
    with monkeypatch.context() as patch, pytest.warns(ConvergenceWarning, match="max_time"):
        cut_short(patch, lambda problem: len(problem.rows) == len(X))
        model.set_params(max_time=AN_HOUR).fit(X, y)
    assert model.score(X, y) > best - 0.03
    assert len(model.support_) <= len(X) / 15
    assert model.set_params(warm_start=True).fit(X, y).duality_gap_.max() <= 1e-3


@for_each([{}, {"kernel": "linear"}], [OneVsOneSVC, OneVsRestSVC])
def test_a_sample_stands_in_for_the_last_machines_of_many_small_classes(model, monkeypatch):
    def half_never_begin(problem, *others):
        (solution,) = solve(problem, *others)
        if len(problem.rows) < len(X):
            return [solution]
        zeros = {name: 0 * value for name, value in vars(solution).items() if value is not None}
        zeros["dual_coef"].eliminate_zeros()
        is_late = np.arange(len(solution.status)) > len(solution.status) / 2
        return [mix_outputs(solution, unfinished(Solution(**zeros)), is_late)]

    solve, rng, y = dispatch._solve, np.random.default_rng(0), np.arange(960) % 80
    X = rng.normal(size=(80, 40))[y] + 0.3 * rng.normal(size=(960, 40))
    monkeypatch.setattr(dispatch, "_solve", half_never_begin)
    with pytest.warns(ConvergenceWarning, match="max_time"):
        model.set_params(max_time=AN_HOUR).fit(X, y)
    assert np.diff(model.dual_coef_.indptr).min() > 0
    assert model.score(X, y) > 0.9


@for_each([{}, {"kernel": "linear"}], [OneVsOneSVC, CrammerSingerSVC])
def test_an_unfinished_model_gets_no_folds(model, monkeypatch):
    posed = []
    cut_short(monkeypatch, lambda problem: posed.append(problem) or True)
    with pytest.warns(ConvergenceWarning, match="max_time"):
        model.set_params(max_time=AN_HOUR, probability=True).fit(*three_classes(600))
    assert len(posed) == 1


def test_a_sample_stands_in_for_multilabel_targets(monkeypatch):
    X, _ = three_classes(4000)
    cut_short(monkeypatch, lambda problem: len(problem.rows) == len(X))
    with pytest.warns(ConvergenceWarning, match="max_time"):
        model = OneVsRestSVC(kernel="linear", max_time=AN_HOUR).fit(X, X > 0.5)
    assert model.score(X, X > 0.5) > 0.9


@for_each([{}, {"kernel": "linear"}], [OneVsOneSVC, OneVsRestSVC, CrammerSingerSVC])
def test_folds_without_time_do_not_spoil_the_model(model, monkeypatch):
    X, y = three_classes(600)
    best = model.fit(X, y).score(X, y)
    cut_short(monkeypatch, lambda problem: len(problem.costs) > 1)
    with pytest.warns(ConvergenceWarning, match="calibration machines reached max_time"):
        model.set_params(max_time=AN_HOUR, probability=True).fit(X, y)
    assert model.score(X, y) > best - 0.02


@for_each([{"C": 100, "kernel": "poly", "degree": 4, "gamma": 1}], JOINT[:2])
def test_a_joint_machine_soon_gives_up_on_a_hopeless_problem(model):
    rng = np.random.default_rng(1)
    with pytest.warns(ConvergenceWarning, match="could not reach tol"):
        model.set_params(max_iter=2_000_000).fit(
            5 * rng.normal(size=(1500, 1)), rng.integers(2, size=1500)
        )


def test_auto_solves_a_joint_machine_of_few_rows_and_many_weights_without_newton(monkeypatch):
    monkeypatch.delattr(dispatch, "solve_linear")
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(21, 28))[rng.integers(21, size=65)], np.arange(65) % 30
    assert LeeLinWahbaSVC(kernel="linear", C=72).fit(X, y).duality_gap_[0] <= 1e-3
