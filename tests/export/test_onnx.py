import numpy as np
import onnx
import pytest
import skl2onnx
from helpers.estimators import ESTIMATORS, PROBABILISTIC
from numpy.testing import assert_allclose, assert_array_equal
from onnxruntime import GraphOptimizationLevel, InferenceSession, SessionOptions
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.datasets import make_blobs, make_multilabel_classification
from sklearn.decomposition import PCA
from sklearn.ensemble import VotingClassifier
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from mlsvm import (
    DAGSVC,
    ECOCSVC,
    GenSVC,
    OneVsOneSVC,
    OneVsRestSVC,
    PathSearchCV,
)
from mlsvm._model.code_words import DECODING_LOSSES
from mlsvm.export import to_onnx
from mlsvm.export._onnx import distances, raw_scores

KERNELS = ["linear", "poly", "rbf", "sigmoid", "laplacian"]
LARGEST = np.finfo(np.float32).max


def blobs(n_classes, n_samples=80):
    """Return overlapping classes, and rows to predict among which the votes often tie."""
    X, y = make_blobs(
        n_samples, 4, centers=n_classes, center_box=(-1.5, 1.5), random_state=n_classes
    )
    return X, y, np.random.default_rng(0).normal(0, 2, (200, 4)).astype(np.float32)


def run(onnx_model, X):
    onnx.checker.check_model(onnx_model, full_check=True)
    options = SessionOptions()
    options.intra_op_num_threads = 1
    session = InferenceSession(onnx_model.SerializeToString(), options)
    outputs = session.run(None, {"X": X})
    return {info.name: output for info, output in zip(session.get_outputs(), outputs, strict=True)}


def in_float64(model, X):
    return skl2onnx.to_onnx(model, X.astype(float), options={"zipmap": False})


def assert_same(model, X, tolerance=2e-7):
    outputs = run(to_onnx(model), X)
    has_probabilities = hasattr(model, "predict_proba")
    assert list(outputs) == ["label", "scores", "probabilities"][: 2 + has_probabilities]
    assert_array_equal(outputs["label"], model.predict(X))
    scores = model.decision_function(X).clip(-LARGEST, LARGEST)
    assert (outputs["scores"].dtype, outputs["scores"].shape) == (np.float32, scores.shape)
    assert_allclose(outputs["scores"], scores, tolerance, tolerance)
    if has_probabilities:
        assert_allclose(outputs["probabilities"], model.predict_proba(X), tolerance, tolerance)
    return outputs


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_every_estimator_and_kernel(estimator, kernel):
    X, y, new = blobs(5)
    assert_same(estimator(kernel=kernel, gamma=0.05, coef0=0.5).fit(X, y), new)


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("estimator", PROBABILISTIC)
def test_probabilities(estimator, n_classes):
    X, y, new = blobs(n_classes)
    assert_same(estimator(probability=True).fit(X, y), new)


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_two_classes(estimator):
    X, y, new = blobs(2)
    assert_same(estimator().fit(X, y), new)


def test_confident_probabilities():
    X, y, new = blobs(6)
    model = OneVsOneSVC(kernel="linear", probability=True).fit(X, y)
    assert_same(model, 100 * new)


@pytest.mark.parametrize("code", ["exhaustive", "sparse", "ovo"])
def test_every_decoding(code):
    X, y, new = blobs(5)
    model = ECOCSVC(code=code, kernel="linear").fit(X, y)
    for decoding in DECODING_LOSSES:
        assert_same(model.set_params(decoding=decoding), np.vstack([new, 1000 * new]))
    assert_same(model.set_params(probability=True).fit(X, y), new)


def test_ties_and_the_order_of_eliminations():
    X, y, new = blobs(7)
    models = [OneVsOneSVC(), OneVsOneSVC(break_ties=False), DAGSVC()]
    models.append(DAGSVC(class_order=[3, 6, 0, 2, 5, 1, 4]))
    labels = [assert_same(m.set_params(kernel="linear").fit(X, y), new)["label"] for m in models]
    assert len(np.unique(labels, axis=0)) == len(models)


@pytest.mark.parametrize("probability", [False, True])
@pytest.mark.parametrize("n_labels", [2, 4])
def test_multilabel(n_labels, probability):
    X, Y = make_multilabel_classification(60, 6, n_classes=n_labels, random_state=0)
    assert_same(OneVsRestSVC(probability=probability).fit(X, Y), X.astype(np.float32))


def test_a_model_without_support_vectors():
    X, _, new = blobs(2)
    assert_same(OneVsRestSVC().fit(X, np.tile([1, 0], (len(X), 1))), new)


@pytest.mark.parametrize(
    "classes",
    [
        np.array(["", "naïve 猫", "x y"]),
        np.array(["a", "b", "c"], object),
        np.array([-(2**62), 0, 2**62 + 1]),
        np.array([1, 2, 2**63 + 1], np.uint64),
        np.array([3, 5, 200], np.uint8),
        np.array([-1.0, 0.0, 7.0]),
        np.array([False, True]),
    ],
    ids=lambda classes: classes.dtype.name,
)
def test_labels(classes):
    X, y, new = blobs(len(classes))
    assert_same(OneVsOneSVC().fit(X, classes[y]), new)


@pytest.mark.parametrize("absent", [[1], [0, 2]])
@pytest.mark.parametrize(
    "model",
    [DAGSVC(class_order=[2, 3, 1, 0]), ECOCSVC(), OneVsOneSVC(probability=True), GenSVC()],
    ids=lambda model: type(model).__name__,
)
def test_classes_of_zero_weight(model, absent):
    X, y, new = blobs(4)
    assert_same(model.fit(X, y, sample_weight=~np.isin(y, absent)), new)


@pytest.mark.parametrize("probability", [False, True])
def test_the_score_of_a_class_of_zero_weight(probability):
    X, y, new = blobs(4)
    model = OneVsRestSVC(kernel="linear", probability=probability).fit(X, y, y != 1)
    outputs = run(to_onnx(model), np.vstack([new, 1000 * new]))
    lowest = outputs["scores"][:, [0, 2, 3]].min(axis=1)
    if probability:
        assert_allclose(outputs["scores"][:, 1], np.minimum(lowest - 1, -750), 2e-7)
        assert not outputs["probabilities"][:, 1].any()
    else:
        assert_allclose(outputs["scores"][:, 1], lowest - np.abs(lowest) - 1, 2e-7)


@pytest.mark.parametrize("kernel", KERNELS)
def test_a_sparse_model_stays_sparse(kernel):
    random = np.random.default_rng(0)
    X = random.random((120, 4000)) * (
        random.random((120, 4000)) < np.linspace(0, 0.01, 120)[:, None]
    )
    model = OneVsOneSVC(kernel=kernel, gamma=0.1, C=10).fit(sparse.csr_array(X), np.arange(120) % 9)
    assert_same(model, X.astype(np.float32) + np.float32(0.001))
    stored = [model.coef_] if kernel == "linear" else [model.support_vectors_, model.dual_coef_]
    assert to_onnx(model).ByteSize() < 20 * sum(matrix.nnz for matrix in stored) + 30_000


@pytest.mark.parametrize("is_sparse", [False, True])
@pytest.mark.parametrize("kernel", ["rbf", "laplacian"])
def test_data_far_from_the_origin(kernel, is_sparse):
    X, y, new = blobs(3)
    X, new = (np.pad(rows + 1e6, [(0, 0), (0, 60)]).astype(np.float32) for rows in (X, new))
    model = OneVsRestSVC(kernel=kernel, gamma=0.2).fit(sparse.csr_array(X) if is_sparse else X, y)
    metric = "sqeuclidean" if kernel == "rbf" else "cityblock"
    expected = (
        np.exp(-0.2 * cdist(new, X[model.support_], metric)) @ model.dual_coef_.T + model.intercept_
    )
    assert_allclose(run(to_onnx(model), new)["scores"], expected, 2e-7, 2e-7)


# Where to add what, in 80 rows whose first four columns are in use.
SPOILERS = {
    "nothing": (np.s_[0, 0], 0),
    "one value": (np.s_[0, 0], 1e9),
    "the largest float32": (np.s_[0, 0], float(LARGEST)),
    "a value in a rare column": (np.s_[:2, -1], 1e9),
    "whole rows": (np.s_[3:6], -1e9),
    "two groups": (np.s_[::2, 0], 1e9),
    "two groups, in every column": (np.s_[::2, :4], 1e9),
    "a small group": (np.s_[:8, :20], 1e9),
    "timestamps": (np.s_[:, -1], 1.7e9 + 1e7 * (np.arange(80) % 7)),
    "timestamps and zeros": (np.s_[::3, 0], 1.7e18 + 1e16 * (np.arange(27) % 4)),
    "a column for each row": (np.s_[np.arange(80), np.arange(80)], 1e9),
}
# The graph must follow the fitted arrays, whether or not they are optimal.
ANY_COEFFICIENTS = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


@ANY_COEFFICIENTS
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("spoiler", SPOILERS)
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(("kernel", "metric"), [("rbf", "sqeuclidean"), ("laplacian", "cityblock")])
def test_kernel_values_wherever_the_rows_lie(kernel, metric, container, spoiler, dtype):
    X, y, _ = blobs(3)
    X, (where, offset) = np.pad(X, [(0, 0), (0, 196)]), SPOILERS[spoiler]
    X[where] += offset
    model = OneVsRestSVC(kernel=kernel, gamma=0.2).fit(container(X), y)
    new = np.vstack([X, X + np.random.default_rng(0).normal(0, 0.01, X.shape)])
    new[-1, 1], new[-2, 100], new[-3] = LARGEST, 1e9, -LARGEST
    new = new.astype(dtype)
    gram = np.exp(-0.2 * cdist(new, X[model.support_], metric))
    expected = gram @ model.dual_coef_.T + model.intercept_
    if dtype == np.float32:
        assert_allclose(run(to_onnx(model), new)["scores"], expected, 2e-7, 2e-7)
    else:
        assert_allclose(run(in_float64(model, new), new)["probabilities"], expected, 0, 1e-9)


@pytest.mark.parametrize("kernel", ["rbf", "laplacian"])
def test_a_gamma_of_zero(kernel):
    X, y, new = blobs(3)
    X, new = (np.pad(rows, [(0, 0), (0, 60)]) for rows in (X, new))
    assert_same(OneVsRestSVC(kernel=kernel, gamma=0).fit(sparse.csr_array(X), y), new)


@ANY_COEFFICIENTS
@pytest.mark.parametrize("spoiler", ["nothing", "one value", "whole rows", "timestamps"])
def test_only_what_is_far_goes_without_products(spoiler, monkeypatch):
    def count_entries(vectors, *others):
        sizes.append(vectors.size)
        return by_differences(vectors, *others)

    sizes, by_differences = [], distances._by_differences
    monkeypatch.setattr(distances, "_by_differences", count_entries)
    X, y, _ = blobs(3)
    X, (where, offset) = np.tile(X, 10) + 1e6, SPOILERS[spoiler]
    X[where] += offset
    model = OneVsRestSVC(gamma=0.02).fit(X, y)
    to_onnx(model)
    assert sum(sizes) <= (0.1 if np.any(offset) else 0) * model.support_vectors_.size


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize(
    "model", [DAGSVC(), ECOCSVC(), OneVsOneSVC(probability=True)], ids=["dag", "code", "coupled"]
)
def test_extreme_rows_leave_their_batch_alone(model, kernel):
    X, y, new = blobs(4)
    onnx_model = to_onnx(model.set_params(kernel=kernel, gamma=0.05).fit(X, y))
    expected = run(onnx_model, new)
    new[:4, 0] = LARGEST, -LARGEST, np.inf, np.nan
    outputs = run(onnx_model, new)
    for name in expected:
        assert_array_equal(outputs[name][4:], expected[name][4:])
        assert np.isfinite(outputs[name][:2]).all()


@pytest.mark.parametrize("model", [DAGSVC(), OneVsOneSVC(probability=True)], ids=["dag", "coupled"])
def test_many_classes_make_a_small_graph(model):
    X, y, new = blobs(100, n_samples=600)
    assert_same(model.fit(X, y), new)
    assert to_onnx(model).ByteSize() < 20 * model.dual_coef_.nnz + 300_000


def test_any_number_of_rows(monkeypatch):
    monkeypatch.setattr("mlsvm.export._onnx.classifier._VALUES_PER_BLOCK", 500)
    X, y, new = blobs(3)
    model = DAGSVC().fit(X, y)
    for n_rows in (1, 2, 7, 8, 9, 199):
        assert_same(model, new[:n_rows])
    assert run(to_onnx(model), new[:0])["scores"].shape == (0, 3)


def test_a_compact_model():
    X, y, new = blobs(3)
    assert_same(OneVsOneSVC(kernel="linear").fit(X, y).compact(), new)


def all_nodes(graph):
    for node in graph.node:
        yield node
        for attribute in node.attribute:
            yield from all_nodes(attribute.g)


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize(
    "form",
    ["dense", "sparse", "float64", "pipeline"],
)
def test_the_runtime_fuses_nothing_into_its_own_operators(form, kernel, tmp_path):
    """Its older releases have those only for float32, and then cannot load the model."""
    X, y, _ = blobs(4)
    X = sparse.csr_array(np.pad(X, [(0, 0), (0, 60)])) if form == "sparse" else X
    options = SessionOptions()
    options.graph_optimization_level = GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = str(tmp_path / "optimized.onnx")
    for model in DAGSVC(), ECOCSVC(probability=True), OneVsOneSVC(probability=True):
        model.set_params(kernel=kernel, gamma=0.05)
        model = (make_pipeline(StandardScaler(), model) if form == "pipeline" else model).fit(X, y)
        onnx_model = in_float64(model, X) if form == "float64" else to_onnx(model)
        InferenceSession(onnx_model.SerializeToString(), options)
        nodes = all_nodes(onnx.load(options.optimized_model_filepath).graph)
        assert {node.domain for node in nodes} <= {"", "ai.onnx.ml"}


def test_refusals(monkeypatch):
    X, y, _ = blobs(3)
    with pytest.raises(ValueError, match="precomputed"):
        to_onnx(OneVsOneSVC(kernel="precomputed").fit(X @ X.T, y))
    with pytest.raises(ValueError, match="callable kernel"):
        to_onnx(OneVsOneSVC(kernel=lambda A, B: A @ B.T).fit(X, y))
    with pytest.raises(ValueError, match="callable kernel"):
        to_onnx(OneVsOneSVC(kernel=lambda A, B: np.equal.outer(A, B)).fit(["a", "b"], [0, 1]))
    with pytest.raises(ValueError, match="labels of type datetime64"):
        to_onnx(OneVsOneSVC().fit(X, y.astype("datetime64[D]")))
    with pytest.raises(NotFittedError):
        to_onnx(OneVsOneSVC())
    with pytest.raises(TypeError, match="Got SVC"):
        to_onnx(SVC().fit(X, y))
    monkeypatch.setattr("mlsvm.export._onnx.graph._MOST_BYTES", 1000)
    with pytest.raises(ValueError, match="2 GB"):
        to_onnx(OneVsOneSVC().fit(X, y))


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize(
    "model", [DAGSVC(), OneVsOneSVC(probability=True)], ids=lambda model: type(model).__name__
)
def test_a_pipeline_has_the_same_outputs(model, n_classes):
    X, y, new = blobs(n_classes)
    pipeline = make_pipeline(StandardScaler(), "passthrough", PCA(3), model)
    assert_same(pipeline.fit(X, np.array(list("abcd"))[y]), new, tolerance=2e-5)  # float32 steps


@pytest.mark.parametrize("probability", [False, True])
@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("estimator", [OneVsOneSVC, GenSVC])
def test_costs(estimator, n_classes, probability):
    X, y, new = blobs(n_classes)
    model = estimator(probability=probability, cost_matrix={(0, 1): 9, (1, 0): 0.5}).fit(X, y)
    labels = assert_same(model, new)["label"]
    assert_array_equal(run(in_float64(model, new), new.astype(float))["label"], labels)
    assert np.any(labels != estimator(probability=probability).fit(X, y).predict(new))


def test_costs_never_choose_a_class_without_weight():
    X, y, new = blobs(3)
    costs = (1 - np.eye(3)) * [0, 1, 1]
    model = OneVsOneSVC(probability=True, cost_matrix=costs, class_weight={0: 0}).fit(X, y)
    assert set(assert_same(model, new)["label"]) == {1, 2}


def test_a_built_in_kernel_without_a_formula_is_refused_by_name(monkeypatch):
    monkeypatch.delitem(raw_scores._FORMULAS, "laplacian")
    with pytest.raises(ValueError, match='kernel="laplacian" has no formula'):
        to_onnx(OneVsOneSVC(kernel="laplacian").fit(*blobs(3)[:2]))


def test_a_search():
    X, y, new = blobs(3)
    assert_same(PathSearchCV(OneVsRestSVC(), {"C": [0.1, 10]}, cv=2).fit(X, y), new)


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_skl2onnx_converts_every_estimator(estimator):
    X, y, new = blobs(4)
    pipeline = make_pipeline(StandardScaler(), estimator()).fit(X, y)
    labels, scores = run(skl2onnx.to_onnx(pipeline, new, options={"zipmap": False}), new).values()
    assert_array_equal(labels, pipeline.predict(new))
    assert_allclose(scores, pipeline.decision_function(new), atol=1e-5)


@pytest.mark.parametrize("opset", [13, None])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_skl2onnx_options(dtype, opset):
    X, y, new = blobs(3)
    new = new.astype(dtype)
    model = OneVsOneSVC(probability=True).fit(X, np.array(list("abc"))[y])
    options = {"zipmap": False, "raw_scores": True, "nocl": True}
    places, scores = run(
        skl2onnx.to_onnx(model, new, target_opset=opset, options=options), new
    ).values()
    assert_array_equal(model.classes_[places], model.predict(new))
    assert scores.dtype == dtype
    assert_allclose(scores, model.decision_function(new), 1e4 * np.finfo(dtype).eps)


def test_skl2onnx_needs_a_recent_opset():
    X, y, _ = blobs(3)
    with pytest.raises(ValueError, match="target_opset must be at least 13"):
        skl2onnx.to_onnx(OneVsOneSVC().fit(X, y), X[:1], target_opset=12)


def test_skl2onnx_gives_a_class_of_zero_weight_no_probability():
    X, y, _ = blobs(4)
    model = OneVsRestSVC(probability=True).fit(X, y, y != 1)
    assert not run(in_float64(model, X), X)["probabilities"][:, 1].any()


def test_skl2onnx_reads_integers():
    X, y, new = blobs(3)
    model, new = OneVsOneSVC().fit(X, y), new.astype(np.int64)
    assert_array_equal(run(skl2onnx.to_onnx(model, new), new)["output_label"], model.predict(new))


def test_skl2onnx_maps_labels_to_probabilities():
    texts = ["red apple", "green apple", "red car", "fast car", "blue sky", "clear sky"] * 4
    model = OneVsRestSVC(kernel="linear", probability=True)
    pipeline = make_pipeline(TfidfVectorizer(), model).fit(texts, list("ffccww") * 4)
    input_type = skl2onnx.common.data_types.StringTensorType([None, 1])
    options = {TfidfVectorizer: {"locale": "C"}}
    onnx_model = skl2onnx.to_onnx(pipeline, initial_types=[("X", input_type)], options=options)
    labels, maps = run(onnx_model, np.array(texts)[:, None]).values()
    assert_array_equal(labels, pipeline.predict(texts))
    table = [[row[label] for label in model.classes_] for row in maps]
    assert_allclose(table, pipeline.predict_proba(texts), atol=1e-5)
    with pytest.raises(ValueError, match="TfidfVectorizer does not read a table"):
        to_onnx(pipeline)


def test_skl2onnx_multilabel():
    X, Y = make_multilabel_classification(60, 6, n_classes=3, random_state=0)
    X = X.astype(np.float32)
    pipeline = make_pipeline(StandardScaler(), OneVsRestSVC(probability=True)).fit(X, Y)
    assert_same(pipeline, X, tolerance=2e-5)
    assert_array_equal(run(skl2onnx.to_onnx(pipeline, X), X)["output_label"], pipeline.predict(X))


def test_skl2onnx_converts_two_models_in_one_graph():
    X, y, new = blobs(3)
    members = [("a", OneVsOneSVC(probability=True)), ("b", GenSVC(probability=True))]
    voter = VotingClassifier(members, voting="soft", flatten_transform=False).fit(X, y)
    _, table = run(skl2onnx.to_onnx(voter, new, options={"zipmap": False}), new).values()
    assert_allclose(table, voter.predict_proba(new), atol=1e-6)
