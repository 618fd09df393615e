"""Plan the jobs for the workers at hand, and run them there."""

import threading
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass

from joblib import cpu_count, effective_n_jobs
from joblib.parallel import get_active_backend
from sklearn.utils.parallel import Parallel, delayed

from mlsvm._cluster.client import dask_client, map_on_cluster, threads_of_workers
from mlsvm._estimators.workers import lending, thread_request
from mlsvm._native.threads import working_team
from mlsvm._search.data import Fold
from mlsvm._search.jobs import Search, run_job
from mlsvm._search.plan import Job, Path, plan_jobs
from mlsvm._search.sharing import fits_cache, prepare
from mlsvm._search.tally import Tally

_JOBS_PER_PROCESS = 2  # since jobs differ in length, and one process cannot help another


@dataclass(frozen=True)
class Workers:
    """A search's `n_jobs` and `pre_dispatch`, and the tally that takes its outcomes."""

    n_jobs: int | None
    pre_dispatch: int | str
    tally: Tally

    def run(self, search: Search, paths: list[Path], folds: list[Fold]) -> None:
        if client := dask_client():
            jobs = plan_jobs(paths, folds, _JOBS_PER_PROCESS * sum(threads_of_workers(client)))
            for _, outcomes in map_on_cluster(client, run_job, search, jobs):
                self.tally.add(outcomes)
            return
        n_workers = effective_n_jobs(self.n_jobs)
        backend, _ = get_active_backend(prefer="threads")  # unless the caller has chosen one
        may_use_threads = n_workers == 1 or getattr(backend, "uses_threads", False)
        if may_use_threads and _is_all_native(search, paths):
            # Threads help each other within a job, so half as many jobs keep them busy.
            self._run_on_threads(search, plan_jobs(paths, folds, n_workers // 2), n_workers)
        elif n_workers == 1:
            self._run_in_turn(search, plan_jobs(paths, folds, 1))
        else:
            jobs = plan_jobs(paths, folds, _JOBS_PER_PROCESS * n_workers)
            self._run_on_joblib(search, jobs, n_workers)

    def _run_on_threads(self, search: Search, jobs: list[Job], n_workers: int) -> None:
        """Run `n_workers` jobs at a time on one team, whose idle threads join in any of them."""
        n_threads = thread_request(jobs[0].paths[0].model.n_jobs)
        if n_workers > 1:
            with working_team(n_threads) as team_for_one:
                n_threads = min(n_workers * team_for_one.n_threads, cpu_count())
            jobs = [part for job in jobs for part in _split_if_too_large(search, job, n_threads)]
        waiting, lock = iter(enumerate(jobs)), threading.Lock()
        unfinished = dict(enumerate(jobs))

        def take_jobs(_: int) -> None:
            while True:
                with lock:
                    number, job = next(waiting, (-1, None))
                if job is None:
                    return
                with lending(team):
                    outcomes = run_job(search, job)
                team.raise_if_stopped()
                self.tally.add(outcomes)
                del unfinished[number]

        with suppress(*search.tolerated), working_team(n_threads) as team:
            self.tally.watch(team, search.data, jobs[0])
            team.map(take_jobs, range(n_workers))
        # An error in one of its loops stops the whole team, and not just the job at fault.
        self._run_in_turn(search, unfinished.values())

    def _run_in_turn(self, search: Search, jobs: Iterable[Job]) -> None:
        for job in jobs:
            self.tally.add(run_job(search, job))

    def _run_on_joblib(self, search: Search, jobs: list[Job], n_workers: int) -> None:
        backend, _ = get_active_backend()
        parallel = Parallel(
            min(n_workers, len(jobs)),  # fewer processes get more threads each
            pre_dispatch=self.pre_dispatch,
            return_as="generator" if backend.supports_return_generator else "list",
        )
        for outcomes in parallel(delayed(run_job)(search, job) for job in jobs):
            self.tally.add(outcomes)


def _split_if_too_large(search: Search, job: Job, n_threads: int) -> list[Job]:
    """Folds that cannot share a cache are better solved side by side than in turn."""
    if len(job.folds) > 1:
        with suppress(Exception), working_team(n_threads) as team:  # the job will report any error
            training = prepare(job.paths[0], search.data.part(job.folds[0].train), team)
            if not fits_cache(training, n_threads):
                return [Job(job.paths, [fold]) for fold in job.folds]
    return [job]


def _is_all_native(search: Search, paths: list[Path]) -> bool:
    """Return whether the time goes to mlsvm's own loops, which release the GIL."""
    return search.scoring.is_standard and all(
        path.Cs is not None and path.preprocessing is None and not callable(path.model.kernel)
        for path in paths
    )
