"""Tell the user how the solvers ended."""

import warnings
from collections.abc import Sequence

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from mlsvm._solvers.problem import Solution
from mlsvm._solvers.stopping import Status

_WARNINGS = {
    Status.REACHED_MAX_ITER: "reached max_iter. Raise it, or scale the features",
    Status.REACHED_MAX_TIME: "reached max_time. Raise it, or scale the features",
    Status.STALLED: (
        "could not reach tol, being too ill-conditioned or not convex. Scale the features, as by "
        "StandardScaler; lower C, gamma or degree; or leave solver at 'auto'"
    ),
}


def check_status(solution: Solution, folds: Sequence[Solution] = ()) -> None:
    """Raise if there is no solution, and warn if the solver stopped short of it or of a fold's."""
    statuses, subject = solution.status, "machines"
    if folds and not statuses.any():
        statuses, subject = np.concatenate([fold.status for fold in folds]), "calibration machines"
    if not statuses.any():
        return
    counts = np.bincount(statuses, minlength=len(Status))
    if counts[Status.INSEPARABLE]:
        raise ValueError(
            "The hard margin (C=np.inf) has no solution, because the classes are not separable "
            "with this kernel. Use a finite C, or if n_landmarks is set, more landmarks."
        )
    for status, message in _WARNINGS.items():
        if counts[status]:
            share = (
                f" on {counts[status]} of {len(statuses)} {subject}" if len(statuses) > 1 else ""
            )
            warnings.warn(f"The solver{share} {message}.", ConvergenceWarning, stacklevel=4)
