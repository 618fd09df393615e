"""The suite that sets PathSearchCV with no grid against two dense grids, on the same folds."""

import sys
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from sklearn.model_selection import StratifiedKFold
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

import mlsvm
from benchmarks.data import TABLES
from benchmarks.measure import Bench, times_of
from benchmarks.report import Row, duration, number

# From "A Practical Guide to Support Vector Classification", by Hsu, Chang and Lin.
GUIDE_CS = 2.0 ** np.arange(-5, 16, 2)
GUIDE_GAMMAS = 2.0 ** np.arange(-15, 4, 2)

FOLDS = StratifiedKFold(5, shuffle=True, random_state=0)  # since some tables are in order
BUDGET = 1.0  # seconds for which a short search is repeated, to steady its time


@dataclass(frozen=True)
class Case:
    """The first rows of one of TABLES, as they are or standardised in each fold."""

    name: str
    n_rows: int | None
    is_scaled: bool

    def __str__(self) -> str:
        return f"{self.name}, {'scaled' if self.is_scaled else 'raw'}"


SIZES = dict.fromkeys(TABLES) | {"dna": 2000, "satimage": 4435, "letter": 3000, "shuttle": 5000}
CASES = [Case(*size, is_scaled) for size in SIZES.items() for is_scaled in (False, True)]


class Found(NamedTuple):
    """A search's best cross-validated accuracy in percent, and what it took."""

    accuracy: float
    seconds: float
    n_candidates: int


def _search(case: Case, X: np.ndarray, y: np.ndarray, gammas: np.ndarray | None) -> Found:
    estimator: Any = mlsvm.OneVsOneSVC()
    prefix = ""
    if case.is_scaled:
        estimator, prefix = Pipeline([("scale", StandardScaler()), ("svm", estimator)]), "svm__"
    grid = None if gammas is None else {f"{prefix}C": GUIDE_CS, f"{prefix}gamma": gammas}
    search = mlsvm.PathSearchCV(estimator, grid, cv=FOLDS, refit=False, error_score="raise")
    seconds = min(times_of(lambda: search.fit(X, y), BUDGET))
    return Found(100 * search.best_score_, seconds, len(search.cv_results_["params"]))


def _centred_gammas(case: Case, X: np.ndarray) -> np.ndarray:
    """Return the guide's values, moved so that their middle is ``gamma="scale"``."""
    seen = StandardScaler().fit_transform(X) if case.is_scaled else X
    middle = np.sqrt(GUIDE_GAMMAS[0] * GUIDE_GAMMAS[-1])
    return GUIDE_GAMMAS / middle / (seen.shape[1] * seen.var())


def tuning(bench: Bench) -> Iterator[Row]:
    """PathSearchCV with no grid, beside the LIBSVM guide's grid and one centred on the data."""
    for case in bench.chosen(CASES):
        X, y = (array[: case.n_rows] for array in TABLES[case.name]())
        is_common = np.bincount(y)[y] >= FOLDS.n_splits  # a class needs a row for each fold
        X, y = X[is_common], y[is_common]
        automatic, guide, centred = (
            _search(case, X, y, gammas) for gammas in (None, GUIDE_GAMMAS, _centred_gammas(case, X))
        )
        print(f"{case} | mlsvm: fit {automatic.seconds:.3g} s", file=sys.stderr)
        yield {
            "Data": str(case),
            "Rows": number(len(y)),
            "Candidates": number(automatic.n_candidates),
            "Time": duration(automatic.seconds),
            "Accuracy, %": number(automatic.accuracy, 2),
            "Guide's grid, %": number(guide.accuracy, 2),
            "Centred grid, %": number(centred.accuracy, 2),
            "Of the guide's time": number(automatic.seconds / guide.seconds, 2),
            "Of the centred's time": number(automatic.seconds / centred.seconds, 2),
        }
