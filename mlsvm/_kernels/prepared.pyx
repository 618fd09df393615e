"""Rows in the form that kernels need. Each kind of storage multiplies in its own way."""

from mlsvm._kernels.block cimport (
    PANEL_WIDTH, count_from, everything, is_consecutive, part, store, value_size,
)
from mlsvm._native.costs cimport STORE_BYTE
from mlsvm._native.memory cimport count_pieces, scratch
from mlsvm._native.team cimport items_per_task

cdef struct Packing:
    void* rows
    Targets targets


cdef class PreparedRows:
    """Rows that are centred, scaled, and rounded to the working precision.

    Attributes
    ----------
    manhattan : bool
        Whether products are overlaps, as `_data.products` explains, rather than dot products.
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

    def __init__(self, Rows originals, scale, n_features, single, manhattan):
        self.originals, self.scale = originals, scale
        self.n_rows = originals.rows.size()
        self.n_terms = self.n_features = n_features
        self.single = single
        self.manhattan = manhattan
        self.norm_of_row.resize(self.n_rows)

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
        cdef double panel_cost = PANEL_WIDTH * (self.packed_bytes + sizeof(double)) * STORE_BYTE
        cdef Py_ssize_t size = PANEL_WIDTH * items_per_task(panel_cost)
        return team.for_ranges(fill_targets, &packing, rows.count, size, thread)

    cdef void _fill_targets(
        self, Targets targets, Py_ssize_t first, Py_ssize_t stop
    ) noexcept nogil:
        cdef Py_ssize_t t
        for t in range(first, stop):
            store(<char*>targets.norms, t, self.norm_of_row[targets.rows.indices[t]], self.single)
            if t % PANEL_WIDTH == 0:
                self.pack(part(targets.rows, t, PANEL_WIDTH),
                          <char*>targets.panels + t * self.packed_bytes)

    cdef double distance(self, Py_ssize_t row, Rows others, Py_ssize_t other) noexcept nogil:
        """Return the norm of the scaled difference of two rows, from their original values."""
        return 0

    cdef void pack(self, Selection rows, char* panel) noexcept nogil:
        """Fill one panel, if this kind has them."""

    cdef int multiply(self, PreparedRows targets, Block block, Workspace* space) except -1 nogil:
        """Fill a block with products of these rows and `targets`, which are of the same class."""
        raise NotImplementedError


cdef int fill_targets(
    void* context, Py_ssize_t first, Py_ssize_t stop, int _thread
) except -1 nogil:
    cdef Packing* packing = <Packing*>context
    (<PreparedRows>packing.rows)._fill_targets(packing.targets, first, stop)
    return 0
