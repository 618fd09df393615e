from mlsvm._kernels.block cimport Selection, TargetMemory, Targets
from mlsvm._kernels.cache cimport RowCache
from mlsvm._kernels.gram cimport Gram
from mlsvm._kernels.sum_loops cimport Outputs, Term
from mlsvm._native.blas cimport Strided
from mlsvm._native.vector cimport vector


cdef class KernelMatrix:
    cdef Gram gram
    cdef RowCache cache
    cdef vector[Py_ssize_t] sources
    cdef vector[Py_ssize_t] targets
    cdef Targets ready_targets
    cdef TargetMemory target_memory
    cdef vector[TargetMemory] member_memory  # one for each thread
    cdef double time_spent

    # The product under way.
    cdef vector[Py_ssize_t] needed
    cdef vector[Py_ssize_t] place_of_source
    cdef vector[Py_ssize_t] missing
    cdef vector[char*] stored_rows
    cdef vector[Term] chunk_terms
    cdef vector[Py_ssize_t] chunk_start
    cdef Py_ssize_t chunk_size
    cdef Py_ssize_t n_at_once  # the most rows computed in one chunk
    cdef Py_ssize_t tile_width
    cdef Outputs outputs

    cdef int select(self, Selection sources, Selection targets, int thread) except -1 nogil
    cdef int submatrix(
        self, Py_ssize_t* members, Py_ssize_t n_members, Strided out, int thread
    ) except -1 nogil
    cdef int add_product(self, vector[Term]& terms, Outputs outputs, int thread) except -1 nogil
    cdef int preload(self, int thread) except -1 nogil

    cdef const char* cached_row(self, Py_ssize_t source, Py_ssize_t target) noexcept nogil
    cdef Py_ssize_t end_of_piece(self, Py_ssize_t target) noexcept nogil
    cdef Py_ssize_t _copy_cached(
        self, Py_ssize_t* members, Py_ssize_t n_members, Strided out
    ) noexcept nogil

    cdef int _find_rows(self) except -1 nogil
    cdef int _sort_into_chunks(self, vector[Term]& terms) except -1 nogil
    cdef int _run(self, vector[Term]& terms, int thread) except -1 nogil
    cdef int _add_tile(self, Py_ssize_t tile, int thread) except -1 nogil
