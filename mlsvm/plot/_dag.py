"""A picture of DAGSVM's eliminations.

A node is the pair of places (first, last) of the classes still in line. It is drawn above the
middle of those classes, at a height of the number of matches left.
"""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from itertools import combinations_with_replacement
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.distance import squareform

from mlsvm._estimators.class_order import line_up
from mlsvm._estimators.fitted import fitted_model
from mlsvm._estimators.pairwise import DAGSVC
from mlsvm._typing import Floats
from mlsvm._unwrap import transform, unwrap
from mlsvm.plot._canvas import AS_TEXT, axes_or_new, label_ticks, shorten, size_in_points
from mlsvm.plot._commentary import describe_matches, write_matches

_PATH_COLOR, _GRAPH_COLOR = "#d95f02", "0.7"
_MOST_BOXED_CLASSES = 7
_MOST_DOTTED_CLASSES = 40
_POINTS_PER_BOXED_CHARACTER = 7


@dataclass(eq=False, repr=False)
class DAGDisplay:
    """The graph of a `DAGSVC`, and the path that one sample takes through it.

    At each node the first class left meets the last. The path goes left if the first wins.
    The matches are listed beside it. Those in which the lead changes, where the path turns, are in
    bold, and are the only ones listed if there is no room for all.
    Use `from_estimator` to make one.

    Parameters
    ----------
    display_labels : array-like of shape (n_classes,)
        The classes, in the order in which they line up.
    path : sequence of (int, int), default=None
        The places in that order of the first and the last class left, from
        ``(0, n_classes - 1)`` to the winner's place twice. None draws the graph alone.
    margins : array-like of shape (n_classes - 1,), default=None
        By how much each match on the path was won.

    Attributes
    ----------
    line_ : matplotlib.lines.Line2D or None
        The path.
    ax_ : matplotlib.axes.Axes
        The axes drawn on.
    figure_ : matplotlib.figure.Figure
        Their figure.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from mlsvm import DAGSVC
    >>> from mlsvm.plot import DAGDisplay
    >>> X, y = load_iris(return_X_y=True)
    >>> DAGDisplay.from_estimator(DAGSVC().fit(X, y), X[75]).path
    [(0, 2), (1, 2), (1, 1)]
    """

    display_labels: Any
    _: KW_ONLY
    path: Sequence[tuple[int, int]] | None = None
    margins: ArrayLike | None = None

    @classmethod
    def from_estimator(cls, estimator: Any, sample: Any = None, *, ax: Any = None) -> DAGDisplay:
        """Draw a fitted model's graph.

        Parameters
        ----------
        estimator : estimator
            A fitted `DAGSVC`, or a `Pipeline` or a search that holds one.
        sample : array-like of shape (n_features,) or (1, n_features), default=None
            The row whose path to draw, such as ``X[0]``, ``frame.iloc[[0]]`` or ``texts[:1]``.
        ax : matplotlib.axes.Axes, default=None
            The axes to draw on. None makes a new figure.

        Returns
        -------
        display : DAGDisplay
            What was drawn.
        """
        transformers, model = unwrap(estimator, DAGSVC, "a DAGSVC")
        classes = model.classes_[fitted_model(model).trained]
        order = line_up(classes, model.class_order)
        labels = classes[order]
        if sample is None:
            return cls(labels).plot(ax)
        scores = model.binary_scores(transform(transformers, _as_rows(sample)))
        if len(scores) != 1:
            raise ValueError(f"sample must be one row. Got {len(scores)}.")
        path, margins = _follow(scores[0], order)
        return cls(labels, path=path, margins=margins).plot(ax)

    def plot(self, ax: Any = None) -> DAGDisplay:
        """Draw the graph and the path.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, default=None
            The axes to draw on. None makes a new figure.

        Returns
        -------
        display : DAGDisplay
            This display.
        """
        n_classes = len(self.display_labels)
        ax = axes_or_new(ax, figsize=(9, np.clip(1.5 + 0.8 * n_classes, 3.5, 7)))
        self.ax_, self.figure_, self.line_ = ax, ax.figure, None
        ax.set(xlim=(-0.5, n_classes - 0.5), ylim=(-0.2, n_classes - 0.5), frame_on=False)
        ax.tick_params(length=0)
        self._draw_graph(ax)
        winner = 0 if self.path is None else self.path[-1][0]
        label_ticks(ax.xaxis, [shorten(label) for label in self.display_labels], anchor=winner)
        if self.path is None:
            ax.set_yticks([])
            return self
        nodes = _positions(self.path)
        (self.line_,) = ax.plot(
            *nodes.T, "-o", color=_PATH_COLOR, lw=2.5, ms=7, markevery=[-1], clip_on=False
        )
        lines, changes = describe_matches(self.path, self.display_labels, self.margins)
        write_matches(ax, nodes, lines, changes, _PATH_COLOR)
        winner_tick = ax.get_xticks().tolist().index(winner)
        ax.get_xticklabels()[winner_tick].set(color=_PATH_COLOR, weight="bold")
        return self

    def _draw_graph(self, ax: Any) -> None:
        labels, last = self.display_labels, len(self.display_labels) - 1
        # The edges along which a class keeps winning make one straight line on each side of it.
        for place in range(last + 1):
            ends = _positions([(0, place), (place, place), (place, last)])
            ax.plot(*ends.T, color=_GRAPH_COLOR, lw=min(1, 25 / last))
        if len(labels) > _MOST_DOTTED_CLASSES:
            return
        nodes = list(combinations_with_replacement(range(len(labels)), 2))
        ax.plot(*_positions(nodes).T, "o", color=_GRAPH_COLOR, ms=4)
        if len(labels) > _MOST_BOXED_CLASSES:
            return
        length = max(3, int(size_in_points(ax)[0] / len(labels) / _POINTS_PER_BOXED_CHARACTER) - 3)
        for node, (x, y) in zip(nodes, _positions(nodes), strict=True):
            if y > 0:
                text = "\nvs\n".join(shorten(labels[place], length) for place in node)
                color = _PATH_COLOR if node in (self.path or ()) else _GRAPH_COLOR
                box = {"boxstyle": "round", "facecolor": "white", "edgecolor": color}
                ax.text(x, y, text, ha="center", va="center", size=8, bbox=box, **AS_TEXT)


def _positions(nodes: Sequence[tuple[int, int]]) -> Floats:
    return np.array([((first + last) / 2, last - first) for first, last in nodes])


def _as_rows(sample: Any) -> Any:
    """Make a table of a flat row of numbers. Anything else is taken to be a sequence of rows."""
    if hasattr(sample, "to_frame") and hasattr(sample, "T"):  # a row of a pandas table
        return sample.to_frame().T.infer_objects()
    if isinstance(sample, str):
        return [sample]
    row = sample if hasattr(sample, "ndim") else np.asarray(sample)
    return row.reshape(1, -1) if row.ndim == 1 and row.dtype.kind in "biuf" else sample


def _follow(scores: Floats, order: Any) -> tuple[list[tuple[int, int]], Floats]:
    """Return the nodes that a sample visits, and the margin of each match."""
    # The only machine of two classes is positive for the second; all others, for their first.
    table = squareform(scores)
    is_binary = len(order) == 2
    first, last = 0, len(order) - 1
    path, margins = [(first, last)], []
    while first < last:
        score = table[order[first], order[last]]
        is_positive_side = (order[first] < order[last]) != is_binary
        first, last = (first, last - 1) if (score > 0) == is_positive_side else (first + 1, last)
        path.append((first, last))
        margins.append(abs(score))
    return path, np.array(margins)
