"""Draw a calibration towards the raw ranking, as far as the held-out evidence is thin.

Each method fits two models to the held-out scores. The *plain* one only scales them, so it decides
as the uncalibrated model does. The *free* one also moves the boundaries. The result is a blend of
these and a prior, which is plain too, and takes the raw model at its word.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from mlsvm._model.calibration import Lines
from mlsvm._typing import Floats

# A model's scores on its own training rows flatter it, so this share of their labels is doubted.
DOUBT_OF_SEEN = 0.1

# A free slope may be flatter than the plain one only until a deviation of the scores is worth this
# much in log-odds. Held-out scores that hardly vary say nothing against the scores of nearer rows.
SLIGHT_LOGIT = 0.05

_PRIOR_ODDS = 20  # at a usual score against one rival, if there are no more rows than this
_TOO_THIN = 0.25  # a mean thinness, as of a pair with a class of two rows, that moves no boundary
_MOST_DISCOUNT = 3  # rows of an outnumbered class that count as one
_ALLOWED_LOSS = 0.02  # of accuracy, beside the raw ranking
_FALLBACK_SHARES = (0.75, 0.5, 0.25)  # of the free model; few, since each is a test
_SHARP_LOGITS = (1, 2, 4, 8, 32, 128)  # then these log-odds at a usual score, up to certainty

# A loss of accuracy within so many standard errors is put down to chance. Leaving the plain model
# for a steeper one makes the probabilities overconfident, so that takes the strongest cause.
_CHANCE = 1.0
_CHANCE_IF_PLAIN = 2.5

type Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Estimates:
    """What a method found in the held-out scores. Each array has an entry for each score.

    Attributes
    ----------
    free : Lines
        The free model.
    plain : ndarray
        The plain model's slopes. Its offsets are zero.
    gain : ndarray
        By how much the free model's log-likelihood is higher.
    class_sizes : ndarray of shape (n_classes, n_scores)
        How many rows of equal weight each class's evidence is worth.
    n_for_slope : ndarray
        The same for the plain slope.
    unit : ndarray
        The usual size of a score.
    """

    free: Lines
    plain: Floats
    gain: Floats
    class_sizes: Floats
    n_for_slope: Floats
    unit: Floats


@dataclass(frozen=True)
class Blend:
    """The lines that the evidence supports, and plain slopes to fall back on.

    `unit` is the usual size of each score, and `steepest` is the limit on its slope.
    """

    lines: Lines
    plain: Floats
    unit: Floats
    steepest: Floats

    def fallbacks(self) -> Iterator[tuple[Lines, float]]:
        """Yield lines ever nearer to the raw ranking, and the standard errors each is forgiven."""
        yield self.lines, _CHANCE
        for share in _FALLBACK_SHARES:
            yield _mix(self.lines, self.plain, share), 0  # already under suspicion
        yield _mix(self.lines, self.plain, 0), _CHANCE_IF_PLAIN
        # Flat slopes can lose the ranking too: coupling strays from the vote, and close scores tie.
        for logit in _SHARP_LOGITS:
            slopes = np.clip(logit / self.unit, self.plain, self.steepest)
            yield Lines(slopes, np.zeros_like(slopes)), _CHANCE


def blend(fit: Estimates, price: float, odds_factor: int, steepest: Floats) -> Blend:
    """Weigh the three models. The free one has no share until its gain exceeds the `price`.

    The prior's odds are multiplied by `odds_factor`, since a class must beat all of its rivals.
    """
    log_odds = np.log(odds_factor * np.maximum(fit.class_sizes.sum(axis=0), _PRIOR_ODDS))
    prior = log_odds / np.maximum(fit.unit, log_odds / steepest)
    plain = fit.plain + _thinness(fit.n_for_slope) * (prior - fit.plain)
    # The held-out rows cannot show what moving the boundaries would cost a thin class. That is
    # most beside a larger class, to which the free model would give it up.
    ratios = fit.class_sizes.max(axis=0) / np.maximum(fit.class_sizes, 1)
    thinness = _thinness(fit.class_sizes, ratios.clip(1, _MOST_DISCOUNT)).mean(axis=0)
    share = np.maximum(1 - thinness / _TOO_THIN, 0) * fit.class_sizes.all(axis=0)
    if price > 0:
        share = share * (1 - (price / np.maximum(fit.gain, price)) ** 2)
    return Blend(_mix(fit.free, plain, share), plain, fit.unit, steepest)


def _thinness(n_rows: Floats, rows_to_halve: Floats | float = 1) -> Floats:
    """A class's only row is not held out, and further rows halve the chance of a fluke."""
    return 0.5 ** (np.maximum(n_rows - 1, 0) / rows_to_halve)


def _mix(lines: Lines, plain: Floats, share: Floats | float) -> Lines:
    return Lines(share * lines.slopes + (1 - share) * plain, share * lines.offsets)


def first_harmless(
    blended: Blend,
    is_right: Callable[[Lines], Mask],
    raw_is_right: Mask,
    weightings: Sequence[Floats],
) -> Lines:
    """Return the first lines about as accurate as the raw ranking, or else the best."""
    rejected: list[tuple[float, Lines]] = []
    for lines, standard_errors in blended.fallbacks():
        losses = raw_is_right.astype(float) - is_right(lines)
        if not any(is_loss(losses, weights, standard_errors) for weights in weightings):
            return lines
        rejected.append((losses @ weightings[0], lines))
    return min(rejected, key=lambda pair: pair[0])[1]


def is_loss(losses: Floats, weights: Floats, standard_errors: float = 0.0) -> bool:
    """Return whether the rows' weighted losses of accuracy both matter and are beyond chance."""
    terms = weights * losses
    chance = standard_errors * np.linalg.norm(terms)
    return bool(terms.sum() > max(_ALLOWED_LOSS * weights.sum(), chance))
