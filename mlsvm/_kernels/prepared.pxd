from mlsvm._data.rows cimport Rows
from mlsvm._kernels.block cimport Block, Selection, TargetMemory, Targets, Workspace
from mlsvm._native.team cimport Team
from mlsvm._native.vector cimport vector


cdef class PreparedRows:
    cdef Rows originals
    cdef double scale
    cdef readonly Py_ssize_t n_rows
    cdef readonly Py_ssize_t n_features
    cdef readonly bint single
    cdef readonly bint manhattan
    cdef readonly double largest_norm
    cdef vector[double] norm_of_row
    cdef double product_cost
    cdef double n_terms
    cdef Py_ssize_t strip_height
    cdef Py_ssize_t packed_bytes
    cdef readonly bint is_kept_as_targets
    cdef Targets all_targets
    cdef TargetMemory target_memory

    cdef void _find_largest_norm(self) noexcept
    cdef int as_targets(
        self, Selection rows, TargetMemory* memory, Targets* out, Team team, int thread
    ) except -1 nogil
    cdef void _fill_targets(self, Targets targets, Py_ssize_t first, Py_ssize_t stop) noexcept nogil
    cdef double distance(self, Py_ssize_t row, Rows others, Py_ssize_t other) noexcept nogil
    cdef void pack(self, Selection rows, char* panel) noexcept nogil
    cdef int multiply(self, PreparedRows targets, Block block, Workspace* space) except -1 nogil
