"""The designs of output codes, checked against their definitions."""

from itertools import combinations, product

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from mlsvm._codes.bch import bch_lengths
from mlsvm._codes.designs import closest_rows, design_code


def design(name, n_classes, n_machines=None, seed=0):
    return design_code(name, n_classes, n_machines, seed).matrix()


def least_distance(code):
    opposite = (code > 0).astype(np.float32) @ (code < 0).T.astype(np.float32)
    return (opposite + opposite.T)[np.triu_indices(len(code), 1)].min()


def splits(code):
    """Return the columns, each in one form for itself and its negation."""
    return {max(tuple(column), tuple(-column)) for column in code.T}


def assert_sound(code, n_classes):
    assert code.dtype == np.int8
    assert len(code) == n_classes
    assert np.isin(code, [-1, 0, 1]).all()
    assert least_distance(code) > 0
    assert (code == 1).any(axis=0).all()
    assert (code == -1).any(axis=0).all()
    assert len(splits(code)) == code.shape[1]


@pytest.mark.parametrize("name", ["auto", "bch", "dense", "sparse", "ordinal", "ovr"])
def test_default_codes_are_sound(name):
    for n_classes in [*range(3, 19), 26, 32, 33, 65]:
        assert_sound(design(name, n_classes), n_classes)


@pytest.mark.parametrize("name", ["dense", "sparse"])
def test_searched_codes_are_sound_for_many_classes(name):
    assert_sound(design(name, 1000), 1000)


@pytest.mark.parametrize(("name", "symbols"), [("exhaustive", (-1, 1)), ("ternary", (-1, 0, 1))])
@pytest.mark.parametrize("n_classes", [2, 3, 4, 7])
def test_complete_codes_have_every_split(name, symbols, n_classes):
    columns = [c for c in product(symbols, repeat=n_classes) if 1 in c and -1 in c]
    code = design(name, n_classes)
    assert_sound(code, n_classes)
    assert splits(code) == splits(np.array(columns).T)


def test_ordinal_code_cuts_the_classes_in_order():
    assert_array_equal(design("ordinal", 4), [[-1, -1, -1], [1, -1, -1], [1, 1, -1], [1, 1, 1]])


@pytest.mark.parametrize("name", ["auto", "bch"])
def test_rows_differ_in_two_fifths_of_the_columns(name):
    for n_classes in [*range(2, 70), 127, 128, 129, 256, 257, 513, 1024, 1025, 2049]:
        code = design(name, n_classes, seed=n_classes)
        assert_sound(code, n_classes)
        assert least_distance(code) >= 0.4 * code.shape[1]


def test_searched_auto_code_keeps_that_distance_for_any_seed():
    for n_classes, seed in product(range(8, 17), range(10)):
        code = design("auto", n_classes, seed=seed)
        assert least_distance(code) >= 0.4 * code.shape[1]


@pytest.mark.parametrize(
    ("n_classes", "length", "distance"),
    [(32, 15, 7), (128, 15, 5), (64, 31, 15), (2048, 31, 11), (128, 63, 31), (1024, 63, 27)],
)
def test_bch_codes_have_their_tabulated_distance(n_classes, length, distance):
    assert least_distance(design("bch", n_classes, length)) == distance


@pytest.mark.parametrize("n_classes", [3, 5, 9, 17, 40, 129])
def test_every_allowed_bch_length_is_sound(n_classes):
    shortest, _, longest = bch_lengths(n_classes)
    for length in range(shortest, min(longest, 70) + 1):
        code = design("bch", n_classes, length)
        assert code.shape[1] == length
        assert_sound(code, n_classes)


@pytest.mark.parametrize(
    ("name", "n_classes", "lengths"),
    [
        ("dense", 4, range(2, 8)),
        ("dense", 6, range(3, 32)),
        ("dense", 8, [3, 4, 126, 127]),
        ("dense", 64, [6, 7, 9]),
        ("auto", 5, [3, 9, 15]),
        ("sparse", 3, range(2, 7)),
        ("sparse", 4, range(2, 26)),
        ("sparse", 7, [3, 5, 300, 966]),
        ("sparse", 33, [6, 10, 20]),
    ],
)
def test_searched_codes_are_sound_at_any_length(name, n_classes, lengths):
    for length in lengths:
        code = design(name, n_classes, length, seed=length)
        assert code.shape[1] == length
        assert_sound(code, n_classes)


@pytest.mark.parametrize(
    ("name", "n_classes", "length"),
    [("dense", 3, 3), ("dense", 5, 15), ("dense", 26, 48), ("sparse", 3, 6), ("sparse", 26, 71)],
)
def test_default_lengths_are_capped_at_the_columns_that_exist(name, n_classes, length):
    assert design(name, n_classes).shape[1] == length


@pytest.mark.parametrize(("name", "urn"), [("dense", [-1, 1]), ("sparse", [-1, 0, 0, 1])])
@pytest.mark.parametrize("n_classes", [12, 26, 50])
def test_search_beats_the_best_of_many_draws(name, urn, n_classes):
    def worst_overlap(code):
        return np.abs(np.triu(code.T.astype(int) @ code, 1)).max()

    code = design(name, n_classes)
    draws = np.random.default_rng(0).choice(urn, (200, *code.shape))
    assert least_distance(code) > max(map(least_distance, draws))
    assert worst_overlap(code) < np.median(list(map(worst_overlap, draws)))
    assert np.mean(code == 0) == pytest.approx(np.mean(draws == 0), abs=0.05)


def test_seed_decides_a_searched_code():
    assert_array_equal(design("dense", 12, seed=1), design("dense", 12, seed=1))
    assert not np.array_equal(design("dense", 12, seed=1), design("dense", 12, seed=2))


@pytest.mark.parametrize(
    ("name", "n_classes", "length", "allowed"),
    [
        ("dense", 5, 2, "from 3 to 15"),
        ("auto", 5, 16, "from 3 to 15"),
        ("sparse", 3, 7, "from 2 to 6"),
        ("dense", 5, -1, "from 3 to 15"),
        ("bch", 26, 63, "from 15 to 31"),
        ("exhaustive", 4, 6, "None or 7"),
        ("ovo", 4, 5, "None or 6"),
    ],
)
def test_impossible_length_is_refused_with_the_range(name, n_classes, length, allowed):
    with pytest.raises(ValueError, match=f"n_machines must be .*{allowed}"):
        design(name, n_classes, length)


@pytest.mark.parametrize(
    ("name", "n_classes"), [("exhaustive", 17), ("ternary", 11), ("ternary", 20_000)]
)
def test_overlong_complete_code_is_refused(name, n_classes):
    with pytest.raises(ValueError, match="too long to train"):
        design(name, n_classes)


def test_closest_rows_counts_only_opposite_signs():
    code = np.random.default_rng(0).integers(-1, 2, (9, 20), dtype=np.int8)
    pairs = [(np.sum(code[a] * code[b] < 0), a, b) for a, b in combinations(range(9), 2)]
    assert closest_rows(code) == min(pairs)


def test_closest_rows_looks_beyond_the_first_band():
    code = design("bch", 3000)
    code[2900] = code[2500]
    assert closest_rows(code) == (0, 2500, 2900)
