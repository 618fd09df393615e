"""Give a call its team of threads, and hold BLAS to one thread meanwhile.

This is compiled because Ctrl-C can strike between any two lines of Python, and would then leave
BLAS limited for good. Here it can strike only inside a call to Python code.
"""

import os
import sys
import threading
from _thread import RLock  # which gevent leaves as it is

from mlsvm._native import room
from mlsvm._native.blas_libraries import blas_libraries
from mlsvm._native.cores import count_cores, openmp_limits
from mlsvm._native.team import Team

cdef extern from "Python.h":
    unsigned long native_thread_id "PyThread_get_thread_ident"()

MOST_THREADS = 8 * (os.cpu_count() or 1)  # more would only cost memory


cdef class Hold:
    """A library's limit, for one thread or the process, kept at 1 while any of `calls` runs."""

    cdef object library, limit, setting
    cdef set calls

    def __init__(self, library):
        self.library, self.calls = library, set()
        self.limit = self.setting = library.get_limit()

    cdef int join(self, call) except -1:
        self.calls.add(call)
        if len(self.calls) == 1 and self.limit != 1:
            setting = self.library.set_limit(1)
            if self.library.returns_setting:
                self.setting = setting
        return 0

    cdef int end(self) except -1:
        # Any other limit was set by the user meanwhile, and stands.
        if self.limit != 1 and self.library.get_limit() == 1:
            self.library.set_limit(self.setting)
        return 0


cdef class Ledger:
    """The threads in use by each running call, and the holds on BLAS that the calls share."""

    cdef object lock
    cdef dict shares
    cdef dict holds  # by `scope`

    def __init__(self):
        self.lock, self.shares, self.holds = RLock(), {}, {}

    cdef int take(self, call, n_jobs) except -1:
        with self.lock:
            limits = self._hold_blas(call)
            if n_jobs is None:
                n_jobs = min([count_cores()] + (limits or openmp_limits()))
                n_jobs -= sum(self.shares.values())
            elif n_jobs < 0:
                n_jobs += count_cores() + 1
            self.shares[call] = 1 if is_among_greenlets() else min(max(1, n_jobs), MOST_THREADS)
            return self.shares[call]

    cdef list _hold_blas(self, call):
        """Return the limits that the libraries had, of those that follow the user or the cores."""
        cdef Hold hold
        limits = []
        for library in blas_libraries():
            hold = self.holds.get(scope(library))
            if hold is None:
                hold = self.holds[scope(library)] = Hold(library)
            hold.join(call)
            if hold.limit > 1 or not library.defaults_to_one:
                limits.append(hold.limit)
        return limits

    cdef int give_back(self, call) except -1:
        cdef Hold hold
        with self.lock:
            self.shares.pop(call, None)
            for key, hold in list(self.holds.items()):
                hold.calls.discard(call)
                if not hold.calls:
                    hold.end()
                    del self.holds[key]
        return 0

    def forget_other_threads(self):
        """Start afresh in a forked child, where the parent's calls will never end."""
        cdef Hold hold
        holds = self.holds
        self.__init__()
        for key, hold in holds.items():
            if key == scope(hold.library):
                hold.end()


cdef tuple scope(library):
    """Name the limit that the library has for the calling thread."""
    return library, native_thread_id() if library.is_per_thread else None


cdef bint is_among_greenlets() except -1:
    """Return whether the caller may be switched out for another greenlet, as under gevent.

    Any Python code may switch: a callable kernel, a progress bar or a signal handler. The next
    greenlet then overwrites the C stack, where helpers would still be reading their tasks.
    """
    greenlet = sys.modules.get("greenlet")
    if greenlet is None:
        return False
    monkey = sys.modules.get("gevent.monkey")
    return (
        greenlet.getcurrent().parent is not None
        or threading.get_ident() != native_thread_id()  # threads are patched, as by eventlet too
        or monkey is not None and monkey.is_module_patched("socket")
    )


cdef Ledger ledger = Ledger()
if os.name == "posix":
    os.register_at_fork(after_in_child=ledger.forget_other_threads)


cdef class working_team:
    """A context with a `Team` of `n_jobs` threads, or of one among greenlets.

    None takes the cores that BLAS may use and other calls do not.
    """

    cdef object n_jobs, max_time, team

    def __init__(self, n_jobs, max_time=None):
        self.n_jobs, self.max_time = n_jobs, max_time

    def __enter__(self):
        try:
            room.prepare_caller()
            self.team = Team(ledger.take(self, self.n_jobs), self.max_time)
            room.admit_caller(self)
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
            room.dismiss(self)
        return 0
