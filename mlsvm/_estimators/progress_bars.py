"""A progress bar that suits a terminal, a notebook or a log file."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TextIO

from mlsvm._native.team import Team

_SECONDS_BETWEEN_LINES = 10  # a long fit should not flood its log


@contextmanager
def showing_progress(team: Team, verbose: bool, n_problems: int, title: str) -> Iterator[None]:
    """If `verbose`, show a bar of the problems that the team has finished."""
    if not verbose:
        yield
        return
    with progress_bar(n_problems, title, "machine") as bar:
        team.report = lambda n_done: bar.update(n_done - bar.n)
        try:
            yield
        finally:
            team.report = None
        bar.update(n_problems - bar.n)


def progress_bar(total: int, title: str, unit: str) -> Any:
    """Return a tqdm bar on standard error. Even an update of zero keeps its clock running."""
    options: dict[str, Any] = {"total": total, "desc": title, "unit": unit, "miniters": 0}
    from tqdm.auto import tqdm  # slow to import

    if sys.stderr is None:
        return tqdm(disable=True, **options)
    if sys.stderr.isatty() or "ipykernel" in sys.modules:
        return tqdm(**options)
    lines = _WholeLines(sys.stderr)
    return tqdm(file=lines, mininterval=_SECONDS_BETWEEN_LINES, position=0, ascii=True, **options)


class _WholeLines:
    """A stream for which each state of the bar is a new line, since a log cannot be redrawn."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def write(self, text: str) -> None:
        if line := text.strip():
            print(line, file=self._stream, flush=True)
