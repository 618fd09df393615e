"""Put questions to blocks of rows, and add up their answers in an order that never varies."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import batched
from typing import Any, Protocol

import numpy as np

from mlsvm._kernels.feature_maps import FeatureMap
from mlsvm._native.team import Team
from mlsvm._typing import Floats, Indices

_VALUES_PER_BLOCK = 2**22  # to repay the Python around it
_VALUES_PER_CLASS = 4  # that a row needs for its scores and errors
_FEW_QUESTIONS = 4  # whose answers may wait to be settled together, which is quicker
_BLOCKS_PER_THREAD = 2  # between two waits for the slowest


@dataclass(frozen=True)
class RowBlock:
    """The rows ``X[rows]``, with their classes and costs, under a feature map.

    Attributes
    ----------
    numbers : ndarray
        Which tell the rows from all the others.
    computed : dict
        The map's values, by whether float32 was allowed.
    is_kept : bool
        Whether those are to outlast the pass.
    """

    feature_map: FeatureMap
    X: Any
    rows: Indices
    labels: Indices
    numbers: Indices
    costs: Floats
    computed: dict[bool, Any] = field(default_factory=dict)
    is_kept: bool = False

    def values(self, team: Team, single: bool) -> Any:
        single = single and False not in self.computed
        if single not in self.computed:
            self.computed.clear()
            self.computed[single] = self.feature_map.values(self.X, self.rows, team, single)
        return self.computed[single]


class Question(Protocol):
    @property
    def machine(self) -> Any: ...
    @property
    def single(self) -> bool: ...
    def answer(self, block: RowBlock, team: Team) -> Any: ...
    def settle(self, total: Any, is_last: bool, team: Team) -> Any:
        """Return a sum of answers in less room, if it has grown large or is complete."""


def split_into_blocks(n_rows: int, machine: Any) -> Iterator[slice]:
    """Split so many rows into blocks, for a machine's map and classes."""
    row_size = machine.row_size + _VALUES_PER_CLASS * machine.n_classes
    size = 1 + int(_VALUES_PER_BLOCK / row_size)
    return (slice(start, min(start + size, n_rows)) for start in range(0, n_rows, size))


def add_answers(first: Sequence[Any], second: Sequence[Any]) -> list[Any]:
    """Add two lists of answers to the same questions. None is the answer of no rows."""
    return [
        a if b is None else b if a is None else a + b for a, b in zip(first, second, strict=True)
    ]


def ask_blocks(questions: Sequence[Question], blocks: Iterable[RowBlock], team: Team) -> list[Any]:
    """Return the blocks' answer to each question. Few blocks are held at a time."""

    def ask(block: RowBlock) -> list[Any]:
        answers = [question.answer(block, team) for question in questions[:_FEW_QUESTIONS]]
        for question in questions[_FEW_QUESTIONS:]:
            answers.append(question.settle(question.answer(block, team), True, team))
        if not block.is_kept:
            block.computed.clear()
        return answers

    def settled(totals: list[Any], is_last: bool) -> list[Any]:
        return [
            None if total is None else question.settle(total, is_last, team)
            for question, total in zip(questions, totals, strict=True)
        ]

    totals: list[Any] = [None] * len(questions)
    for wave in batched(blocks, _BLOCKS_PER_THREAD * team.n_threads, strict=False):
        team.raise_if_stopped()
        for answers in team.map(ask, wave):
            totals = settled(add_answers(totals, answers), is_last=False)
    return settled(totals, is_last=True)


def ask_chunk(
    questions: Sequence[Question],
    X: Any,
    labels: Indices,
    numbers: Indices,
    costs: Floats,
    team: Team,
) -> list[Any]:
    """Return the answers of some rows, in any order of classes, to several machines."""
    by_rows: dict[tuple[FeatureMap, bytes], list[int]] = {}
    for place, question in enumerate(questions):
        key = question.machine.feature_map, (question.machine.sides >= 0).tobytes()
        by_rows.setdefault(key, []).append(place)
    (costly,) = costs.nonzero()
    n_classes = len(questions[0].machine.sides)
    ends = np.bincount(labels[costly], minlength=n_classes).cumsum()
    keys = labels[costly].astype(np.min_scalar_type(n_classes))  # which sort in linear time
    members = np.split(costly[keys.argsort(kind="stable")], ends[:-1])

    totals: dict[int, Any] = {}
    for (feature_map, _), places in by_rows.items():
        alike = [questions[place] for place in places]
        rows = np.concatenate([members[c] for c in np.flatnonzero(alike[0].machine.sides >= 0)])
        parts = split_into_blocks(len(rows), alike[0].machine)
        blocks = (
            RowBlock(feature_map, X, some, labels[some], numbers[some], costs[some])
            for some in map(rows.__getitem__, parts)
        )
        totals.update(zip(places, ask_blocks(alike, blocks, team), strict=True))
    return [totals[place] for place in range(len(questions))]


class HeldRows:
    """Some of a problem's own rows, under one map. Their values are kept while there is `room`."""

    def __init__(self, problem: Any, places: Indices, room: int, team: Team) -> None:
        self._problem, self._places, self._room, self._team = problem, places, room, team
        self._rows = problem.rows[places]
        self._labels = problem.class_start.searchsorted(places, "right") - 1
        self._computed: dict[int, dict[bool, Any]] = {}
        self._value_bytes = 4

    def ask(self, questions: Sequence[Question], costs: Floats) -> list[Any]:
        """Return the answers for one of the problem's sets of costs."""
        machine, X = questions[0].machine, self._problem.X
        if not all(question.single for question in questions):
            self._value_bytes = 8

        def block(part: slice) -> RowBlock:
            places, rows, labels = self._places[part], self._rows[part], self._labels[part]
            computed = self._computed.setdefault(part.start, {})
            is_kept = part.stop * machine.row_size * self._value_bytes <= self._room
            return RowBlock(
                machine.feature_map, X, rows, labels, places, costs[places], computed, is_kept
            )

        parts = split_into_blocks(len(self._places), machine)
        return ask_blocks(questions, map(block, parts), self._team)
