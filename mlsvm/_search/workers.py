"""Plan the jobs for the workers at hand, and run them there."""

import threading
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

from joblib import cpu_count, effective_n_jobs
from joblib.parallel import get_active_backend
from sklearn.utils.parallel import Parallel, delayed

from mlsvm._estimators.workers import thread_request
from mlsvm._multiclass.cluster import dask_client, map_on_cluster, threads_of_workers
from mlsvm._native.threads import working_team
from mlsvm._search.data import Fold
from mlsvm._search.jobs import Search, run_job
from mlsvm._search.plan import Job, Path, plan_jobs
from mlsvm._search.results import Outcome

_JOBS_PER_PROCESS = 2  # since jobs differ in length, and one process cannot help another


@dataclass(frozen=True)
class Workers:
    """A search's `n_jobs` and `pre_dispatch`, and what to call with each job's outcomes."""

    n_jobs: int | None
    pre_dispatch: int | str
    collect: Callable[[list[Outcome]], None]

    def run(self, search: Search, paths: list[Path], folds: list[Fold]) -> None:
        if client := dask_client():
            jobs = plan_jobs(paths, folds, _JOBS_PER_PROCESS * sum(threads_of_workers(client)))
            for _, outcomes in map_on_cluster(client, run_job, search, jobs):
                self.collect(outcomes)
            return
        n_workers = effective_n_jobs(self.n_jobs)
        if n_workers == 1:
            for job in plan_jobs(paths, folds, 1):
                self.collect(run_job(search, job))
        elif _is_all_native(search, paths) and get_active_backend(prefer="threads")[0].uses_threads:
            # Threads help each other within a job, so half as many jobs keep them busy.
            jobs = plan_jobs(paths, folds, n_workers // 2)
            self._run_on_threads(search, jobs, n_workers)
        else:
            jobs = plan_jobs(paths, folds, _JOBS_PER_PROCESS * n_workers)
            self._run_on_joblib(search, jobs, n_workers)

    def _run_on_threads(self, search: Search, jobs: list[Job], n_workers: int) -> None:
        """Run `n_workers` jobs at a time on one team, whose idle threads join in any of them."""
        with working_team(thread_request(jobs[0].paths[0].model.n_jobs)) as team_for_one:
            n_threads = min(n_workers * team_for_one.n_threads, cpu_count())
        waiting, lock = deque(jobs), threading.Lock()

        def take_jobs(_: int) -> None:
            while True:
                team.raise_if_stopped()
                with lock:
                    if not waiting:
                        return
                    job = waiting.popleft()
                outcomes = run_job(search, job, team)
                with lock:
                    self.collect(outcomes)

        with working_team(n_threads) as team:
            team.map(take_jobs, range(n_workers))

    def _run_on_joblib(self, search: Search, jobs: list[Job], n_workers: int) -> None:
        backend, _ = get_active_backend()
        parallel = Parallel(
            min(n_workers, len(jobs)),  # fewer processes get more threads each
            pre_dispatch=self.pre_dispatch,
            return_as="generator" if backend.supports_return_generator else "list",
        )
        for outcomes in parallel(delayed(run_job)(search, job) for job in jobs):
            self.collect(outcomes)


def _is_all_native(search: Search, paths: list[Path]) -> bool:
    """Return whether the time goes to mlsvm's own loops, which release the GIL."""
    return search.scoring.is_standard and all(
        path.Cs is not None and path.preprocessing is None and not callable(path.model.kernel)
        for path in paths
    )
