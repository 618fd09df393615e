"""Rows in the form that kernels need. Dense and sparse storage hide behind this one interface."""

from mlsvm._kernels.block cimport (
    PANEL_WIDTH, count_from, everything, is_consecutive, part, store, value_size,
)
from mlsvm._native.memory cimport count_pieces, scratch

cdef enum:
    BYTES_PER_TASK = 1 << 19

cdef struct Packing:
    void* rows
    Targets targets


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

    def keep_as_targets(self, Team team):
        """Make all the rows ready as targets once, rather than for each use."""
        cdef vector[Py_ssize_t] rows
        cdef int thread = team.current_thread()
        count_from(0, self.n_rows, rows)
        with nogil:
            self.as_targets(everything(rows), &self.target_memory, &self.all_targets, team, thread)
        self.is_kept_as_targets = True

    cdef void _find_largest_norm(self) noexcept:
        cdef Py_ssize_t row
        for row in range(self.n_rows):
            self.largest_norm = max(self.largest_norm, self.norm_of_row[row])

    cdef int as_targets(
        self, Selection rows, TargetMemory* memory, Targets* out, Team team, int thread
    ) except -1 nogil:
        if self.is_kept_as_targets and rows.count == self.n_rows and is_consecutive(rows):
            out[0] = Targets(rows, self.all_targets.norms, self.all_targets.panels)
            return 0
        cdef Py_ssize_t n_lanes = count_pieces(rows.count, PANEL_WIDTH) * PANEL_WIDTH
        out.rows = rows
        out.norms = scratch(memory.norms, rows.count * value_size(self.single))
        out.panels = scratch(memory.panels, n_lanes * self.packed_bytes)
        cdef Packing packing = Packing(<void*>self, out[0])
        cdef Py_ssize_t n_tasks = count_pieces(rows.count, self._targets_per_task())
        return team.for_each(fill_targets, &packing, n_tasks, thread)

    cdef Py_ssize_t _targets_per_task(self) noexcept nogil:
        return count_pieces(BYTES_PER_TASK, PANEL_WIDTH * (self.packed_bytes + 8)) * PANEL_WIDTH

    cdef void _fill_targets(self, Targets targets, Py_ssize_t task) noexcept nogil:
        cdef Py_ssize_t t, first = task * self._targets_per_task()
        for t in range(first, min(first + self._targets_per_task(), targets.rows.count)):
            store(<char*>targets.norms, t, self.norm_of_row[targets.rows.indices[t]], self.single)
            if t % PANEL_WIDTH == 0:
                self.pack(part(targets.rows, t, PANEL_WIDTH),
                          <char*>targets.panels + t * self.packed_bytes)

    cdef double distance(self, Py_ssize_t row, Rows targets, Py_ssize_t target) noexcept nogil:
        """Return the norm of the scaled difference of two rows, from their original values."""
        return 0

    cdef void pack(self, Selection rows, char* panel) noexcept nogil:
        """Fill one panel, if this kind has them."""

    cdef int multiply(self, Rows targets, Block block, Workspace* space) except -1 nogil:
        """Fill a block with products of these rows and `targets`, which are of the same class."""
        raise NotImplementedError


cdef int fill_targets(void* context, Py_ssize_t task, int _thread) except -1 nogil:
    cdef Packing* packing = <Packing*>context
    (<Rows>packing.rows)._fill_targets(packing.targets, task)
    return 0
