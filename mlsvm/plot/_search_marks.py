"""A search's scores as cells, as dots, or as a curve."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mlsvm._estimators.parameters import is_number
from mlsvm._typing import Floats
from mlsvm.plot._canvas import format_value, label_ticks, pyplot, size_in_points
from mlsvm.plot._scales import place_along

_SMALLEST_WRITTEN_LINE = (30, 12)  # in points
_LUMINANCE = (0.3, 0.59, 0.11, 0)
_OUTLINE = {"fc": "none", "ec": "crimson", "lw": 2, "clip_on": False, "zorder": 3}
_CROSS = {"marker": "x", "ls": "", "color": "0.45", "label": "failed"}
_MOST_LARGE_DOTS = 40
_FEWEST_CLIPPED_DOTS = 10


@dataclass(eq=False, repr=False, kw_only=True)
class ScoreMarks:
    """Tables with a row for each of `y_values` and a column for each of `x_values`, on axes."""

    ax: Any
    scores: Floats
    x_values: Any
    y_values: Any
    best: tuple[int, int] | None
    n_resources: Floats | None
    spread: Floats | None
    failed: NDArray[np.bool_]

    def draw_image(self, style: dict[str, Any]) -> Any:
        """Colour a cell for each score."""
        defaults = {"origin": "lower", "aspect": "auto", "interpolation": "nearest"}
        self.ax.set_facecolor("0.85")
        return self.ax.imshow(self.scores, **defaults | style)

    def label_cells(self, image: Any, include_values: bool) -> None:
        """Name the image's rows and columns, and outline the best, once its size is settled."""
        label_ticks(self.ax.xaxis, [format_value(value) for value in self.x_values])
        label_ticks(self.ax.yaxis, [format_value(value) for value in self.y_values])
        if self.best is not None:
            row, column = self.best
            self.ax.add_patch(pyplot().Rectangle((column - 0.5, row - 0.5), 1, 1, **_OUTLINE))
        n_lines = 1 if self.n_resources is None else 2
        room = size_in_points(self.ax) / self.scores.shape[::-1] / (1, n_lines)
        if include_values and all(room >= _SMALLEST_WRITTEN_LINE):
            self._write_values(image)

    def draw_dots(self, style: dict[str, Any]) -> Any:
        """Colour a dot for each score, at its parameters' values."""
        ax = self.ax
        x, y = place_along(ax.xaxis, self.x_values), place_along(ax.yaxis, self.y_values)
        rows, columns = np.nonzero(np.isfinite(self.scores))
        order = self.scores[rows, columns].argsort()  # so that the better lie on top
        cells = rows, columns = rows[order], columns[order]
        area = np.clip(8000 / max(1, len(rows)), 12, 110)
        areas = area
        if self.n_resources is not None:
            areas = area * np.sqrt(self.n_resources[cells] / np.nanmax(self.n_resources))
        defaults = {"s": areas, "edgecolors": "0.3", "linewidths": 0.4}
        scores = self.scores[cells]
        dots = ax.scatter(x[columns], y[rows], c=scores, **defaults | style)
        # A search strays into hopeless places, beside which all good scores would look the same.
        is_open = len(scores) >= _FEWEST_CLIPPED_DOTS and not style.keys() & {
            "vmin",
            "vmax",
            "norm",
        }
        if is_open and np.median(scores) < scores.max():
            dots.set_clim(vmin=np.median(scores))
        if self.failed.any():
            rows, columns = np.nonzero(self.failed)
            ax.plot(x[columns], y[rows], **_CROSS)
        if self.best is not None:
            ax.scatter(x[self.best[1]], y[self.best[0]], 2.5 * area, **_OUTLINE)
        return dots

    def draw_curve(self, style: dict[str, Any]) -> list[Any]:
        """Draw the only row of scores against the parameter."""
        ax, scores = self.ax, self.scores[0]
        x = place_along(ax.xaxis, self.x_values)
        if self.n_resources is None:
            is_ordered = len(x) > 1 and all(map(is_number, self.x_values))
            lines = [self._draw_series(x, scores, is_ordered, style)]
        else:  # scores on different resources are not one curve
            counts = self.n_resources[0]
            lines = [
                self._draw_series(
                    x, np.where(counts == n, scores, np.nan), False, {"label": f"n={n:.0f}"} | style
                )
                for n in np.unique(counts[np.isfinite(scores)])
            ]
            ax.legend(handles=lines, title="Resources", fontsize="small")
        if self.failed.any():  # along the bottom, as they have no score
            places = x[self.failed[0]]
            ax.plot(
                places, np.full(len(places), 0.02), transform=ax.get_xaxis_transform(), **_CROSS
            )
        if self.best is not None:
            ax.scatter(x[self.best[1]], scores[self.best[1]], 160, **_OUTLINE)
        return lines

    def _draw_series(
        self, x: Floats, scores: Floats, is_joined: bool, style: dict[str, Any]
    ) -> Any:
        defaults = {
            "marker": "o",
            "markersize": 5 if len(x) <= _MOST_LARGE_DOTS else 2.5,
            "linestyle": "-" if is_joined else "",
        }
        style = pyplot().matplotlib.cbook.normalize_kwargs(style, pyplot().Line2D)
        (line,) = self.ax.plot(x, scores, **defaults | style)
        if self.spread is not None:
            bounds = scores - self.spread[0], scores + self.spread[0]
            if is_joined:
                self.ax.fill_between(x, *bounds, color=line.get_color(), alpha=0.2, lw=0)
            else:
                self.ax.vlines(x, *bounds, color=line.get_color(), alpha=0.5)
        return line

    def _write_values(self, image: Any) -> None:
        is_light = image.to_rgba(self.scores) @ _LUMINANCE > 0.5
        for row, column in np.argwhere(np.isfinite(self.scores)):
            color = "black" if is_light[row, column] else "white"
            text = f"{self.scores[row, column]:#.3g}"
            if self.n_resources is not None:
                text += f"\nn={self.n_resources[row, column]:.0f}"
            self.ax.text(column, row, text, color=color, ha="center", va="center", size="small")
