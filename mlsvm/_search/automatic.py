"""Choose the values of C and gamma, for a search that was given none.

All numbers here are `Octaves`, so they hold for data of any scale.
"""

from collections.abc import Callable, Iterable
from itertools import product

import numpy as np
from numpy.random import RandomState
from scipy.stats import uniform

from mlsvm._search.data_scale import DataScale, Octaves
from mlsvm._search.plan import Candidate
from mlsvm._search.sampling import draw_candidates
from mlsvm._typing import Floats

# A coarse grid is enough to find the region of good scores, which is several octaves wide.
_COARSE_STEP = 4
_FIRST_CS = (1, 5, 9)  # from a soft margin to a nearly hard one; higher values are slow
_FIRST_GAMMAS = (-2, 2)
_WIDENING = [(-_COARSE_STEP, 0), (_COARSE_STEP, 0), (0, -_COARSE_STEP), (0, _COARSE_STEP)]
# Scores are more sensitive to gamma than to C. Only two gammas, since each needs its own kernel.
_REFINING = list(product((-2, 0, 2), (-1, 1)))

# Below the lowest, every row is a support vector, and the kernel is as good as linear. Beyond the
# highest C, fits are slow and gain little. The highest gamma sees a 128th of the data's width.
_LOWEST, _HIGHEST = Octaves(C=-7, gamma=-8), Octaves(C=15, gamma=14)

# Random draws cannot widen, so they cover the first grid and about a coarse step around it.
_LOWEST_DRAWN, _HIGHEST_DRAWN = Octaves(C=-3, gamma=-6), Octaves(C=13, gamma=4)


def climb(scale: DataScale, evaluate: Callable[[list[Candidate]], Floats]) -> None:
    """Widen a coarse grid, and then a fine one, until each surrounds its best point.

    `evaluate` is given a round of new candidates, and returns their mean scores. Among equal scores
    the best is the first tried, as in ``cv_results_``. So a plateau does not draw the search on.
    """
    scores: dict[Octaves, float] = {}

    def try_new(points: Iterable[Octaves]) -> bool:
        if not scale.varies_gamma:
            points = (point._replace(gamma=0) for point in points)
        new = sorted(set(filter(_is_in_bounds, points)) - scores.keys())
        if new:  # in that order, a tie goes to the most regular
            means = evaluate([scale.candidate(point) for point in new])
            scores.update(zip(new, np.where(np.isnan(means), -np.inf, means), strict=True))
        return bool(new)

    def around_best(steps: list[tuple[int, int]]) -> list[Octaves]:
        best = max(scores, key=scores.__getitem__)
        if scores[best] == -np.inf:  # nothing shows which way to go
            return []
        return [Octaves(best.C + up, best.gamma + across) for up, across in steps]

    try_new(Octaves(C, gamma) for C in _FIRST_CS for gamma in _FIRST_GAMMAS)
    for steps in (_WIDENING, _REFINING):
        while try_new(around_best(steps)):
            pass


def draw_around(scale: DataScale, n_iter: int, rng: RandomState) -> list[Candidate]:
    """Return candidates that are uniform in the logarithms of C and gamma."""
    ranges = zip(Octaves._fields, _LOWEST_DRAWN, _HIGHEST_DRAWN, strict=True)
    space = {name: uniform(lowest, highest - lowest) for name, lowest, highest in ranges}
    if not scale.varies_gamma:
        space["gamma"] = [0]
    points = sorted(Octaves(**drawn) for drawn in draw_candidates([space], n_iter, "C", rng))
    return [scale.candidate(point) for point in points]


def _is_in_bounds(point: Octaves) -> bool:
    return _LOWEST.C <= point.C <= _HIGHEST.C and _LOWEST.gamma <= point.gamma <= _HIGHEST.gamma
