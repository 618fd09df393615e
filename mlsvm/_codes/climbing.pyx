"""Improve a code by hill climbing.

    minimise  sum over pairs of rows of exp(-distance)
              + a small multiple of the sum over pairs of columns of overlap^4

where an overlap is the product of two columns. A move swaps two entries of a column, so the sizes
of its sides stay as they are. No move brings two rows to distance 0, or makes two columns the same
up to sign.
"""

import numpy as np

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport INFINITY, exp
from libc.stdint cimport uint64_t

from mlsvm._native.random cimport random_below
from mlsvm._native.vector cimport vector

cdef enum:
    TRIALS_PER_ENTRY = 20  # by then few swaps still help
    MOST_WORK = 100_000_000  # rows and columns visited over all trials
    TRIALS_PER_ROUND = 64  # between looks for Ctrl-C

cdef double COLUMN_SHARE = 0.25  # what a relative gain in the columns' sum is worth in the rows'


def climb(code, distances, overlaps, uint64_t seed):
    """Return an improved copy of `code`. Its int16 `distances` and `overlaps` are overwritten."""
    cdef Climber climber = Climber(code, distances, overlaps, seed)
    cdef Py_ssize_t trial
    for trial in range(min(TRIALS_PER_ENTRY * code.size, MOST_WORK // sum(code.shape))):
        if trial % TRIALS_PER_ROUND == 0:
            PyErr_CheckSignals()
        climber.try_swap()
    return np.array(climber.columns.T, order="C")


cdef inline double fourth_power(double x) noexcept:
    return (x * x) * (x * x)


@cython.final
cdef class Climber:
    cdef signed char[:, ::1] columns
    cdef short[:, ::1] distances, overlaps
    cdef Py_ssize_t n_rows, n_columns
    cdef vector[double] crowding  # by distance
    cdef double row_energy, column_energy
    cdef uint64_t state

    def __init__(self, code, distances, overlaps, uint64_t seed):
        self.columns = np.array(code.T, order="C")
        self.distances, self.overlaps = distances, overlaps
        self.n_rows, self.n_columns = code.shape
        self.state = seed
        cdef Py_ssize_t a, b, least = self.n_columns
        for a in range(self.n_rows):
            for b in range(a):
                least = min(least, self.distances[a, b])
        for a in range(self.n_columns + 1):
            self.crowding.push_back(exp(min(least - a, 100)))
        for a in range(self.n_rows):
            for b in range(a):
                self.row_energy += self.crowding[self.distances[a, b]]
        self.column_energy = 1
        for a in range(self.n_columns):
            for b in range(a):
                self.column_energy += fourth_power(self.overlaps[a, b])

    cdef void try_swap(self) noexcept:
        cdef Py_ssize_t a = random_below(&self.state, self.n_rows)
        cdef Py_ssize_t b = random_below(&self.state, self.n_rows)
        cdef Py_ssize_t column = random_below(&self.state, self.n_columns)
        if self.columns[column, a] == self.columns[column, b]:
            return
        cdef double row_change = self.row_change(column, a, b) + self.row_change(column, b, a)
        cdef double column_change = self.column_change(column, a, b)
        if row_change / self.row_energy + COLUMN_SHARE * column_change / self.column_energy <= 0:
            self.row_energy += row_change
            self.column_energy += column_change
            self.swap(column, a, b)

    cdef inline int distance_change(
        self, Py_ssize_t column, Py_ssize_t a, Py_ssize_t b, Py_ssize_t other
    ) noexcept:
        """Return how much farther row `a` is from `other` once it has the entry of row `b`."""
        cdef signed char* entries = &self.columns[column, 0]
        if other == a or other == b:
            return 0
        return (entries[b] * entries[other] < 0) - (entries[a] * entries[other] < 0)

    cdef inline int overlap_change(
        self, Py_ssize_t column, Py_ssize_t a, Py_ssize_t b, Py_ssize_t other
    ) noexcept:
        if other == column:
            return 0
        return (
            (self.columns[column, b] - self.columns[column, a])
            * (self.columns[other, a] - self.columns[other, b])
        )

    cdef double row_change(self, Py_ssize_t column, Py_ssize_t a, Py_ssize_t b) noexcept:
        cdef double change = 0
        cdef Py_ssize_t other
        cdef int before, after
        for other in range(self.n_rows):
            before = self.distances[a, other]
            after = before + self.distance_change(column, a, b, other)
            if after == 0 and before > 0:
                return INFINITY
            change += self.crowding[after] - self.crowding[before]
        return change

    cdef double column_change(self, Py_ssize_t column, Py_ssize_t a, Py_ssize_t b) noexcept:
        cdef double change = 0
        cdef Py_ssize_t other
        cdef int before, after, size = self.overlaps[column, column]
        for other in range(self.n_columns):
            before = self.overlaps[column, other]
            after = before + self.overlap_change(column, a, b, other)
            if abs(after) == size and other != column and self.overlaps[other, other] == size:
                return INFINITY
            change += fourth_power(after) - fourth_power(before)
        return change

    cdef void swap(self, Py_ssize_t column, Py_ssize_t a, Py_ssize_t b) noexcept:
        cdef Py_ssize_t other
        for other in range(self.n_rows):
            self.distances[a, other] += self.distance_change(column, a, b, other)
            self.distances[b, other] += self.distance_change(column, b, a, other)
            self.distances[other, a] = self.distances[a, other]
            self.distances[other, b] = self.distances[b, other]
        for other in range(self.n_columns):
            self.overlaps[column, other] += self.overlap_change(column, a, b, other)
            self.overlaps[other, column] = self.overlaps[column, other]
        cdef signed char* entries = &self.columns[column, 0]
        entries[a], entries[b] = entries[b], entries[a]
