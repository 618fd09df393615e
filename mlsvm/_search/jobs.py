"""Fit and score the candidates of one job."""

import traceback
from collections.abc import Iterator, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass, replace
from time import perf_counter
from typing import Any

from sklearn import config_context
from sklearn.base import clone

from mlsvm._estimators.workers import thread_request
from mlsvm._native.team import Team
from mlsvm._native.threads import working_team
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


def run_job(search: Search, job: Job, team: Team | None = None) -> list[Outcome]:
    """Return an outcome for each of the job's candidates on each of its folds."""
    with config_context(**search.config):
        if job.paths[0].Cs is not None or job.paths[0].preprocessing is not None:
            outcomes = _run_sharing(search, job, team)
        else:
            outcomes = []
        done = {(outcome.candidate, outcome.fold) for outcome in outcomes}
        return outcomes + [
            _fit_plainly(search, path, place, fold)
            for path in job.paths
            for place, candidate in enumerate(path.candidates)
            for fold in job.folds
            if (candidate, fold.number) not in done
        ]


def _run_sharing(search: Search, job: Job, team: Team | None) -> list[Outcome]:
    """Return the outcomes that shared work yields. Only plain fits can tell whose a failure is."""
    outcomes: list[Outcome] = []
    failures = () if search.scoring.error_score == "raise" else (Exception,)
    first = job.paths[0]
    with suppress(*failures):
        started = perf_counter()
        kind = Split if first.preprocessing is None else PreprocessedSplit
        splits = [kind(search.data, fold, first.estimator) for fold in job.folds]
        preprocessing_time = (perf_counter() - started) / job.n_fits
        for path in job.paths:
            with suppress(*failures):
                for outcome in _run_path(search, path, splits, team):
                    outcome.fit_time += preprocessing_time
                    outcomes.append(outcome)
    return outcomes


def _run_path(
    search: Search, path: Path, splits: Sequence[Split], given_team: Team | None
) -> Iterator[Outcome]:
    if path.Cs is None:
        for split in splits:
            started, train = perf_counter(), split.for_fitting()
            model = clone(path.model).fit(train.X, train.y, **train.fit_params)
            fitted = perf_counter()
            scores = _score_whole(search, split.around(model), split)
            times = fitted - started, perf_counter() - fitted
            yield Outcome(path.candidates[0], split.fold.number, *times, scores)
        return

    own_team = working_team(thread_request(path.model.n_jobs))
    with own_team if given_team is None else nullcontext(given_team) as team:
        started, folds = perf_counter(), [split.fold for split in splits]
        solved = solve_together(path, search.data, folds, team) if len(folds) > 1 else {}
        solving_time = (perf_counter() - started) / (len(folds) * len(path.Cs))
        for split in splits:
            for outcome in _follow(search, path, split, solved.pop(split.fold.number, None), team):
                outcome.fit_time += solving_time
                yield outcome


def _follow(
    search: Search, path: Path, split: Split, solutions: list[Solution] | None, team: Team
) -> Iterator[Outcome]:
    """Yield the outcomes of a path on one fold. Time spent for all is split evenly among them."""
    started = perf_counter()
    training = prepare(path, split.for_fitting())
    solutions = solutions or training.solve(team)
    solved = perf_counter()

    sides: dict[str, Data] = {}
    if _scores_model_alone(search, path):
        sides = {side: split.for_predicting(side) for side in search.sides}
    inputs = {side: score_together(training, solutions, d.X, team) for side, d in sides.items()}
    fit_time = (solved - started) / len(path.candidates)
    score_time = (perf_counter() - solved) / len(path.candidates)

    for place, model in enumerate(training.models(solutions, team)):
        started = perf_counter()
        scores = {
            side: search.scoring(model, replace(data, X=inputs[side][place]))
            for side, data in sides.items()
        } or _score_whole(search, split.around(model), split)
        times = fit_time, score_time + perf_counter() - started
        yield Outcome(path.candidates[place], split.fold.number, *times, scores)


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
    except Exception:
        if search.scoring.error_score == "raise":
            raise
        scores: Any = dict.fromkeys(search.sides, search.scoring.error_score)
        fit_time = perf_counter() - started
        return Outcome(candidate, fold.number, fit_time, 0.0, scores, traceback.format_exc())
    fitted = perf_counter()
    scores = _score_whole(search, estimator, split)
    return Outcome(candidate, fold.number, fitted - started, perf_counter() - fitted, scores)
