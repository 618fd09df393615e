"""Rows in the form that kernels need. Dense and sparse storage hide behind this one interface."""

from mlsvm._kernels.block cimport (
    PANEL_WIDTH, count_from, everything, is_consecutive, store, value_size,
)
from mlsvm._native.memory cimport count_pieces, scratch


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
    n_terms : float
        The typical number of terms in a product.
    strip_height : int
        How many sources `multiply` is best given at once.
    packed_bytes : int
        The room that `pack` needs for each row.
    """

    def __init__(self, n_rows, n_features, single, manhattan):
        self.n_rows = n_rows
        self.n_terms = self.n_features = n_features
        self.single = single
        self.manhattan = manhattan
        self.norm_of_row.resize(n_rows)

    def keep_as_targets(self):
        """Make all the rows ready as targets once, rather than for each use."""
        cdef vector[Py_ssize_t] rows
        count_from(0, self.n_rows, rows)
        self.as_targets(everything(rows), &self.target_memory, &self.all_targets)
        self.is_kept_as_targets = True

    cdef void _find_largest_norm(self) noexcept:
        cdef Py_ssize_t row
        for row in range(self.n_rows):
            self.largest_norm = max(self.largest_norm, self.norm_of_row[row])

    cdef int as_targets(self, Selection rows, TargetMemory* memory, Targets* out) except -1 nogil:
        if self.is_kept_as_targets and rows.count == self.n_rows and is_consecutive(rows):
            out[0] = Targets(rows, self.all_targets.norms, self.all_targets.panels)
            return 0
        cdef Py_ssize_t t, n_lanes = count_pieces(rows.count, PANEL_WIDTH) * PANEL_WIDTH
        cdef char* norms = scratch(memory.norms, rows.count * value_size(self.single))
        cdef char* panels = scratch(memory.panels, n_lanes * self.packed_bytes)
        for t in range(rows.count):
            store(norms, t, self.norm_of_row[rows.indices[t]], self.single)
        self.pack(rows, panels)
        out[0] = Targets(rows, norms, panels)
        return 0

    cdef void pack(self, Selection rows, char* panels) noexcept nogil:
        pass

    cdef int multiply(self, Rows targets, Block block, Workspace* space) except -1 nogil:
        """Fill a block with products of these rows and `targets`, which are of the same class."""
        raise NotImplementedError
