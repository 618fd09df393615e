"""The kernel matrix as a solver sees it: a working set's part of it, and products with it.

It is never formed. A product walks the targets in tiles, one for each task, and within a tile the
needed rows in chunks. Rows missing from the cache are computed a chunk at a time, as one matrix
product, and each chunk serves all outputs while it is still in the processor's cache.
"""

from libc.string cimport memcpy
from libcpp.algorithm cimport sort

from mlsvm._kernels.block cimport Block, count_from, everything, locate, mirror, part, value_size
from mlsvm._kernels.sum_loops cimport add_terms, gather
from mlsvm._native.costs cimport PICK_VALUE, READ_VALUE, STORE_BYTE
from mlsvm._native.memory cimport count_pieces, padded, scratch

cdef enum:
    # Rows in a chunk, as powers of two: enough to repay a block's set-up, or to stay near the core.
    TALL_CHUNK_BITS = 8
    SHORT_CHUNK_BITS = 6
    VALUES_PER_LINE = 16  # picking one of them reads them all


cdef class KernelMatrix:
    """Some sources and targets of a `Gram`, renumbered from zero, with a cache of rows.

    One thread owns it. Only `submatrix` may be called by several at once.

    Attributes
    ----------
    time_spent : float
        An estimate, in nanoseconds, for all products so far. Unlike a clock, it is repeatable.
    """

    def __init__(self, Gram gram, cache_bytes):
        self.gram = gram
        storing_cost = STORE_BYTE * value_size(gram.single)
        self.cache = RowCache(cache_bytes, max(gram.cost - READ_VALUE, 0) / storing_cost)
        self.member_memory.resize(gram.team.n_threads)

    cdef int select(self, Selection sources, Selection targets, int thread) except -1 nogil:
        """Choose the rows and the columns, and empty the cache."""
        self.sources.assign(sources.indices, sources.indices + sources.count)
        self.targets.assign(targets.indices, targets.indices + targets.count)
        self.gram.as_targets(
            everything(self.targets), &self.target_memory, &self.ready_targets, thread
        )
        self.place_of_source.assign(sources.count, -1)
        return self.cache.reset(sources.count, padded(targets.count) * value_size(self.gram.single))

    cdef int submatrix(
        self, Py_ssize_t* members, Py_ssize_t n_members, Strided out, int thread
    ) except -1 nogil:
        """Reorder `members`, then write their Gram matrix. Sources and targets must be the same."""
        cdef bint single = self.gram.single
        cdef Py_ssize_t i, n_cached = 0
        if n_members == 0:
            return 0
        cdef double n_skipped = <double>self.targets.size() / n_members
        n_skipped = min(n_skipped, <double>VALUES_PER_LINE)
        sort(members, members + n_members)
        if n_skipped == 1 or PICK_VALUE + READ_VALUE * n_skipped < self.gram.cost:
            n_cached = self._copy_cached(members, n_members, out)

        cdef vector[Py_ssize_t] others
        others.resize(n_members - n_cached)
        for i in range(n_cached, n_members):
            others[i - n_cached] = self.sources[members[i]]
        cdef Block corner
        corner.sources = everything(others)
        corner.out = Strided(locate(out, n_cached, n_cached, single), out.stride)
        self.gram.as_targets(corner.sources, &self.member_memory[thread], &corner.targets, thread)
        return self.gram.fill(corner, thread)

    cdef const char* cached_row(self, Py_ssize_t source, Py_ssize_t target) noexcept nogil:
        """Return a row to index by target, valid in the piece that holds `target`; or NULL."""
        return self.cache.peek(source)

    cdef Py_ssize_t end_of_piece(self, Py_ssize_t target) noexcept nogil:
        """Return where the piece that holds `target` ends. Here a row is all one piece."""
        return self.targets.size()

    cdef Py_ssize_t _copy_cached(
        self, Py_ssize_t* members, Py_ssize_t n_members, Strided out
    ) noexcept nogil:
        """Move cached members to the front, write their rows and columns, and count them.

        The members come sorted, and lie in at most two pieces.
        """
        cdef bint single = self.gram.single
        cdef Py_ssize_t lowest = members[0], highest = members[n_members - 1]
        cdef Py_ssize_t i, start = 0, end, n_cached = 0, split = self.end_of_piece(lowest)
        for i in range(n_members):
            if (
                self.cached_row(members[i], lowest) != NULL
                and self.cached_row(members[i], highest) != NULL
            ):
                members[i], members[n_cached] = members[n_cached], members[i]
                n_cached += 1
        sort(members + n_cached, members + n_members)
        while start < n_members:
            end = start + 1
            while end < n_members and (members[end] < split) == (members[start] < split):
                end += 1
            for i in range(n_cached):
                gather(self.cached_row(members[i], members[start]), members + start, end - start,
                       locate(out, i, start, single), single)
            start = end
        mirror(out, 0, n_cached, n_members, single)
        return n_cached

    cdef int add_product(self, vector[Term]& terms, Outputs outputs, int thread) except -1 nogil:
        """Add each term's multiple of a row to its output. Terms come grouped by output."""
        cdef Term term
        self.needed.clear()
        for term in terms:
            if self.place_of_source[term.source] < 0:
                self.place_of_source[term.source] = 0
                self.needed.push_back(term.source)
        self.outputs = outputs
        return self._run(terms, thread)

    cdef int preload(self, int thread) except -1 nogil:
        """Cache every row, for a problem so small that all will be needed."""
        cdef vector[Term] no_terms
        count_from(0, self.sources.size(), self.needed)
        return self._run(no_terms, thread)

    cdef int _run(self, vector[Term]& terms, int thread) except -1 nogil:
        cdef Py_ssize_t source, n_targets = self.targets.size()
        if self.needed.empty() or n_targets == 0:
            return 0
        self._find_rows()
        self._sort_into_chunks(terms)
        for source in self.needed:
            self.place_of_source[source] = -1
        self.time_spent += n_targets * (
            self.missing.size() * self.gram.cost + terms.size() * READ_VALUE
        )
        self.n_at_once = min(self.chunk_size, <Py_ssize_t>self.missing.size())
        self.tile_width = self.gram.tile_width(self.n_at_once, n_targets)
        return self.gram.team.for_each(
            add_tile, <void*>self, count_pieces(n_targets, self.tile_width), thread
        )

    cdef int _find_rows(self) except -1 nogil:
        """Give each needed source a place, the missing ones first, and find room for those."""
        cdef Py_ssize_t source, place, n_missing = 0
        self.cache.begin_round()
        for place in range(<Py_ssize_t>self.needed.size()):
            source = self.needed[place]
            if self.cache.use(source) == NULL:
                self.needed[place], self.needed[n_missing] = self.needed[n_missing], source
                n_missing += 1
        self.missing.resize(n_missing)
        self.stored_rows.resize(self.needed.size())
        for place in range(<Py_ssize_t>self.needed.size()):
            source = self.needed[place]
            self.place_of_source[source] = place
            if place < n_missing:
                self.missing[place] = self.sources[source]
                self.stored_rows[place] = self.cache.admit(source)
            else:
                self.stored_rows[place] = self.cache.peek(source)
        return 0

    cdef int _sort_into_chunks(self, vector[Term]& terms) except -1 nogil:
        """Group the terms by chunk, in their order, with sources numbered within the chunk."""
        cdef Py_ssize_t shift = TALL_CHUNK_BITS if self.gram.likes_tall_blocks else SHORT_CHUNK_BITS
        cdef Py_ssize_t chunk, place
        cdef Term term
        self.chunk_size = 1 << shift
        cdef Py_ssize_t n_chunks = count_pieces(self.needed.size(), self.chunk_size)
        self.chunk_start.assign(n_chunks + 2, 0)
        for term in terms:
            self.chunk_start[(self.place_of_source[term.source] >> shift) + 2] += 1
        for chunk in range(n_chunks):
            self.chunk_start[chunk + 2] += self.chunk_start[chunk + 1]
        self.chunk_terms.resize(terms.size())
        for term in terms:
            place = self.place_of_source[term.source]
            chunk = place >> shift
            term.source = place - (chunk << shift)
            self.chunk_terms[self.chunk_start[chunk + 1]] = term
            self.chunk_start[chunk + 1] += 1
        return 0

    cdef int _add_tile(self, Py_ssize_t tile, int thread) except -1 nogil:
        cdef bint single = self.gram.single
        cdef Py_ssize_t left = tile * self.tile_width, offset = left * value_size(single)
        cdef Py_ssize_t chunk, first, i
        cdef const char* rows[1 << TALL_CHUNK_BITS]
        cdef char* stored
        cdef Block block
        block.targets = self.gram.some_of(self.ready_targets, left, self.tile_width)
        cdef Py_ssize_t width = block.targets.rows.count
        block.out.stride = self.tile_width
        block.out.data = scratch(
            self.gram.workspaces[thread].values,
            self.n_at_once * self.tile_width * value_size(single),
        )
        cdef Outputs outputs = Outputs(self.outputs.data + left, self.outputs.stride)

        for chunk in range(count_pieces(self.needed.size(), self.chunk_size)):
            first = chunk * self.chunk_size
            block.sources = part(everything(self.missing), first, self.chunk_size)
            if block.sources.count > 0:
                self.gram.team.check(thread)
                self.gram.compute(block, thread)
            for i in range(min(self.chunk_size, <Py_ssize_t>self.needed.size() - first)):
                stored = self.stored_rows[first + i]
                if i >= block.sources.count:
                    rows[i] = stored + offset
                    continue
                rows[i] = locate(block.out, i, 0, single)
                if stored != NULL:
                    memcpy(stored + offset, rows[i], width * value_size(single))
            add_terms(self.chunk_terms.data() + self.chunk_start[chunk],
                      self.chunk_start[chunk + 1] - self.chunk_start[chunk], rows, outputs,
                      width, single)
        return 0


cdef int add_tile(void* matrix, Py_ssize_t tile, int thread) except -1 nogil:
    return (<KernelMatrix>matrix)._add_tile(tile, thread)
