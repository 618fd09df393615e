"""Kernel rows kept between a solver's rounds, within a budget of bytes."""

import numpy as np

cimport cython

from mlsvm._native.buffers cimport address_of
from mlsvm._native.memory cimport CACHE_LINE, aligned

cdef enum:
    # Rows used this recently are never evicted. When a round needs more rows than fit, keeping
    # some of them beats replacing each just before it is needed again.
    PROTECTED_ROUNDS = 3
    FIRST_SLAB = 1 << 22  # from this size NumPy asks for huge pages, which are quicker to touch


@cython.final
cdef class RowCache:
    """Rows of equal length, by source. Memory is taken as needed, and reused after `reset`.

    One thread changes it; while it does not, any may `peek`.

    A cheap kernel is quicker to compute again than to store in fresh memory. So beyond its first
    slab, the cache takes a row only once the misses on it have cost as much as storing it would.
    Each miss is `worth_of_miss` of that.
    """

    def __init__(self, budget, worth_of_miss):
        self.budget = budget
        self.worth_of_miss = worth_of_miss
        self.owners = []

    cdef int reset(self, Py_ssize_t n_sources, Py_ssize_t row_bytes) except -1 nogil:
        """Forget all rows."""
        self.row_bytes = row_bytes
        self.slot_of_source.assign(n_sources, -1)
        self.worth.assign(n_sources, 0)
        self.slots.clear()
        self.n_slabs_used = self.hand = 0
        self.free_start = self.free_end = NULL
        return 0

    cdef void begin_round(self) noexcept nogil:
        self.now += 1
        self.n_inspected = 0

    cdef char* peek(self, Py_ssize_t source) noexcept nogil:
        """Return a source's row, or NULL."""
        cdef Py_ssize_t slot = self.slot_of_source[source]
        return self.slots[slot].row if slot >= 0 else NULL

    cdef char* use(self, Py_ssize_t source) noexcept nogil:
        """Return a source's row, or NULL, and protect it from eviction."""
        if self.slot_of_source[source] >= 0:
            self.slots[self.slot_of_source[source]].last_used = self.now
        return self.peek(source)

    cdef char* admit(self, Py_ssize_t source) except? NULL nogil:
        """Return room for a new row, which the caller must fill, or NULL if there is none."""
        self.worth[source] += self.worth_of_miss
        cdef char* row = self._unused_room(self.worth[source] >= 1)
        cdef CacheSlot* slot
        if row != NULL:
            self.slots.push_back(CacheSlot(row, source, self.now))
            self.slot_of_source[source] = self.slots.size() - 1
            return row
        while self.n_inspected < self.slots.size():
            self.n_inspected += 1
            self.hand = (self.hand + 1) % self.slots.size()
            slot = &self.slots[self.hand]
            if self.now - slot.last_used >= PROTECTED_ROUNDS:
                self.slot_of_source[slot.source] = -1
                self.slot_of_source[source] = self.hand
                slot.source, slot.last_used = source, self.now
                return slot.row
        return NULL

    cdef char* _unused_room(self, bint may_grow) except? NULL nogil:
        cdef Py_ssize_t n_bytes, whole_matrix = self.row_bytes * self.slot_of_source.size()
        if not may_grow and <Py_ssize_t>(self.slots.size() + 1) * self.row_bytes > FIRST_SLAB:
            return NULL
        while self.free_end - self.free_start < self.row_bytes:
            if self.n_slabs_used == self.slab_starts.size():
                n_bytes = max(self.n_bytes, <Py_ssize_t>FIRST_SLAB, self.row_bytes)
                n_bytes = min(n_bytes, whole_matrix, self.budget - self.n_bytes)
                if n_bytes < self.row_bytes:
                    return NULL
                with gil:
                    self._add_slab(n_bytes)
            self.free_start = self.slab_starts[self.n_slabs_used]
            self.free_end = self.slab_ends[self.n_slabs_used]
            self.n_slabs_used += 1
        self.free_start += self.row_bytes
        return self.free_start - self.row_bytes

    cdef int _add_slab(self, Py_ssize_t n_bytes) except -1:
        slab = np.empty(n_bytes + CACHE_LINE, np.uint8)
        self.owners.append(slab)
        self.slab_starts.push_back(aligned(<char*>address_of(slab)))
        self.slab_ends.push_back(self.slab_starts.back() + n_bytes)
        self.n_bytes += n_bytes
        return 0
