"""The matches along a path through the DAG, told beside it."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import isotonic_regression

from mlsvm._typing import Floats, Indices
from mlsvm.plot._canvas import AS_TEXT, shorten, size_in_points

_LARGEST_TYPE, _SMALLEST_LEGIBLE_TYPE = 10, 7  # in points
_LINE_SPACING = 1.25
_GUTTER = 0.03  # where a guide slants from its text to its node's height, as a share of the width


def describe_matches(
    path: Sequence[tuple[int, int]], labels: Any, margins: ArrayLike | None
) -> tuple[list[str], Indices]:
    """Return a line for each node, and the steps at which a class takes the lead or wins."""
    names = [shorten(label, 16) for label in labels]
    lines, leaders = [], []
    for step, ((first, last), (next_first, _)) in enumerate(pairwise(path)):
        winner, loser = (first, last) if next_first == first else (last, first)
        margin = "" if margins is None else f" by {np.asarray(margins)[step]:.2f}"
        lines.append(f"{names[winner]} beats {names[loser]}{margin}")
        leaders.append(winner)
    changes = np.flatnonzero(np.diff(leaders, prepend=-1))
    return [*lines, f"{names[path[-1][0]]} wins"], np.append(changes, len(lines))


def write_matches(ax: Any, nodes: Floats, lines: list[str], changes: Indices, color: str) -> None:
    """Label the vertical axis with every line if there is room, and always with the changes."""
    bottom, top = ax.get_ylim()
    unit = size_in_points(ax)[1] / (top - bottom)  # the points from one match to the next
    has_room = unit >= _SMALLEST_LEGIBLE_TYPE * _LINE_SPACING
    steps = (np.arange(len(lines)) if has_room else changes)[::-1]
    highest = nodes[0, 1]
    pitch = min(_LARGEST_TYPE * _LINE_SPACING / unit, highest / (len(steps) - 1))
    heights = _spread_out(nodes[steps, 1], pitch, highest)
    size = pitch * unit / _LINE_SPACING
    ax.set_yticks(heights, [lines[step] for step in steps], size=size, color="0.35", **AS_TEXT)

    left, right = ax.get_xlim()
    for step, height, text in zip(steps, heights, ax.get_yticklabels(), strict=True):
        if step in changes:
            text.set(color=color, weight="bold")
        if step in changes[:-1]:  # a guide to the winner would run through the bottom nodes
            x, y = nodes[step]
            guide = [left, left + _GUTTER * (right - left), x], [height, y, y]
            ax.plot(*guide, ":o", color=color, lw=0.8, ms=4.5, markevery=[-1])


def _spread_out(heights: Floats, pitch: float, highest: float) -> Floats:
    """Return the nearest rising heights that are `pitch` apart, from 0 to `highest`."""
    below = pitch * np.arange(len(heights))
    return below + isotonic_regression(heights - below).x.clip(0, highest - below[-1])
