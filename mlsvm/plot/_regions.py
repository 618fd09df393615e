"""A picture of where in the plane each class wins."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import issparse
from sklearn.utils import check_array, check_consistent_length, check_scalar, column_or_1d

from mlsvm._estimators.base import BaseSVC
from mlsvm._estimators.fitted import fitted_model
from mlsvm._typing import Floats, Indices
from mlsvm._unwrap import transform, unwrap
from mlsvm.plot._canvas import AS_TEXT, axes_or_new, class_colors, pyplot, shorten
from mlsvm.plot._margins import clearance

_ROUNDING = 1e-6  # a transformer may compute in float32
_PADDING = 0.08  # around the points, as a share of their range
_MOST_CLASSES_IN_LEGEND = 20
_MOST_NAMED_REGIONS = 100
_MARGIN_STYLE = {"colors": "0.25", "linestyles": "dashed", "linewidths": 0.8}


@dataclass(eq=False, repr=False, kw_only=True)
class DecisionRegionDisplay:
    """The region of each class in a plane of two features, with margins and support vectors.

    The dashed margins enclose the places where a row of the region's class costs nothing in
    training. So its support vectors lie on or outside them. Use `from_estimator` to make one.

    Parameters
    ----------
    xx0, xx1 : ndarray of shape (grid_resolution, grid_resolution)
        The grid, as from `numpy.meshgrid`.
    response : ndarray of shape (grid_resolution, grid_resolution)
        The class that wins at each point of it, as a place in `display_labels`.
    display_labels : array-like of shape (n_classes,)
        The classes' names.
    clearance : ndarray of shape (grid_resolution, grid_resolution), default=None
        A function whose contour at 1 is the margins.
    points : ndarray of shape (n_samples, 2), default=None
        Rows to draw.
    point_classes : ndarray of shape (n_samples,), default=None
        Their places in `display_labels`, or -1 for a label that is not there.
    support_vectors : ndarray of shape (n_support, 2), default=None
        Rows to ring.
    feature_names : (str, str), default=("", "")
        The labels of the axes.

    Attributes
    ----------
    surface_ : matplotlib.collections.QuadMesh
        The regions.
    margins_ : matplotlib.contour.QuadContourSet or None
        The margins, if any are in view.
    scatter_, support_scatter_ : matplotlib.collections.PathCollection or None
        The rows, and the rings around the support vectors.
    ax_ : matplotlib.axes.Axes
        The axes drawn on.
    figure_ : matplotlib.figure.Figure
        Their figure.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from mlsvm import OneVsOneSVC
    >>> from mlsvm.plot import DecisionRegionDisplay
    >>> X, y = load_iris(return_X_y=True)
    >>> model = OneVsOneSVC().fit(X[:, 2:], y)
    >>> DecisionRegionDisplay.from_estimator(model, X[:, 2:], y).response.shape
    (300, 300)
    """

    xx0: Floats
    xx1: Floats
    response: Indices
    display_labels: Any
    clearance: Floats | None = None
    points: Floats | None = None
    point_classes: Indices | None = None
    support_vectors: Floats | None = None
    feature_names: tuple[str, ...] = ("", "")

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: Any,
        y: ArrayLike | None = None,
        *,
        grid_resolution: int = 300,
        margins: bool = True,
        support_vectors: bool = True,
        legend: bool = True,
        ax: Any = None,
    ) -> DecisionRegionDisplay:
        """Draw a fitted model's regions around some rows.

        Parameters
        ----------
        estimator : estimator
            Any of mlsvm's, fitted to two features, or a `Pipeline` or a search that holds one.
        X : {array-like, sparse matrix} of shape (n_samples, 2)
            The rows to draw, which also set the limits of the picture.
        y : array-like of shape (n_samples,), default=None
            Their labels, to colour them by.
        grid_resolution : int, default=300
            The number of points predicted along each axis.
        margins : bool, default=True
            Whether to draw the margins.
        support_vectors : bool, default=True
            Whether to ring the support vectors. Behind a `Pipeline`'s transformers, they can be
            found only if X is the training rows.
        legend : bool, default=True
            Whether to name the classes: in a legend up to 20, and on their regions up to 100.
        ax : matplotlib.axes.Axes, default=None
            The axes to draw on. None makes a new figure.

        Returns
        -------
        display : DecisionRegionDisplay
            What was drawn.
        """
        transformers, model = unwrap(estimator, BaseSVC, "one of mlsvm's estimators")
        check_scalar(grid_resolution, "grid_resolution", (int, np.integer), min_val=2)
        points = check_array(X, accept_sparse=True, dtype=float, input_name="X")
        if points.shape[1] != 2:
            raise ValueError(f"Regions are drawn for 2 features, but X has {points.shape[1]}.")
        points = _dense(points)
        check_consistent_length(points, y)
        xx0, xx1 = np.meshgrid(*(_span(column, grid_resolution) for column in points.T))
        grid = transform(transformers, _table_like(X, xx0.ravel(), xx1.ravel()))
        predicted = model.predict(grid)
        if predicted.ndim > 1:
            raise ValueError("A multilabel model has no regions, since its labels overlap.")
        display = cls(
            xx0=xx0,
            xx1=xx1,
            response=_places(predicted, model.classes_).reshape(xx0.shape),
            display_labels=model.classes_,
            clearance=clearance(model, grid).reshape(xx0.shape) if margins else None,
            points=points,
            point_classes=None if y is None else _places(column_or_1d(y), model.classes_),
            support_vectors=_support(transformers, model, X, points) if support_vectors else None,
            feature_names=tuple(getattr(X, "columns", ("", ""))),
        )
        return display.plot(ax, legend=legend)

    def plot(self, ax: Any = None, *, legend: bool = True) -> DecisionRegionDisplay:
        """Draw the regions, and whatever else the display was given.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, default=None
            The axes to draw on. None makes a new figure.
        legend : bool, default=True
            Whether to name the classes: in a legend up to 20, and on their regions up to 100.

        Returns
        -------
        display : DecisionRegionDisplay
            This display.
        """
        has_own_figure = ax is None
        ax = axes_or_new(ax, figsize=(7.5, 5))
        self.ax_, self.figure_ = ax, ax.figure
        colors = class_colors(len(self.display_labels))
        tints = 1 - 0.3 * (1 - colors)
        self.surface_ = ax.pcolormesh(self.xx0, self.xx1, tints[self.response], rasterized=True)
        self.margins_ = None
        if self.clearance is not None and self.clearance.min() < 1 < self.clearance.max():
            self.margins_ = ax.contour(self.xx0, self.xx1, self.clearance, [1], **_MARGIN_STYLE)
        self._draw_points(ax, colors)
        ax.set(xlim=self.xx0[0, [0, -1]], ylim=self.xx1[[0, -1], 0])
        ax.set_xlabel(str(self.feature_names[0]), **AS_TEXT)
        ax.set_ylabel(str(self.feature_names[1]), **AS_TEXT)
        if legend and len(colors) <= _MOST_CLASSES_IN_LEGEND:
            self._draw_legend(ax, colors, beside=has_own_figure)
        elif legend and len(colors) <= _MOST_NAMED_REGIONS:
            self._name_regions(ax)
        return self

    def _draw_points(self, ax: Any, colors: Floats) -> None:
        self.scatter_ = self.support_scatter_ = None
        area = np.clip(4000 / (1 if self.points is None else len(self.points)), 3, 18)
        if self.points is not None:
            palette = np.vstack([colors, [0.4, 0.4, 0.4, 1]])  # the last is for no known class
            fill = palette[-1 if self.point_classes is None else self.point_classes]
            rim = fill * (0.6, 0.6, 0.6, 1)  # so that pale points stand out from their region
            self.scatter_ = ax.scatter(*self.points.T, area, fc=fill, ec=rim, lw=0.4, zorder=3)
        if self.support_vectors is not None:
            self.support_scatter_ = ax.scatter(
                *self.support_vectors.T, 3 * area, fc="none", ec="0.15", lw=area / 30, zorder=3
            )

    def _draw_legend(self, ax: Any, colors: Floats, beside: bool) -> None:
        handles = [pyplot().Line2D([], [], marker="o", ls="", color=color) for color in colors]
        place = {"loc": "upper left", "bbox_to_anchor": (1, 1)} if beside else {"loc": "best"}
        # Named afterwards, since a legend may skip a label that starts with an underscore.
        legend = ax.legend(handles, ["class"] * len(handles), fontsize="small", **place)
        for text, label in zip(legend.get_texts(), self.display_labels, strict=True):
            text.set(text=shorten(label), **AS_TEXT)

    def _name_regions(self, ax: Any) -> None:
        box = {"boxstyle": "round,pad=0.15", "facecolor": "white", "alpha": 0.8, "lw": 0}
        style = {"ha": "center", "va": "center", "size": "x-small", "bbox": box, "clip_on": True}
        for place in np.unique(self.response):
            cells = np.argwhere(self.response == place)
            cell = tuple(cells[np.abs(cells - np.median(cells, axis=0)).sum(axis=1).argmin()])
            name = shorten(self.display_labels[place], 10)
            ax.text(self.xx0[cell], self.xx1[cell], name, **style, **AS_TEXT)


def _dense(X: Any) -> NDArray[Any]:
    return X.toarray() if issparse(X) else np.asarray(X)


def _span(values: Floats, n_points: int) -> Floats:
    padding = _PADDING * np.ptp(values) or 1
    return np.linspace(values.min() - padding, values.max() + padding, n_points)


def _table_like(X: Any, *columns: Floats) -> Any:
    """Return the columns as a table, with X's feature names if it has any."""
    if hasattr(X, "columns"):
        return type(X)(dict(zip(X.columns, columns, strict=True)))
    return np.column_stack(columns)


def _places(labels: NDArray[Any], classes: NDArray[Any]) -> Indices:
    place_of = {label: place for place, label in enumerate(classes.tolist())}
    return np.array([place_of.get(label, -1) for label in labels.tolist()])


def _support(transformers: list[Any], model: Any, X: Any, points: Floats) -> Floats | None:
    """Return the support vectors in the plane, if they can be found."""
    if not hasattr(model, "support_vectors_"):  # a compact model
        return None
    if not transformers:
        return _dense(model.support_vectors_).astype(float)
    if not hasattr(model, "support_") or len(points) != fitted_model(model).n_samples:
        return None
    vectors = _dense(model.support_vectors_)
    rows = _dense(transform(transformers, X))[model.support_]
    is_same = not vectors.size or np.allclose(rows, vectors, atol=_ROUNDING * abs(vectors).max())
    return points[model.support_] if is_same else None
