"""A search's ``cv_results_``, as a table over one or two of its parameters."""

from numbers import Real
from typing import Any

import numpy as np

from mlsvm._typing import Floats

type Candidates = list[dict[str, Any]]

_UNSET = "not set"


def all_results(search: Any) -> dict[str, Any]:
    """Return every candidate's results."""
    # From scikit-learn 1.10, a halving search's `cv_results_` is only the end of these.
    return getattr(search, "all_cv_results_", search.cv_results_)


def best_from_end(search: Any, metric: str) -> int:
    """Return the best candidate's place as a negative index, which suits `all_results` too."""
    ranks = search.cv_results_[f"rank_test_{metric}"]
    return getattr(search, "best_index_", ranks.argmin()) - len(ranks)


def choose_metric(search: Any, metric: str | None) -> str:
    """Return the name of the scorer to show."""
    prefix = "mean_test_"
    metrics = [key.removeprefix(prefix) for key in search.cv_results_ if key.startswith(prefix)]
    if metric is None and (len(metrics) == 1 or search.refit in metrics):
        return metrics[0] if len(metrics) == 1 else search.refit
    if metric is None or metric not in metrics:
        raise ValueError(f"metric must be one of {metrics}. Got {metric!r}.")
    return metric


def choose_parameters(
    search: Any, x: str | None, y: str | None, *, is_curve: bool
) -> tuple[str, str | None]:
    """Return the parameter along each axis, filling in those that the user left open."""
    candidates = all_results(search)["params"]
    keys = _keys(candidates)
    taken = [_key(keys, name) for name in (x, y) if name is not None]
    if len(set(taken)) < len(taken):
        raise ValueError(f"x and y must be different parameters. Both are {taken[0]!r}.")
    if is_curve and y is not None:
        raise ValueError(f"A curve has one parameter, x, so y must be None. Got {y!r}.")
    varied = [key for key in keys if len(_levels(candidates, key)[0]) > 1] or keys[:1]
    has_no_grid = getattr(search, "param_grid", {}) is None
    if not taken and len(varied) == 1 and (has_no_grid or is_sampled(search, varied[0])):
        return varied[0], None
    usual = x or "gamma", y or "C"
    matches = [_matches(keys, name) for name in usual]
    if not is_curve and len(matches[0]) == len(matches[1]) == 1 and matches[0] != matches[1]:
        return usual

    free = [key for key in varied if key not in taken]
    if x is not None and (is_curve or y is not None or not free):
        return x, y
    if not 0 < len(free) <= (1 if is_curve else 2) - len(taken):
        raise ValueError(f"Choose what to draw with x and y. The parameters searched are {keys}.")
    return x or free.pop(), y or (free.pop() if free else None)


def is_sampled(search: Any, name: str) -> bool:
    """Return whether a parameter's values were drawn from a distribution."""
    space = getattr(search, "param_distributions", getattr(search, "param_grid", None))
    grids = space if isinstance(space, (list, tuple)) else [space]
    key = _key(_keys(all_results(search)["params"]), name)
    return any(isinstance(grid, dict) and hasattr(grid.get(key), "rvs") for grid in grids)


class SearchTable:
    """The best candidate at each value of `y` and of `x`. Without `y`, there is one row."""

    def __init__(self, results: dict[str, Any], metric: str, x: str, y: str | None) -> None:
        candidates = results["params"]
        keys = _keys(candidates)
        self.x_values, columns = _levels(candidates, _key(keys, x))
        self.y_values, rows = _levels(candidates, None if y is None else _key(keys, y))
        self.cells = list(zip(rows, columns, strict=True))
        self.tried = np.zeros((len(self.y_values), len(self.x_values)), bool)
        self.tried[rows, columns] = True
        self._results = results
        # A halving search's last iteration stands for a cell, however the earlier ones scored.
        means = np.nan_to_num(results[f"mean_test_{metric}"], nan=-np.inf)
        order = np.lexsort((means, results.get("iter", np.zeros(len(means)))))
        self._chosen = {self.cells[candidate]: candidate for candidate in order}

    def of(self, key: str) -> Floats:
        """Return a column of the results, with NaN where nothing was tried."""
        table = np.full(self.tried.shape, np.nan)
        for cell, candidate in self._chosen.items():
            table[cell] = self._results[key][candidate]
        return table


def _keys(candidates: Candidates) -> list[str]:
    return sorted({key for candidate in candidates for key in candidate})


def _matches(keys: list[str], name: str) -> list[str]:
    return [name] if name in keys else [key for key in keys if key.endswith(f"__{name}")]


def _key(keys: list[str], name: str) -> str:
    """Return a parameter's full name."""
    matches = _matches(keys, name)
    if len(matches) != 1:
        raise ValueError(
            f"{name!r} must name exactly one of the parameters searched, which are {keys}. "
            "Choose among them with x and y."
        )
    return matches[0]


def _levels(candidates: Candidates, key: str | None) -> tuple[list[Any], list[int]]:
    """Return a parameter's values, numbers first and in order, and each candidate's place."""
    values = [None if key is None else candidate.get(key, _UNSET) for candidate in candidates]
    numbers = sorted({value for value in values if isinstance(value, Real)})
    others = {repr(value): value for value in values if not isinstance(value, Real)}  # a dict, say
    place_of = {level: place for place, level in enumerate([*numbers, *others])}
    places = [place_of[value if isinstance(value, Real) else repr(value)] for value in values]
    return [*numbers, *others.values()], places
