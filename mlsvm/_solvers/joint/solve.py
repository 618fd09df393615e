"""Train a joint machine with a kernel, for each of a problem's sets of costs."""

import numpy as np

from mlsvm._kernels.basis import Basis
from mlsvm._kernels.gram import Gram
from mlsvm._native.team import Team
from mlsvm._solvers.absent_classes import no_machine, present_classes, with_all_classes
from mlsvm._solvers.deadlines import share_of_time
from mlsvm._solvers.joint.ascent import Ascent
from mlsvm._solvers.joint.formulation import Formulation
from mlsvm._solvers.joint.rounds import Rounds
from mlsvm._solvers.precision import solve_in_rising_precision
from mlsvm._solvers.problem import Problem, Settings, Solution
from mlsvm._solvers.status import Status


def solve_joint(
    basis: Basis, problem: Problem, formulation: Formulation, limits: Settings, team: Team
) -> list[Solution]:
    """Return a `Solution` for each set of costs, with an output for each class."""
    solutions: dict[int, Solution] = {}

    def is_pending(variant: int) -> bool:
        return variant not in solutions or solutions[variant].status[0] == Status.NEEDS_FLOAT64

    def solve_pending(gram: Gram) -> bool:
        ascent = Ascent(gram, problem.fit_intercept, limits.cache_bytes)
        for variant in filter(is_pending, range(len(problem.costs))):
            with share_of_time(team, 1 / (len(problem.costs) - variant)):
                solved = _solve(ascent, problem, variant, formulation, limits, solutions)
            solutions[variant] = solved
            team.advance(not is_pending(variant))
        return any(map(is_pending, solutions))

    solve_in_rising_precision(basis, problem, limits, team, solve_pending)
    return list(solutions.values())


def _solve(
    ascent: Ascent,
    problem: Problem,
    variant: int,
    formulation: Formulation,
    limits: Settings,
    solutions: dict[int, Solution],
) -> Solution:
    """Solve for one set of costs, over the classes that it leaves in."""
    costs = np.ascontiguousarray(problem.costs[variant])
    classes = present_classes(costs, problem.class_start)
    if len(classes) < 2:
        return with_all_classes(no_machine(len(classes), len(costs)), classes, problem.n_classes)

    labels = np.searchsorted(classes[1:], problem.labels, side="right")
    rounds = Rounds(ascent, formulation, labels, costs, limits)
    start = solutions.get(variant, solutions.get(problem.parents[variant]))
    guess = problem.initial if start is None else start.dual_coef
    if guess is not None:
        rounds.start_from(guess.toarray()[classes].T)
    if variant in solutions:  # steps taken in float32 count towards max_iter
        rounds.n_iter = solutions[variant].n_iter[0]
    solution = rounds.solution(rounds.run())
    return with_all_classes(solution, classes, problem.n_classes)
