"""Under any cap on the address space, a call ends well or raises MemoryError.

Each sweep runs this file in a new Python, which forks a child for each cap.
"""

import os
import signal
import sys
import threading
import traceback
import warnings
from contextlib import nullcontext, suppress
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from helpers.data import shifted
from helpers.isolation import run_python
from scipy.sparse import csr_array
from threadpoolctl import ThreadpoolController

from mlsvm import CrammerSingerSVC, OneVsOneSVC, OneVsRestSVC, WestonWatkinsSVC
from mlsvm._native.threads import working_team

resource = pytest.importorskip("resource")
BLAS = ThreadpoolController().select(user_api="blas")
pytestmark = [
    pytest.mark.skipif(len(BLAS.select(internal_api="blis")) > 0, reason="BLIS itself aborts"),
    pytest.mark.skipif(sys.platform != "linux", reason="needs fork, /proc and RLIMIT_AS"),
    pytest.mark.skipif("libasan" in os.environ.get("LD_PRELOAD", ""), reason="maps terabytes"),
]

X, y = shifted(640, 120, 8)
SPARSE = csr_array(X * (abs(X) > 1))
FITS = {
    "smo": (OneVsOneSVC(), X),
    "joint": (WestonWatkinsSVC(), X),
    "dca": (OneVsOneSVC(kernel="linear", solver="dca"), X),
    "newton": (OneVsRestSVC(kernel="linear", solver="newton"), X),
    "lockstep": (OneVsRestSVC(kernel="linear"), SPARSE),
    "linear joint": (CrammerSingerSVC(kernel="linear"), X),
    "probabilities": (OneVsRestSVC(kernel="linear", probability=True), X),
}
OUTCOMES = {0: "done", 100: "refused", 101: "native MemoryError", 102: "MemoryError"}


def leave_room(megabytes):
    used = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    _, hard_limit = resource.getrlimit(resource.RLIMIT_AS)
    resource.setrlimit(resource.RLIMIT_AS, (used + int(megabytes * 2**20), hard_limit))


def leave_only(megabytes):
    """Also fill what malloc has to spare, which a fit could hide in. Return the filling."""
    leave_room(0)
    used, hard_limit = resource.getrlimit(resource.RLIMIT_AS)
    blocks, limits = [], (used + int(megabytes * 2**20), hard_limit)
    with suppress(MemoryError):
        while True:
            blocks.append(np.empty(2**16, np.uint8))
    resource.setrlimit(resource.RLIMIT_AS, limits)
    return blocks


def fit_and_predict(name, n_jobs):
    model, rows = FITS[name]
    model.set_params(n_jobs=n_jobs, max_iter=2).fit(rows, y).predict(rows)


def from_the_start(name, megabytes):
    buffer_size = np.getbufsize()
    leave_room(megabytes)
    fit_and_predict(name, 3)
    assert np.getbufsize() == buffer_size


def after_a_small_fit(name, megabytes):
    OneVsOneSVC(n_jobs=1).fit(X[:16], y[:16])
    _filling = leave_only(megabytes)
    fit_and_predict(name, 1)


def once_the_helpers_have_started(name, megabytes):
    users = [
        module
        for path, module in sys.modules.items()
        if path.startswith("mlsvm.") and vars(module).get("working_team") is working_team
    ]
    leave_room(2**20)
    with working_team(3) as team:
        team.map(abs, range(3))
        assert threading.active_count() == 3
        for module in users:
            module.working_team = lambda *_: nullcontext(team)
        _filling = leave_only(megabytes)
        fit_and_predict(name, 1)


def fit_within(megabytes, model, rows, labels):
    """Return whether the fit ends, and if not, whether a solver's compiled code was refused."""
    no_cap = resource.getrlimit(resource.RLIMIT_AS)
    _filling = leave_only(megabytes)
    try:
        try:
            model.fit(rows, labels)
        finally:
            resource.setrlimit(resource.RLIMIT_AS, no_cap)
    except MemoryError as error:
        files = [frame.f_code.co_filename for frame, _ in traceback.walk_tb(error.__traceback__)]
        return False, "bad_alloc" in str(error) and any("_solvers" in file for file in files)
    return True, False


def until_there_is_room(name):
    """Raise the cap in small steps, so that a solver's large allocations fail one after another."""
    model, rows = FITS[name]
    rows, labels = rows[np.arange(10 * len(y)) % len(y), :24], np.tile(y, 10)
    expected = model.set_params(n_jobs=1, max_iter=2, cache_size=0.1).fit(rows, labels).dual_coef_
    n_native = 0
    for megabytes in np.geomspace(0.3, 300, 200):
        is_done, is_native = fit_within(megabytes, model, rows, labels)
        n_native += is_native
        if is_done:
            break
    assert is_done, "no cap was enough"
    assert n_native > 0, "no allocation failed in the solver's compiled code"
    assert (model.dual_coef_ != expected).nnz == 0


def outcome_in_a_child(function):
    if child := os.fork():
        code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        return OUTCOMES.get(code, f"exit code {code}")
    signal.alarm(20)  # ends a hang
    try:
        function()
    except MemoryError as error:
        os._exit(100 if "no room" in str(error) else 101 if "bad_alloc" in str(error) else 102)
    except BaseException:
        traceback.print_exc()
        os._exit(1)
    os._exit(0)


def sweep(scenario, caps):
    """Print the outcomes. The solvers take turns, so that each meets caps all along the range."""
    for number, megabytes in enumerate(caps):
        name = list(FITS)[number % len(FITS)]
        outcome = outcome_in_a_child(partial(scenario, name, megabytes))
        assert outcome in OUTCOMES.values(), f"{outcome} for {name} with {megabytes} MB"
        print(outcome)


def sweep_with_many_blas_threads():
    """A fork stops OpenBLAS's threads. They restart in the child, if they fit."""
    with BLAS.limit(limits=12):
        fit_and_predict("smo", 1)
        sweep(from_the_start, [*range(0, 1100, 55), 4000])


def sweep_each_solver():
    for name in FITS:
        outcome = outcome_in_a_child(partial(until_there_is_room, name))
        assert outcome == "done", f"{outcome} for {name}"
        print(name)


SWEEPS = {
    "fresh": (partial(sweep, from_the_start, [*range(0, 420, 15), 4000]), "refused"),
    "warm": (partial(sweep, after_a_small_fit, np.geomspace(0.05, 20, 49)), "native MemoryError"),
    "helpers": (
        partial(sweep, once_the_helpers_have_started, np.geomspace(0.05, 40, 49)),
        "native MemoryError",
    ),
}
if BLAS.select(threading_layer="pthreads").lib_controllers:
    SWEEPS["many BLAS threads"] = (sweep_with_many_blas_threads, "refused")


@pytest.mark.parametrize("name", SWEEPS)
def test_sweep(name):
    _, failure = SWEEPS[name]
    assert {failure, "done"} <= set(run_python(__file__, name).splitlines())


def test_a_failed_allocation_in_each_solver_is_a_memory_error():
    assert run_python(__file__, "each solver").splitlines() == list(FITS)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    if sys.argv[1] == "each solver":
        sweep_each_solver()
    else:
        SWEEPS[sys.argv[1]][0]()
