"""Fit the lines of each form of calibration to held-out scores.

Each method then draws them towards the raw ranking, as `mlsvm._calibration.shrinkage` describes.
"""

from collections.abc import Callable, Sequence

import numpy as np

from mlsvm._calibration.held_out import HeldOut
from mlsvm._calibration.platt import fit_sigmoids
from mlsvm._calibration.scorer import pairs_of
from mlsvm._calibration.shrinkage import Blend, Mask, blend, first_harmless, is_loss
from mlsvm._calibration.softmax import fit_softmax
from mlsvm._codes.code import Code
from mlsvm._model.calibration import Calibration, Coupling, Lines, Link, Softmax, with_ties
from mlsvm._model.decoders import Votes
from mlsvm._typing import Floats, Indices

# In log-likelihood. A sigmoid's offset gains this much by chance about one time in twenty.
_PRICE_OF_OFFSET = 2.0

_FEW_DECISIONS = 0.01  # a softmax that changes fewer than this share pays less for its freedom

_MOST_ROWS_TO_COUPLE = 512  # enough to notice a loss of a few points of accuracy
_MOST_VALUES_TO_COUPLE = 2**22  # bounds the memory and the time with many classes


def fit_lines(link: Link, held_out: HeldOut, weightings: Sequence[Floats]) -> Lines:
    """Return the slopes and the offsets, fitted to the rows as weighted by ``weightings[0]``.

    Beside the raw ranking, they must cost little accuracy under any of the weightings.
    """
    if isinstance(link, Coupling):
        return _fit_pairs(link, held_out, weightings)
    if isinstance(link, Softmax):
        return _fit_classes(link, held_out, weightings)
    is_second = held_out.problem.labels[:, None] == 1
    return fit_labels(held_out, is_second, lambda _: weightings[0], weightings)


def fit_labels(
    held_out: HeldOut,
    indicator: Mask,
    weights_for: Callable[[int], Floats],
    weightings: Sequence[Floats],
) -> Lines:
    """Return a sigmoid for each machine, which is positive for a column of the indicator.

    A row is right if all its labels are. That accuracy must hold under each of the `weightings`.
    """
    scored, steepest, team = held_out.scores(), held_out.steepest_slopes(), held_out.team
    scores, is_on = scored.scores, indicator[scored.rows]

    def fit_label(label: int) -> Floats:
        order, one = np.argsort(~is_on[:, label], kind="stable"), slice(label, label + 1)
        side_start = np.array([0, np.count_nonzero(is_on[:, label]), len(order)], np.intp)
        column, weights = scores[None, order, label], scored.weigh(weights_for(label))[order]
        fit = fit_sigmoids(column, weights, side_start, scored.seen[one], steepest[one], team)
        blended = blend(fit, _PRICE_OF_OFFSET, odds_factor=1, steepest=steepest[one])
        return np.array([*blended.lines, blended.plain, blended.unit])

    def is_right(lines: Lines) -> Mask:
        return np.all((lines.at(scores) > 0) == is_on, axis=1)

    slopes, offsets, plain, unit = np.hstack(team.map(fit_label, range(indicator.shape[1])))
    blended = Blend(Lines(slopes, offsets), plain, unit, steepest)
    raw_is_right = np.all((scores > 0) == is_on, axis=1)
    return first_harmless(blended, is_right, raw_is_right, list(map(scored.weigh, weightings)))


def _fit_pairs(link: Coupling, held_out: HeldOut, weightings: Sequence[Floats]) -> Lines:
    scored, steepest = held_out.own_pair_scores(), held_out.steepest_slopes()
    class_start = scored.rows.searchsorted(held_out.problem.class_start)
    scores, weights = scored.scores.T, list(map(scored.weigh, weightings))
    fit = fit_sigmoids(scores, weights[0], class_start, scored.seen, steepest, held_out.team)
    # Coupling buries a class whose many pairs are each a little unsure, hence the square.
    blended = blend(fit, _PRICE_OF_OFFSET, (link.n_classes - 1) ** 2, steepest)
    at_risk = _at_risk(scores, class_start, pairs_of(held_out.problem), blended.lines)
    if not any(is_loss(at_risk, each) for each in weights):
        return blended.lines

    # Compare coupling with voting. Both need all machines, so only a sample is scored.
    n_rows = min(_MOST_ROWS_TO_COUPLE, 1 + _MOST_VALUES_TO_COUPLE // link.n_classes**2)
    sample = held_out.sampled(n_rows).scores()
    raw, labels = np.ascontiguousarray(sample.scores), held_out.problem.labels[sample.rows]

    def is_right(lines: Lines) -> Mask:
        return Calibration(link, lines).class_scores(raw).argmax(axis=1) == labels

    winners = Votes(link.n_classes, break_ties=True).class_scores(raw).argmax(axis=1)
    return first_harmless(blended, is_right, winners == labels, list(map(sample.weigh, weightings)))


def _at_risk(own_scores: Floats, class_start: Indices, pairs: Code, lines: Lines) -> Floats:
    """Return 1 for each row that wins all its pairs, yet whose class may not be the likeliest."""
    at_risk = np.empty(own_scores.shape[1])
    for label, machines in enumerate(pairs.pairs_by_class):
        rows = slice(class_start[label], class_start[label + 1])
        signs = np.where(np.arange(len(machines)) < label, -1.0, 1.0)
        margins = signs * own_scores[:, rows].T
        log_odds = lines.slopes[machines] * margins + signs * lines.offsets[machines]
        odds_against = np.exp(-np.maximum(log_odds, 0)).sum(axis=1)
        at_risk[rows] = (margins > 0).all(axis=1) & (odds_against >= 1)
    return at_risk


def _fit_classes(link: Softmax, held_out: HeldOut, weightings: Sequence[Floats]) -> Lines:
    scored, steepest = held_out.scores(link.decoder), held_out.steepest_slopes().min()
    scores, labels = scored.scores, held_out.problem.labels[scored.rows]
    raw_winners = scores.argmax(axis=1)
    scores -= scores.mean(axis=1, keepdims=True)
    weights = list(map(scored.weigh, weightings))
    seen, n_classes = scored.seen.mean(), scores.shape[1]
    fit = fit_softmax(scores, labels, weights[0], seen, steepest, held_out.team)

    def winners(lines: Lines) -> Indices:
        return with_ties(lines.at(scores)).argmax(axis=1)

    # Chance alone gains about a unit for each class. But the free model has a penalty of its
    # own, which is caution enough as far as it leaves the decisions as they are.
    changed = weights[0] @ (winners(fit.free) != raw_winners) / (weights[0].sum() or 1)
    price = n_classes * min(changed / _FEW_DECISIONS, 1)
    blended = blend(fit, price, n_classes - 1, np.full(n_classes, steepest))
    return first_harmless(
        blended, lambda lines: winners(lines) == labels, raw_winners == labels, weights
    )
