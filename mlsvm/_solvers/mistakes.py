"""Judge between unfinished solutions, whose objectives say little, by their mistakes."""

import numpy as np

from mlsvm._native.team import Team
from mlsvm._solvers.problem import Machines, Problem, Solution
from mlsvm._solvers.solutions import expansion_over
from mlsvm._typing import Floats

_JUDGED_ROWS = 512  # tells error rates apart to about two points
_MOST_JUDGED_SCORES = 2**21  # bounds the time and the memory with many machines


def cost_of_mistakes(solution: Solution, problem: Problem, team: Team) -> Floats:
    """Return each machine's cost, on the same random rows in every call."""
    n_judged = min(_JUDGED_ROWS, 1 + _MOST_JUDGED_SCORES // len(solution.intercept))
    judged = np.random.default_rng(0).integers(len(problem.rows), size=n_judged)
    samples = problem.X[problem.rows[judged]]
    scores, _ = expansion_over(solution, problem).rough_scores(samples, team)
    labels, costs = problem.labels[judged], np.nan_to_num(problem.costs[0, judged], posinf=1)
    if not isinstance(problem.strategy, Machines):
        return costs @ (scores.argmax(axis=1) != labels)[:, None]
    signs = problem.strategy.code.matrix(labels)
    return costs @ ((signs != 0) & (signs * scores <= 0))
