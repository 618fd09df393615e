"""Dense rows: ``(X[rows] - centre) * scale``.

Targets are packed once into panels and multiplied in place, where BLAS would repack them for each
batch of sources. Without AVX-512 that gains only on narrow rows, so wide ones go to BLAS. Manhattan
overlaps, which BLAS lacks, use panels at any width.
"""

import numpy as np

cimport cython
from libc.string cimport memcpy, memset

from mlsvm._data.rows cimport Rows, values_of
from mlsvm._data.scores cimport product_cost
from mlsvm._kernels.block cimport (
    MAX_BLOCK, PANEL_WIDTH, SLAB, Block, Selection, Workspace, is_consecutive, locate, value_size,
)
from mlsvm._kernels.panel_loops cimport (
    Conversion, PanelProduct, convert, convert_into_lane, multiply_panels, norm, norm_of_difference,
    register_bytes,
)
from mlsvm._kernels.prepared cimport PreparedRows
from mlsvm._native.blas cimport Strided, multiply_by_transpose
from mlsvm._native.buffers cimport address_of
from mlsvm._native.costs cimport BLAS_BYTE, MANHATTAN_BYTE, PANEL_BYTE
from mlsvm._native.memory cimport count_pieces, scratch
from mlsvm._native.team cimport Team, items_per_task

cdef enum:
    NARROW = 256  # features whose panel fits the first-level cache
    STRIP = 24  # sources, a multiple of what the registers hold, whose products stay in that cache
    PANELS_BYTES = 1 << 18  # that every source meets in turn, in the second-level cache


def dense_rows(X, rows, centre, scale, Team team, *, single, manhattan, copy):
    """Return the prepared rows. Without `copy`, wide ones are converted from X as needed."""
    is_narrow = 4 * X.shape[1] <= register_bytes()
    kind = PanelRows if manhattan or is_narrow or (copy and has_avx512()) else BlasRows
    cdef DenseRows prepared = kind(X, rows, centre, scale, single, manhattan, copy)
    cdef Py_ssize_t size = items_per_task(product_cost(&prepared.originals.view, X.shape[1]))
    cdef int thread = team.current_thread()
    with nogil:
        team.for_ranges(prepare_rows, <void*>prepared, prepared.n_rows, size, thread)
    prepared._find_largest_norm()
    return prepared


cdef int prepare_rows(void* rows, Py_ssize_t first, Py_ssize_t stop, int _thread) except -1 nogil:
    cdef Py_ssize_t row
    for row in range(first, stop):
        (<DenseRows>rows)._prepare(row)
    return 0


cdef class DenseRows(PreparedRows):
    cdef list owners
    cdef Strided copied  # NULL without a copy
    cdef Conversion conversion

    def __init__(self, X, rows, centre, scale, single, manhattan):
        super().__init__(Rows(X, rows), scale, X.shape[1], single, manhattan)
        self.owners = [centre]
        self.conversion = Conversion(
            <const double*>address_of(centre), scale, self.originals.view.single, single
        )

    cdef const char* _raw(self, Py_ssize_t row) noexcept nogil:
        return values_of(&self.originals.view, self.originals.rows[row])

    cdef double distance(self, Py_ssize_t row, Rows others, Py_ssize_t other) noexcept nogil:
        return norm_of_difference(
            self._raw(row), self.originals.view.single, values_of(&others.view, others.rows[other]),
            others.view.single, self.n_features, self.scale, self.manhattan,
        )

    cdef void _prepare(self, Py_ssize_t row) noexcept nogil:
        """Find a row's norm, and fill in its copy."""
        cdef double[SLAB] discarded
        cdef char* out = <char*>discarded
        cdef Py_ssize_t piece, width
        for piece in range(count_pieces(self.n_features, SLAB)):
            width = min(self.n_features - piece * SLAB, <Py_ssize_t>SLAB)
            if self.copied.data != NULL:
                out = locate(self.copied, row, piece * SLAB, self.single)
            convert(&self.conversion, self._raw(row), piece * SLAB, width, out)
            self.norm_of_row[row] += norm(out, width, self.manhattan, self.single)


@cython.final
cdef class BlasRows(DenseRows):
    def __init__(self, X, rows, centre, scale, single, manhattan, copy):
        super().__init__(X, rows, centre, scale, single, manhattan)
        self.strip_height = MAX_BLOCK
        self.product_cost = self.n_features * BLAS_BYTE * value_size(self.single)
        if copy:
            self.owners.append(np.empty((self.n_rows, self.n_features), "f4" if single else "f8"))
            self.copied = Strided(<char*>address_of(self.owners[1]), self.n_features)

    cdef Strided _slab(
        self, Selection rows, Py_ssize_t first, Py_ssize_t width, char* room
    ) noexcept nogil:
        """Return some features of some rows: in place if they are adjacent, else in `room`."""
        cdef Strided out = Strided(room, width)
        cdef Py_ssize_t i
        if self.copied.data != NULL and is_consecutive(rows):
            room = locate(self.copied, rows.indices[0], first, self.single)
            return Strided(room, self.n_features)
        for i in range(rows.count):
            room = locate(out, i, 0, self.single)
            if self.copied.data == NULL:
                convert(&self.conversion, self._raw(rows.indices[i]), first, width, room)
            else:
                memcpy(room, locate(self.copied, rows.indices[i], first, self.single),
                       width * value_size(self.single))
        return out

    cdef int multiply(self, PreparedRows targets, Block block, Workspace* space) except -1 nogil:
        cdef Py_ssize_t row_bytes = min(self.n_features, <Py_ssize_t>SLAB) * value_size(self.single)
        cdef char* source_room = scratch(space.sources, block.sources.count * row_bytes)
        cdef char* target_room = scratch(space.targets, block.targets.rows.count * row_bytes)
        cdef Py_ssize_t piece, width
        for piece in range(count_pieces(self.n_features, SLAB)):
            width = min(self.n_features - piece * SLAB, <Py_ssize_t>SLAB)
            multiply_by_transpose(
                self._slab(block.sources, piece * SLAB, width, source_room),
                (<BlasRows>targets)._slab(block.targets.rows, piece * SLAB, width, target_room),
                block.out, block.sources.count, block.targets.rows.count, width, piece > 0,
                self.single,
            )
        return 0


@cython.final
cdef class PanelRows(DenseRows):
    def __init__(self, X, rows, centre, scale, single, manhattan, copy):
        super().__init__(X, rows, centre, scale, single, manhattan)
        self.packed_bytes = self.n_features * value_size(self.single)
        self.strip_height = MAX_BLOCK if self.n_features > NARROW else STRIP
        self.product_cost = self.packed_bytes * (MANHATTAN_BYTE if manhattan else PANEL_BYTE)

    cdef void pack(self, Selection rows, char* panel) noexcept nogil:
        cdef Py_ssize_t piece, lane, first, item = value_size(self.single)
        for piece in range(count_pieces(self.n_features, NARROW)):
            first = piece * NARROW
            for lane in range(rows.count):
                convert_into_lane(
                    &self.conversion, self._raw(rows.indices[lane]), first,
                    min(self.n_features - first, <Py_ssize_t>NARROW),
                    panel + (first * PANEL_WIDTH + lane) * item,
                )
        for first in range(self.n_features if rows.count < PANEL_WIDTH else 0):
            memset(panel + (first * PANEL_WIDTH + rows.count) * item, 0,
                   (PANEL_WIDTH - rows.count) * item)

    cdef int multiply(self, PreparedRows targets, Block block, Workspace* space) except -1 nogil:
        cdef Py_ssize_t piece, n_slabs = count_pieces(self.packed_bytes, SLAB * sizeof(float))
        cdef Py_ssize_t width = count_pieces(self.n_features, n_slabs)
        for piece in range(n_slabs):
            self._multiply_slab(block, piece * width, min(self.n_features - piece * width, width),
                                space)
        return 0

    cdef int _multiply_slab(
        self, Block block, Py_ssize_t first, Py_ssize_t width, Workspace* space
    ) except -1 nogil:
        cdef Py_ssize_t s, left = 0, item = value_size(self.single)
        cdef char* sources = scratch(space.sources, block.sources.count * width * item)
        for s in range(block.sources.count):
            convert(&self.conversion, self._raw(block.sources.indices[s]), first, width,
                    sources + s * width * item)
        cdef Py_ssize_t most = PANELS_BYTES // (PANEL_WIDTH * width * item) * PANEL_WIDTH
        cdef PanelProduct product = PanelProduct(
            sources, block.sources.count, NULL, 0, width, self.n_features * PANEL_WIDTH, first > 0,
            self.manhattan, self.single,
        )
        while left < block.targets.rows.count:
            product.panels = block.targets.panels + left * self.packed_bytes
            product.panels += first * PANEL_WIDTH * item
            product.n_targets = min(block.targets.rows.count - left, most)
            multiply_panels(
                &product, Strided(locate(block.out, 0, left, self.single), block.out.stride)
            )
            left += most
        return 0


cdef bint has_avx512() noexcept nogil:
    return register_bytes() >= 1024
