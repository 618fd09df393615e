"""Sparse rows. Targets are scattered into dense panels, against which the sources stream."""

cimport cython
from libc.limits cimport INT_MAX
from libc.string cimport memset

from mlsvm._data.rows cimport Row, Rows, stored, values_of
from mlsvm._kernels.block cimport (
    MAX_BLOCK, Block, Selection, Workspace, load, locate, part, store, value_size,
)
from mlsvm._kernels.panel_loops cimport SPARSE_LANES, SparsePanel, multiply_sparse, norm, norm_term
from mlsvm._kernels.prepared cimport PreparedRows
from mlsvm._native.costs cimport PICK_VALUE, SPARSE_BYTE
from mlsvm._native.memory cimport count_pieces, scratch

cdef enum:
    FEW_SOURCES = SPARSE_LANES // 2  # cannot repay scattering every target


@cython.final
cdef class SparseRows(PreparedRows):
    """`prepared` holds the `originals` already centred, scaled and rounded."""

    cdef Rows prepared

    def __init__(self, Rows originals, Rows prepared, scale, *, manhattan):
        self.prepared = prepared
        super().__init__(
            originals, scale, prepared.view.n_features, prepared.view.single, manhattan
        )
        cdef Row row
        self.n_terms = 0
        for row in prepared.rows:
            self.n_terms += <double>row.length / self.n_rows
            self.norm_of_row[row.index] = norm(
                values_of(&prepared.view, row), row.length, self.manhattan, self.single
            )
        self._find_largest_norm()
        self.strip_height = MAX_BLOCK
        self.product_cost = PICK_VALUE + SPARSE_BYTE * value_size(self.single) * self.n_terms

    cdef double distance(self, Py_ssize_t row, Rows others, Py_ssize_t other) noexcept nogil:
        """Merge the two rows, whose columns are sorted."""
        cdef Row a = self.originals.rows[row], b = others.rows[other]
        cdef Py_ssize_t i = 0, j = 0
        cdef int a_column, b_column
        cdef double difference, total = 0
        while i < a.length or j < b.length:
            a_column = self.originals.view.columns[a.start + i] if i < a.length else INT_MAX
            b_column = others.view.columns[b.start + j] if j < b.length else INT_MAX
            difference = 0
            if a_column <= b_column:
                difference += stored(&self.originals.view, a, i)
                i += 1
            if b_column <= a_column:
                difference -= stored(&others.view, b, j)
                j += 1
            total += norm_term(difference * self.scale, self.manhattan)
        return total

    cdef int _scatter(self, Selection rows, Workspace* space, SparsePanel* panel) except -1 nogil:
        """Give each feature of `rows` a slot in a panel. All others share slot 0, of zeros."""
        cdef int* slots = space.slot_of_feature.data()
        cdef const int* columns = self.prepared.view.columns
        cdef Py_ssize_t lane, entry, n_slots = 1
        cdef Row row
        for lane in range(rows.count):
            row = self.prepared.rows[rows.indices[lane]]
            for entry in range(row.start, row.start + row.length):
                if slots[columns[entry]] == 0:
                    slots[columns[entry]] = n_slots
                    n_slots += 1
        cdef Py_ssize_t n_bytes = n_slots * SPARSE_LANES * value_size(self.single)
        cdef char* lanes = scratch(space.panel, n_bytes)
        memset(lanes, 0, n_bytes)
        for lane in range(rows.count):
            row = self.prepared.rows[rows.indices[lane]]
            for entry in range(row.length):
                store(lanes, <Py_ssize_t>slots[columns[row.start + entry]] * SPARSE_LANES + lane,
                      stored(&self.prepared.view, row, entry), self.single)
        panel[0] = SparsePanel(lanes, slots, rows.count, self.manhattan, self.single)
        return 0

    cdef void _release_slots(self, Selection rows, Workspace* space) noexcept nogil:
        cdef Py_ssize_t lane, entry
        cdef Row row
        for lane in range(rows.count):
            row = self.prepared.rows[rows.indices[lane]]
            for entry in range(row.start, row.start + row.length):
                space.slot_of_feature[self.prepared.view.columns[entry]] = 0

    cdef void _multiply_row(self, Py_ssize_t index, SparsePanel* panel, char* out) noexcept nogil:
        cdef Row row = self.prepared.rows[index]
        multiply_sparse(panel, self.prepared.view.columns + row.start,
                        values_of(&self.prepared.view, row), row.length, out)

    cdef int multiply(self, PreparedRows targets, Block block, Workspace* space) except -1 nogil:
        cdef Py_ssize_t piece, start, source
        cdef Selection packed
        cdef SparsePanel panel
        space.slot_of_feature.resize(self.n_features)
        if block.sources.count <= FEW_SOURCES:
            return self._multiply_few(<SparseRows>targets, block, space)
        for piece in range(count_pieces(block.targets.rows.count, SPARSE_LANES)):
            start = piece * SPARSE_LANES
            packed = part(block.targets.rows, start, SPARSE_LANES)
            (<SparseRows>targets)._scatter(packed, space, &panel)
            for source in range(block.sources.count):
                self._multiply_row(block.sources.indices[source], &panel,
                                   locate(block.out, source, start, self.single))
            (<SparseRows>targets)._release_slots(packed, space)
        return 0

    cdef int _multiply_few(self, SparseRows targets, Block block, Workspace* space) except -1 nogil:
        """Swap the roles: scatter the sources, and stream the targets."""
        cdef double[FEW_SOURCES] column
        cdef Py_ssize_t source, target
        cdef SparsePanel panel
        self._scatter(block.sources, space, &panel)
        for target in range(block.targets.rows.count):
            targets._multiply_row(block.targets.rows.indices[target], &panel, <char*>column)
            for source in range(block.sources.count):
                store(block.out.data, source * block.out.stride + target,
                      load(<char*>column, source, self.single), self.single)
        self._release_slots(block.sources, space)
        return 0
