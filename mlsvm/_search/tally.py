"""Collect the outcomes of a search, and show its progress."""

import threading
from contextlib import suppress
from typing import Any

from mlsvm._native.team import Team
from mlsvm._search.data import Data
from mlsvm._search.plan import Job
from mlsvm._search.results import Outcome
from mlsvm._search.sharing import prepare


class Tally:
    """The outcomes so far, which any thread may add to. `bar` is a progress bar, or None."""

    def __init__(self, bar: Any) -> None:
        self.outcomes: list[Outcome] = []
        self._bar = bar
        self._lock = threading.Lock()

    def add(self, outcomes: list[Outcome]) -> None:
        with self._lock:
            self.outcomes += outcomes
        self._show(len(self.outcomes))

    def watch(self, team: Team, data: Data, typical: Job) -> None:
        """Also move the bar by the problems that the team solves, since one job may be all."""
        if self._bar is None:
            return
        with suppress(Exception):  # the job will report it
            training = prepare(typical.paths[0], data.part(typical.folds[0].train), team)
            per_fit = training.count_problems() // len(training.Cs)
            team.report = lambda n_solved: self._show(min(n_solved // per_fit, self._bar.total - 1))

    def _show(self, n_fits: int) -> None:
        if self._bar is not None:
            with self._lock:
                self._bar.update(max(0, n_fits - self._bar.n))
