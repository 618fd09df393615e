from contextlib import AbstractContextManager

from mlsvm._native.team import Team

def working_team(
    n_jobs: int | None, max_time: float | None = None
) -> AbstractContextManager[Team, None]: ...
