cimport cython

from mlsvm._native.vector cimport vector

cdef struct CacheSlot:
    char* row
    Py_ssize_t source
    Py_ssize_t last_used


@cython.final
cdef class RowCache:
    cdef Py_ssize_t budget
    cdef double worth_of_miss
    cdef vector[float] worth
    cdef Py_ssize_t n_bytes
    cdef Py_ssize_t row_bytes
    cdef list owners
    cdef vector[char*] slab_starts
    cdef vector[char*] slab_ends
    cdef size_t n_slabs_used
    cdef char* free_start
    cdef char* free_end
    cdef vector[CacheSlot] slots
    cdef vector[Py_ssize_t] slot_of_source
    cdef Py_ssize_t now
    cdef size_t hand
    cdef size_t n_inspected

    cdef int reset(self, Py_ssize_t n_sources, Py_ssize_t row_bytes) except -1 nogil
    cdef void begin_round(self) noexcept nogil
    cdef char* peek(self, Py_ssize_t source) noexcept nogil
    cdef char* use(self, Py_ssize_t source) noexcept nogil
    cdef char* admit(self, Py_ssize_t source) except? NULL nogil
    cdef char* _unused_room(self, bint may_grow) except? NULL nogil
    cdef int _add_slab(self, Py_ssize_t n_bytes) except -1
