"""Sparse rows. Targets are scattered into dense panels, against which the sources stream."""

import numpy as np

cimport cython
from libc.limits cimport INT_MAX
from libc.string cimport memset

from mlsvm._kernels.block cimport (
    MAX_BLOCK, Block, Selection, Workspace, load, locate, part, store, value_size,
)
from mlsvm._kernels.row_loops cimport SPARSE_LANES, SparsePanel, multiply_sparse, norm, norm_term
from mlsvm._kernels.rows cimport Rows
from mlsvm._native.buffers cimport address_of
from mlsvm._native.memory cimport count_pieces, scratch

cdef enum:
    FEW_SOURCES = 32


@cython.final
cdef class SparseRows(Rows):
    """The rows of a CSR structure whose `values` are already centred, scaled and rounded."""

    cdef object owners
    cdef const char* values
    cdef const int* features
    cdef const Py_ssize_t* row_start

    # The rows as they were given, for `distance`.
    cdef object raw_owners
    cdef const char* raw_values
    cdef bint raw_single
    cdef const int* raw_features
    cdef const Py_ssize_t[::1] raw_start, raw_stop
    cdef double scale

    def __init__(self, values, features, row_start, n_features, *, manhattan):
        super().__init__(len(row_start) - 1, n_features, values.dtype == np.float32, manhattan)
        features = features.astype(np.intc, copy=False)
        row_start = row_start.astype(np.intp, copy=False)
        self.owners = values, features, row_start
        self.values = <char*>address_of(values)
        self.features = <const int*>address_of(features)
        self.row_start = <const Py_ssize_t*>address_of(row_start)
        self.strip_height = MAX_BLOCK
        self.n_terms = len(values) / max(1.0, self.n_rows)
        self.product_cost = 0.5 + 0.015 * value_size(self.single) * self.n_terms
        cdef Py_ssize_t row
        for row in range(self.n_rows):
            self.norm_of_row[row] = norm(
                self._values_of(row), self._length_of(row), self.manhattan, self.single
            )
        self._find_largest_norm()

    def keep_originals(self, X, rows, scale):
        """Note that these rows come from ``X[rows]``, whose indices are sorted."""
        features = X.indices.astype(np.intc, copy=False)
        self.raw_owners = X.data, features
        self.raw_values, self.raw_single = <char*>address_of(X.data), X.dtype == np.float32
        self.raw_features = <const int*>address_of(features)
        self.raw_start = X.indptr[rows].astype(np.intp)
        self.raw_stop = X.indptr[rows + 1].astype(np.intp)
        self.scale = scale

    cdef double distance(self, Py_ssize_t row, Rows targets, Py_ssize_t target) noexcept nogil:
        cdef Py_ssize_t i = self.raw_start[row], j = (<SparseRows>targets).raw_start[target]
        cdef int own_feature, other_feature
        cdef double difference, total = 0
        while True:
            own_feature = self._raw_feature(row, i)
            other_feature = (<SparseRows>targets)._raw_feature(target, j)
            if own_feature == other_feature == INT_MAX:
                return total
            difference = 0
            if own_feature <= other_feature:
                difference += self._raw_value(i)
                i += 1
            if other_feature <= own_feature:
                difference -= (<SparseRows>targets)._raw_value(j)
                j += 1
            total += norm_term(difference * self.scale, self.manhattan)

    cdef inline int _raw_feature(self, Py_ssize_t row, Py_ssize_t entry) noexcept nogil:
        return self.raw_features[entry] if entry < self.raw_stop[row] else INT_MAX

    cdef inline double _raw_value(self, Py_ssize_t entry) noexcept nogil:
        return load(self.raw_values, entry, self.raw_single)

    cdef const char* _values_of(self, Py_ssize_t row) noexcept nogil:
        return self.values + self.row_start[row] * value_size(self.single)

    cdef Py_ssize_t _length_of(self, Py_ssize_t row) noexcept nogil:
        return self.row_start[row + 1] - self.row_start[row]

    cdef int _scatter(self, Selection rows, Workspace* space, SparsePanel* panel) except -1 nogil:
        """Give each feature of `rows` a slot in a panel. All others share slot 0, of zeros."""
        cdef int* slots = space.slot_of_feature.data()
        cdef Py_ssize_t lane, row, entry, n_slots = 1
        for lane in range(rows.count):
            row = rows.indices[lane]
            for entry in range(self.row_start[row], self.row_start[row + 1]):
                if slots[self.features[entry]] == 0:
                    slots[self.features[entry]] = n_slots
                    n_slots += 1
        cdef Py_ssize_t n_bytes = n_slots * SPARSE_LANES * value_size(self.single)
        cdef char* lanes = scratch(space.panel, n_bytes)
        memset(lanes, 0, n_bytes)
        for lane in range(rows.count):
            row = rows.indices[lane]
            for entry in range(self.row_start[row], self.row_start[row + 1]):
                store(lanes, <Py_ssize_t>slots[self.features[entry]] * SPARSE_LANES + lane,
                      load(self.values, entry, self.single), self.single)
        panel[0] = SparsePanel(lanes, slots, rows.count, self.manhattan, self.single)
        return 0

    cdef void _release_slots(self, Selection rows, Workspace* space) noexcept nogil:
        cdef Py_ssize_t lane, row, entry
        for lane in range(rows.count):
            row = rows.indices[lane]
            for entry in range(self.row_start[row], self.row_start[row + 1]):
                space.slot_of_feature[self.features[entry]] = 0

    cdef void _multiply_row(self, Py_ssize_t row, SparsePanel* panel, char* out) noexcept nogil:
        multiply_sparse(panel, self.features + self.row_start[row], self._values_of(row),
                        self._length_of(row), out)

    cdef int multiply(self, Rows targets, Block block, Workspace* space) except -1 nogil:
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
        """Swap the roles, since few sources cannot repay scattering every target."""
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
