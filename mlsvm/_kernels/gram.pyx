"""Blocks of kernel values, from a formula, a precomputed array or a callable."""

import threading

import numpy as np
from scipy.sparse import issparse

from mlsvm._kernels.kernel import MAX_MAGNITUDE

cimport cython
from libc.float cimport DBL_EPSILON, FLT_EPSILON
from libc.math cimport pow, sqrt
from libc.string cimport memcpy

from mlsvm._kernels.block cimport (
    MAX_BLOCK, PANEL_WIDTH, SLAB, count_from, everything, load, locate, part, store, value_size,
)
from mlsvm._kernels.formula_loops cimport Formula, apply_formula, bound_distances, make_formula
from mlsvm._kernels.prepared cimport PreparedRows
from mlsvm._native.blas cimport Strided
from mlsvm._native.buffers cimport address_of
from mlsvm._native.costs cimport (
    CALLABLE_VALUE, FORMULA_BYTE, LONGEST_TASK, PICK_VALUE, SHORTEST_TILE,
)
from mlsvm._native.memory cimport count_pieces

cdef double FAR_NORM = 1e5  # up to here, a float64 distance is good to about 1e-10

cdef enum:
    WIDEST_TILE = 2 * MAX_BLOCK
    NARROWEST_TILE = 2 * PANEL_WIDTH  # that is worth a thread
    N_SAMPLED = 8  # sources, among which one near the centre is likely
    TELLING_TERMS = 256  # a product's error grows with its terms, until most of them are small

cdef double[WIDEST_TILE] ZERO_NORMS

cdef struct Tiling:
    void* gram
    Block whole
    Py_ssize_t height
    Py_ssize_t width


cdef class Gram:
    """The kernel between numbered sources and numbered targets, for the length of one call.

    Attributes
    ----------
    single : bool
        Whether blocks hold float32 rather than float64.
    cost : float
        Roughly the nanoseconds that a value takes, to weigh against storing or reading one.
    likes_tall_blocks : bool
        Whether each block has a set-up cost for its targets, best spread over many sources.
        Otherwise blocks are best kept small enough to stay near the core.
    """

    def __init__(self, Team team, n_sources, n_targets, single, cost):
        self.team = team
        self.n_sources = n_sources
        self.n_targets = n_targets
        self.single = single
        self.cost = cost
        self.widest_tile = WIDEST_TILE
        self.workspaces.resize(team.n_threads)

    cdef int as_targets(
        self, Selection rows, TargetMemory* memory, Targets* out, int thread
    ) except -1 nogil:
        """Make targets ready for blocks. They are valid until `rows` or `memory` changes."""
        out[0] = Targets(rows, NULL, NULL)
        return 0

    cdef Targets some_of(self, Targets targets, Py_ssize_t start, Py_ssize_t most) noexcept nogil:
        targets.rows = part(targets.rows, start, most)
        if targets.norms != NULL:
            targets.norms += start * value_size(self.single)
            targets.panels += start * self.packed_bytes
        return targets

    cdef int compute(self, Block block, int thread) except -1 nogil:
        """Fill a block no larger than a tile, on the calling thread."""
        raise NotImplementedError

    cdef double rounding_error(self, Py_ssize_t source) noexcept nogil:
        """Return the typical error that computing adds to a source's largest values."""
        return 0

    cdef double target_rounding_error(self, Py_ssize_t target) noexcept nogil:
        """Return the same for a target."""
        return 0

    @property
    def least_rounding_error(self):
        """The least among a few sources."""
        return min([self.rounding_error(self.n_sources * i // N_SAMPLED) for i in range(N_SAMPLED)])

    def write_values(self, values):
        """Fill an array of shape (n_sources, n_targets), in this precision."""
        assert values.nbytes == self.n_sources * self.n_targets * value_size(self.single)
        cdef vector[Py_ssize_t] sources, targets
        cdef TargetMemory memory
        cdef Block block
        cdef int thread = self.team.current_thread()
        count_from(0, self.n_sources, sources)
        count_from(0, self.n_targets, targets)
        block.sources = everything(sources)
        block.out = Strided(<char*>address_of(values), self.n_targets)
        with nogil:
            self.as_targets(everything(targets), &memory, &block.targets, thread)
            self.fill(block, thread)

    cdef int fill(self, Block block, int thread) except -1 nogil:
        """Fill a block of any size, with any threads that are idle."""
        if block.sources.count == 0 or block.targets.rows.count == 0:
            return 0
        cdef Py_ssize_t n_bands = count_pieces(block.sources.count, MAX_BLOCK // 2)
        cdef Py_ssize_t height = count_pieces(block.sources.count, n_bands)
        cdef Py_ssize_t width = self.tile_width(height, block.targets.rows.count)
        cdef Tiling tiling = Tiling(<void*>self, block, height, width)
        cdef Py_ssize_t n_tiles = n_bands * count_pieces(block.targets.rows.count, width)
        return self.team.for_each(fill_tile, &tiling, n_tiles, thread)

    cdef Py_ssize_t tile_width(self, Py_ssize_t n_sources, Py_ssize_t n_targets) noexcept nogil:
        """Return how many targets to give each task, when it computes `n_sources` at once."""
        cdef double duration = self.cost * n_sources * n_targets
        cdef Py_ssize_t n_tiles = max(
            count_pieces(n_targets, self.widest_tile),
            <Py_ssize_t>(duration / LONGEST_TASK),
            <Py_ssize_t>min(
                duration / SHORTEST_TILE, self.team.n_threads, n_targets // NARROWEST_TILE
            ),
        )
        return count_pieces(n_targets, n_tiles * PANEL_WIDTH) * PANEL_WIDTH


cdef int fill_tile(void* context, Py_ssize_t index, int thread) except -1 nogil:
    cdef Tiling* tiling = <Tiling*>context
    cdef Block whole = tiling.whole
    cdef Py_ssize_t n_across = count_pieces(whole.targets.rows.count, tiling.width)
    cdef Py_ssize_t top = index // n_across * tiling.height, left = index % n_across * tiling.width
    cdef char* corner = locate(whole.out, top, left, (<Gram>tiling.gram).single)
    cdef Block tile = Block(
        part(whole.sources, top, tiling.height),
        (<Gram>tiling.gram).some_of(whole.targets, left, tiling.width),
        Strided(corner, whole.out.stride),
    )
    return (<Gram>tiling.gram).compute(tile, thread)


@cython.final
cdef class FormulaGram(Gram):
    """A built-in kernel: a formula of the products of prepared rows.

    A distance is ``|a| + |b| - 2 a.b``, whose error grows with the norms. So for a source that lies
    far from the centre, that serves only to rule out the targets beyond the kernel's reach. The
    others get direct differences.
    """

    cdef PreparedRows sources
    cdef PreparedRows targets
    cdef Formula formula
    cdef bint takes_distances, is_bounded
    cdef double reach, power, offset
    cdef double epsilon
    cdef double product_error  # relative, and typical
    cdef double doubt  # of a distance: relative to the norms, and at worst

    def __init__(self, Team team, PreparedRows sources, PreparedRows targets, kernel):
        cost = sources.product_cost + FORMULA_BYTE * value_size(sources.single)
        super().__init__(team, sources.n_rows, targets.n_rows, sources.single, cost)
        self.sources = sources
        self.targets = targets
        self.packed_bytes = targets.packed_bytes
        self.likes_tall_blocks = sources.strip_height >= MAX_BLOCK
        if self.likes_tall_blocks and not self.packed_bytes:
            self.widest_tile = MAX_BLOCK
        self.formula = make_formula(kernel)
        self.takes_distances, self.is_bounded = kernel.takes_distances, kernel.is_bounded
        self.reach, (self.power, self.offset) = kernel.family.reach, kernel.growth
        self.epsilon = (FLT_EPSILON if self.single else DBL_EPSILON) / 2
        self.product_error = self.epsilon * (1 + sqrt(min(sources.n_terms / TELLING_TERMS, 1)))
        # Each term of a sum rounds twice, and a few more roundings prepare and combine the sums.
        self.doubt = self.epsilon * (2 * min(sources.n_features, <Py_ssize_t>SLAB) + 16)

    cdef int as_targets(
        self, Selection rows, TargetMemory* memory, Targets* out, int thread
    ) except -1 nogil:
        return self.targets.as_targets(rows, memory, out, self.team, thread)

    cdef int compute(self, Block block, int thread) except -1 nogil:
        cdef Py_ssize_t piece, s, height = self.sources.strip_height
        cdef Block strip = block
        for piece in range(count_pieces(block.sources.count, height)):
            strip.sources = part(block.sources, piece * height, height)
            strip.out.data = locate(block.out, piece * height, 0, self.single)
            self.sources.multiply(self.targets, strip, &self.workspaces[thread])
            for s in range(strip.sources.count):
                self._to_values(
                    strip.sources.indices[s], block.targets, locate(strip.out, s, 0, self.single)
                )
        return 0

    cdef inline void _to_values(self, Py_ssize_t source, Targets targets, char* row) noexcept nogil:
        """Turn one source's products into kernel values."""
        cdef Py_ssize_t t, n = targets.rows.count
        cdef double distance, norm = self.sources.norm_of_row[source]
        if not self.takes_distances or norm <= FAR_NORM:
            apply_formula(&self.formula, row, n, norm, targets.norms, self.single)
            return
        if bound_distances(row, n, norm, targets.norms, self.doubt, self.reach, self.single):
            for t in range(n):
                if not load(row, t, self.single) < -self.reach / 2:  # or lost to overflow
                    distance = self.sources.distance(
                        source, self.targets.originals, targets.rows.indices[t]
                    )
                    store(row, t, -distance / 2, self.single)
        apply_formula(&self.formula, row, n, 0, <char*>ZERO_NORMS, self.single)

    cdef double rounding_error(self, Py_ssize_t source) noexcept nogil:
        return self._error(self.sources.norm_of_row[source], self.targets.largest_norm)

    cdef double target_rounding_error(self, Py_ssize_t target) noexcept nogil:
        return self._error(self.targets.norm_of_row[target], self.sources.largest_norm)

    cdef double _error(self, double norm, double largest_other_norm) noexcept nogil:
        if self.takes_distances:
            # Only rows near this one give large values, and their norms are near its own.
            # Then all those are far too. Float32 would leave too many of them in doubt.
            if norm > 2 * FAR_NORM and not self.single:
                return self.epsilon + self.product_error
            return self.epsilon + 2 * self.product_error * norm
        cdef double product = sqrt(norm * largest_other_norm)
        if self.is_bounded:
            return self.epsilon + self.product_error * product
        cdef double size = pow(product + self.offset, self.power)
        return (self.epsilon * (self.power > 1) + self.product_error * self.power) * size


@cython.final
cdef class StoredGram(Gram):
    """``values.flat[source_offsets[s] + target_offsets[t]]``, from a C-ordered array."""

    cdef object owners
    cdef const char* values
    cdef bint stored_single
    cdef const Py_ssize_t* source_offsets
    cdef const Py_ssize_t* target_offsets

    def __init__(self, Team team, values, source_offsets, target_offsets):
        super().__init__(team, len(source_offsets), len(target_offsets), False, 2 * PICK_VALUE)
        self.owners = values, source_offsets, target_offsets
        self.values = <char*>address_of(values)
        self.stored_single = values.dtype == np.float32
        self.source_offsets = <const Py_ssize_t*>address_of(source_offsets)
        self.target_offsets = <const Py_ssize_t*>address_of(target_offsets)

    cdef int compute(self, Block block, int thread) except -1 nogil:
        cdef Py_ssize_t s, t, offset
        cdef double* out
        cdef Selection targets = block.targets.rows
        for s in range(block.sources.count):
            offset = self.source_offsets[block.sources.indices[s]]
            out = <double*>locate(block.out, s, 0, False)
            for t in range(targets.count):
                out[t] = load(self.values, offset + self.target_offsets[targets.indices[t]],
                              self.stored_single)
        return 0


@cython.final
cdef class CallableGram(Gram):
    """``function(rows, columns)`` of two arrays of numbers, called by one thread at a time.

    The rows are the sources, or with `transpose` the targets.
    """

    cdef object function
    cdef bint transpose
    cdef object lock

    def __init__(self, Team team, function, n_rows, n_columns, transpose=False):
        n_sources, n_targets = (n_columns, n_rows) if transpose else (n_rows, n_columns)
        super().__init__(team, n_sources, n_targets, False, CALLABLE_VALUE)
        self.function = function
        self.transpose = transpose
        self.likes_tall_blocks = True
        self.widest_tile = 8 * MAX_BLOCK  # a call has a high fixed cost
        self.lock = threading.Lock()

    cdef int compute(self, Block block, int thread) except -1 nogil:
        with gil:
            return self._call(block)

    cdef int _call(self, Block block) except -1:
        rows, columns = as_array(block.sources), as_array(block.targets.rows)
        if self.transpose:
            rows, columns = columns, rows
        with self.lock:  # which also covers the copy, since the function may reuse its buffer
            values = read_kernel_values(self.function(rows, columns), (len(rows), len(columns)))
        values = np.ascontiguousarray(values.T if self.transpose else values)
        cdef Strided given = Strided(<char*>address_of(values), block.targets.rows.count)
        cdef Py_ssize_t s
        for s in range(block.sources.count):
            memcpy(locate(block.out, s, 0, False), locate(given, s, 0, False),
                   block.targets.rows.count * sizeof(double))
        return 0


def read_kernel_values(values, shape):
    """Return a checked float64 copy of what a callable kernel returned."""
    values = np.array(values.toarray() if issparse(values) else values, float)
    if values.shape != shape:
        raise ValueError(
            f"The kernel returned shape {values.shape} for {shape[0]} and {shape[1]} rows. "
            f"It must return their Gram matrix, of shape {shape}."
        )
    if not np.isfinite(values).all():
        raise ValueError("The kernel returned NaN or infinity.")
    if (largest := max(values.max(), -values.min())) > MAX_MAGNITUDE:
        raise ValueError(
            f"The kernel returned {largest:g}, but its limit is {MAX_MAGNITUDE:g}. Scale it down."
        )
    return values


cdef object as_array(Selection selection):
    array = np.empty(selection.count, np.intp)
    memcpy(address_of(array), selection.indices, selection.count * sizeof(Py_ssize_t))
    return array
