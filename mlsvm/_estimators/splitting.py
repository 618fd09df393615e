"""Read `calibration_cv` and `groups`, and find the folds that calibration learns from."""

from collections.abc import Iterator
from copy import deepcopy
from itertools import islice
from typing import Any

import numpy as np
from sklearn.utils import indexable

from mlsvm._calibration.folds import Folds, deal_folds, deal_groups, given_folds
from mlsvm._estimators.parameters import MOST_FOLDS, calibrates, is_integer, is_missing
from mlsvm._estimators.targets import EncodedTargets, unboxed
from mlsvm._typing import Indices


def chooses_folds(estimator: Any, groups: Any) -> bool:
    """Return whether the caller has a say in which rows the calibration holds out together."""
    return calibrates(estimator) and not (groups is None and is_integer(estimator.calibration_cv))


def calibration_folds(
    cv: Any, X: Any, y: Any, groups: Any, targets: EncodedTargets, n_samples: int, seed: int
) -> Folds:
    """Return the folds of the targets' rows, among the `n_samples` of the caller's X and y."""
    strata, rows = targets.strata(), targets.rows
    numbers = None if groups is None else _number_groups(groups, n_samples)
    if not is_integer(cv):
        masks = _read_splits(cv, X, y, groups, n_samples)
        folds = given_folds(strata, targets.weight, seed, ((a[rows], b[rows]) for a, b in masks))
    elif numbers is None:
        return deal_folds(strata, targets.weight, seed, int(cv))
    else:
        folds = deal_groups(strata, targets.weight, seed, int(cv), numbers[rows])
    if len(folds.scored) == 0:
        source = "groups" if is_integer(cv) else "calibration_cv"
        raise ValueError(
            f"With the {source} given, no row is held out by a fold that trains on its class. "
            "Calibration needs such rows, and so at least two groups or one split with any class "
            "on both sides."
        )
    return folds


def _number_groups(groups: Any, n_samples: int) -> Indices:
    """Return the same number for the rows of one group."""
    names = np.asarray(groups, None if hasattr(groups, "dtype") else object)
    if names.shape not in [(n_samples,), (n_samples, 1)]:
        raise ValueError(f"groups has shape {names.shape}. Expected ({n_samples},).")
    numbers: dict[Any, int] = {}
    try:
        listed = [numbers.setdefault(name, len(numbers)) for name in names.ravel().tolist()]
        is_whole = not any(map(is_missing, numbers))
    except TypeError:  # a list, say, is no name
        is_whole = False
    if not is_whole:
        raise ValueError("groups must have a name or a number for each row, with none missing.")
    return np.array(listed, np.intp)


def _read_splits(cv: Any, X: Any, y: Any, groups: Any, n_samples: int) -> Iterator[Any]:
    """Yield whether each row is in the training and in the test part of each split."""
    try:
        # A copy leaves a splitter's random state as it is, as a clone would.
        is_splitter = hasattr(cv, "split")
        splits = iter(deepcopy(cv).split(*indexable(X, unboxed(y), groups)) if is_splitter else cv)
        for train, test in islice(splits, MOST_FOLDS):
            masks = np.zeros((2, n_samples), bool)
            for mask, part in zip(masks, (train, test), strict=True):
                mask[np.asarray(part) if len(part) else []] = True
            if masks.all(axis=0).any():
                raise ValueError("a split trains on rows that it also holds out")
            yield masks
        if next(splits, None) is not None:
            raise ValueError(f"it has more than {MOST_FOLDS:,} splits, which is the limit")
    except (IndexError, TypeError, ValueError) as error:
        raise ValueError(
            f"calibration_cv gives no valid (train, test) splits of these rows: {error}"
        ) from error
