"""The candidates that a search has tried, in one round or several, and their outcomes."""

from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from typing import Any

from mlsvm._estimators.progress_bars import progress_bar
from mlsvm._search.dataset import Fold
from mlsvm._search.jobs import JobContext
from mlsvm._search.outcomes import Outcome
from mlsvm._search.plan import Candidate, find_paths
from mlsvm._search.runner import Runner


@dataclass
class Trials:
    """Every round has the same folds. Each shows a progress bar, unless `title` is None."""

    estimator: Any
    context: JobContext
    folds: list[Fold]
    n_jobs: int | None
    pre_dispatch: int | str
    title: str | None
    candidates: list[Candidate] = field(default_factory=list)
    outcomes: list[Outcome] = field(default_factory=list)

    def run(self, candidates: list[Candidate]) -> list[Outcome]:
        """Try a round of candidates, and return its outcomes."""
        n_fits = len(candidates) * len(self.folds)
        if not n_fits:
            raise ValueError("No fits were performed, since param_grid is empty.")
        paths, n_earlier = find_paths(self.estimator, candidates), len(self.candidates)
        with progress_bar(n_fits, self.title, "fit") if self.title else nullcontext() as bar:
            runner = Runner(self.context, self.pre_dispatch, bar)
            outcomes = runner.run(paths, self.folds, self.n_jobs)
        self.candidates += candidates
        self.outcomes += [replace(each, candidate=n_earlier + each.candidate) for each in outcomes]
        return outcomes
