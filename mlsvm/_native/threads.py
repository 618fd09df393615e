"""Give a call its team of threads, and hold BLAS to one thread meanwhile."""

import functools
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import scipy.linalg  # noqa: F401  (loads SciPy's BLAS, so that threadpoolctl finds it)
from joblib import cpu_count
from threadpoolctl import LibController, ThreadpoolController

from mlsvm._native.team import Team


@functools.cache  # the search takes milliseconds
def _blas_libraries() -> list[LibController]:
    return ThreadpoolController().select(user_api="blas").lib_controllers


class _ThreadLedger:
    """The threads in use by all running calls. BLAS is limited for as long as there are any."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._n_in_use = 0
        self._blas_limits: list[int] = []

    def take(self, n_jobs: int | None) -> int:
        with self._lock:
            if self._n_in_use == 0:
                self._blas_limits = [library.num_threads for library in _blas_libraries()]
                for library in _blas_libraries():
                    library.set_num_threads(1)
            if n_jobs is None:
                n_jobs = min(self._blas_limits or [cpu_count()]) - self._n_in_use
            elif n_jobs < 0:
                n_jobs += cpu_count() + 1
            n_threads = max(1, n_jobs)
            self._n_in_use += n_threads
            return n_threads

    def give_back(self, n_threads: int) -> None:
        with self._lock:
            self._n_in_use -= n_threads
            if self._n_in_use == 0:
                self._restore_blas()

    def forget_other_threads(self) -> None:
        """Start afresh in a forked child, where the parent's calls will never end."""
        self._lock = threading.Lock()
        if self._n_in_use:
            self._n_in_use = 0
            self._restore_blas()

    def _restore_blas(self) -> None:
        for library, limit in zip(_blas_libraries(), self._blas_limits, strict=True):
            library.set_num_threads(limit)


_LEDGER = _ThreadLedger()
if os.name == "posix":
    os.register_at_fork(after_in_child=_LEDGER.forget_other_threads)


@contextmanager
def working_team(n_jobs: int | None, max_time: float | None = None) -> Iterator[Team]:
    """Yield a `Team` of `n_jobs` threads; None takes what BLAS may use and other calls do not."""
    n_threads = _LEDGER.take(n_jobs)
    try:
        team = Team(n_threads, max_time)
        try:
            yield team
        finally:
            team.close()
    finally:
        _LEDGER.give_back(n_threads)
