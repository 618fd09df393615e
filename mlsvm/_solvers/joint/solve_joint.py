"""Train a joint machine with a kernel, for each of a problem's sets of costs."""

from functools import partial

import numpy as np

from mlsvm._kernels.basis import Basis
from mlsvm._kernels.gram import Gram
from mlsvm._losses.objective import Objective
from mlsvm._native.team import Team
from mlsvm._solvers.deadlines import share_of_time
from mlsvm._solvers.joint.block_ascent import BlockAscent
from mlsvm._solvers.joint.rounds import Rounds
from mlsvm._solvers.precision import solve_in_rising_precision
from mlsvm._solvers.present_classes import solve_present_classes
from mlsvm._solvers.problem import Problem, Settings, Solution
from mlsvm._solvers.stopping import Status
from mlsvm._typing import Floats


def solve_joint(basis: Basis, problem: Problem, settings: Settings, team: Team) -> list[Solution]:
    """Return a `Solution` for each set of costs, with an output for each class."""
    solutions: dict[int, Solution] = {}

    def is_pending(variant: int) -> bool:
        return variant not in solutions or solutions[variant].status[0] == Status.NEEDS_FLOAT64

    def train(
        ascent: BlockAscent, n_iter: int, objective: Objective, guess: Floats | None
    ) -> Solution:
        return Rounds(ascent, objective, settings, n_iter).solve(guess)

    def solve_pending(gram: Gram) -> bool:
        ascent = BlockAscent(gram, problem.fit_intercept, settings.cache_bytes)
        for variant in filter(is_pending, range(len(problem.costs))):
            start = solutions.get(variant, solutions.get(problem.parents[variant]))
            part = problem.variant(variant, problem.initial if start is None else start.dual_coef)
            # Steps taken in float32 count towards max_iter.
            n_iter = int(np.sum(solutions[variant].n_iter)) if variant in solutions else 0
            with share_of_time(team, 1 / (len(problem.costs) - variant)):
                solutions[variant] = solve_present_classes(partial(train, ascent, n_iter), part)
            team.advance(not is_pending(variant))
        return any(map(is_pending, solutions))

    solve_in_rising_precision(basis, problem, settings, team, solve_pending)
    return list(solutions.values())
