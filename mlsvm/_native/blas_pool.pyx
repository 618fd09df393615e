"""What OpenBLAS allocates for itself. When that fails, it hangs or ends the process.

Each running BLAS call borrows a buffer of 32 to 128 MB from a pool, which grows on demand and never
shrinks (``driver/others/memory.c``). Borrowing several at once therefore secures them for later.
"""

import ctypes
import functools

from mlsvm._native.blas_libraries import controllers

ctypedef void* (*Allocate)(int) noexcept
ctypedef void (*Free)(void*) noexcept

cdef enum:
    # The pool has at least 50 places, and OpenBLAS's own threads may take half of them.
    MOST_BUFFERS = 25


@functools.cache
def openblas_copies():
    """Return those that show their pool. NumPy's and SciPy's wheels each bring their own."""
    found = [each for each in controllers("blas") if each.internal_api == "openblas"]
    return [OpenBLAS(each) for each in found if hasattr(each.dynlib, "blas_memory_alloc_nolock")]


cdef class OpenBLAS:
    """One copy of the library, given threadpoolctl's controller of it."""

    cdef object controller
    cdef Allocate borrow, malloc  # the second is plain malloc of a buffer's size, which may fail
    cdef Free give_back, free
    cdef int* has_threads  # NULL in a build without threads of its own
    cdef int* n_threads
    cdef int n_secured

    def __init__(self, controller):
        self.controller, dynlib = controller, controller.dynlib
        self.borrow = <Allocate>find(dynlib, "blas_memory_alloc")
        self.give_back = <Free>find(dynlib, "blas_memory_free")
        self.malloc = <Allocate>find(dynlib, "blas_memory_alloc_nolock")
        self.free = <Free>find(dynlib, "blas_memory_free_nolock")
        if controller.threading_layer == "pthreads" and hasattr(dynlib, "blas_server_avail"):
            self.has_threads = <int*>find(dynlib, "blas_server_avail")
            self.n_threads = <int*>find(dynlib, "blas_num_threads")

    def secure_buffers(self, int n_starting, int n_running):
        """Grow the pool to a buffer for each of these threads, and return whether that fitted."""
        cdef int n_wanted = min(n_starting + n_running, MOST_BUFFERS)
        if n_wanted <= self.n_secured:
            return True
        # While all of those are borrowed, each running thread may have to map another.
        if not take_at_once(n_wanted - self.n_secured + n_running, self.malloc, self.free):
            return False
        take_at_once(n_wanted, self.borrow, self.give_back)
        self.n_secured = n_wanted
        return True

    def count_restarts(self):
        """Return how many threads, stopped by a fork, would start if the limit were set to 1."""
        if self.has_threads == NULL or self.has_threads[0] or self.controller.num_threads == 1:
            return 0
        return self.n_threads[0] - 1


cdef void* find(dynlib, name) except NULL:
    return <void*><size_t>ctypes.cast(dynlib[name], ctypes.c_void_p).value


cdef bint take_at_once(int n_buffers, Allocate allocate, Free free) noexcept:
    """Take some buffers, free them all, and return whether there were that many."""
    if n_buffers == 0:
        return True
    cdef void* buffer = allocate(0)
    if buffer == NULL:
        return False
    cdef bint has_others = take_at_once(n_buffers - 1, allocate, free)
    free(buffer)
    return has_others
