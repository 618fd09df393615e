"""Axes, colours and labels, as all the displays use them."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from mlsvm._optional import import_optional
from mlsvm._typing import Floats

# Labels are the user's data, so a dollar sign in one must not start a formula.
AS_TEXT = {"parse_math": False, "usetex": False}

LONGEST_LABEL = 28
_POINTS_PER_LINE = 12
_POINTS_PER_TURNED_LINE = 18  # with room to spare, since long labels beside the axes narrow them
_POINTS_PER_CHARACTER = 7
_POINTS_BETWEEN_LABELS = 4
_GOLDEN_RATIO = (1 + math.sqrt(5)) / 2


def pyplot() -> Any:
    """Return `matplotlib.pyplot`."""
    return import_optional("matplotlib.pyplot", extra="plot")


def axes_or_new(ax: Any, figsize: tuple[float, float] | None = None) -> Any:
    """Return the given axes, or those of a new figure that makes room for its labels."""
    return pyplot().subplots(figsize=figsize, layout="constrained")[1] if ax is None else ax


def size_in_points(ax: Any) -> Floats:
    """Return the width and the height of the axes."""
    return ax.bbox.size * 72 / ax.figure.dpi


def shorten(label: Any, length: int = LONGEST_LABEL) -> str:
    """Return one line of text. A long label loses its middle, as either end may tell it apart."""
    text = " ".join(str(label).splitlines())
    if len(text) <= length:
        return text
    return f"{text[: length // 2]}\N{HORIZONTAL ELLIPSIS}{text[len(text) - (length - 1) // 2 :]}"


def format_value(value: Any) -> str:
    """Return a parameter's or a feature's value as short text."""
    return f"{value:.4g}" if isinstance(value, (float, np.floating)) else shorten(value)


def label_ticks(axis: Any, labels: Sequence[str], anchor: int = 0) -> None:
    """Name the places 0, 1, ... along an axis: as many as have room, `anchor` among them."""
    is_horizontal = axis.axis_name == "x"
    room = size_in_points(axis.axes)[0 if is_horizontal else 1] / len(labels)
    widest = max(map(len, labels)) * _POINTS_PER_CHARACTER + _POINTS_BETWEEN_LABELS
    needed = min(widest, _POINTS_PER_TURNED_LINE) if is_horizontal else _POINTS_PER_LINE
    step = math.ceil(needed / room)
    places = range(anchor % step, len(labels), step)
    shown = [labels[place] for place in places]
    is_crowded = is_horizontal and max(map(len, shown)) * _POINTS_PER_CHARACTER > room * step
    turn = {"rotation": 60, "ha": "right", "rotation_mode": "anchor"} if is_crowded else {}
    axis.set_ticks(places, shown, **AS_TEXT, **turn)


def class_colors(n_classes: int) -> Floats:
    """Return a row of RGBA for each class."""
    colormaps = pyplot().colormaps
    if n_classes <= 20:
        return colormaps["tab20"](np.r_[0:20:2, 1:20:2][:n_classes])  # the strong shades first
    return colormaps["turbo"](np.arange(n_classes) * _GOLDEN_RATIO % 1)  # neighbours differ
