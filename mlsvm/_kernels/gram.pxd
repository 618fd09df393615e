from mlsvm._kernels.block cimport Block, Selection, TargetMemory, Targets, Workspace
from mlsvm._native.team cimport Team
from mlsvm._native.vector cimport vector


cdef class Gram:
    cdef readonly Team team
    cdef readonly Py_ssize_t n_sources
    cdef readonly Py_ssize_t n_targets
    cdef readonly bint single
    cdef readonly double cost
    cdef bint likes_tall_blocks
    cdef Py_ssize_t widest_tile
    cdef vector[Workspace] workspaces
    cdef Py_ssize_t packed_bytes

    cdef int as_targets(
        self, Selection rows, TargetMemory* memory, Targets* out, int thread
    ) except -1 nogil
    cdef Targets some_of(self, Targets targets, Py_ssize_t start, Py_ssize_t most) noexcept nogil
    cdef int compute(self, Block block, int thread) except -1 nogil
    cdef int fill(self, Block block, int thread) except -1 nogil
    cdef Py_ssize_t tile_width(self, Py_ssize_t n_sources, Py_ssize_t n_targets) noexcept nogil
    cdef double rounding_error(self, Py_ssize_t source) noexcept nogil
    cdef double target_rounding_error(self, Py_ssize_t target) noexcept nogil
