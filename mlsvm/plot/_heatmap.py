"""A picture of a search's scores over two parameters."""

from dataclasses import KW_ONLY, dataclass
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from mlsvm._typing import Floats
from mlsvm.plot._canvas import AS_TEXT, axes_or_new, label_ticks, pyplot, shorten, size_in_points

_UNSET = "not set"
_SMALLEST_WRITTEN_LINE = (30, 12)  # in points
_LUMINANCE = (0.3, 0.59, 0.11, 0)


@dataclass(eq=False, repr=False)
class SearchHeatmapDisplay:
    """A search's mean test scores over two parameters, with its `best_params_` outlined.

    Use `from_estimator` to make one.

    Parameters
    ----------
    scores : array-like of shape (n_y_values, n_x_values)
        The scores. NaN, drawn in grey, stands for a candidate that failed or was not tried.
    x_values, y_values : sequence
        The parameters' values, along each axis.
    best : (int, int), default=None
        The row and the column of the cell to outline.
    n_resources : array-like of shape (n_y_values, n_x_values), default=None
        What a halving search spent on each score. It is written below the score.
    x_name : str, default="gamma"
        The label of the horizontal axis.
    y_name : str, default="C"
        The label of the vertical axis.
    score_name : str, default="Score"
        The label of the colour bar.

    Attributes
    ----------
    im_ : matplotlib.image.AxesImage
        The heat map.
    ax_ : matplotlib.axes.Axes
        The axes drawn on.
    figure_ : matplotlib.figure.Figure
        Their figure.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from mlsvm import OneVsOneSVC, PathSearchCV
    >>> from mlsvm.plot import SearchHeatmapDisplay
    >>> search = PathSearchCV(OneVsOneSVC(), {"C": [0.01, 1, 100], "gamma": [0.1, 10]})
    >>> search = search.fit(*load_iris(return_X_y=True))
    >>> SearchHeatmapDisplay.from_estimator(search).scores.shape
    (3, 2)
    """

    scores: ArrayLike
    _: KW_ONLY
    x_values: Any
    y_values: Any
    best: tuple[int, int] | None = None
    n_resources: ArrayLike | None = None
    x_name: str = "gamma"
    y_name: str = "C"
    score_name: str = "Score"

    @classmethod
    def from_estimator(
        cls,
        search: Any,
        *,
        x: str = "gamma",
        y: str = "C",
        metric: str | None = None,
        ax: Any = None,
        **style: Any,
    ) -> SearchHeatmapDisplay:
        """Draw a fitted search. Where it varied other parameters too, a cell shows their best.

        The outlined cell is that of `best_params_`, whichever metric is shown. A search that chose
        none, having several scorers and ``refit=False``, has its highest cell outlined.

        A halving search's scores on different resources cannot be compared. So a cell shows the
        last iteration that it reached, and says how many resources that had.

        Parameters
        ----------
        search : PathSearchCV, GridSearchCV or HalvingGridSearchCV
            A fitted search, or its randomized kind.
        x : str, default="gamma"
            The parameter along the horizontal axis. A prefix, such as ``"svm__"`` in a
            `Pipeline`, can be left off unless it is needed to tell two parameters apart.
        y : str, default="C"
            The parameter along the vertical axis.
        metric : str, default=None
            Which of several scorers to show. None is the one that `refit` names.
        ax : matplotlib.axes.Axes, default=None
            The axes to draw on. None makes a new figure.
        **style : dict
            For `plot`.

        Returns
        -------
        display : SearchHeatmapDisplay
            What was drawn.
        """
        check_is_fitted(search)
        if not hasattr(search, "cv_results_"):
            raise TypeError(f"This display needs a fitted search. Got {type(search).__name__}.")
        results, metric = search.cv_results_, _choose_metric(search, metric)
        x_values, columns = _levels(results["params"], x)
        y_values, rows = _levels(results["params"], y)
        shape, cells = (len(y_values), len(x_values)), (rows, columns)
        means, n_resources = results[f"mean_test_{metric}"], None
        if "iter" in results:  # a halving search, whose resources never fall
            is_last = results["iter"] == _highest(results["iter"], cells, shape)[cells]
            means = np.where(is_last, means, np.nan)
            n_resources = _highest(results["n_resources"], cells, shape)
        best = getattr(search, "best_index_", results[f"rank_test_{metric}"].argmin())
        display = cls(
            _highest(means, cells, shape),
            x_values=x_values,
            y_values=y_values,
            best=(rows[best], columns[best]),
            n_resources=n_resources,
            x_name=x,
            y_name=y,
            score_name=f"Mean test {metric}",
        )
        return display.plot(ax, **style)

    def plot(
        self, ax: Any = None, *, colorbar: bool = True, include_values: bool = True, **im_kw: Any
    ) -> SearchHeatmapDisplay:
        """Draw the heat map.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, default=None
            The axes to draw on. None makes a new figure.
        colorbar : bool, default=True
            Whether to add a colour bar.
        include_values : bool, default=True
            Whether to write the scores in the cells, if they have room.
        **im_kw : dict
            For `matplotlib.axes.Axes.imshow`, such as `cmap`, or `vmin` to tell good scores apart.

        Returns
        -------
        display : SearchHeatmapDisplay
            This display.
        """
        scores, shape = np.asarray(self.scores, float), (len(self.y_values), len(self.x_values))
        if scores.shape != shape:
            raise ValueError(f"scores has shape {scores.shape}, but the values make {shape}.")
        ax = axes_or_new(ax)
        self.ax_, self.figure_ = ax, ax.figure
        defaults = {"origin": "lower", "aspect": "auto", "interpolation": "nearest"}
        self.im_ = ax.imshow(scores, **defaults | im_kw)
        ax.set_facecolor("0.85")
        if colorbar:
            ax.figure.colorbar(self.im_, ax=ax).set_label(self.score_name, **AS_TEXT)
        ax.set_xlabel(self.x_name, **AS_TEXT)
        ax.set_ylabel(self.y_name, **AS_TEXT)
        label_ticks(ax.xaxis, [_format(value) for value in self.x_values])
        label_ticks(ax.yaxis, [_format(value) for value in self.y_values])
        if self.best is not None:
            row, column = self.best
            outline = {"fill": False, "ec": "crimson", "lw": 2, "clip_on": False, "zorder": 3}
            ax.add_patch(pyplot().Rectangle((column - 0.5, row - 0.5), 1, 1, **outline))
        room = size_in_points(ax) / shape[::-1] / (1, 1 if self.n_resources is None else 2)
        if include_values and all(room >= _SMALLEST_WRITTEN_LINE):
            self._write_values(ax, scores)
        return self

    def _write_values(self, ax: Any, scores: Floats) -> None:
        is_light = self.im_.to_rgba(scores) @ _LUMINANCE > 0.5
        for row, column in np.argwhere(np.isfinite(scores)):
            color = "black" if is_light[row, column] else "white"
            text = f"{scores[row, column]:#.3g}"
            if self.n_resources is not None:
                text += f"\nn={np.asarray(self.n_resources)[row, column]:.0f}"
            ax.text(column, row, text, color=color, ha="center", va="center", size="small")


def _choose_metric(search: Any, metric: str | None) -> str:
    prefix = "mean_test_"
    metrics = [key.removeprefix(prefix) for key in search.cv_results_ if key.startswith(prefix)]
    if metric is None and (len(metrics) == 1 or search.refit in metrics):
        return metrics[0] if len(metrics) == 1 else search.refit
    if metric is None or metric not in metrics:
        raise ValueError(f"metric must be one of {metrics}. Got {metric!r}.")
    return metric


def _highest(values: Any, cells: tuple[list[int], list[int]], shape: tuple[int, int]) -> Floats:
    """Return a table of the highest value in each cell, and NaN where there is none."""
    table = np.full(shape, np.nan)
    np.fmax.at(table, cells, values)
    return table


def _levels(candidates: list[dict[str, Any]], name: str) -> tuple[list[Any], list[int]]:
    """Return a parameter's values, numbers first and in order, and each candidate's place."""
    keys = sorted({key for candidate in candidates for key in candidate})
    matches = [name] if name in keys else [key for key in keys if key.endswith(f"__{name}")]
    if len(matches) != 1:
        raise ValueError(
            f"{name!r} must name exactly one of the parameters searched, which are {keys}. "
            "Choose two of them with x and y."
        )
    values = [candidate.get(matches[0], _UNSET) for candidate in candidates]
    numbers = sorted({value for value in values if isinstance(value, Real)})
    others = {repr(value): value for value in values if not isinstance(value, Real)}  # a dict, say
    place_of = {key: place for place, key in enumerate([*numbers, *others])}
    places = [place_of[value if isinstance(value, Real) else repr(value)] for value in values]
    return [*numbers, *others.values()], places


def _format(value: Any) -> str:
    return f"{value:.4g}" if isinstance(value, (float, np.floating)) else shorten(value)
