"""Admit a thread to work only when there is room for what it cannot do without.

Some allocations cannot fail gracefully: BLAS's buffers, a thread's start, and its thread-local
data. Under a cap such as ``ulimit -v``, they are made first, so that it is the solver that runs
out of memory, which raises MemoryError.
"""

import os
import threading

import numpy as np

from mlsvm._native import blas_pool

cdef extern from *:
    """
    #include <exception>
    #ifdef _WIN32
    static bool is_capped() { return false; }
    static bool has_room(size_t) { return true; }
    static size_t default_stack_size() { return 0; }
    #else
    #include <pthread.h>
    #include <sys/mman.h>
    #include <sys/resource.h>
    static bool is_capped() {
        rlimit space, data;
        getrlimit(RLIMIT_AS, &space);
        getrlimit(RLIMIT_DATA, &data);
        return space.rlim_cur != RLIM_INFINITY || data.rlim_cur != RLIM_INFINITY;
    }
    static bool has_room(size_t size) {
        if (!is_capped()) return true;
        void* memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0);
        return memory != MAP_FAILED && munmap(memory, size) == 0;
    }
    static size_t default_stack_size() {
        size_t size;
        pthread_attr_t attributes;
        pthread_attr_init(&attributes);
        pthread_attr_getstacksize(&attributes, &size);
        pthread_attr_destroy(&attributes);
        return size;
    }
    #endif
    static void throw_once() { try { throw std::exception(); } catch (const std::exception&) {} }
    """
    bint is_capped()
    bint has_room(size_t size)
    size_t default_stack_size()
    void throw_once()
    size_t chosen_stack_size "PyThread_get_stacksize"()  # or 0

# All in bytes.
cdef size_t SMALL_NEEDS = 2 << 20  # thread-local data, and an arena of Python's allocator
cdef size_t HEAP = 64 << 20  # what glibc reserves for a new thread's malloc

# NumPy crashes if a ufunc's buffer is the allocation that fails. One of this many values is small
# enough for malloc to serve from what it has already, where the usual 8,192 need new room.
UFUNC_BUFFER = 128

NO_ROOM = (
    "There is no room for BLAS's buffers and threads under this process's memory limit. Raise the "
    "limit (ulimit -v or -d), or free some memory."
)

cdef int n_secured = 0  # buffers in each of BLAS's pools
cdef dict threads_at_work = {}  # by call or team
cdef dict ufunc_buffers = {}  # the sizes to restore, by call
cdef object this_thread = threading.local()
if os.name == "posix":
    os.register_at_fork(after_in_child=threads_at_work.clear)


def prepare_caller():
    """Make the calling thread ready to limit BLAS and to raise errors, or raise MemoryError."""
    global n_secured
    if not getattr(this_thread, "is_prepared", False):
        require(SMALL_NEEDS)
        allocate_thread_data()
        this_thread.is_prepared = True
    if blas_pool.stopped_by_fork and (size := blas_pool.restart_size(default_stack_size())):
        require(size + SMALL_NEEDS)
        if blas_pool.note_restarts():
            n_secured = 0


def admit_caller(call):
    """Secure the calling thread's BLAS buffers, or raise MemoryError.

    Limit BLAS first, since threads that restart then take buffers too.
    """
    if not secure_buffers(1):
        raise MemoryError(NO_ROOM)
    threads_at_work[call] = 1
    if is_capped():
        ufunc_buffers[call] = np.getbufsize()
        np.setbufsize(UFUNC_BUFFER)


def admit_helpers(team, int n_wanted):
    """Return how many helpers a team may start."""
    while n_wanted and is_capped() and not make_room_for_helpers(n_wanted):
        n_wanted //= 2
    threads_at_work[team] = n_wanted
    return n_wanted


def dismiss(owner):
    """Undo the admission of a call or of a team's helpers. This may be repeated."""
    threads_at_work.pop(owner, None)
    if owner in ufunc_buffers:
        np.setbufsize(ufunc_buffers[owner])
        del ufunc_buffers[owner]


def prepare_helper():
    """Make the calling thread, which ends with its team, ready to work."""
    allocate_thread_data()
    if is_capped():
        np.setbufsize(UFUNC_BUFFER)


cdef allocate_thread_data():
    """Use the thread-local data of C++ and NumPy, which glibc allocates at first use, or aborts."""
    throw_once()
    np.format_float_positional(0.5)  # works in a thread-local buffer


cdef int require(size_t size) except -1:
    if not has_room(size):
        raise MemoryError(NO_ROOM)
    return 0


cdef size_t thread_size() noexcept:
    return (chosen_stack_size() or default_stack_size()) + HEAP + SMALL_NEEDS


cdef bint make_room_for_helpers(int n_helpers) except -1:
    cdef size_t needed = 2 * n_helpers * thread_size()  # the solver is left as much as they take
    # Buffers are never freed, so look before securing them too.
    return has_room(needed) and secure_buffers(n_helpers) and has_room(needed)


cdef bint secure_buffers(int n_starting) except -1:
    """Grow BLAS's pools to a buffer for each thread at work, and return whether that fitted."""
    global n_secured
    # Without a cap, one buffer is enough for the case that a cap is set later.
    cdef int n_running = sum(threads_at_work.values()) if threads_at_work and is_capped() else 0
    cdef int n_wanted = min(n_starting + n_running, blas_pool.MOST_BUFFERS)
    if n_wanted <= n_secured:
        return True
    # While all of those are borrowed, each running thread may have to map another.
    n_new = blas_pool.N_POOLS * (n_wanted - n_secured + n_running)
    size = n_new * blas_pool.BUFFER_SIZE + blas_pool.SQUARES_SIZE + (n_wanted - 1) * thread_size()
    if not has_room(size):
        return False
    if not blas_pool.fill_pools(n_wanted):
        return False
    n_secured = max(n_secured, n_wanted)
    return True
