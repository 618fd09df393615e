"""How a candidate did on a fold, and how its failures are told."""

import traceback
import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from sklearn.exceptions import FitFailedWarning


@dataclass(frozen=True)
class Failure:
    """Takes a score's place, and counts as `error_score`. `kind` names the error, if known."""

    details: str
    kind: str | None = None

    @classmethod
    def of(cls, error: Exception) -> Failure:
        return cls("".join(traceback.format_exception(error)), type(error).__name__)


type Scores = float | Failure | dict[str, float | Failure]


@dataclass(frozen=True)
class Outcome:
    """One candidate's times and scores on one fold. A `fit_failure` stands for every score."""

    candidate: int
    fold: int
    fit_time: float
    score_time: float
    scores: dict[str, Scores]  # for "test", and perhaps "train"
    fit_failure: Failure | None = None

    def failures(self) -> Iterator[Failure]:
        for scores in self.scores.values():
            each = scores.values() if isinstance(scores, dict) else [scores]
            yield from (score for score in each if isinstance(score, Failure))


def raise_unless_explained(error: Exception, repeats: Sequence[Outcome]) -> None:
    """Raise an error of shared work, unless a candidate met its like when the work was repeated."""
    kinds = {failure.kind for outcome in repeats for failure in outcome.failures()}
    lacked_room = isinstance(error, MemoryError)  # shared work takes more than any of its parts
    if not (lacked_room or kinds & {type(error).__name__, None}):
        error.add_note("No candidate raises this alone, so it may be a fault in PathSearchCV.")
        raise error


def report_failures(outcomes: Sequence[Outcome], error_score: float | str) -> None:
    """Warn if a scorer or some fits failed, and raise if all fits did."""
    for failure in (f for each in outcomes if not each.fit_failure for f in each.failures()):
        warnings.warn(
            f"Scoring failed, so this score is set to {error_score}. Details:\n{failure.details}",
            stacklevel=3,
        )
    errors = Counter(outcome.fit_failure.details for outcome in outcomes if outcome.fit_failure)
    if not errors:
        return
    advice = "To debug, set error_score='raise'." + "".join(
        f"\n\n{count} of them raised:\n{error}" for error, count in errors.items()
    )
    if errors.total() == len(outcomes):
        raise ValueError(f"All the {len(outcomes)} fits failed. {advice}")
    warnings.warn(
        f"{errors.total()} fits failed out of a total of {len(outcomes)}, so their scores are set "
        f"to {error_score}. {advice}",
        FitFailedWarning,
        stacklevel=3,
    )
