"""What OpenBLAS allocates for itself. When that fails, it hangs or ends the process.

Each running product borrows a buffer from a pool, which grows on demand and never shrinks
(``driver/others/memory.c``). Running several products at once therefore secures buffers for later.
NumPy's and SciPy's wheels each bring their own copy of the library, with its own pool.
"""

import os
import threading
from functools import partial
from queue import SimpleQueue

import numpy as np

from mlsvm._native.blas cimport Strided, multiply_by_transpose

from mlsvm._native.blas_libraries import controllers, limit_this_thread
from mlsvm._native.starting import try_to_start

cdef list copies = [each for each in controllers("blas") if each.internal_api == "openblas"]

# In bytes. The wheels are built with a quarter of the usual size.
BUFFER_SIZE = (32 if all(each.prefix == "libscipy_openblas" for each in copies) else 128) << 20
N_POOLS = max(1, len(copies))
MOST_BUFFERS = 25  # a pool has at least 50 places, and OpenBLAS's own threads may take half

# The sides of square matrices: one too large for the shortcuts that need no buffer, and one whose
# product outlasts several of the scheduler's time slices.
cdef int BUFFERED_SIDE = 256
cdef int LASTING_SIDE = 768
SQUARES_SIZE = 2 * 8 * LASTING_SIDE**2

cdef dict first_limits = {each: each.num_threads for each in copies}
stopped_by_fork = set()


def fill_pools(int n_buffers):
    """Grow the pools to this size, and return whether that many threads could run.

    BLAS must be held to one thread.
    """
    side = BUFFERED_SIDE if n_buffers == 1 else LASTING_SIDE
    square, ignored = np.ones((2, side, side))
    for multiply in (np.matmul, multiply_in_scipy):
        if not call_at_once(partial(multiply, square, square, ignored), n_buffers):
            return False
    return True


def call_at_once(function, int n_threads):
    """Call a function on this thread and on new ones together. Return whether all started."""
    gate = SimpleQueue()  # unlike a Barrier, Ctrl-C cannot leave it locked

    def wait_and_call():
        limit_this_thread()
        gate.get()
        function()

    others = [threading.Thread(target=wait_and_call, daemon=True) for _ in range(n_threads - 1)]
    try:
        started = [thread for thread in others if try_to_start(thread)]
    finally:
        for _ in others:
            gate.put(None)
    function()
    for thread in started:
        thread.join()
    return len(started) == len(others)


def multiply_in_scipy(double[:, ::1] A, double[:, ::1] B, double[:, ::1] out):
    cdef int side = len(A)
    with nogil:
        multiply_by_transpose(
            Strided(<char*>&A[0, 0], side),
            Strided(<char*>&B[0, 0], side),
            Strided(<char*>&out[0, 0], side),
            side, side, side, add=False, single=False,
        )


def restart_size(size_t stack_size):
    """Return the bytes that OpenBLAS takes when a change of limit restarts its threads.

    A fork stops them. They come back with new stacks, and with new buffers if they are more than
    the library began with.
    """
    size = 0
    for copy in stopped_by_fork:
        if copy.num_threads > 1:  # otherwise mlsvm leaves the limit alone
            n_added = max(0, copy.num_threads - first_limits[copy])
            size += (first_limits[copy] - 1) * stack_size + n_added * (stack_size + BUFFER_SIZE)
    return size


def note_fork():
    stopped_by_fork.update([each for each in copies if each.threading_layer == "pthreads"])


def note_restarts():
    """Call this just before the limits change. Return whether added threads will take buffers."""
    restarting = [each for each in stopped_by_fork if each.num_threads > 1]
    stopped_by_fork.difference_update(restarting)
    return any([each.num_threads > first_limits[each] for each in restarting])


if os.name == "posix":
    os.register_at_fork(after_in_parent=note_fork, after_in_child=note_fork)
