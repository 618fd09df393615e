"""Give a call its team of threads, and hold BLAS to one thread meanwhile.

This is compiled because Ctrl-C can strike between any two lines of Python, and would then leave
BLAS limited for good. Here it can strike only inside a call to Python code.
"""

import functools
import os
import threading

import scipy.linalg  # no-cython-lint (loads SciPy's BLAS, so that threadpoolctl finds it)
from joblib import cpu_count
from threadpoolctl import ThreadpoolController

from mlsvm._native.team import Team

MOST_THREADS = 8 * (os.cpu_count() or 1)  # more would only cost memory


@functools.cache  # the search takes milliseconds
def blas_libraries():
    return ThreadpoolController().select(user_api="blas").lib_controllers


cdef class Ledger:
    """The threads in use by each running call. BLAS is limited for as long as there are any."""

    cdef object lock
    cdef dict shares
    cdef list blas_limits  # to be restored, or None

    def __init__(self):
        self.lock, self.shares = threading.Lock(), {}

    cdef int take(self, call, n_jobs) except -1:
        with self.lock:
            if self.blas_limits is None:
                self.blas_limits = [library.num_threads for library in blas_libraries()]
                for library in blas_libraries():
                    library.set_num_threads(1)
            if n_jobs is None:
                n_jobs = min(self.blas_limits or [cpu_count()]) - sum(self.shares.values())
            elif n_jobs < 0:
                n_jobs += cpu_count() + 1
            self.shares[call] = min(max(1, n_jobs), MOST_THREADS)
            return self.shares[call]

    cdef int give_back(self, call) except -1:
        with self.lock:
            self.shares.pop(call, None)
            if not self.shares and self.blas_limits is not None:
                for library, limit in zip(blas_libraries(), self.blas_limits):
                    library.set_num_threads(limit)
                self.blas_limits = None
        return 0

    def forget_other_threads(self):
        """Start afresh in a forked child, where the parent's calls will never end."""
        self.lock, self.shares = threading.Lock(), {}
        self.give_back(None)


cdef Ledger ledger = Ledger()
if os.name == "posix":
    os.register_at_fork(after_in_child=ledger.forget_other_threads)


cdef class working_team:
    """A context with a `Team` of `n_jobs` threads.

    None takes the threads that BLAS may use and other calls do not.
    """

    cdef object n_jobs, max_time, team

    def __init__(self, n_jobs, max_time=None):
        self.n_jobs, self.max_time = n_jobs, max_time

    def __enter__(self):
        try:
            self.team = Team(ledger.take(self, self.n_jobs), self.max_time)
        except BaseException:
            self._leave()
            raise
        return self.team

    def __exit__(self, *_exception):
        try:
            self._leave()
        except BaseException:
            self._leave()
            raise

    cdef int _leave(self) except -1:
        """Undo whatever has been done. This may be repeated."""
        try:
            if self.team is not None:
                self.team.close()
        finally:
            ledger.give_back(self)
        return 0
