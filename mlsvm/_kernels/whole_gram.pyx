"""The whole Gram matrix, computed up front.

With few rows and many features, nearly every row becomes a support vector. Then computing one
triangle in large blocks takes a fraction of the time of computing rows as they are needed.
"""

import numpy as np

cimport cython
from libc.string cimport memcpy

from mlsvm._kernels.block cimport (
    Block, Selection, TargetMemory, Targets, count_from, everything, is_consecutive, locate, mirror,
    part, value_size,
)
from mlsvm._kernels.gram cimport Gram
from mlsvm._kernels.sum_loops cimport gather
from mlsvm._native.blas cimport Strided
from mlsvm._native.buffers cimport address_of
from mlsvm._native.costs cimport COSTLY_KERNEL, READ_VALUE
from mlsvm._native.vector cimport vector

cdef enum:
    BAND = 128  # rows computed at once, from the diagonal rightwards
    ROWS_PER_NANOSECOND = 130  # of a float32 value's cost; about one for each dense feature

cdef double MOST_SHARE_OF_TIME = 0.25  # under a limit, since no model exists until it is stored


def store_if_worthwhile(Gram gram, n_classes, cache_bytes):
    """Return a square Gram's values, stored, if that is likely to pay. Else return the Gram."""
    n_rows = gram.n_sources
    fits = n_rows * n_rows * value_size(gram.single) <= cache_bytes / 2
    # The more classes there are, the more of the rows lie near some boundary.
    most_rows = ROWS_PER_NANOSECOND * gram.cost * 4 / value_size(gram.single) * n_classes**0.5
    pays = gram.cost > COSTLY_KERNEL and n_rows <= most_rows
    seconds = 1e-9 * gram.cost * n_rows * n_rows / 2
    has_time = seconds < MOST_SHARE_OF_TIME * gram.team.time_left()
    return WholeGram(gram) if fits and pays and has_time else gram


@cython.final
cdef class WholeGram(Gram):
    cdef Gram original
    cdef object owner
    cdef Strided values
    cdef Targets all_rows

    def __init__(self, Gram original):
        n_rows = original.n_sources
        super().__init__(original.team, n_rows, n_rows, original.single, READ_VALUE)
        self.original = original
        self.owner = np.empty((n_rows, n_rows), np.float32 if self.single else np.float64)
        self.values = Strided(<char*>address_of(self.owner), n_rows)
        cdef vector[Py_ssize_t] rows
        cdef TargetMemory memory
        cdef int thread = self.team.current_thread()
        with nogil:
            count_from(0, self.n_sources, rows)
            original.as_targets(everything(rows), &memory, &self.all_rows, thread)
            self.team.for_ranges(fill_band, <void*>self, self.n_sources, BAND, thread)

    cdef int _fill_band(self, Py_ssize_t first, int thread) except -1 nogil:
        cdef Block band
        band.sources = part(self.all_rows.rows, first, BAND)
        band.targets = self.original.some_of(self.all_rows, first, self.n_targets)
        band.out = Strided(locate(self.values, first, first, self.single), self.values.stride)
        self.original.fill(band, thread)
        mirror(self.values, first, first + band.sources.count, self.n_sources, self.single)
        return 0

    cdef int compute(self, Block block, int thread) except -1 nogil:
        cdef Selection targets = block.targets.rows
        cdef bint is_range = is_consecutive(targets)
        cdef Py_ssize_t s, item = value_size(self.single)
        cdef char* row
        cdef char* out
        for s in range(block.sources.count):
            row = locate(self.values, block.sources.indices[s], 0, self.single)
            out = locate(block.out, s, 0, self.single)
            if is_range:
                memcpy(out, row + targets.indices[0] * item, targets.count * item)
            else:
                gather(row, targets.indices, targets.count, out, self.single)
        return 0

    cdef double rounding_error(self, Py_ssize_t source) noexcept nogil:
        return self.original.rounding_error(source)


cdef int fill_band(void* gram, Py_ssize_t first, Py_ssize_t _stop, int thread) except -1 nogil:
    return (<WholeGram>gram)._fill_band(first, thread)
