"""What bounds a call's threads by default, besides BLAS's limit."""

import functools
import os
import sys
import time

from joblib import cpu_count

from mlsvm._native.blas_libraries import controllers


def count_cores() -> int:
    """Return the cores that the process may use, given its affinity and its container's quota."""
    return _count_cores(int(time.monotonic()))


@functools.lru_cache(maxsize=1)
def _count_cores(second: int) -> int:
    """Count once a second at most, since it takes longer than a small prediction."""
    return cpu_count()


if sys.platform != "win32":  # a forked worker is often pinned to its cores at once
    os.register_at_fork(after_in_child=_count_cores.cache_clear)


def openmp_limits() -> list[int]:
    """Return the limits set for OpenMP, which show the user's wish where no BLAS library does."""
    limits = [controller.num_threads for controller in controllers("openmp")]
    outermost = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    return [*limits, int(outermost)] if outermost.isdecimal() and int(outermost) else limits
