"""Probabilities: their guarantees, their quality, and the parts that compute them."""

import pickle
from unittest.mock import Mock

import numpy as np
import pytest
from helpers.estimators import ESTIMATORS
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize
from scipy.sparse import csr_array
from scipy.special import expit, log_softmax, softmax
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import load_digits, make_blobs
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.metrics import log_loss
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import cross_validate, train_test_split
from sklearn.svm import SVC

import mlsvm
from mlsvm import DAGSVC, ECOCSVC, OneVsOneSVC, OneVsRestSVC
from mlsvm._calibration import held_out, levelling, methods
from mlsvm._calibration.folds import deal_folds
from mlsvm._calibration.platt import fit_sigmoids
from mlsvm._calibration.softmax import fit_softmax
from mlsvm._estimators.training import pose_path
from mlsvm._model.calibration import Calibration, Coupling, Lines, Sigmoids
from mlsvm._model.coupling import couple
from mlsvm._native.threads import working_team

each_estimator = pytest.mark.parametrize(
    "make", [make for make in ESTIMATORS if make is not DAGSVC]
)

X, X_NEW, y, y_NEW = train_test_split(
    *make_blobs(400, centers=4, cluster_std=1.5, random_state=0), train_size=120, random_state=0
)


@pytest.fixture
def team():
    with working_team(2) as team:
        yield team


def free_sigmoids(scores, weights, class_start, team):
    n_pairs = len(scores) * (len(scores) + 1) // 2
    seen, steepest = np.zeros(n_pairs), np.full(n_pairs, 1e12)
    return fit_sigmoids(scores, weights, class_start, seen, steepest, team).free


def digits_loss(model):
    rows, labels = load_digits(return_X_y=True)
    return log_loss(labels[1::2], model.fit(rows[::6], labels[::6]).predict_proba(rows[1::2]))


@pytest.fixture(scope="module")
def calibrated_svc_loss():
    return digits_loss(CalibratedClassifierCV(SVC(C=10)))


def assert_coherent(model, rows):
    probabilities, logarithms = model.predict_proba(rows), model.predict_log_proba(rows)
    assert probabilities.shape == (rows.shape[0], len(model.classes_))
    assert np.isfinite(logarithms).all()
    assert_allclose(probabilities.sum(axis=1), 1, atol=1e-10)
    assert_array_equal(probabilities, np.exp(logarithms))
    assert_array_equal(model.predict(rows), model.classes_[probabilities.argmax(axis=1)])
    is_binary = len(model.classes_) == 2
    expected = logarithms[:, 1] - logarithms[:, 0] if is_binary else logarithms
    assert_array_equal(model.decision_function(rows), expected)


@each_estimator
@pytest.mark.parametrize("kernel", ["rbf", "linear"])
@pytest.mark.parametrize("n_classes", [2, 4])
def test_all_methods_agree_near_and_far(make, kernel, n_classes):
    labels = np.array(list("dbca"))[y % n_classes]
    model = make(kernel=kernel, probability=True).fit(X, labels)
    assert_coherent(model, np.r_[X_NEW, 1e5 * X_NEW])


@each_estimator
def test_calibration_leaves_the_machines_as_they_are(make):
    plain, calibrated = make(tol=1e-6).fit(X, y), make(tol=1e-6, probability=True).fit(X, y)
    assert len(calibrated.n_iter_) == len(plain.n_iter_)
    calibrated.set_params(probability=False)
    assert_allclose(calibrated.decision_function(X_NEW), plain.decision_function(X_NEW), atol=1e-4)


@pytest.mark.filterwarnings("ignore:.*probability:FutureWarning")
@pytest.mark.skipif("probability" not in SVC().get_params(), reason="SVC has no probabilities")
def test_one_vs_one_is_no_worse_than_svc():
    theirs = digits_loss(SVC(probability=True, random_state=0))
    assert digits_loss(OneVsOneSVC(probability=True)) < theirs


@each_estimator
def test_log_loss_is_no_worse_than_calibrated_svc(make, calibrated_svc_loss):
    assert digits_loss(make(C=10, probability=True)) < calibrated_svc_loss


@pytest.mark.parametrize("make", [ECOCSVC, mlsvm.WestonWatkinsSVC, mlsvm.LeeLinWahbaSVC])
def test_scores_that_are_nearly_all_intercept_are_still_informative(make):
    rows, labels = load_digits(return_X_y=True)
    model = make(C=0.01, probability=True).fit(rows[:62], labels[:62])
    assert log_loss(labels[62:300], model.predict_proba(rows[62:300])) < np.log(10) / 2


@pytest.mark.parametrize("tol", [1e-3, 1e-9])
def test_sigmoids_see_the_scores_of_models_that_lack_the_row(tol, team, monkeypatch):
    order = np.argsort(y, kind="stable")
    rows, labels = X[order], y[order]
    folds, scores = deal_folds(labels, np.ones(len(y)), seed=0, n_folds=5), np.empty((3, len(y)))
    for fold, used in enumerate(folds.trains_on):
        svc = SVC(gamma=0.5, tol=1e-9, decision_function_shape="ovo").fit(rows[used], labels[used])
        for row in np.flatnonzero(folds.of_row == fold):
            is_own = np.any(np.triu_indices(4, 1) == labels[row], axis=0)
            scores[:, row] = svc.decision_function(rows[[row]])[0, is_own]
    expected = free_sigmoids(scores, np.ones(len(y)), labels.searchsorted(range(5)), team)
    for module in (held_out, levelling):  # the folds as they are, not levelled
        monkeypatch.setattr(module, "WIDE_MARGIN", 1e-9)
    monkeypatch.setattr(methods, "blend", blend := Mock(wraps=methods.blend))
    OneVsOneSVC(gamma=0.5, tol=tol, probability=True).fit(rows, labels)
    assert_allclose(blend.call_args.args[0].free, expected, atol=max(30 * tol, 1e-4))


@each_estimator
@pytest.mark.parametrize("n_classes", [2, 3])
def test_memorised_noise_gets_no_confidence(make, n_classes):
    noise, labels = np.random.default_rng(0).normal(size=(300, 20)), np.arange(300) % n_classes
    model = make(C=100, probability=True).fit(noise[:150], labels[:150])
    loss = log_loss(labels[150:], model.predict_proba(noise[150:]))
    assert loss < 1.1 * np.log(n_classes)


@each_estimator
def test_probabilities_follow_sample_times_class_weights(make):
    noise, labels = np.random.default_rng(0).normal(size=(600, 2)), np.arange(600) % 3
    weights = np.array([1.0, 3.0, 1.0])[labels]
    model = make(gamma=2, probability=True, class_weight={2: 6}).fit(noise, labels, weights)
    assert_allclose(model.predict_proba(noise / 2).mean(axis=0), [0.1, 0.3, 0.6], atol=0.04)


@each_estimator
@pytest.mark.parametrize("factor", [1e-200, 1e200])
def test_scale_of_the_weights_does_not_matter(make, factor):
    expected = make(tol=1e-8, probability=True).fit(X, y).predict_proba(X_NEW)
    model = make(C=1 / factor, gamma=1 / (2 * X.var()), tol=1e-8, probability=True)
    model.fit(X, y, np.full(len(y), factor))
    assert_allclose(model.predict_proba(X_NEW), expected, atol=1e-3)


@each_estimator
@pytest.mark.parametrize("kernel", ["rbf", "linear"])
@pytest.mark.parametrize("sizes", [(1, 1), (2, 2), (1, 1, 1), (2, 2, 2), (1, 2, 9, 9), (1, 12)])
def test_tiny_classes_are_still_recognised(make, kernel, sizes):
    centres = 10 * np.eye(len(sizes))
    rows, labels = make_blobs(sizes, centers=centres, cluster_std=0.3, random_state=0)
    model = make(C=10, kernel=kernel, probability=True).fit(rows, labels)
    assert_coherent(model, centres)
    assert_array_equal(model.predict(centres), range(len(sizes)))


@each_estimator
def test_identical_rows_get_the_class_shares(make):
    labels = np.repeat([0, 1, 2], [20, 30, 50])
    model = make(probability=True).fit(np.ones((100, 2)), labels)
    assert_allclose(model.predict_proba([[1, 1]]), [[0.2, 0.3, 0.5]], atol=0.03)


@each_estimator
@pytest.mark.parametrize("dropped", [[1], [0, 2]])
def test_class_without_weight_has_no_probability(make, dropped):
    kept = ~np.isin(y, dropped)
    model = make(tol=1e-8, probability=True).fit(X, y, kept)
    without = make(tol=1e-8, probability=True).fit(X[kept], y[kept])
    assert_coherent(model, X_NEW)
    probabilities = model.predict_proba(X_NEW)
    assert_array_equal(probabilities[:, dropped], 0)
    assert_allclose(probabilities[:, without.classes_], without.predict_proba(X_NEW), atol=1e-4)


@each_estimator
def test_storage_kernel_form_and_threads_do_not_matter(make):
    def kernel(A, B):
        return rbf_kernel(A, B, gamma=0.3)

    model = make(gamma=0.3, tol=1e-8, probability=True, n_jobs=1)
    expected = model.fit(X, y).predict_proba(X_NEW)
    for parameters, convert in [
        ({"n_jobs": 3}, np.array),
        ({}, csr_array),
        ({"kernel": kernel}, np.array),
        ({"kernel": "precomputed"}, lambda rows: kernel(rows, X)),
    ]:
        other = clone(model).set_params(**parameters).fit(convert(X), y)
        assert_allclose(other.predict_proba(convert(X_NEW)), expected, atol=1e-4)


@pytest.mark.parametrize("make", [OneVsOneSVC, OneVsRestSVC])
@pytest.mark.parametrize("convert", [np.array, csr_array])
def test_linear_kernel_matches_its_gram_matrix(make, convert):
    shared = {"loss": "squared_hinge", "tol": 1e-10, "probability": True}
    linear = make(kernel="linear", **shared).fit(convert(X), y)
    gram = make(kernel="precomputed", **shared).fit(X @ X.T, y)
    assert_allclose(linear.predict_proba(X_NEW), gram.predict_proba(X_NEW @ X.T), atol=1e-4)


@each_estimator
def test_path_and_warm_start_give_the_same_probabilities(make, team):
    Cs, model = [1.0, 4.0, 16.0], make(gamma=0.5, tol=1e-8, probability=True, warm_start=True)
    training = pose_path(model, X, y, Cs, team)
    path = list(training.estimators(training.solve(team), team))
    for C, on_path in zip(Cs, path, strict=True):
        expected = clone(model).set_params(C=C).fit(X, y).predict_proba(X_NEW)
        assert_allclose(on_path.predict_proba(X_NEW), expected, atol=1e-4)
        assert_allclose(model.set_params(C=C).fit(X, y).predict_proba(X_NEW), expected, atol=1e-4)


@each_estimator
def test_hard_margin_can_be_calibrated(make):
    rows, labels = make_blobs(45, centers=10 * np.eye(3), random_state=0)
    model = make(C=np.inf, probability=True).fit(rows, labels)
    assert model.predict_proba(rows)[np.arange(45), labels].min() > 0.5


@pytest.mark.parametrize("code", ["auto", "sparse", "ovo"])
def test_decoding_never_leaves_probabilities_stale(code):
    model = ECOCSVC(code=code, probability=True).fit(X, y)
    for decoding in ["hamming", "euclidean", "exponential"]:
        fresh = ECOCSVC(code=code, decoding=decoding, probability=True).fit(X, y)
        assert_coherent(model.set_params(decoding=decoding), X_NEW)
        assert_array_equal(model.predict_proba(X_NEW), fresh.predict_proba(X_NEW))


@each_estimator
def test_probabilities_need_the_parameter_at_fit(make):
    assert not hasattr(make(), "predict_proba")
    assert not hasattr(make(), "predict_log_proba")
    with pytest.raises(NotFittedError):
        make(probability=True).predict_proba(X)
    model = make(probability=True).fit(X, y).set_params(probability=False).fit(X, y)
    with pytest.raises(NotFittedError, match="fitted with probability=False"):
        model.set_params(probability=True).predict_proba(X)


def test_dag_has_no_probabilities():
    assert "probability" not in DAGSVC().get_params()
    assert not hasattr(DAGSVC, "predict_proba")


@each_estimator
def test_pickle_holds_only_plain_state(make):
    model = make(probability=True).fit(X, y)
    expected, saved = model.predict_proba(X_NEW), pickle.dumps(model)
    assert b"mlsvm._" not in saved
    assert_array_equal(pickle.loads(saved).predict_proba(X_NEW), expected)


def test_unfinished_folds_are_reported():
    model = OneVsOneSVC(warm_start=True).fit(X, y)
    with pytest.warns(ConvergenceWarning, match="calibration machines reached max_iter"):
        model.set_params(tol=1e-2, max_iter=1, probability=True).fit(X, y)
    assert_coherent(model, X_NEW)


@pytest.mark.parametrize("make", ESTIMATORS)
@pytest.mark.parametrize("n_classes", [2, 4])
def test_scikit_learn_can_calibrate_any_estimator(make, n_classes):
    labels, new_labels = np.minimum(y, n_classes - 1), np.minimum(y_NEW, n_classes - 1)
    probabilities = CalibratedClassifierCV(make(), cv=3).fit(X, labels).predict_proba(X_NEW)
    shares = np.tile(np.bincount(labels) / len(labels), (len(X_NEW), 1))
    assert log_loss(new_labels, probabilities) < log_loss(new_labels, shares)


@each_estimator
def test_probability_scorers_work(make):
    scoring = ["neg_log_loss", "roc_auc_ovr", "roc_auc_ovo"]
    scores = cross_validate(make(probability=True), X, y, cv=2, scoring=scoring)
    assert scores["test_neg_log_loss"].min() > -np.log(4)
    assert min(scores["test_roc_auc_ovr"].min(), scores["test_roc_auc_ovo"].min()) > 0.75


def test_folds_are_stratified_and_never_lose_a_class():
    strata = np.random.default_rng(0).permutation(np.repeat(range(4), [1, 2, 7, 50]))
    folds = deal_folds(strata, np.ones(len(strata)), seed=0, n_folds=5)
    assert_array_equal(folds.trains_on[folds.of_row, np.arange(60)], strata == 0)
    for stratum in range(4):
        assert folds.trains_on[:, strata == stratum].any(axis=1).all()
        assert np.ptp(np.bincount(folds.of_row[strata == stratum], minlength=5)) <= 1


@pytest.mark.parametrize(("scale", "shift"), [(1, 0), (1e-6, 1), (1e4, 0)])
def test_sigmoids_minimise_the_softened_cross_entropy(scale, shift, team):
    rng = np.random.default_rng(0)
    labels = np.repeat(range(3), [4, 30, 11])
    weights = rng.uniform(0.1, 1, 45)
    scores = rng.normal(size=(2, 45)) + np.where(np.arange(2)[:, None] >= labels, 1.5, -1.5)
    fitted = free_sigmoids(scale * scores + shift, weights, np.array([0, 4, 34, 45]), team)
    for a, b, slope, offset in zip(*np.triu_indices(3, 1), *fitted, strict=True):
        w = [weights[labels == a], weights[labels == b]]
        doubts = [1 / (2 + 2 * side.sum() ** 2 / (side @ side)) for side in w]
        targets = np.repeat([1 - doubts[0], doubts[1]], list(map(len, w)))
        x = np.r_[scores[b - 1, labels == a], scores[a, labels == b]]
        residuals = np.concatenate(w) * (expit(slope * (scale * x + shift) + offset) - targets)
        assert_allclose([residuals.sum(), residuals @ x], 0, atol=1e-7)


def test_sigmoid_never_reverses_a_machine(team):
    scores = np.array([[-1.0, -2.0, 1.0, 2.0]])
    (slope,), _ = free_sigmoids(scores, np.ones(4), np.array([0, 2, 4]), team)
    assert slope > 0


@pytest.mark.parametrize("n_classes", [3, 10, 200])
@pytest.mark.parametrize("sharpness", [1, 30])
def test_coupling_solves_the_least_squares_problem(n_classes, sharpness):
    pairs = np.triu_indices(n_classes, 1)
    log_odds = sharpness * np.random.default_rng(0).normal(size=(5, len(pairs[0])))
    pairwise = expit(log_odds).clip(1e-7, 1 - 1e-7)
    for row, probabilities in zip(pairwise, couple(pairwise, n_classes), strict=True):
        r = np.zeros((n_classes, n_classes))
        r[pairs], r.T[pairs] = row, 1 - row
        Q, ones = np.diag((r**2).sum(axis=0)) - r * r.T, np.ones((n_classes, 1))
        bordered = np.block([[Q, ones], [ones.T, 0]])
        expected = np.linalg.solve(bordered, np.eye(n_classes + 1)[-1])[:-1]
        assert_allclose(probabilities, expected, atol=1e-13)


def test_coupling_recovers_consistent_probabilities():
    truth = softmax(2 * np.random.default_rng(0).normal(size=(3, 1000)), axis=1)
    first, second = np.triu_indices(1000, 1)
    raw = np.log(truth[:, first] / truth[:, second])
    assert_allclose(
        Coupling(1000).log_probabilities(raw, Lines(1.0, 0.0)), np.log(truth), atol=1e-6
    )


def test_softmax_minimises_its_objective(team):
    rng = np.random.default_rng(0)
    labels, weights = rng.integers(3, size=90), rng.uniform(0.1, 1, 90)
    scores = rng.normal(size=(90, 3)) + 2 * np.eye(3)[labels]
    scores -= scores.mean(axis=1, keepdims=True)
    n_rows = weights.sum() ** 2 / (weights @ weights)
    means = np.average(scores, axis=0, weights=weights)
    targets = (np.eye(3)[labels] * (n_rows + 1) + 1 / 3) / (n_rows + 2)

    def loss(logits):
        logarithms = log_softmax(logits, axis=1)
        return -n_rows * np.average((targets * logarithms).sum(axis=1), weights=weights)

    plain = minimize(lambda slope: loss(slope * scores), [1.0])

    def objective(x):
        logits = np.exp(x[:3]) * (scores - means) + plain.x * means + x[3:]
        return loss(logits) + (np.sum((x[:3] - x[:3].mean()) ** 2) / 0.2**2 + x[3:] @ x[3:]) / 2

    fit, free = (
        fit_softmax(scores, labels, weights, 0, 1e12, team),
        minimize(objective, np.zeros(6)),
    )
    assert_allclose(fit.plain, plain.x[0], atol=1e-3)
    assert_allclose(fit.gain, plain.fun - free.fun, atol=1e-3)
    slopes, offsets = fit.free
    at_means = offsets + (slopes - plain.x) * means
    found = np.r_[np.log(slopes), at_means - at_means.mean()]
    assert_allclose(found, free.x, atol=1e-3)


def test_softmax_recovers_the_model_that_made_the_labels(team):
    rng = np.random.default_rng(0)
    scores, truth = rng.normal(size=(50_000, 3)), np.array([[1, 2, 3], [-0.5, 0, 0.5]])
    labels = (truth[0] * scores + truth[1] + rng.gumbel(size=scores.shape)).argmax(axis=1)
    assert_allclose(
        fit_softmax(scores, labels, np.ones(50_000), 0, 1e12, team).free, truth, atol=0.06
    )


def test_near_ties_have_one_winner_in_logarithms_and_in_probabilities():
    decoder = Calibration(Sigmoids(), Lines(np.ones(1), np.zeros(1)))
    scores = decoder.class_scores(np.geomspace(1e-18, 1e-12, 200)[:, None])
    assert_array_equal(np.exp(scores).argmax(axis=1), scores.argmax(axis=1))
    assert_array_equal(scores[:, 1] - scores[:, 0] > 0, scores.argmax(axis=1))
