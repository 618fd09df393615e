"""A picture of a search's scores over one or two parameters."""

from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from mlsvm.plot._canvas import AS_TEXT, axes_or_new, format_value, shorten
from mlsvm.plot._caption import add_caption
from mlsvm.plot._scales import choose_scale
from mlsvm.plot._search_marks import ScoreMarks
from mlsvm.plot._search_table import (
    SearchTable,
    all_results,
    best_from_end,
    choose_metric,
    choose_parameters,
    is_sampled,
)

_KINDS = ("heatmap", "scatter", "curve")


@dataclass(eq=False, repr=False)
class SearchHeatmapDisplay:
    """A search's mean test scores over one or two parameters, with its `best_params_` marked.

    A grid is a heat map, a random or irregular search is a scatter coloured by score, and a search
    over one parameter is a curve. Use `from_estimator` to make one.

    Parameters
    ----------
    scores : array-like of shape (n_y_values, n_x_values)
        The scores. NaN stands for a candidate that failed or was not tried. A curve has one row.
    x_values : sequence
        The values of the parameter along the horizontal axis.
    y_values : sequence, default=(None,)
        Those along the vertical axis. The default is for a curve.
    kind : {"heatmap", "scatter", "curve"}, default="heatmap"
        The kind of picture.
    best : (int, int), default=None
        The row and the column of the cell to outline or ring.
    n_resources : array-like of shape (n_y_values, n_x_values), default=None
        What a halving search spent on each score. It is written below the score in a heat map,
        sizes the dots of a scatter, and divides a curve into series.
    spread : array-like of shape (n_y_values, n_x_values), default=None
        Each score's standard deviation over the folds, which a curve shows to either side.
    tried : array-like of bool of shape (n_y_values, n_x_values), default=None
        Which cells had a candidate. A scatter or a curve has a cross for those that failed.
    x_name : str, default="gamma"
        The label of the horizontal axis.
    y_name : str, default="C"
        The label of the vertical axis.
    score_name : str, default="Score"
        The label of the colour bar, or of a curve's vertical axis.

    Attributes
    ----------
    im_ : matplotlib.image.AxesImage or None
        The heat map.
    scatter_ : matplotlib.collections.PathCollection or None
        The dots of a scatter.
    lines_ : list of matplotlib.lines.Line2D
        The curve, or for a halving search, a series for each amount of resources.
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
    >>> search = PathSearchCV(OneVsOneSVC(), {"C": [0.01, 1, 100]})
    >>> SearchHeatmapDisplay.from_estimator(search.fit(*load_iris(return_X_y=True))).kind
    'curve'
    """

    scores: ArrayLike
    _: KW_ONLY
    x_values: Any
    y_values: Any = (None,)
    kind: str = "heatmap"
    best: tuple[int, int] | None = None
    n_resources: ArrayLike | None = None
    spread: ArrayLike | None = None
    tried: ArrayLike | None = None
    x_name: str = "gamma"
    y_name: str = "C"
    score_name: str = "Score"

    @classmethod
    def from_estimator(
        cls,
        search: Any,
        *,
        x: str | None = None,
        y: str | None = None,
        kind: str = "auto",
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
        x, y : str, default=None
            The parameters along the horizontal and the vertical axis. A prefix, such as
            ``"svm__"`` in a `Pipeline`, can be left off unless it is needed to tell two parameters
            apart. None is gamma for x and C for y if that makes a pair that was searched, and
            otherwise, or if a random search drew only one parameter, whatever the search varied.
        kind : {"auto", "heatmap", "scatter", "curve"}, default="auto"
            "auto" is a curve for one parameter. For two it is a heat map, but a scatter if either
            was drawn from a distribution, if a grid of numbers has gaps, or if any other is less
            than half full. "curve" shows `x` alone, however many were searched. The axes of a
            curve or a scatter are logarithmic, linear or categorical, as suits their values.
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
        _check_kind(kind, ("auto", *_KINDS))
        results, metric = all_results(search), choose_metric(search, metric)
        x, y = choose_parameters(search, x, y, is_curve=kind == "curve")
        if y is None and kind in ("heatmap", "scatter"):
            raise ValueError(f"kind={kind!r} needs two parameters, but only {x!r} was varied.")
        table = SearchTable(results, metric, x, y)
        display = cls(
            table.of(f"mean_test_{metric}"),
            x_values=table.x_values,
            y_values=table.y_values,
            kind=_choose_kind(search, table, x, y) if kind == "auto" else kind,
            best=table.cells[best_from_end(search, metric)],
            n_resources=table.of("n_resources") if "iter" in results else None,
            spread=table.of(f"std_test_{metric}"),
            tried=table.tried,
            x_name=x,
            y_name=y or "",
            score_name=f"Mean test {metric}",
        )
        return display.plot(ax, **style)

    def plot(
        self, ax: Any = None, *, colorbar: bool = True, include_values: bool = True, **style: Any
    ) -> SearchHeatmapDisplay:
        """Draw the scores.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, default=None
            The axes to draw on. None makes a new figure.
        colorbar : bool, default=True
            Whether to add a colour bar to a heat map or a scatter.
        include_values : bool, default=True
            Whether to write the scores in a heat map's cells, if they have room.
        **style : dict
            For matplotlib's `imshow` or `scatter`, such as `cmap`, or `vmin` to tell good scores
            apart. A scatter's colours start at the median score, unless `vmin`, `vmax` or `norm`
            is given. For a curve, they are for matplotlib's `plot`.

        Returns
        -------
        display : SearchHeatmapDisplay
            This display.
        """
        scores, shape = np.asarray(self.scores, float), (len(self.y_values), len(self.x_values))
        if scores.shape != shape:
            raise ValueError(f"scores has shape {scores.shape}, but the values make {shape}.")
        _check_kind(self.kind, _KINDS)
        if self.kind == "curve" and len(scores) != 1:
            raise ValueError(f"A curve needs one row of scores. Got {len(scores)}.")
        ax = axes_or_new(ax)
        self.ax_, self.figure_ = ax, ax.figure
        self.im_, self.scatter_, self.lines_ = None, None, []
        marks = ScoreMarks(
            ax=ax,
            scores=scores,
            x_values=self.x_values,
            y_values=self.y_values,
            best=self.best,
            n_resources=None if self.n_resources is None else np.asarray(self.n_resources, float),
            spread=None if self.spread is None else np.asarray(self.spread, float),
            failed=~np.isfinite(scores) & np.asarray(self.tried, bool),
        )
        ax.set_xlabel(self.x_name, **AS_TEXT)
        ax.set_ylabel(self.score_name if self.kind == "curve" else self.y_name, **AS_TEXT)
        if self.kind == "curve":
            self.lines_ = marks.draw_curve(style)
        elif self.kind == "scatter":
            self.scatter_ = marks.draw_dots(style)
        else:
            self.im_ = marks.draw_image(style)
        if colorbar and self.kind != "curve":
            is_clipped = self.scatter_ is not None and np.any(scores < self.scatter_.norm.vmin)
            arrow = {"extend": "min"} if is_clipped else {}
            key = ax.figure.colorbar(self.im_ or self.scatter_, ax=ax, **arrow)
            key.set_label(self.score_name, **AS_TEXT)
        if self.kind == "heatmap":
            marks.label_cells(self.im_, include_values)
        else:
            add_caption(ax, *self._explain(marks))
        return self

    def _explain(self, marks: ScoreMarks) -> Iterator[str]:
        """Yield the caption. A heat map needs none, as its values can be read off."""
        if self.best is not None:
            row, column = self.best
            place = f"{shorten(self.x_name)} = {format_value(self.x_values[column])}"
            if self.kind == "scatter":
                place += f", {shorten(self.y_name)} = {format_value(self.y_values[row])}"
            yield f"The best is ringed: {marks.scores[row, column]:#.3g} at {place}."
        if self.kind == "curve" and self.spread is not None:
            yield "The spread is \N{PLUS-MINUS SIGN} one standard deviation over the folds."
        if self.kind == "scatter" and self.n_resources is not None:
            yield "Larger dots had more resources."
        if marks.failed.any():
            yield "Crosses mark the candidates that failed."


def _check_kind(kind: str, kinds: tuple[str, ...]) -> None:
    if kind not in kinds:
        raise ValueError(f"kind must be one of {kinds}. Got {kind!r}.")


def _choose_kind(search: Any, table: SearchTable, x: str, y: str | None) -> str:
    if y is None:
        return "curve"
    # Cells of one size would hide that such values are unevenly spaced.
    is_random = is_sampled(search, x) or is_sampled(search, y)
    is_numeric = "category" not in map(choose_scale, (table.x_values, table.y_values))
    has_gaps = table.tried.mean() < (1 if is_numeric else 0.5)
    return "scatter" if is_random or has_gaps else "heatmap"
