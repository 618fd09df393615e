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
    if isinstance(problem.strategy, Machines):
        weights = problem.strategy.signed_weights(labels)
        return costs @ (np.abs(weights) * (weights * scores <= 0))
    winners, matrix = scores.argmax(axis=1), problem.strategy.cost_matrix
    return costs @ (winners != labels if matrix is None else matrix[labels, winners])[:, None]
