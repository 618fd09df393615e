"""A progress bar that suits a terminal, a notebook or a log file, and a thread to move it."""

import sys
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TextIO

from mlsvm._native.team import Team

_SECONDS_BETWEEN_LOOKS = 0.25
_SECONDS_BETWEEN_LINES = 10  # a long fit should not flood its log


@contextmanager
def watching(team: Team, look: Callable[[], None]) -> Iterator[None]:
    """Have the team take notes, and call `look` on a thread that no long step can hold up."""
    is_over = threading.Event()

    def keep_looking() -> None:
        while not is_over.wait(_SECONDS_BETWEEN_LOOKS):
            look()

    watcher = threading.Thread(target=keep_looking, name="mlsvm progress", daemon=True)
    team.is_watched = True
    watcher.start()
    try:
        yield
    finally:
        is_over.set()
        watcher.join()


def progress_bar(total: int, title: str, unit: str, **options: Any) -> Any:
    """Return a tqdm bar on standard error. Even an update of zero keeps its clock running."""
    options |= {"total": total, "desc": title, "unit": unit, "miniters": 0}
    with warnings.catch_warnings():  # a notebook without widgets gets a bar of text, which is fine
        warnings.filterwarnings("ignore", "IProgress not found")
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
