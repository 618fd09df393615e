"""Judge between unfinished solutions, whose objectives say little, by their mistakes."""

from typing import Any

import numpy as np

from mlsvm._kernels.kernel import Kernel
from mlsvm._native.team import Team
from mlsvm._solvers.joint.formulation import Formulation
from mlsvm._solvers.problem import Machines, Problem, Solution
from mlsvm._solvers.solutions import expansion_over
from mlsvm._typing import Floats, Indices

_JUDGED_ROWS = 512
_MOST_JUDGED_SCORES = 2**21


def cost_of_mistakes(
    solution: Solution,
    kernel: Kernel,
    X: Any,
    problem: Problem,
    model: Machines | Formulation,
    team: Team,
) -> Floats:
    """Return each machine's cost, on the same random rows in every call."""
    n_judged = min(_JUDGED_ROWS, 1 + _MOST_JUDGED_SCORES // len(solution.intercept))
    judged = np.random.default_rng(0).integers(len(problem.rows), size=n_judged)
    expansion = expansion_over(solution, kernel, X, problem.rows)
    scores, _ = expansion.rough_scores(X[problem.rows[judged]], team)
    labels, costs = problem.labels[judged], np.nan_to_num(problem.costs[0, judged], posinf=1)
    if isinstance(model, Formulation):
        return costs @ (scores.argmax(axis=1) != labels)[:, None]
    sides = _sides(model, labels, problem.n_classes)
    return costs @ ((sides != 0) & (sides * scores <= 0))


def _sides(machines: Machines, labels: Indices, n_classes: int) -> Floats:
    if machines.code is not None:
        return machines.code[labels].astype(float)
    first, second = np.triu_indices(n_classes, 1)
    return (labels[:, None] == first).astype(float) - (labels[:, None] == second)
