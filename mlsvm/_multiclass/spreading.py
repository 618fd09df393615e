"""Spread the machines of one large reduction over the workers of a Dask cluster."""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np

from mlsvm._kernels.kernel import Kernel
from mlsvm._multiclass.cluster import dask_client, map_on_cluster, threads_of_workers
from mlsvm._native.team import Team
from mlsvm._native.threads import working_team
from mlsvm._solvers.dispatch import solve
from mlsvm._solvers.problem import Limits, Machines, Problem, Solution
from mlsvm._solvers.solutions import renumber_rows, stack_outputs

# In rough nanoseconds: what it takes to repay a trip to the cluster, and a call to a solver.
_LEAST_WORK = 2e8
_LEAST_WORK_PER_MACHINE = 5e5
_FEATURES_PER_NANOSECOND = 32

_SHARES_OF_PAIRS_PER_THREAD = 4  # pairs differ in difficulty, and lose nothing by being apart


@dataclass(frozen=True)
class Assignment:
    """All the machines of a reduction, with everything that it takes to solve them."""

    kernel: Kernel
    X: Any
    problem: Problem
    machines: Machines
    limits: Limits
    solver: str
    n_jobs: int | None

    def solve(self, team: Team, may_spread: bool) -> list[Solution]:
        """Return a solution for each set of costs, from the cluster if there is one worth using."""
        client = dask_client() if may_spread else None
        if client is None or not self._is_large():
            return self._solve_here(team)

        threads = threads_of_workers(client)
        n_machines = self.machines.count(self.problem.n_classes)
        # Columns of a code share a cache, so they are split no further than need be.
        n_shares = sum(threads) * (_SHARES_OF_PAIRS_PER_THREAD if self.machines.code is None else 1)
        n_shares = min(n_shares, n_machines)
        edges = [share * n_machines // n_shares for share in range(n_shares + 1)]
        shares = [slice(start, stop) for start, stop in pairwise(edges)]
        parts = {}
        sent = self._with_share_of_cache(max(threads))
        for share, solutions in map_on_cluster(client, _solve_share, sent, shares):
            parts[share] = solutions
            team.advance(len(solutions) * (edges[share + 1] - edges[share]))
            team.raise_if_stopped()  # also moves the progress bar
        return _join([parts[share] for share in range(n_shares)])

    def _is_large(self) -> bool:
        sizes, code = np.diff(self.problem.class_start), self.machines.code
        n_machines = self.machines.count(len(sizes))
        n_rows = 2 * sizes.mean() if code is None else (sizes @ (code != 0)).mean()
        n_features = self.X.size / self.X.shape[0]  # stored values, if X is sparse
        work = n_rows**2 * (1 + n_features / _FEATURES_PER_NANOSECOND)
        return n_machines > 1 and work >= max(_LEAST_WORK_PER_MACHINE, _LEAST_WORK / n_machines)

    def _with_share_of_cache(self, n_shares: int) -> Assignment:
        cache_bytes = self.limits.cache_bytes // n_shares
        return replace(self, limits=replace(self.limits, cache_bytes=cache_bytes))

    def _solve_here(self, team: Team) -> list[Solution]:
        return solve(
            self.kernel, self.X, self.problem, self.machines, self.limits, team, self.solver
        )

    def solve_columns(self, columns: slice, team: Team) -> list[Solution]:
        """Solve some columns of the code."""
        code, weights, initial = (
            self.machines.code,
            self.machines.side_weights,
            self.problem.initial,
        )
        assert code is not None
        machines = replace(
            self.machines,
            code=np.ascontiguousarray(code[:, columns]),
            side_weights=None if weights is None else weights[columns],
        )
        problem = replace(self.problem, initial=None if initial is None else initial[columns])
        return replace(self, problem=problem, machines=machines)._solve_here(team)

    def solve_pairs(self, pairs: slice, team: Team) -> list[Solution]:
        """Solve some of the pairs, each as a problem of two classes."""
        whole, start = self.problem, self.problem.class_start
        firsts, seconds = np.triu_indices(whole.n_classes, 1)
        part = self._with_share_of_cache(team.n_threads)

        def solve_pair(pair: int) -> list[Solution]:
            first, second = (
                np.arange(start[c], start[c + 1]) for c in (firsts[pair], seconds[pair])
            )
            rows = np.concatenate([first, second])
            problem = replace(
                whole,
                rows=whole.rows[rows],
                class_start=np.array([0, len(first), len(rows)], np.intp),
                costs=whole.costs.take(rows, axis=1),
                initial=None if whole.initial is None else whole.initial[pair : pair + 1][:, rows],
            )
            solutions = replace(part, problem=problem)._solve_here(team)
            return [renumber_rows(solution, rows, len(whole.rows)) for solution in solutions]

        return _join(team.map(solve_pair, range(pairs.start, pairs.stop)))


def _solve_share(assignment: Assignment, share: slice) -> list[Solution]:
    with working_team(assignment.n_jobs) as team:
        if assignment.machines.code is None:
            return assignment.solve_pairs(share, team)
        return assignment.solve_columns(share, team)


def _join(parts: list[list[Solution]]) -> list[Solution]:
    """Put together, for each set of costs, the solutions of consecutive machines."""
    return [stack_outputs(solutions) for solutions in zip(*parts, strict=True)]
