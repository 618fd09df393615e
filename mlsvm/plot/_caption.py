"""A note below the axes, which leaves the title to the user."""

import textwrap
from typing import Any

from mlsvm.plot._canvas import AS_TEXT, size_in_points

_CHARACTER_WIDTH, _LINE_HEIGHT, _GAP = 4.6, 10.5, 5  # in points
_UNBREAKABLE_EQUALS = "\N{NO-BREAK SPACE}=\N{NO-BREAK SPACE}"


def add_caption(ax: Any, *paragraphs: str) -> Any:
    """Write literal text below the label of the horizontal axis, and return it."""
    width, height = size_in_points(ax)
    wrapper = textwrap.TextWrapper(max(1, int(width / _CHARACTER_WIDTH)), break_on_hyphens=False)
    lines = [
        line.replace(_UNBREAKABLE_EQUALS, " = ")
        for paragraph in paragraphs
        for line in wrapper.wrap(paragraph.replace(" = ", _UNBREAKABLE_EQUALS))
    ]
    if lines and ax.figure.get_layout_engine() is None:
        _give_up_bottom(ax, min(0.5, (_GAP + _LINE_HEIGHT * len(lines)) / height))
    place = {"xycoords": ax.xaxis.label, "xytext": (0, -_GAP), "textcoords": "offset points"}
    style = {"ha": "center", "va": "top", "size": "small", "color": "0.3", **AS_TEXT}
    return ax.annotate("\n".join(lines), (0.5, 0), annotation_clip=False, **place, **style)


def _give_up_bottom(ax: Any, share: float) -> None:
    """Make room as a colour bar does, since the caption would fall off the figure."""
    left, bottom, width, height = ax.get_position(original=True).bounds
    ax.set_position((left, bottom + share * height, width, (1 - share) * height))
    ax.set_in_layout(True)  # so that a later `tight_layout` still arranges it
