"""The BLAS libraries in the process, and how to limit each one's threads.

threadpoolctl finds them, but its setters cannot be undone reliably. From 3.8 it gives OpenBLAS to
the first thread that sets a limit, and ignores the others. Whether it sets MKL's or an OpenMP
build's limit for the thread or for the process depends on its version. So those are called
directly.
"""

import functools
from collections.abc import Callable
from ctypes import PYFUNCTYPE, c_int
from dataclasses import dataclass
from typing import Any

import scipy.linalg  # noqa: F401 (loads SciPy's BLAS, so that threadpoolctl finds it)
from threadpoolctl import LibController, ThreadpoolController

# These keep the GIL, which would take longer to get back than the call does.
_Getter, _Setter = PYFUNCTYPE(c_int), PYFUNCTYPE(c_int, c_int)


@dataclass(frozen=True, eq=False)
class Library:
    """A library's limit on its threads.

    Attributes
    ----------
    is_per_thread : bool
        Whether each calling thread has a limit of its own.
    returns_setting : bool
        Whether `set_limit` returns what to pass it to undo the change. Otherwise, that is the
        limit.
    defaults_to_one : bool
        Whether a limit of 1 may be the library's own choice, and not the user's.
    """

    get_limit: Callable[[], int]
    set_limit: Callable[[int], Any]
    is_per_thread: bool = False
    returns_setting: bool = False
    defaults_to_one: bool = False


@functools.cache  # the search takes milliseconds
def controllers(user_api: str) -> list[LibController]:
    """Return threadpoolctl's view of the "blas" or "openmp" libraries."""
    found = ThreadpoolController().select(user_api=user_api).lib_controllers
    # FlexiBLAS only forwards its calls, to a library that is listed too.
    return [each for each in found if each.internal_api != "flexiblas" and each.num_threads]


@functools.cache
def blas_libraries() -> list[Library]:
    return [_describe(controller) for controller in controllers("blas")]


def _describe(controller: LibController) -> Library:
    name, dynlib = controller.internal_api, controller.dynlib
    layer = getattr(controller, "threading_layer", None)
    if name == "mkl":
        # The setting may be 0, with which the thread goes on following the process's limit.
        return Library(
            _Getter(("MKL_Get_Max_Threads", dynlib)),
            _Setter(("MKL_Set_Num_Threads_Local", dynlib)),
            is_per_thread=True,
            returns_setting=True,
            defaults_to_one=layer == "sequential",
        )
    if name == "openblas" and layer == "openmp" and hasattr(dynlib, "omp_set_num_threads"):
        return Library(
            _Getter(("omp_get_max_threads", dynlib)),
            _Setter(("omp_set_num_threads", dynlib)),
            is_per_thread=True,
        )
    if name == "openblas":
        getter = next(symbol for symbol in controller.check_symbols if hasattr(dynlib, symbol))
        return Library(
            _Getter((getter, dynlib)),
            _Setter((getter.replace("_get_", "_set_"), dynlib)),
            defaults_to_one=layer == "disabled",
        )
    return Library(
        controller.get_num_threads,
        controller.set_num_threads,
        is_per_thread=name == "blis" and not str(controller.version).startswith("0."),
        defaults_to_one=name == "blis",
    )


def limit_this_thread() -> None:
    """Hold BLAS to one thread for the rest of a helper's life, where the limit is its own."""
    for library in blas_libraries():
        if library.is_per_thread:
            library.set_limit(1)
