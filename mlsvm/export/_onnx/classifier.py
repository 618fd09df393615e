"""A model's labels, scores and probabilities, computed a block of samples at a time."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import ModelProto, TensorProto, helper

from mlsvm._calibration.calibration import Calibrated
from mlsvm._estimators.one_vs_rest import OneVsRestSVC
from mlsvm._model.model import UNDERFLOW
from mlsvm._version import __version__
from mlsvm.export._onnx.decoding import class_scores, log_expit
from mlsvm.export._onnx.expansion import raw_scores
from mlsvm.export._onnx.graph import (
    DOUBLE,
    INT64,
    OPSET,
    Graph,
    Tensor,
    declare,
    element_type,
)

_VALUES_PER_BLOCK = 2**20


@dataclass
class Classifier:
    """The nodes that all of a model's outputs share. Each method adds those of one output."""

    model: Any
    table: Tensor  # the float64 scores, of shape (n_samples, n_classes)

    @classmethod
    def of(cls, model: Any, X: Tensor, input_type: int) -> Classifier:
        """Write the nodes that score X, whose elements are of the given ONNX type."""
        graph, block = X.graph, X.graph.new_tensor()
        with graph.nested() as nodes:
            scores = _scores(model, block.then("Transpose").cast(DOUBLE)).then("Transpose")
        graph.reserve(model.n_features_in_)
        body = helper.make_graph(
            nodes,
            block.name,
            [declare(block, input_type, [None, model.n_features_in_])],
            [declare(scores, DOUBLE, [None, len(model.classes_)])],
        )
        return cls(model, _scan_blocks(X, body, model.n_features_in_, len(model.classes_)))

    def labels(self, classes: NDArray[Any]) -> Tensor:
        """Return `predict`'s result, in the type of `classes`."""
        if is_multilabel(self.model):
            return (self.table > 0.0).cast(INT64)
        return self.table.graph.add(
            "Gather", classes, self.table.then("ArgMax", axis=1, keepdims=0)
        )

    def scores(self, dtype: type, reduce_two: bool) -> Tensor:
        """Return a column for each class, or with `reduce_two`, `decision_function`'s result."""
        scores = self.table
        if reduce_two and is_binary(self.model):
            scores = self.table.then("Gather", 1, axis=1)
            if is_calibrated(self.model):
                scores = scores - self.table.then("Gather", 0, axis=1)
        largest = float(np.finfo(dtype).max)
        return scores.then("Clip", -largest, largest).cast(element_type(dtype))

    def probabilities(self, dtype: type) -> Tensor:
        """Return `predict_proba`'s result."""
        logarithms = log_expit(self.table) if is_multilabel(self.model) else self.table
        # In older releases of ONNX Runtime, Exp never quite reaches zero.
        is_positive = (logarithms > UNDERFLOW).cast(DOUBLE)
        return (is_positive * logarithms.then("Exp")).cast(element_type(dtype))


def is_multilabel(model: Any) -> bool:
    """Return whether the model was fitted to an indicator matrix."""
    return isinstance(model, OneVsRestSVC) and model._is_multilabel()


def is_binary(model: Any) -> bool:
    """Return whether the model's `decision_function` has one value for each sample."""
    return len(model.classes_) == 2 and not is_multilabel(model)


def is_calibrated(model: Any) -> bool:
    """Return whether the model has probabilities."""
    return isinstance(model._fitted_decoder(), Calibrated)


def output_shapes(model: Any, n_samples: Any) -> dict[str, list[Any]]:
    """Return the shape of each of `to_onnx`'s outputs, by name."""
    table = [n_samples, len(model.classes_)]
    shapes = {
        "label": table if is_multilabel(model) else [n_samples],
        "scores": [n_samples] if is_binary(model) else table,
    }
    return shapes | {"probabilities": table} if is_calibrated(model) else shapes


def storable_classes(model: Any) -> NDArray[Any]:
    """Return the classes in a type that ONNX has."""
    classes = model.classes_
    if classes.dtype == object:
        classes = np.array(classes.tolist())
    if classes.dtype.kind in "iu" and classes.max() < 2**63:
        return classes.astype(np.int64)
    if classes.dtype.kind in "buf":
        return classes
    if classes.dtype.kind in "UT":
        return classes.astype(object)
    raise ValueError(f"ONNX cannot express labels of type {classes.dtype}. Use numbers or strings.")


def convert(model: Any) -> ModelProto:
    """Return the whole ONNX model of one estimator."""
    graph, classes = Graph("svm"), storable_classes(model)
    X = Tensor(graph, "X")
    classifier = Classifier.of(model, X, TensorProto.FLOAT)
    results = [classifier.labels(classes), classifier.scores(np.float32, reduce_two=True)]
    if is_calibrated(model):
        results.append(classifier.probabilities(np.float32))
    outputs = []
    for result, (name, shape) in zip(
        results, output_shapes(model, "n_samples").items(), strict=True
    ):
        output = Tensor(graph, name)
        graph.add_into([output], "Identity", result)
        dtype = classes.dtype if name == "label" else np.float32
        outputs.append(declare(output, element_type(dtype), shape))
    inputs = [declare(X, TensorProto.FLOAT, ["n_samples", model.n_features_in_])]
    return helper.make_model_gen_version(
        helper.make_graph(graph.nodes, type(model).__name__, inputs, outputs),
        opset_imports=[helper.make_opsetid("", OPSET)],
        producer_name="mlsvm",
        producer_version=__version__,
    )


def _scores(model: Any, samples: Tensor) -> Tensor:
    """Return a row for each of the model's classes, trained or not."""
    raw, decoder = raw_scores(model, samples), model._fitted_decoder()
    if is_multilabel(model):
        if isinstance(decoder, Calibrated):
            return decoder.slopes[:, None] * raw + decoder.offsets[:, None]
        return raw
    n_trained = len(model._trained_)
    scores = class_scores(decoder, raw, n_trained)
    if n_trained == len(model.classes_):
        return scores
    places = np.full(len(model.classes_), n_trained)
    places[model._trained_] = np.arange(n_trained)
    absent = _absent_score(scores, is_calibrated(model))
    return scores.then("Concat", absent, axis=0).then("Gather", places)


def _absent_score(scores: Tensor, are_log_probabilities: bool) -> Tensor:
    """Return the score of a class without weight, which is below those of the trained ones."""
    lowest = scores.pick(scores.then("ArgMin", axis=0))
    if are_log_probabilities:
        return (lowest - 1.0).then("Min", UNDERFLOW)
    return lowest - lowest.then("Abs") - 1.0


def _scan_blocks(X: Tensor, body: Any, n_features: int, n_classes: int) -> Tensor:
    """Apply a subgraph to equal blocks of X's rows, the last of which is filled up with zeros."""
    graph = X.graph
    n_samples = X.then("Shape").then("Gather", [0])
    n_blocks = n_samples / (1 + _VALUES_PER_BLOCK // graph.values_per_sample) + 1
    block_size = ((n_samples + n_blocks - 1) / n_blocks).then("Max", 1)
    padding = (n_blocks * block_size - n_samples) * [0, 0, 1, 0]
    shape = n_blocks.then("Concat", block_size, [n_features], axis=0)
    blocks = X.then("Pad", padding).then("Reshape", shape)
    scores = blocks.then("Scan", body=body, num_scan_inputs=1)
    return scores.then("Reshape", [-1, n_classes]).then("Slice", [0], n_samples)
