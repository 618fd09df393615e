"""Draw candidates at random, in runs that differ only in C and so share their kernel values."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import batched, chain, islice
from typing import Any

from numpy.random import RandomState
from sklearn.model_selection import ParameterGrid, ParameterSampler

from mlsvm._search.plan import Candidate

type Space = Mapping[str, Any]  # a list or a distribution for each parameter


def read_spaces(grid: Any) -> list[Space]:
    """Return `param_grid` as a list. Its values are checked as they are used."""
    is_several = isinstance(grid, Iterable) and not isinstance(grid, Mapping)
    spaces = list(grid) if is_several else [grid]
    if not all(isinstance(space, dict) for space in spaces):
        raise TypeError(f"param_grid must be None, a dict or a list of dicts. Got {grid!r}.")
    return spaces


def has_distribution(spaces: Iterable[Space]) -> bool:
    return any(hasattr(values, "rvs") for space in spaces for values in space.values())


def draw_candidates(
    spaces: Sequence[Space], n_iter: int, c_name: str, rng: RandomState
) -> list[Candidate]:
    """Return `n_iter` candidates, or all that there are. The spaces take turns to give a run."""
    # As many runs as values in each, so that more draws cover both C and the rest more finely.
    run_length = round(math.sqrt(n_iter))

    def runs_at(setting: Candidate, c_space: Space) -> Iterator[tuple[Candidate, ...]]:
        candidates = (setting | cost for cost in _draw(c_space, n_iter, rng))
        return batched(candidates, run_length, strict=False)

    def runs_in(space: Space) -> Iterator[tuple[Candidate, ...]]:
        others = dict(space)
        c_space = {c_name: others.pop(c_name)} if c_name in others else {}
        return _in_turns(runs_at(setting, c_space) for setting in _draw(others, n_iter, rng))

    runs = _in_turns(runs_in(spaces[place]) for place in rng.permutation(len(spaces)))
    return list(islice(chain.from_iterable(runs), n_iter))


def _draw(space: Space, most: int, rng: RandomState) -> Iterator[Candidate]:
    """Lists alone are drawn from without replacement, so they may run out."""
    n_draws = most if has_distribution([space]) else min(most, len(ParameterGrid(space)))
    return iter(ParameterSampler(space, n_draws, random_state=rng))


def _in_turns[Item](streams: Iterable[Iterator[Item]]) -> Iterator[Item]:
    """Yield the first item of each stream, then the second of each that has one, and so on."""
    while streams:
        unfinished = []
        for stream in streams:
            if (item := next(stream, None)) is not None:
                unfinished.append(stream)
                yield item
        streams = unfinished
