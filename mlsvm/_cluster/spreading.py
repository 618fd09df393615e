"""Spread the machines of one large reduction over the workers of a Dask cluster."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from mlsvm._cluster.client import dask_client, map_on_cluster, threads_of_workers
from mlsvm._native.team import Team
from mlsvm._native.threads import working_team
from mlsvm._solvers.choice import suits_cluster
from mlsvm._solvers.dispatch import solve
from mlsvm._solvers.problem import Machines, Problem, Settings, Solution
from mlsvm._solvers.solutions import stack_outputs

_SHARES_OF_PAIRS_PER_THREAD = 4  # pairs differ in difficulty, and lose nothing by being apart


def solve_here_or_spread(
    problem: Problem, settings: Settings, team: Team, n_jobs: int | None
) -> list[Solution]:
    """Return a solution for each set of costs, from the cluster if there is one worth using."""
    may_spread = problem.n_problems > 1 and team.deadline == np.inf  # a queue keeps no deadline
    client = dask_client() if may_spread and problem.population is None else None
    if client is None or not suits_cluster(problem):
        return solve(problem, settings, team)

    threads, n_machines = threads_of_workers(client), problem.n_problems
    # Columns of a code share a cache, so they are split no further than need be.
    n_shares = sum(threads) * (_SHARES_OF_PAIRS_PER_THREAD if problem.is_pairwise else 1)
    n_shares = min(n_shares, n_machines)
    edges = [share * n_machines // n_shares for share in range(n_shares + 1)]
    shares = [slice(start, stop) for start, stop in pairwise(edges)]
    job = problem, replace(settings, cache_bytes=settings.cache_bytes // max(threads)), n_jobs
    parts = {}
    for share, solutions in map_on_cluster(client, _solve_share, job, shares):
        parts[share] = solutions
        team.advance(len(solutions) * (edges[share + 1] - edges[share]))
        team.raise_if_stopped()
    return list(map(stack_outputs, zip(*map(parts.get, range(n_shares)), strict=True)))


def _solve_share(job: tuple[Problem, Settings, int | None], share: slice) -> list[Solution]:
    problem, settings, n_jobs = job
    assert isinstance(problem.strategy, Machines)
    part = problem.with_guesses(lambda guess: guess[share])
    part = replace(part, strategy=problem.strategy.take(share))
    with working_team(n_jobs) as team:
        return solve(part, settings, team)
