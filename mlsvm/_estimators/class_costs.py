"""Read what each class's mistakes cost, from `class_weight` and `cost_matrix`."""

import warnings
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import issparse

from mlsvm._estimators.class_order import as_labels, line_up
from mlsvm._estimators.parameters import calibrates, is_number
from mlsvm._typing import Floats, Indices

_WIDEST_RATIO = 1e12  # of two costs in a row; a lighter one is lost in the other's rounding


class ClassCosts(NamedTuple):
    """The costs of every label in y.

    Attributes
    ----------
    totals : ndarray
        Of each class's sample weights.
    class_weight, matrix
        As read. The matrix is None unless it is trained in. It may be a single column that stands
        for constant rows, since thousands of balanced classes need no more.
    factors : ndarray
        On the cost of each class's rows: its weight, times the greatest entry of its row.
    rival_factors : ndarray or None
        What that leaves of the matrix, among the classes with any cost. None if it is all ones.
    """

    totals: Floats
    class_weight: Floats
    matrix: Floats | None
    factors: Floats
    rival_factors: Floats | None = None


def read_class_costs(estimator: Any, classes: NDArray[Any], totals: Floats) -> ClassCosts:
    """Return the costs that the estimator's parameters give these classes in training."""
    class_weight = read_class_weight(estimator.class_weight, classes, totals)
    matrix = read_cost_matrix(estimator.cost_matrix, classes, totals)
    (weighted,) = np.nonzero((class_weight > 0) & (totals > 0))
    if matrix is None or calibrates(estimator) or len(weighted) < 2:  # too few are refused later
        return ClassCosts(totals, class_weight, None, class_weight)
    if matrix.shape[1] == 1:
        return ClassCosts(totals, class_weight, matrix, class_weight * matrix[:, 0])

    trained, scales = _costly_classes(matrix, weighted), np.zeros(len(classes))
    among_trained = matrix[np.ix_(trained, trained)]
    scales[trained] = among_trained.max(axis=1)
    rival_factors = among_trained / scales[trained, None]
    if np.any((among_trained > 0) & (rival_factors < 1 / _WIDEST_RATIO)):
        raise ValueError(
            f"A row of cost_matrix has costs that differ by more than {_WIDEST_RATIO:g} times, "
            "which cannot be trained in. Make the least of them 0, or use probability=True."
        )
    costs = ClassCosts(totals, class_weight, matrix, class_weight * scales)
    is_even = np.array_equal(rival_factors, in_full(None, len(trained)))
    return costs if is_even else costs._replace(rival_factors=rival_factors)


def _costly_classes(matrix: Floats, classes: Indices) -> Indices:
    """A class whose mistakes are all free has no weight, which may free those of another."""
    while not (is_costly := matrix[np.ix_(classes, classes)].any(axis=1)).all():
        classes = classes[is_costly]
    if len(classes) == 0:
        raise ValueError(
            "cost_matrix leaves nothing to learn, since always predicting one class costs nothing."
        )
    return classes


def read_class_weight(class_weight: Any, classes: NDArray[Any], totals: Floats) -> Floats:
    """Return a weight for each class, given the total of its sample weights."""
    if class_weight is None:
        return np.ones(len(classes))
    if not isinstance(class_weight, Mapping):  # "balanced"
        even_share = totals.sum() / (np.count_nonzero(totals) or 1)
        return np.divide(even_share, totals, out=np.zeros(len(classes)), where=totals > 0)

    unknown = class_weight.keys() - set(classes)
    # Spare keys are normal in a fold that lacks a class. Beside missing ones, they are a mistake.
    if unknown and len(class_weight) - len(unknown) < len(classes):
        raise ValueError(
            f"class_weight has the keys {sorted(unknown, key=str)}, which are not classes of y."
        )
    weights = np.array([class_weight.get(label, 1.0) for label in classes], dtype=float)
    if not np.all((weights >= 0) & np.isfinite(weights)):
        raise ValueError(f"class_weight must be finite and not negative. Got {class_weight}.")
    return weights


def read_cost_matrix(given: Any, classes: NDArray[Any], totals: Floats | None) -> Floats | None:
    """Return the matrix in the order of the classes, or for "balanced" one column of it."""
    if given is None:
        return None
    if isinstance(given, str):
        if totals is None:
            raise ValueError(
                "cost_matrix='balanced' needs the classes' sizes, which this model was saved "
                "without. Fit it again, or give the costs as numbers."
            )
        return read_class_weight(given, classes, totals)[:, None]
    labels = as_labels(classes)
    if isinstance(given, Mapping):
        matrix = _from_pairs(given, labels)
    elif hasattr(given, "columns"):
        matrix = _from_frame(given, labels)
    else:
        matrix = _as_numbers(given)
    if matrix.shape != (len(labels), len(labels)):
        raise ValueError(
            f"cost_matrix has shape {matrix.shape}, but y has {len(labels)} classes. If a fold may "
            "lack a class, give a data frame with labels for its index and columns."
        )
    is_bad = ~np.isfinite(matrix) | (matrix < 0)
    np.fill_diagonal(is_bad, matrix.diagonal() != 0)
    if is_bad.any():
        true, predicted = np.argwhere(is_bad)[0]
        raise ValueError(
            "cost_matrix must be finite and not negative, with zeros on its diagonal. Its entry "
            f"({labels[true]!r}, {labels[predicted]!r}) is {matrix[true, predicted]:g}."
        )
    return matrix


def warn_of_two_orders(cost_matrix: Any, classes: NDArray[Any], order: Any) -> None:
    """Warn if a matrix without labels may have been written in the order that the user declared."""
    has_labels = isinstance(cost_matrix, (str, Mapping)) or hasattr(cost_matrix, "columns")
    if cost_matrix is None or order is None or has_labels:
        return
    places, matrix = line_up(classes, order), _as_numbers(cost_matrix)
    if not np.array_equal(matrix, matrix[np.ix_(places, places)]):
        warnings.warn(
            f"cost_matrix is read in the order of classes_, {classes.tolist()}, and not in their "
            f"declared order, {classes[places].tolist()}. To leave no doubt, give a dict or a data "
            "frame with labels.",
            stacklevel=5,
        )


def refuse_costs_of_labels(cost_matrix: Any) -> None:
    """Raise if there is a matrix for multilabel targets."""
    if cost_matrix is not None:
        raise ValueError(
            "cost_matrix needs one class for each row, so it cannot take multilabel targets. To "
            "weigh each label's two kinds of mistake, use class_weight."
        )


def in_full(matrix: Floats | None, n_classes: int) -> Floats:
    """Return all the entries of what `read_cost_matrix` returned."""
    return (1 - np.eye(n_classes)) * (1 if matrix is None else matrix)


def _from_pairs(costs: Mapping[Any, Any], labels: list[Any]) -> Floats:
    place = {label: i for i, label in enumerate(labels)}
    matrix, unknown = in_full(None, len(labels)), set()
    is_given = matrix == 0
    for pair, cost in costs.items():
        if not (isinstance(pair, tuple) and len(pair) == 2 and is_number(cost)):
            raise ValueError(
                "A cost_matrix dict maps (true label, predicted label) to a number. "
                f"Got {pair!r}: {cost!r}."
            )
        if strangers := set(pair) - place.keys():
            unknown |= strangers
        else:
            entry = place[pair[0]], place[pair[1]]
            matrix[entry], is_given[entry] = cost, True
    if unknown and not is_given.all():  # as for `class_weight`
        raise ValueError(
            f"cost_matrix has the labels {sorted(unknown, key=str)}, which are not classes of y. "
            "If a fold may lack a class, give every pair's cost."
        )
    return matrix


def _from_frame(frame: Any, labels: list[Any]) -> Floats:
    if not hasattr(frame, "index"):
        raise ValueError(
            "cost_matrix is a table with no index, so its rows' classes are not known. Give a "
            "pandas data frame, a dict, or an array in the order of classes_."
        )
    rows = _places(labels, list(frame.index), "index")
    return _as_numbers(frame)[np.ix_(rows, _places(labels, list(frame.columns), "columns"))]


def _places(labels: list[Any], names: list[Any], axis: str) -> list[int]:
    """Find each label among the names, or else its text, as which a CSV file's header gives it."""
    place = {name: i for i, name in enumerate(names)}
    places = [place.get(label, place.get(str(label), -1)) for label in labels]
    if -1 in places or len(place) < len(names):
        raise ValueError(
            f"The {axis} of a cost_matrix data frame must list each of the classes {labels} once. "
            f"Got {names}."
        )
    return places


def _as_numbers(table: Any) -> Floats:
    try:
        values = np.asarray(table.toarray() if issparse(table) else table)
        return values.astype(float, casting="unsafe" if values.dtype == object else "same_kind")
    except (TypeError, ValueError) as error:
        raise ValueError(f"cost_matrix must be a square table of numbers: {error}") from error
