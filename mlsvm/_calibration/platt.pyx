"""Platt's sigmoids: P(positive | score) = 1 / (1 + exp(-(slope * score + offset))).

Each minimises a weighted cross-entropy by Newton's method: first plain, with no offset, then free.
So that separable scores get a finite slope, the targets of a class with n rows fall short of
certainty by 1 / (2 + n * n_rivals). With one rival that is Platt's rule. With many, coupling adds
up the doubts of all a class's pairs, and Platt's 1 / (2 + n) in each would leave the probabilities
far too flat.
"""

import numpy as np

from mlsvm._calibration import shrinkage

cimport cython
from libc.math cimport exp, log, sqrt

from mlsvm._calibration.outliers cimport Example, winsorise
from mlsvm._native.memory cimport count_pieces
from mlsvm._native.team cimport Team
from mlsvm._native.vector cimport vector

cdef enum:
    MOST_STEPS = 100  # as in LIBSVM; Newton's method usually takes under ten
    MOST_TASKS = 4096  # so that millions of pairs are not handed out one by one

cdef double DOUBT_OF_SEEN = shrinkage.DOUBT_OF_SEEN
cdef double SLIGHT_LOGIT = shrinkage.SLIGHT_LOGIT
cdef double TOLERANCE = 1e-8  # on the gain that a step promises, relative; that step is still taken
cdef double DAMPING = 1e-12  # keeps the curvature invertible where the scores are all alike
cdef double SUFFICIENT_GAIN = 1e-4  # of the gain that a step promises: Armijo's usual share
cdef double LEAST_LOGIT = 1e-3  # at a usual score, so that a machine's ranking is never reversed

cdef struct Totals:
    double weight
    double squared_weight

# The examples of one pair, and what standardises their scores.
cdef struct PairData:
    Example* rows
    Py_ssize_t size
    double centre
    double spread

# Through the standardised scores, unless said otherwise.
cdef struct Line:
    double slope
    double offset

cdef struct Quadratic:
    Line at
    double loss
    Line gradient
    Line curvature
    double cross_curvature


def fit_sigmoids(scores, weights, class_start, seen, steepest, Team team):
    """Return the `Estimates` of each pair of classes, positive for the first.

    The rows are grouped by class. `scores` has shape (n_classes - 1, n_rows), and holds each row's
    score in the machines of its own class, in the order of the rivals. For each pair, `seen` is
    the share of its scores that were not held out, and `steepest` is the limit on its slope.
    A pair that there is no time for has no rows.
    """
    cdef Pairs pairs = Pairs(scores, weights, class_start, seen, steepest, team)
    cdef int thread = team.current_thread()
    with nogil:
        team.for_each(fit_share, <void*>pairs, pairs.n_tasks, thread)
    free = shrinkage.Lines(np.asarray(pairs.slopes), np.asarray(pairs.offsets))
    plain, gain, unit = np.asarray(pairs.plain), np.asarray(pairs.gain), np.asarray(pairs.unit)
    sizes = np.asarray(pairs.class_sizes)
    return shrinkage.Estimates(free, plain, gain, sizes, sizes.min(axis=0), unit)


@cython.final
cdef class Pairs:
    cdef const double[:, ::1] scores
    cdef const double[::1] weights, seen, steepest
    cdef const Py_ssize_t[::1] class_start, firsts, seconds
    cdef double[::1] slopes, offsets, plain, gain, unit
    cdef double[:, ::1] class_sizes
    cdef Py_ssize_t n_tasks, pairs_per_task
    cdef Team team

    def __init__(self, scores, weights, class_start, seen, steepest, team):
        self.scores, self.weights, self.class_start = scores, weights, class_start
        self.seen, self.steepest, self.team = seen, steepest, team
        self.firsts, self.seconds = np.array(np.triu_indices(len(class_start) - 1, 1))
        n_pairs = len(self.firsts)
        self.slopes, self.offsets, self.plain, self.gain = np.zeros((4, n_pairs))
        self.class_sizes = np.zeros((2, n_pairs))
        self.unit = np.ones(n_pairs)
        self.pairs_per_task = count_pieces(n_pairs, MOST_TASKS)
        self.n_tasks = count_pieces(n_pairs, self.pairs_per_task)

    cdef int fit(self, Py_ssize_t machine, vector[Example]& rows) except -1 nogil:
        cdef Py_ssize_t first = self.firsts[machine], second = self.seconds[machine]
        cdef Totals positive = self.totals(first), negative = self.totals(second)
        cdef Totals both = Totals(
            positive.weight + negative.weight, positive.squared_weight + negative.squared_weight
        )
        if both.squared_weight == 0:
            return 0
        self.class_sizes[0, machine] = effective_rows(positive)
        self.class_sizes[1, machine] = effective_rows(negative)

        rows.resize(self.size(first) + self.size(second))
        cdef double positive_doubt = self.doubt(machine, positive, both)
        cdef double negative_doubt = self.doubt(machine, negative, both)
        self.read(first, second - 1, 1 - positive_doubt, rows.data())
        self.read(second, first, negative_doubt, rows.data() + self.size(first))
        cdef PairData pair = PairData(rows.data(), rows.size(), 0, 1)
        self.fit_lines(machine, &pair)
        self.gain[machine] *= both.weight / both.squared_weight  # unequal rows are worth fewer
        return 0

    cdef void fit_lines(self, Py_ssize_t machine, PairData* pair) noexcept nogil:
        cdef double steepest = self.steepest[machine]
        cdef double unit = max(winsorise(pair.rows, pair.size), 1 / steepest)
        cdef double least = LEAST_LOGIT / unit, start = guess_logit(pair) / unit
        standardise(pair, 1 / steepest)
        cdef Quadratic plain = fit_plain(pair, start, least, steepest)
        cdef Quadratic free = fit_free(pair, plain, steepest)
        self.unit[machine], self.gain[machine] = unit, plain.loss - free.loss
        self.plain[machine] = plain.at.slope / pair.spread
        self.slopes[machine] = free.at.slope / pair.spread
        self.offsets[machine] = free.at.offset - self.slopes[machine] * pair.centre

    cdef Py_ssize_t size(self, Py_ssize_t label) noexcept nogil:
        return self.class_start[label + 1] - self.class_start[label]

    cdef Totals totals(self, Py_ssize_t label) noexcept nogil:
        cdef Totals totals = Totals(0, 0)
        cdef Py_ssize_t row
        for row in range(self.class_start[label], self.class_start[label + 1]):
            totals.weight += self.weights[row]
            totals.squared_weight += self.weights[row] * self.weights[row]
        return totals

    cdef double doubt(self, Py_ssize_t machine, Totals side, Totals both) noexcept nogil:
        """Return by how much one side's targets fall short of certainty."""
        cdef Py_ssize_t n_rivals = self.scores.shape[0]
        cdef double flattery = DOUBT_OF_SEEN * self.seen[machine] * (1 - side.weight / both.weight)
        return max(1 / (2 + effective_rows(side) * n_rivals), flattery / n_rivals)

    cdef void read(
        self, Py_ssize_t label, Py_ssize_t rival, double target, Example* rows
    ) noexcept nogil:
        cdef Py_ssize_t i, start = self.class_start[label]
        for i in range(self.size(label)):
            rows[i] = Example(self.scores[rival, start + i], self.weights[start + i], target)


cdef int fit_share(void* pairs, Py_ssize_t task, int thread) except -1 nogil:
    cdef Py_ssize_t machine, size = (<Pairs>pairs).pairs_per_task
    cdef vector[Example] rows
    for machine in range(task * size, min((task + 1) * size, (<Pairs>pairs).slopes.shape[0])):
        if not (<Pairs>pairs).team.out_of_time():
            (<Pairs>pairs).fit(machine, rows)
    return 0


cdef double effective_rows(Totals totals) noexcept nogil:
    """Return how many rows of equal weight these are worth."""
    return totals.weight**2 / totals.squared_weight if totals.squared_weight > 0 else 0


cdef double guess_logit(PairData* pair) noexcept nogil:
    """Return the log-odds that a score has the right sign, which suits a usual one."""
    cdef double weight = 0, right = 0
    cdef Example row
    for row in pair.rows[: pair.size]:
        weight += row.weight
        right += row.weight * (row.target if row.score > 0 else 1 - row.target)
    return log(right / (weight - right))


cdef void standardise(PairData* pair, double least_spread) noexcept nogil:
    """Centre and scale the scores. At a small C they hardly differ from the intercept."""
    cdef double weight = 0, total = 0, squares = 0
    cdef Example row
    for row in pair.rows[: pair.size]:
        weight += row.weight
        total += row.weight * row.score
    pair.centre = total / weight
    for row in pair.rows[: pair.size]:
        squares += row.weight * (row.score - pair.centre) ** 2
    pair.spread = max(sqrt(squares / weight), least_spread)
    cdef double scale = 1 / pair.spread
    cdef Py_ssize_t i
    for i in range(pair.size):
        pair.rows[i].score = (pair.rows[i].score - pair.centre) * scale


cdef Quadratic fit_plain(PairData* pair, double start, double least, double most) noexcept nogil:
    """Return the best line through the raw score zero. The three slopes are for raw scores."""
    cdef Quadratic best = minimise(pair, expand(pair, plain_line(pair, start)), False)
    cdef double slope = best.at.slope / pair.spread
    if least <= slope <= most:
        return best
    return expand(pair, plain_line(pair, least if slope < least else most))


cdef Line plain_line(PairData* pair, double raw_slope) noexcept nogil:
    return Line(raw_slope * pair.spread, raw_slope * pair.centre)


cdef Quadratic fit_free(PairData* pair, Quadratic plain, double most) noexcept nogil:
    """Return about the best line that is neither too flat, nor steeper than `most` if raw."""
    cdef Quadratic best = minimise(pair, plain, True)
    cdef double least = min(plain.at.slope, SLIGHT_LOGIT) / pair.spread
    cdef double slope = best.at.slope / pair.spread
    if least <= slope <= most:
        return best
    # The nearest allowed line on the way to the flat one, which gives each side its share.
    cdef double positive = 0, negative = 0
    cdef Example row
    for row in pair.rows[: pair.size]:
        positive += row.weight * row.target
        negative += row.weight * (1 - row.target)
    cdef double flat = log(positive / negative)
    if slope < least:
        return expand(pair, Line(least * pair.spread, flat))
    return expand(pair, Line(most * pair.spread, flat + most / slope * (best.at.offset - flat)))


cdef Quadratic minimise(PairData* pair, Quadratic here, bint is_free) noexcept nogil:
    """Return the minimum. Its derivatives are from before the last step, which is tiny."""
    cdef Quadratic there
    cdef Line step, trial
    cdef double gain, length = 1
    cdef int _
    for _ in range(MOST_STEPS):
        step = free_step(&here) if is_free else plain_step(&here, plain_line(pair, 1))
        gain = -length * dot(step, here.gradient)
        trial = Line(here.at.slope + length * step.slope, here.at.offset + length * step.offset)
        if gain <= TOLERANCE * here.loss:
            return moved(here, trial)
        there = expand(pair, trial)
        if there.loss <= here.loss - SUFFICIENT_GAIN * gain:
            here, length = there, 1
        else:
            length /= 2
    return here


cdef Quadratic moved(Quadratic model, Line to) noexcept nogil:
    """Return the same quadratic, expanded about a nearby line."""
    cdef Line step = Line(to.slope - model.at.slope, to.offset - model.at.offset)
    cdef Line change = curvature_times(&model, step)
    model.loss += dot(step, model.gradient) + dot(step, change) / 2
    model.gradient.slope += change.slope
    model.gradient.offset += change.offset
    model.at = to
    return model


cdef Line plain_step(Quadratic* model, Line direction) noexcept nogil:
    """Return Newton's step along one direction."""
    cdef double curvature = dot(direction, curvature_times(model, direction))
    curvature += DAMPING * model.loss * dot(direction, direction)
    cdef double length = -dot(direction, model.gradient) / curvature
    return Line(length * direction.slope, length * direction.offset)


cdef Line free_step(Quadratic* model) noexcept nogil:
    """Return Newton's step."""
    cdef double a = model.curvature.slope + DAMPING * model.loss, b = model.cross_curvature
    cdef double c = model.curvature.offset + DAMPING * model.loss, determinant = a * c - b * b
    return Line(
        (b * model.gradient.offset - c * model.gradient.slope) / determinant,
        (b * model.gradient.slope - a * model.gradient.offset) / determinant,
    )


cdef Line curvature_times(Quadratic* model, Line step) noexcept nogil:
    return Line(
        model.curvature.slope * step.slope + model.cross_curvature * step.offset,
        model.cross_curvature * step.slope + model.curvature.offset * step.offset,
    )


cdef double dot(Line a, Line b) noexcept nogil:
    return a.slope * b.slope + a.offset * b.offset


cdef Quadratic expand(PairData* pair, Line line) noexcept nogil:
    """Return the loss and its derivatives at a line."""
    cdef Quadratic total = Quadratic(line, 0, Line(0, 0), Line(0, 0), 0)
    cdef double logit, odds, likelier, residual, variance
    cdef Example row
    for row in pair.rows[: pair.size]:
        logit = line.slope * row.score + line.offset
        odds = exp(-abs(logit))
        likelier = 1 / (1 + odds)
        residual = row.weight * ((likelier if logit > 0 else odds * likelier) - row.target)
        variance = row.weight * odds * likelier * likelier
        total.loss += row.weight * (max(logit, 0) + log(1 + odds) - row.target * logit)
        total.gradient.slope += residual * row.score
        total.gradient.offset += residual
        total.curvature.slope += variance * row.score * row.score
        total.curvature.offset += variance
        total.cross_curvature += variance * row.score
    return total
