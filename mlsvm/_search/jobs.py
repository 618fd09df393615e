"""Fit and score the candidates of one job."""

import traceback
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from time import perf_counter
from typing import Any

from sklearn import config_context
from sklearn.base import clone

from mlsvm._estimators.workers import lending, lent_or_new_team, lent_team
from mlsvm._native.team import Team
from mlsvm._search.data import Data, Fold
from mlsvm._search.plan import Job, Path, last_step
from mlsvm._search.results import Outcome
from mlsvm._search.scoring import Scores, Scoring
from mlsvm._search.sharing import prepare, score_together, solve_together
from mlsvm._search.splits import PreprocessedSplit, Split
from mlsvm._solvers.problem import Solution


@dataclass(frozen=True)
class Search:
    """What every job needs. `sides` are those to score, and `config` is scikit-learn's."""

    data: Data
    scoring: Scoring
    sides: tuple[str, ...]
    config: dict[str, Any]

    @property
    def tolerated(self) -> tuple[type[Exception], ...]:
        """The errors that do not end the search."""
        return () if self.scoring.error_score == "raise" else (Exception,)


def run_job(search: Search, job: Job) -> list[Outcome]:
    """Return an outcome for each of the job's candidates on each of its folds."""
    with config_context(**search.config):
        first = job.paths[0]
        is_plain = first.Cs is None and first.preprocessing is None
        outcomes = [] if is_plain else _run_sharing(search, job)
        if team := lent_team():
            team.raise_if_stopped()  # nothing could be scored on it
        done = {(outcome.candidate, outcome.fold) for outcome in outcomes}
        return outcomes + [
            _fit_plainly(search, path, place, fold)
            for path in job.paths
            for place, candidate in enumerate(path.candidates)
            for fold in job.folds
            if (candidate, fold.number) not in done
        ]


def _run_sharing(search: Search, job: Job) -> list[Outcome]:
    """Return the outcomes that shared work yields. Only plain fits can tell whose a failure is."""
    outcomes: list[Outcome] = []
    with suppress(*search.tolerated):
        started, first = perf_counter(), job.paths[0]
        kind = Split if first.preprocessing is None else PreprocessedSplit
        splits = [kind(search.data, fold, first.estimator) for fold in job.folds]
        preprocessing_time = (perf_counter() - started) / job.n_fits
        for path in job.paths:
            run = _fit_last_step if path.Cs is None else _follow_path
            with suppress(*search.tolerated):
                outcomes += run(search, path, splits)
        _add_fit_time(outcomes, preprocessing_time)
    return outcomes


def _fit_last_step(search: Search, path: Path, splits: Sequence[Split]) -> list[Outcome]:
    (split,) = splits
    started, train = perf_counter(), split.for_fitting()
    model = clone(path.model).fit(train.X, train.y, **train.fit_params)
    fitted = perf_counter()
    scores = _score_whole(search, split.around(model), split)
    times = fitted - started, perf_counter() - fitted
    return [Outcome(path.candidates[0], split.fold.number, *times, scores)]


def _follow_path(search: Search, path: Path, splits: Sequence[Split]) -> list[Outcome]:
    outcomes: list[Outcome] = []
    with lent_or_new_team(path.model.n_jobs) as team, lending(team):
        started, folds = perf_counter(), [split.fold for split in splits]
        solved = solve_together(path, search.data, folds, team) if len(folds) > 1 else {}
        solving_time = perf_counter() - started
        for split in splits:
            outcomes += _follow_fold(search, path, split, solved.pop(split.fold.number, None), team)
    _add_fit_time(outcomes, solving_time / len(outcomes))
    return outcomes


def _follow_fold(
    search: Search, path: Path, split: Split, solutions: list[Solution] | None, team: Team
) -> Iterator[Outcome]:
    """Yield the outcomes of a path on one fold. Time spent for all is split evenly among them."""
    started = perf_counter()
    training = prepare(path, split.for_fitting(), team)
    solutions = solutions or training.solve(team)
    solved = perf_counter()

    sides: dict[str, Data] = {}
    if _scores_model_alone(search, path):
        sides = {side: split.for_predicting(side) for side in search.sides}
    inputs = {side: score_together(training, solutions, d.X, team) for side, d in sides.items()}
    fit_time = (solved - started) / len(path.candidates)
    score_time = (perf_counter() - solved) / len(path.candidates)

    models = training.models(solutions, team)
    for place, candidate in enumerate(path.candidates):
        team.raise_if_stopped()  # or an earlier scorer's failure would be taken for this one's
        started, model = perf_counter(), next(models)
        fitted = perf_counter()
        scores = {
            side: search.scoring(model, replace(data, X=inputs[side][place]))
            for side, data in sides.items()
        } or _score_whole(search, split.around(model), split)
        times = fit_time + fitted - started, score_time + perf_counter() - fitted
        yield Outcome(candidate, split.fold.number, *times, scores)


def _add_fit_time(outcomes: list[Outcome], seconds_each: float) -> None:
    for outcome in outcomes:
        outcome.fit_time += seconds_each


def _scores_model_alone(search: Search, path: Path) -> bool:
    """Return whether the scorers need to see neither the whole estimator nor the original X."""
    may_route_to_steps = search.config["enable_metadata_routing"] and search.data.score_params
    return search.scoring.is_standard and not (path.preprocessing and may_route_to_steps)


def _score_whole(search: Search, estimator: Any, split: Split) -> dict[str, Scores]:
    return {side: search.scoring(estimator, split.original(side)) for side in search.sides}


def _fit_plainly(search: Search, path: Path, place: int, fold: Fold) -> Outcome:
    estimator = clone(path.estimator)
    if path.Cs is not None:
        last_step(estimator).C = path.Cs[place]
    candidate, split = path.candidates[place], Split(search.data, fold, estimator)
    started, train = perf_counter(), split.for_fitting()
    try:
        estimator.fit(*train.arguments, **train.fit_params)
    except search.tolerated:
        scores: Any = dict.fromkeys(search.sides, search.scoring.error_score)
        fit_time = perf_counter() - started
        return Outcome(candidate, fold.number, fit_time, 0.0, scores, traceback.format_exc())
    fitted = perf_counter()
    scores = _score_whole(search, estimator, split)
    return Outcome(candidate, fold.number, fitted - started, perf_counter() - fitted, scores)
