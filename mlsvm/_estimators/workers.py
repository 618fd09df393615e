"""Find a call's threads when it runs inside something larger: a joblib worker, or a search."""

import os
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

from joblib.parallel import get_active_backend

from mlsvm._native.team import Team
from mlsvm._native.threads import working_team

_THIS_THREAD = threading.local()


def thread_request(n_jobs: int | None) -> int | None:
    """Return `n_jobs`, but 1 for None in a worker that was not told its share.

    loky divides the cores by setting ``OMP_NUM_THREADS`` and its like, which limit BLAS and thereby
    mlsvm. The threading and multiprocessing backends leave each worker believing that it is alone.
    """
    if n_jobs is None and get_active_backend()[0].nesting_level:
        return None if "OMP_NUM_THREADS" in os.environ else 1
    return n_jobs


def lent_team() -> Team | None:
    return getattr(_THIS_THREAD, "team", None)


@contextmanager
def lending(team: Team) -> Iterator[None]:
    """Let this thread's predictions use its team, since that has taken the cores."""
    earlier = lent_team()
    _THIS_THREAD.team = team
    try:
        yield
    finally:
        _THIS_THREAD.team = earlier


def lent_or_new_team(n_jobs: int | None) -> AbstractContextManager[Team]:
    team = lent_team()
    return working_team(thread_request(n_jobs)) if team is None else nullcontext(team)
