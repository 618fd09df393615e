"""Output codes: the named designs, and the checks on a user's own.

A code has a row for each class and a column for each machine. The distance of two rows is the
number of columns in which their signs are opposite.
"""

import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mlsvm._codes.bch import bch_code, bch_lengths
from mlsvm._codes.climbing import climb
from mlsvm._codes.code import Code
from mlsvm._typing import Signs

MOST_PAIRED_CLASSES = 5_000  # 12.5 million machines

_LONGEST_COMPLETE = 2**15  # 16 classes for the exhaustive code, and 10 for the ternary
_LONGEST_SEARCHED = 2**12  # the search holds the overlap of every two columns
_MOST_EXHAUSTIVE_CLASSES = 7  # 63 machines, as Dietterich and Bakiri advise
_MOST_SEARCHED_CLASSES = 16  # up to here, a BCH code has only 15 distinct columns
_CANDIDATES_PER_COLUMN = 8  # enough to choose only evenly split ones
_PRODUCTS_PER_BLOCK = 2**30  # Ctrl-C has to wait for a block
_LEAST_PRODUCTS = 256  # counted for each distance, so that a short code's block stays small

_BINARY, _TERNARY = (1, -1), (0, 1, -1)


class _Recipe(NamedTuple):
    """The lengths that a design allows for some number of classes, and how to build it."""

    shortest: int
    default: int
    longest: int
    build: Callable[[int, int], Signs | Code]  # from the length and a seed


def design_code(name: str, n_classes: int, n_machines: int | None, seed: int) -> Code:
    """Return the named code."""
    if name == "auto":
        name = _choose_design(n_classes, n_machines)
    design = _DESIGNS[name](n_classes)
    length = design.default if n_machines is None else int(n_machines)
    _check_length(length, design.shortest, design.longest, f"{n_classes} classes and this code")
    code = design.build(length, seed)
    return code if isinstance(code, Code) else Code.of_matrix(code)


def _check_length(n_machines: int, shortest: int, longest: int, subject: str) -> None:
    if not shortest <= n_machines <= longest:
        allowed = f"from {shortest} to {longest}" if shortest < longest else shortest
        raise ValueError(f"For {subject}, n_machines must be None or {allowed}. Got {n_machines}.")


def _choose_design(n_classes: int, n_machines: int | None) -> str:
    """Follow Dietterich and Bakiri. A dense code is a choice among the exhaustive one's columns."""
    if n_machines is not None:
        return "dense"
    if n_classes <= _MOST_EXHAUSTIVE_CLASSES:
        return "exhaustive"
    return "dense" if n_classes <= _MOST_SEARCHED_CLASSES else "bch"


def one_vs_rest_code(n_classes: int) -> Signs:
    code = np.full((n_classes, n_classes), -1, np.int8)
    np.fill_diagonal(code, 1)
    return code


def _ordinal_code(n_classes: int) -> Signs:
    """Machine j is positive for the classes after the j-th."""
    return 2 * np.tri(n_classes, n_classes - 1, -1, np.int8) - np.int8(1)


def _fixed(length: int, build: Callable[[], Signs | Code]) -> _Recipe:
    return _Recipe(length, length, length, lambda length, seed: build())


def _pairs(n_classes: int) -> _Recipe:
    if n_classes > MOST_PAIRED_CLASSES:
        raise ValueError(
            f"y has {n_classes:,} classes, but the limit for code='ovo' is {MOST_PAIRED_CLASSES:,}."
        )
    return _fixed(math.comb(n_classes, 2), lambda: Code.of_pairs(n_classes))


def _complete(n_classes: int, symbols: tuple[int, ...]) -> _Recipe:
    length = _count_columns(n_classes, symbols)
    if length > _LONGEST_COMPLETE:
        count = f"{length:,}" if length < 10**12 else f"about 1e{math.log10(length):.0f}"
        raise ValueError(
            f"The complete code for {n_classes} classes is too long to train: it has {count} "
            f"columns, and the limit is {_LONGEST_COMPLETE:,}. Use code='auto' or 'sparse'."
        )
    return _fixed(length, lambda: _all_columns(n_classes, symbols))


def _searched(n_classes: int, symbols: tuple[int, ...], columns_per_bit: int) -> _Recipe:
    longest = min(_count_columns(n_classes, symbols), _LONGEST_SEARCHED)
    return _Recipe(
        (n_classes - 1).bit_length(),
        min(math.ceil(columns_per_bit * math.log2(n_classes)), longest),
        longest,
        lambda length, seed: _search(n_classes, symbols, length, np.random.default_rng(seed)),
    )


# The default lengths of the searched codes are those of Allwein, Schapire and Singer.
_DESIGNS: dict[str, Callable[[int], _Recipe]] = {
    "exhaustive": lambda k: _complete(k, _BINARY),
    "bch": lambda k: _Recipe(*bch_lengths(k), lambda length, seed: bch_code(k, length)),
    "dense": lambda k: _searched(k, _BINARY, columns_per_bit=10),
    "sparse": lambda k: _searched(k, _TERNARY, columns_per_bit=15),
    "ordinal": lambda k: _fixed(k - 1, lambda: _ordinal_code(k)),
    "ternary": lambda k: _complete(k, _TERNARY),
    "ovr": lambda k: _fixed(k if k > 2 else 1, lambda: one_vs_rest_code(k)),
    "ovo": _pairs,
}
CODE_NAMES = ("auto", *_DESIGNS)


def _count_columns(n_classes: int, symbols: tuple[int, ...]) -> int:
    """Count the columns that have both signs, taking a column and its negation as one."""
    n = len(symbols)
    return (n**n_classes - 2 * (n - 1) ** n_classes + (n - 2) ** n_classes) // 2


def _all_columns(n_classes: int, symbols: tuple[int, ...]) -> Signs:
    digits = np.indices((len(symbols),) * n_classes, np.int8).reshape(n_classes, -1)
    return _distinct_columns(np.array(symbols, np.int8)[digits])


def _distinct_columns(code: Signs) -> Signs:
    """Drop the columns that are one-sided, or equal an earlier one up to sign."""
    columns = code.T[_is_two_sided(code)]
    columns *= np.take_along_axis(columns, (columns != 0).argmax(axis=1)[:, None], axis=1)
    distinct = dict.fromkeys(map(bytes, columns))
    return np.frombuffer(b"".join(distinct), np.int8).reshape(-1, len(code)).T.copy()


def _is_two_sided(code: Signs) -> NDArray[np.bool_]:
    return (code.max(axis=0) > 0) & (code.min(axis=0) < 0)


def _search(
    n_classes: int, symbols: tuple[int, ...], length: int, rng: np.random.Generator
) -> Signs:
    """Climb from evenly split columns to a code whose rows, and columns, are far apart."""
    candidates = _candidate_columns(n_classes, symbols, _CANDIDATES_PER_COLUMN * length, rng)
    code = _climbed(candidates[:, :length], rng)
    if closest_rows(code)[0] > 0:
        return code
    # A very short code needs a start whose rows are already apart: the classes' binary numerals.
    bits = np.arange(n_classes)[:, None] >> np.arange((n_classes - 1).bit_length()) & 1
    numerals = (1 - 2 * bits).astype(np.int8)
    return _climbed(_distinct_columns(np.hstack([numerals, candidates]))[:, :length], rng)


def _candidate_columns(
    n_classes: int, symbols: tuple[int, ...], count: int, rng: np.random.Generator
) -> Signs:
    """Return distinct columns, best first: those with equal sides, and half zeros if allowed."""
    urn = np.array([1, -1, 0, 0] if 0 in symbols else [1, -1], np.int8)
    if _count_columns(n_classes, symbols) <= 2 * count:
        columns = rng.permutation(_all_columns(n_classes, symbols), axis=1)
    else:
        columns = np.empty((n_classes, 0), np.int8)
        while columns.shape[1] < count:
            drawn = urn[rng.integers(len(urn), size=(n_classes, count), dtype=np.int8)]
            columns = _distinct_columns(np.hstack([columns, drawn]))
    misfit = sum(((columns == side).sum(axis=0) - n_classes / len(urn)) ** 2 for side in (1, -1))
    return columns[:, np.argsort(misfit, kind="stable")]


def _climbed(code: Signs, rng: np.random.Generator) -> Signs:
    distances = np.empty((len(code), len(code)), np.int16)
    for rows, block in _distance_blocks(code):
        distances[rows] = block
    columns = code.T.astype(np.float32)
    overlaps = (columns @ columns.T).astype(np.int16)
    return climb(code, distances, overlaps, int(rng.integers(2**32)))


def _distance_blocks(code: Signs) -> Iterator[tuple[slice, NDArray[np.float32]]]:
    """Yield the matrix of distances between the rows, a band at a time."""
    signs = code.astype(np.float32)
    used = np.abs(signs)
    band_height = 1 + _PRODUCTS_PER_BLOCK // (len(code) * max(code.shape[1], _LEAST_PRODUCTS))
    for start in range(0, len(code), band_height):
        rows = slice(start, start + band_height)
        yield rows, (used[rows] @ used.T - signs[rows] @ signs.T) / 2


def closest_rows(code: Signs) -> tuple[int, int, int]:
    """Return the least distance between two rows, and the first two that are so close."""
    closest = []
    for rows, block in _distance_blocks(code):
        np.fill_diagonal(block[:, rows], np.inf)
        first, second = divmod(int(block.argmin()), len(code))
        closest.append((int(block[first, second]), rows.start + first, second))
    return min(closest)


def read_code(matrix: Any, classes: NDArray[Any], n_machines: int | None) -> Signs:
    """Return a copy of the user's code, or say what is wrong with it."""
    try:
        values = np.asarray(matrix, dtype=float)
    except (TypeError, ValueError) as error:
        raise ValueError("code must be a matrix of the numbers -1, 0 and +1.") from error
    if values.ndim != 2 or len(values) != len(classes) or values.size == 0:
        raise ValueError(
            f"code has shape {values.shape}, but needs a row for each of the {len(classes)} "
            "classes and a column for each machine."
        )
    if len(others := values[~np.isin(values, _TERNARY)]):
        raise ValueError(f"code may hold only -1, 0 and +1. Got {others[0]:g}.")
    code = np.ascontiguousarray(values, np.int8)
    if n_machines is not None:
        _check_length(n_machines, code.shape[1], code.shape[1], f"a code of shape {code.shape}")
    if not (is_two_sided := _is_two_sided(code)).all():
        raise ValueError(
            f"Column {is_two_sided.argmin()} of code is one-sided: a machine needs a class at +1 "
            "and a class at -1."
        )
    distance, *rows = closest_rows(code)
    if distance == 0:
        raise ValueError(
            f"Rows {rows[0]} and {rows[1]} of code are at distance 0: no column gives them "
            f"opposite signs, so nothing tells the classes {classes[rows].tolist()} apart."
        )
    return code
