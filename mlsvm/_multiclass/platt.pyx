"""Platt's sigmoids: P(positive | score) = 1 / (1 + exp(-(slope * score + offset))).

Each minimises a weighted cross-entropy by Newton's method. So that separable scores get a finite
slope, the targets of a class with n rows fall short of certainty by 1 / (2 + n * n_rivals). With
one rival that is Platt's rule. With many, coupling adds up the doubts of all a class's pairs, and
Platt's 1 / (2 + n) in each would leave the probabilities far too flat.
"""

import numpy as np

cimport cython
from libc.math cimport exp, log, log1p, sqrt

from mlsvm._native.memory cimport count_pieces
from mlsvm._native.team cimport Team

cdef enum:
    MOST_STEPS = 100
    MOST_TASKS = 4096

cdef double TOLERANCE = 1e-10  # on the gain that a step promises, relative to the loss
cdef double DAMPING = 1e-12
cdef double LEAST_SLOPE = 1e-3  # for standardised scores
cdef double USUAL_SLOPE = 3  # for a machine's own scores; only a start

cdef struct Side:
    const double* scores
    const double* weights
    Py_ssize_t size
    double total_weight
    double target

cdef struct Sample:
    Side sides[2]
    double centre
    double spread

cdef struct Line:
    double slope
    double offset

cdef struct Quadratic:
    double loss
    Line gradient
    Line curvature
    double cross_curvature


def fit_sigmoids(scores, weights, class_start, Team team):
    """Return the slope and the offset of each pair of classes, positive for the first.

    The rows are grouped by class. `scores` has shape (n_classes - 1, n_rows), and holds each row's
    score in the machines of its own class, in the order of the rivals.
    """
    cdef Pairs pairs = Pairs(scores, weights, class_start)
    cdef int thread = team.current_thread()
    with nogil:
        team.for_each(fit_share, <void*>pairs, pairs.n_tasks, thread)
    return np.asarray(pairs.slopes), np.asarray(pairs.offsets)


@cython.final
cdef class Pairs:
    cdef const double[:, ::1] scores
    cdef const double[::1] weights
    cdef const Py_ssize_t[::1] class_start, firsts, seconds
    cdef double[::1] slopes, offsets
    cdef Py_ssize_t n_tasks, pairs_per_task

    def __init__(self, scores, weights, class_start):
        self.scores, self.weights, self.class_start = scores, weights, class_start
        self.firsts, self.seconds = np.array(np.triu_indices(len(class_start) - 1, 1))
        self.slopes, self.offsets = np.empty((2, len(self.firsts)))
        self.pairs_per_task = count_pieces(len(self.slopes), MOST_TASKS)
        self.n_tasks = count_pieces(len(self.slopes), self.pairs_per_task)

    cdef void fit(self, Py_ssize_t machine) noexcept nogil:
        cdef Py_ssize_t first = self.firsts[machine], second = self.seconds[machine]
        cdef Sample sample
        sample.sides[0] = self.side(first, second - 1, True)
        sample.sides[1] = self.side(second, first, False)
        cdef Line line = fit_line(&sample)
        self.slopes[machine], self.offsets[machine] = line.slope, line.offset

    cdef Side side(self, Py_ssize_t label, Py_ssize_t rival, bint positive) noexcept nogil:
        cdef Py_ssize_t row, start = self.class_start[label], stop = self.class_start[label + 1]
        cdef double total = 0, squares = 0
        for row in range(start, stop):
            total += self.weights[row]
            squares += self.weights[row] * self.weights[row]
        cdef double n_rows = total * total / squares if squares > 0 else 0  # fewer, if unequal
        cdef double doubt = 1 / (2 + n_rows * self.scores.shape[0])
        return Side(
            &self.scores[rival, 0] + start, &self.weights[0] + start, stop - start, total,
            1 - doubt if positive else doubt,
        )


cdef int fit_share(void* pairs, Py_ssize_t task, int thread) except -1 nogil:
    cdef Py_ssize_t machine, size = (<Pairs>pairs).pairs_per_task
    for machine in range(task * size, min((task + 1) * size, (<Pairs>pairs).slopes.shape[0])):
        (<Pairs>pairs).fit(machine)
    return 0


cdef Line fit_line(Sample* sample) noexcept nogil:
    cdef double positive = 0, negative = 0
    cdef Side side
    for side in sample.sides:
        positive += side.total_weight * side.target
        negative += side.total_weight * (1 - side.target)
    if positive + negative == 0:
        return Line(1, 0)
    standardise(sample)
    cdef Line flat = Line(0, log(positive / negative))
    cdef double flat_loss = positive * log1p(negative / positive)
    flat_loss += negative * log1p(positive / negative)
    cdef Line line = Line(USUAL_SLOPE * sample.spread, USUAL_SLOPE * sample.centre)
    cdef Quadratic start = expand(sample, line)
    if start.loss > flat_loss:
        line, start = flat, expand(sample, flat)
    line = minimise(sample, line, start)
    # A few unlucky held-out rows must not turn the machine's ranking upside down.
    if line.slope < LEAST_SLOPE:
        line = Line(LEAST_SLOPE, flat.offset)
    cdef double slope = line.slope / sample.spread
    return Line(slope, line.offset - slope * sample.centre)


cdef void standardise(Sample* sample) noexcept nogil:
    """Find the scores' mean and spread. At a small C they hardly differ from the intercept."""
    cdef double total = 0, squares = 0, deviation
    cdef double weight = sample.sides[0].total_weight + sample.sides[1].total_weight
    cdef Py_ssize_t i
    cdef Side side
    for side in sample.sides:
        for i in range(side.size):
            total += side.weights[i] * side.scores[i]
    sample.centre = total / weight
    for side in sample.sides:
        for i in range(side.size):
            deviation = side.scores[i] - sample.centre
            squares += side.weights[i] * deviation * deviation
    sample.spread = sqrt(squares / weight)
    if sample.spread <= 1e-12 * abs(sample.centre):  # mere rounding
        sample.spread = 1


cdef Line minimise(Sample* sample, Line line, Quadratic here) noexcept nogil:
    cdef Quadratic there
    cdef Line step, trial
    cdef double gain, length = 1
    cdef int _
    for _ in range(MOST_STEPS):
        step = newton_step(&here)
        gain = -length * (step.slope * here.gradient.slope + step.offset * here.gradient.offset)
        trial = Line(line.slope + length * step.slope, line.offset + length * step.offset)
        if gain <= TOLERANCE * here.loss:
            return trial
        there = expand(sample, trial)
        if there.loss <= here.loss - 1e-4 * gain:
            line, here, length = trial, there, 1
        else:
            length /= 2
    return line


cdef Line newton_step(Quadratic* model) noexcept nogil:
    cdef double a = model.curvature.slope + DAMPING * model.loss, b = model.cross_curvature
    cdef double c = model.curvature.offset + DAMPING * model.loss, determinant = a * c - b * b
    return Line(
        (b * model.gradient.offset - c * model.gradient.slope) / determinant,
        (b * model.gradient.slope - a * model.gradient.offset) / determinant,
    )


cdef Quadratic expand(Sample* sample, Line line) noexcept nogil:
    """Return the loss and its derivatives, for a line through the standardised scores."""
    cdef Quadratic total = Quadratic(0, Line(0, 0), Line(0, 0), 0)
    cdef double x, logit, odds, likelier, weight, residual, variance
    cdef double scale = 1 / sample.spread
    cdef Py_ssize_t i
    cdef Side side
    for side in sample.sides:
        for i in range(side.size):
            x, weight = (side.scores[i] - sample.centre) * scale, side.weights[i]
            logit = line.slope * x + line.offset
            odds = exp(-abs(logit))
            likelier = 1 / (1 + odds)
            residual = weight * ((likelier if logit > 0 else odds * likelier) - side.target)
            variance = weight * odds * likelier * likelier
            total.loss += weight * (max(logit, 0) + log1p(odds) - side.target * logit)
            total.gradient.slope += residual * x
            total.gradient.offset += residual
            total.curvature.slope += variance * x * x
            total.curvature.offset += variance
            total.cross_curvature += variance * x
    return total
