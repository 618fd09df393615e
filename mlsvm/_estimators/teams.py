"""Find a call's threads when it runs inside something larger: a joblib worker, or a search."""

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar

from joblib.parallel import get_active_backend

from mlsvm._native.team import Team
from mlsvm._native.threads import working_team

# Unlike a thread-local, this is each greenlet's own, whenever gevent patches the threads.
_LENT_TEAM: ContextVar[Team | None] = ContextVar("lent_team", default=None)


def thread_request(n_jobs: int | None) -> int | None:
    """Return `n_jobs`, but 1 for None in a worker that was not told its share.

    loky divides the cores by setting ``OMP_NUM_THREADS`` and its like, which limit BLAS and thereby
    mlsvm. The threading and multiprocessing backends leave each worker believing that it is alone.
    """
    if n_jobs is None and get_active_backend()[0].nesting_level:
        return None if "OMP_NUM_THREADS" in os.environ else 1
    return n_jobs


def lent_team() -> Team | None:
    return _LENT_TEAM.get()


@contextmanager
def lending(team: Team) -> Iterator[None]:
    """Let this thread's predictions use its team, since that has taken the cores."""
    earlier = _LENT_TEAM.set(team)
    try:
        yield
    finally:
        _LENT_TEAM.reset(earlier)


def lent_or_new_team(n_jobs: int | None) -> AbstractContextManager[Team]:
    team = lent_team()
    return working_team(thread_request(n_jobs)) if team is None else nullcontext(team)
