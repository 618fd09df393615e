"""Where a parameter's values go along an axis."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any

import numpy as np

from mlsvm._estimators.parameters import is_number
from mlsvm._typing import Floats
from mlsvm.plot._canvas import format_value, label_ticks, pyplot

_SMALLEST_LOG_RATIO = 10  # of the highest value to the lowest
_WIDEST_LINEAR_GAP = 0.7  # as a share of the range; a wider one crushes the other values together


def choose_scale(values: Sequence[Any]) -> str:
    """Return "log" or "linear", whichever spreads the values more evenly, or "category"."""
    if len(values) < 2 or not all(is_number(value) and np.isfinite(value) for value in values):
        return "category"
    numbers = np.sort(np.array(values, float))
    if numbers[0] <= 0:
        is_crushed = np.diff(numbers).max() > _WIDEST_LINEAR_GAP * np.ptp(numbers)  # as 0, 1, 100
        return "category" if is_crushed and len(numbers) > 2 else "linear"
    is_wide = numbers[-1] >= _SMALLEST_LOG_RATIO * numbers[0]
    return "log" if is_wide and _unevenness(np.log(numbers)) <= _unevenness(numbers) else "linear"


def place_along(axis: Any, values: Sequence[Any]) -> Floats:
    """Give an axis the scale that suits the values, and return their coordinates."""
    scale, name = choose_scale(values), axis.axis_name
    if scale == "category":
        # The names come after the numbers, and cannot be guessed from their neighbours.
        label_ticks(axis, [format_value(value) for value in values], anchor=len(values) - 1)
        padding = max(0.5, 0.03 * len(values))
        axis.axes.set(**{f"{name}lim": (-padding, len(values) - 1 + padding)})
        return np.arange(len(values), dtype=float)
    axis.axes.set(**{f"{name}scale": scale})
    if scale == "linear" and all(isinstance(value, Integral) for value in values):
        axis.set_major_locator(pyplot().MaxNLocator(integer=True))
    return np.array(values, float)


def _unevenness(numbers: Floats) -> float:
    """Return how far rising numbers lie from evenly spaced ones, as a share of their range."""
    even = np.linspace(numbers[0], numbers[-1], len(numbers))
    return np.abs(numbers - even).mean() / np.ptp(numbers)
