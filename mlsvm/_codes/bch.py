"""Binary BCH codes of low rate, whose words are about half their length apart.

With alpha a generator of the field of 2**m elements, the code of length 2**m - 1 is spanned by the
bits of alpha**t, a word of ones, and the bits of alpha**(j * t), where j = 2**(m // 2) + 1 and t
counts the columns. Words are taken in that order, so that few classes get the farthest apart.
"""

import numpy as np

from mlsvm._typing import Indices, Signs


def bch_lengths(n_classes: int) -> tuple[int, int, int]:
    """Return the least, the default and the greatest length."""
    n_bits = (n_classes - 1).bit_length()  # a longer field would repeat columns
    shortest = next(m for m in range(4, 16) if _dimension(m) >= n_bits)
    # 27 of 63 columns separate 2**10 words, and 55 of 127 separate 2**15.
    default = 6 if n_bits <= _dimension(6) else 7
    return 2 ** min(shortest, n_bits) - 1, 2 ** min(default, n_bits) - 1, 2**n_bits - 1


def bch_code(n_classes: int, n_machines: int) -> Signs:
    """Return words of the shortest code that is long enough, cut to `n_machines` columns."""
    m = n_machines.bit_length()
    powers = _powers_of_generator(m)
    columns, bits = np.arange(n_machines), np.arange(m)[:, None]
    decimated = powers[columns * (2 ** (m // 2) + 1) % len(powers)]
    generators = np.vstack([powers[columns] >> bits, np.ones_like(columns), decimated >> bits]) & 1
    words = np.ones((1, n_machines), np.int8)
    for generator in (1 - 2 * generators).astype(np.int8):
        if len(words) < n_classes and not (words == generator).all(axis=1).any():
            words = np.vstack([words, words * generator])
    return words[:n_classes]


def _dimension(m: int) -> int:
    """Return the base-2 logarithm of the number of words of length 2**m - 1."""
    return m + 1 + (m if m % 2 else m // 2)


def _powers_of_generator(m: int) -> Indices:
    """Return all non-zero elements, as the powers of x modulo the first primitive polynomial."""
    polynomial, powers = 2**m - 1, [1]
    while len(powers) < 2**m - 1:
        polynomial, powers = polynomial + 2, [1]
        while (power := min(2 * powers[-1], 2 * powers[-1] ^ polynomial)) != 1:
            powers.append(power)
    return np.array(powers)
