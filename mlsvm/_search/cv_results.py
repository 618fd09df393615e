"""The outcomes of all fits, laid out as `GridSearchCV`'s ``cv_results_``."""

import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mlsvm._search.outcomes import Failure, Outcome
from mlsvm._search.plan import Candidate
from mlsvm._typing import Floats


def metric_names(outcomes: Sequence[Outcome]) -> list[str] | None:
    """Return the names of the metrics, or None if the scorer returns just a number."""
    scores = (outcome.scores["test"] for outcome in outcomes)
    return next((list(named) for named in scores if isinstance(named, dict)), None)


def score_table(
    outcomes: Sequence[Outcome], side: str, metric: str, error_score: float | str
) -> Floats:
    """Return a row of scores for each candidate, with a column for each fold."""

    def score_of(outcome: Outcome) -> float | str:
        scores = outcome.scores[side]
        score = scores[metric] if isinstance(scores, dict) else scores
        return error_score if isinstance(score, Failure) else score

    return _table(outcomes, score_of)


def tabulate(
    candidates: list[Candidate], outcomes: Sequence[Outcome], error_score: float | str
) -> dict[str, Any]:
    """Return ``cv_results_``."""
    results: dict[str, Any] = {}

    def summarise(key: str, table: Floats) -> None:
        results[f"mean_{key}"], results[f"std_{key}"] = table.mean(axis=1), table.std(axis=1)

    summarise("fit_time", _table(outcomes, lambda outcome: outcome.fit_time))
    summarise("score_time", _table(outcomes, lambda outcome: outcome.score_time))
    for name in dict.fromkeys(name for candidate in candidates for name in candidate):
        results[f"param_{name}"] = _parameter_column(candidates, name)
    results["params"] = candidates

    for metric in metric_names(outcomes) or ["score"]:
        for side in outcomes[0].scores:
            key = f"{side}_{metric}"
            table = score_table(outcomes, side, metric, error_score)
            results |= {f"split{fold}_{key}": column for fold, column in enumerate(table.T)}
            summarise(key, table)
            means = results[f"mean_{key}"]
            if not np.isfinite(means).all():
                warnings.warn(
                    f"One or more of the {side} scores are non-finite: {means}", stacklevel=3
                )
            if side == "test":
                results[f"rank_{key}"] = _rank(means)
    return results


def _table(outcomes: Sequence[Outcome], value_of: Callable[[Outcome], Any]) -> Floats:
    outcomes = sorted(outcomes, key=lambda outcome: (outcome.candidate, outcome.fold))
    return np.array(list(map(value_of, outcomes)), float).reshape(-1, 1 + outcomes[-1].fold)


def _parameter_column(candidates: list[Candidate], name: str) -> np.ma.MaskedArray:
    """Return each candidate's value, masked where it has none."""
    values = {i: candidate[name] for i, candidate in enumerate(candidates) if name in candidate}
    are_numbers = all(
        isinstance(value, (int, float, np.number, np.bool_)) for value in values.values()
    )
    dtype = np.array(list(values.values())).dtype if are_numbers else object
    column = np.ma.masked_all(len(candidates), dtype)
    for i, value in values.items():
        column[i] = value
    return column


def _rank(means: Floats) -> NDArray[np.int32]:
    """Count from 1 for the highest. Ties share the better rank, and NaN comes last."""
    return (1 + np.sort(-means).searchsorted(-means)).astype(np.int32)
