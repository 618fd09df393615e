"""Rows in the form that kernels need, dense or sparse behind one interface."""

import numpy as np

cimport cython
from libc.string cimport memcpy, memset

from mlsvm._kernels.block cimport Selection, load, locate, part, store, value_size
from mlsvm._kernels.row_loops cimport (
    LANES, Conversion, Panel, add_panel_products, convert, norm,
)
from mlsvm._native.blas cimport Strided, multiply_by_transpose
from mlsvm._native.buffers cimport address_of
from mlsvm._native.memory cimport count_pieces, scratch
from mlsvm._native.team cimport Team

cdef enum:
    # Features taken at once, so that scratch memory does not grow with the width of the data.
    BLAS_SLAB = 1024
    PANEL_SLAB = 128
    VALUES_PER_TASK = 65536

cdef int[PANEL_SLAB] EVERY_FEATURE = range(PANEL_SLAB)


cdef class Rows:
    """Rows that are centred, scaled, and rounded to the working precision.

    Attributes
    ----------
    manhattan : bool
        Whether products are overlaps, as `row_loops` explains, rather than dot products.
    largest_norm : float
        A row's norm is its product with itself.
    product_cost : float
        Roughly the nanoseconds that a product takes.
    """

    def __init__(self, n_rows, n_features, single, manhattan):
        self.n_rows = n_rows
        self.n_features = n_features
        self.single = single
        self.manhattan = manhattan
        self.norm_of_row.resize(n_rows)

    cdef void _find_largest_norm(self) noexcept:
        cdef Py_ssize_t row
        for row in range(self.n_rows):
            self.largest_norm = max(self.largest_norm, self.norm_of_row[row])

    cdef int multiply(self, Rows targets, Block block, Workspace* space) except -1 nogil:
        """Fill a block with products of these rows and `targets`, which are of the same class."""
        raise NotImplementedError


@cython.final
cdef class DenseRows(Rows):
    """``(X[rows] - centre) * scale``.

    Without `copy`, each block converts the rows that it needs from `X`.
    """

    cdef object owners
    cdef Strided raw
    cdef Strided prepared  # NULL without a copy
    cdef const Py_ssize_t* raw_row
    cdef Conversion conversion

    def __init__(self, X, rows, centre, scale, Team team, *, single, manhattan, copy):
        super().__init__(len(rows), X.shape[1], single, manhattan)
        dtype = np.float32 if single else np.float64
        prepared = np.empty((self.n_rows, self.n_features), dtype) if copy else None
        self.owners = X, rows, centre, prepared
        self.raw = Strided(<char*>address_of(X), self.n_features)
        if copy:
            self.prepared = Strided(<char*>address_of(prepared), self.n_features)
        self.raw_row = <const Py_ssize_t*>address_of(rows)
        self.conversion = Conversion(
            <const double*>address_of(centre), scale, X.dtype == np.float32, single
        )
        self.product_cost = self.n_features * (0.03 if manhattan else 0.015) * (2 - single)
        cdef Py_ssize_t n_tasks = count_pieces(self.n_rows, self._rows_per_task())
        cdef int thread = team.current_thread()
        with nogil:
            team.for_each(prepare_dense_rows, <void*>self, n_tasks, thread)
        self._find_largest_norm()

    cdef Py_ssize_t _rows_per_task(self) noexcept nogil:
        return count_pieces(VALUES_PER_TASK, self.n_features)

    cdef void _prepare(self, Py_ssize_t row) noexcept nogil:
        cdef double[BLAS_SLAB] discarded
        cdef char* out = <char*>discarded
        cdef Py_ssize_t piece, first, width
        self.norm_of_row[row] = 0
        for piece in range(count_pieces(self.n_features, BLAS_SLAB)):
            first = piece * BLAS_SLAB
            width = min(self.n_features - first, <Py_ssize_t>BLAS_SLAB)
            if self.prepared.data != NULL:
                out = locate(self.prepared, row, first, self.single)
            self._convert(row, first, width, out)
            self.norm_of_row[row] += norm(out, width, self.manhattan, self.single)

    cdef void _convert(
        self, Py_ssize_t row, Py_ssize_t first, Py_ssize_t width, char* out
    ) noexcept nogil:
        cdef char* raw = locate(self.raw, self.raw_row[row], 0, self.conversion.from_single)
        convert(&self.conversion, raw, first, width, out)

    cdef Strided _slab(
        self, Selection rows, Py_ssize_t first, Py_ssize_t width, char* room
    ) noexcept nogil:
        """Return some features of some rows: in place if they are adjacent, else in `room`."""
        cdef Strided out = Strided(room, width)
        cdef Py_ssize_t i
        if self.prepared.data != NULL and is_consecutive(rows):
            room = locate(self.prepared, rows.indices[0], first, self.single)
            return Strided(room, self.n_features)
        for i in range(rows.count):
            room = locate(out, i, 0, self.single)
            if self.prepared.data == NULL:
                self._convert(rows.indices[i], first, width, room)
            else:
                memcpy(room, locate(self.prepared, rows.indices[i], first, self.single),
                       width * value_size(self.single))
        return out

    cdef int multiply(self, Rows targets, Block block, Workspace* space) except -1 nogil:
        cdef Py_ssize_t slab = PANEL_SLAB if self.manhattan else BLAS_SLAB
        cdef Py_ssize_t row_bytes = min(slab, self.n_features) * value_size(self.single)
        cdef char* source_room = scratch(space.sources, block.sources.count * row_bytes)
        cdef char* target_room = scratch(space.targets, block.targets.count * row_bytes)
        cdef Py_ssize_t piece, first, width
        cdef Strided A, B
        if self.manhattan:
            clear(block, self.single)
        for piece in range(count_pieces(self.n_features, slab)):
            first = piece * slab
            width = min(slab, self.n_features - first)
            A = self._slab(block.sources, first, width, source_room)
            B = (<DenseRows>targets)._slab(block.targets, first, width, target_room)
            if self.manhattan:
                self._add_overlaps(A, B, width, block, space)
            else:
                multiply_by_transpose(A, B, block.out, block.sources.count, block.targets.count,
                                      width, first > 0, self.single)
        return 0

    cdef int _add_overlaps(
        self, Strided A, Strided B, Py_ssize_t width, Block block, Workspace* space
    ) except -1 nogil:
        cdef bint single = self.single
        cdef char* lanes = scratch(space.panel, width * LANES * value_size(single))
        cdef Panel panel = Panel(lanes, &EVERY_FEATURE[0], 0, True, single)
        cdef Py_ssize_t piece, start, lane, feature, source
        cdef const char* target
        for piece in range(count_pieces(block.targets.count, LANES)):
            start = piece * LANES
            panel.n_targets = part(block.targets, start, LANES).count
            for lane in range(panel.n_targets):
                target = locate(B, start + lane, 0, single)
                for feature in range(width):
                    store(lanes, feature * LANES + lane, load(target, feature, single), single)
            for source in range(block.sources.count):
                add_panel_products(&panel, EVERY_FEATURE, locate(A, source, 0, single), width,
                                   locate(block.out, source, start, single))
        return 0


cdef int prepare_dense_rows(void* rows, Py_ssize_t task, int _thread) except -1 nogil:
    cdef Py_ssize_t row, size = (<DenseRows>rows)._rows_per_task()
    for row in range(task * size, min((task + 1) * size, (<DenseRows>rows).n_rows)):
        (<DenseRows>rows)._prepare(row)
    return 0


@cython.final
cdef class SparseRows(Rows):
    """The rows of a CSR structure whose `values` are already centred, scaled and rounded."""

    cdef object owners
    cdef const char* values
    cdef const int* features
    cdef const Py_ssize_t* row_start

    def __init__(self, values, features, row_start, n_features, *, manhattan):
        super().__init__(len(row_start) - 1, n_features, values.dtype == np.float32, manhattan)
        features = features.astype(np.intc, copy=False)
        row_start = row_start.astype(np.intp, copy=False)
        self.owners = values, features, row_start
        self.values = <char*>address_of(values)
        self.features = <const int*>address_of(features)
        self.row_start = <const Py_ssize_t*>address_of(row_start)
        self.product_cost = 0.5 + 0.06 * (2 - self.single) * len(values) / max(1, self.n_rows)
        cdef Py_ssize_t row
        for row in range(self.n_rows):
            self.norm_of_row[row] = norm(
                self._values_of(row), self._length_of(row), self.manhattan, self.single
            )
        self._find_largest_norm()

    cdef const char* _values_of(self, Py_ssize_t row) noexcept nogil:
        return self.values + self.row_start[row] * value_size(self.single)

    cdef Py_ssize_t _length_of(self, Py_ssize_t row) noexcept nogil:
        return self.row_start[row + 1] - self.row_start[row]

    cdef int _pack(self, Selection rows, Workspace* space, Panel* panel) except -1 nogil:
        """Give each feature of `rows` a slot in a panel. All others share slot 0, of zeros."""
        cdef int* slots = space.slot_of_feature.data()
        cdef Py_ssize_t lane, row, entry, n_slots = 1
        for lane in range(rows.count):
            row = rows.indices[lane]
            for entry in range(self.row_start[row], self.row_start[row + 1]):
                if slots[self.features[entry]] == 0:
                    slots[self.features[entry]] = n_slots
                    n_slots += 1
        cdef Py_ssize_t n_bytes = n_slots * LANES * value_size(self.single)
        cdef char* lanes = scratch(space.panel, n_bytes)
        memset(lanes, 0, n_bytes)
        for lane in range(rows.count):
            row = rows.indices[lane]
            for entry in range(self.row_start[row], self.row_start[row + 1]):
                store(lanes, <Py_ssize_t>slots[self.features[entry]] * LANES + lane,
                      load(self.values, entry, self.single), self.single)
        panel[0] = Panel(lanes, slots, rows.count, self.manhattan, self.single)
        return 0

    cdef void _release_slots(self, Selection rows, Workspace* space) noexcept nogil:
        cdef Py_ssize_t lane, row, entry
        for lane in range(rows.count):
            row = rows.indices[lane]
            for entry in range(self.row_start[row], self.row_start[row + 1]):
                space.slot_of_feature[self.features[entry]] = 0

    cdef int multiply(self, Rows targets, Block block, Workspace* space) except -1 nogil:
        cdef Py_ssize_t piece, start, source, row
        cdef Selection packed
        cdef Panel panel
        space.slot_of_feature.resize(self.n_features)
        clear(block, self.single)
        for piece in range(count_pieces(block.targets.count, LANES)):
            start = piece * LANES
            packed = part(block.targets, start, LANES)
            (<SparseRows>targets)._pack(packed, space, &panel)
            for source in range(block.sources.count):
                row = block.sources.indices[source]
                add_panel_products(&panel, self.features + self.row_start[row],
                                   self._values_of(row), self._length_of(row),
                                   locate(block.out, source, start, self.single))
            (<SparseRows>targets)._release_slots(packed, space)
        return 0


cdef bint is_consecutive(Selection rows) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(1, rows.count):
        if rows.indices[i] != rows.indices[0] + i:
            return False
    return True


cdef void clear(Block block, bint single) noexcept nogil:
    cdef Py_ssize_t source
    for source in range(block.sources.count):
        memset(locate(block.out, source, 0, single), 0, block.targets.count * value_size(single))
