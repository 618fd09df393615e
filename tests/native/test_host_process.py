"""mlsvm fits in with its process: BLAS's limits, the cores, greenlets and the installed builds."""

import os
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from importlib.machinery import EXTENSION_SUFFIXES

import pytest
from helpers.data import blobs
from helpers.isolation import run_code
from threadpoolctl import ThreadpoolController

from mlsvm import OneVsOneSVC
from mlsvm._native import blas_libraries, cores, cpu, threads
from mlsvm._native.blas_libraries import Library
from mlsvm._native.threads import working_team

X, y = blobs()
BLAS = ThreadpoolController().select(user_api="blas")
needs_blas = pytest.mark.skipif(not BLAS.lib_controllers, reason="no BLAS can be limited")


def blas_threads():
    return [library.num_threads for library in BLAS.lib_controllers]


def on_another_thread(function):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(function).result()


@contextmanager
def call_on_another_thread():
    """Keep a call running there, and yield a function that runs others on that thread."""
    with ThreadPoolExecutor(1) as pool:
        call = working_team(1)
        pool.submit(call.__enter__).result()
        try:
            yield lambda function: pool.submit(function).result()
        finally:
            pool.submit(call.__exit__, None, None, None).result()


def default_threads():
    with working_team(None) as team:
        return team.n_threads


@pytest.fixture
def limits():
    """BLAS's limits, which the test must leave as they were."""
    before = blas_threads()
    yield before
    assert blas_threads() == before


def test_calls_in_a_thread_pool_leave_blas_as_it_was(limits):
    for _ in range(5):
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(lambda C: OneVsOneSVC(C=C).fit(X, y).predict(X), range(1, 9)))


@needs_blas
def test_other_threads_can_limit_blas_after_a_fit(limits):
    def limit():
        with BLAS.limit(limits=1):
            return set(blas_threads())

    OneVsOneSVC().fit(X, y)
    assert on_another_thread(limit) == {1}


@needs_blas
def test_blas_is_held_until_the_last_call_ends(limits):
    with BLAS.limit(limits=2), call_on_another_thread() as there:
        OneVsOneSVC().fit(X, y)
        assert set(there(blas_threads)) == {1}


def test_a_limit_that_ends_during_a_call(limits):
    user_limit = BLAS.limit(limits=max(limits, default=1) + 1).__enter__()
    with call_on_another_thread():
        user_limit.__exit__(None, None, None)


def test_a_limit_that_begins_and_ends_during_a_call(limits):
    with call_on_another_thread(), BLAS.limit(limits=3):
        OneVsOneSVC().fit(X, y)


@pytest.fixture
def use_libraries(monkeypatch):
    """Return a function that puts made-up libraries on a machine of six cores."""

    def use(*libraries):
        for module in (threads, blas_libraries):
            monkeypatch.setattr(module, "blas_libraries", lambda: libraries)

    monkeypatch.setattr(threads, "count_cores", lambda: 6)
    monkeypatch.setattr(cores, "controllers", lambda user_api: [])
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    return use


def library_like_mkl():
    """Each thread follows the limit of 4 unless it has a setting of its own."""
    settings = threading.local()

    def set_limit(limit):
        earlier, settings.limit = getattr(settings, "limit", 0), limit
        return earlier

    return Library(lambda: getattr(settings, "limit", 0) or 4, set_limit, True, True)


def fixed_library(limit, **traits):
    return Library(lambda: limit, lambda limit: None, **traits)


def test_limits_that_are_per_thread(use_libraries):
    library, everyone = library_like_mkl(), threading.Barrier(3, timeout=60)
    use_libraries(library)

    def read_limit(_):
        everyone.wait()
        return library.get_limit()

    with call_on_another_thread() as there:
        with working_team(3) as team:
            assert team.map(read_limit, range(3)) == [1, 1, 1]
        assert library.set_limit(0) == 0
        assert there(library.get_limit) == 1


@pytest.mark.parametrize(
    ("libraries", "variable", "expected"),
    [
        pytest.param([fixed_library(64)], "", 6, id="quota"),
        pytest.param([fixed_library(64), fixed_library(3)], "", 3, id="lowest limit"),
        pytest.param([fixed_library(1)], "", 1, id="limit of one"),
        pytest.param([], "", 6, id="no BLAS"),
        pytest.param([], "3", 3, id="no BLAS, variable"),
        pytest.param([], "3,2", 3, id="no BLAS, nested variable"),
        pytest.param([], "0", 6, id="no BLAS, invalid variable"),
        pytest.param([fixed_library(1, defaults_to_one=True)], "", 6, id="BLIS"),
        pytest.param([fixed_library(1, defaults_to_one=True)], "1", 1, id="BLIS, variable"),
        pytest.param([fixed_library(3, defaults_to_one=True)], "", 3, id="BLIS, limit"),
    ],
)
def test_default_threads(libraries, variable, expected, use_libraries, monkeypatch):
    use_libraries(*libraries)
    monkeypatch.setenv("OMP_NUM_THREADS", variable)
    assert default_threads() == expected


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="no affinity")
@pytest.mark.filterwarnings("ignore:.*multi-threaded:DeprecationWarning")
def test_default_threads_follow_the_affinity_of_a_forked_worker():
    default_threads()
    if not (child := os.fork()):
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
        os._exit(default_threads())
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 1


PATCH = "from gevent import monkey; monkey.patch_all()"
IMPORT = "from mlsvm import OneVsOneSVC, PathSearchCV"
IN_GREENLETS = """
    import gevent
    from sklearn.datasets import load_digits

    X, y = (array[:500] for array in load_digits(return_X_y=True))

    def switching_kernel(A, B):
        gevent.sleep(1e-4)
        return A @ B.T

    def fit(kernel):
        return OneVsOneSVC(kernel=kernel, n_jobs=3, verbose=True).fit(X, y).score(X, y)

    def search():
        return PathSearchCV(OneVsOneSVC(), {"C": [1, 10]}, cv=2, n_jobs=2).fit(X, y).score(X, y)

    assert fit("rbf") > 0.99
    jobs = [gevent.spawn(fit, kernel) for kernel in ("linear", switching_kernel, switching_kernel)]
    assert all(job.get() > 0.99 for job in [*jobs, gevent.spawn(search)])
"""


@pytest.mark.skipif("libasan" in os.environ.get("LD_PRELOAD", ""), reason="greenlets copy stacks")
@pytest.mark.parametrize(
    "start", [(PATCH, IMPORT), (IMPORT, PATCH), (IMPORT,)], ids=["early", "late", "unpatched"]
)
def test_gevent(start):
    pytest.importorskip("gevent")
    run_code(*start, IN_GREENLETS)


def test_only_an_installed_build_is_chosen(tmp_path, monkeypatch):
    monkeypatch.setattr(cpu, "supported_instruction_sets", lambda: ["avx512", "avx2", "baseline"])
    monkeypatch.delenv("MLSVM_INSTRUCTION_SET", raising=False)
    for name, suffix in [("baseline", EXTENSION_SUFFIXES[0]), ("avx2", ".another-python.so")]:
        (tmp_path / "_kernels" / name).mkdir(parents=True)
        (tmp_path / "_kernels" / name / f"row_loops{suffix}").touch()
    assert cpu._choose_instruction_set(tmp_path) == "baseline"
    monkeypatch.setenv("MLSVM_INSTRUCTION_SET", "avx2")
    with pytest.raises(ImportError, match="runs only \\['baseline'\\]"):
        cpu._choose_instruction_set(tmp_path)
