"""A two-class machine: row i pays a hinge of its error ``1 - y_i f(x_i)``, where y is -1 or +1."""

from libc.math cimport INFINITY, fabs, isinf
from libcpp.algorithm cimport nth_element
from libcpp.utility cimport pair

from mlsvm._losses.formulation cimport is_hard
from mlsvm._native.vector cimport vector

cdef int MOST_MEAN_STEPS = 20  # they end exactly, nearly always within five
cdef double LAST_MEAN_STEP = 1e-3  # the next would be about its square
cdef double FIRST_RADIUS = 0.01  # of the margin; holds the best shift once the solver is near it
cdef double WIDENING = 8  # of that radius; each takes a pass over the rows
cdef double TIE = 1e-11  # sums of costs that differ by less than this part of them are equal

ctypedef pair[double, double] Kink  # the shift at which a row's error is zero, and its cost


def two_class_loss(is_squared, has_hard_margin):
    """Return the formulation of a row's one error."""
    hinge = Formulation(0.5, INFINITY) if is_squared else Formulation()
    return hinge.simplest_form(2, has_hard_margin)


cdef double best_shift(Formulation loss, ScoredRows rows, double start) except? -1 nogil:
    """Return what to add to all scores for the least loss. Of many such, return the middle one."""
    if is_hard(loss):
        return middle_shift(rows)
    return median_shift(rows, start) if loss.ridge == 0 else mean_shift(rows, start)


cdef inline double kink_of(ScoredRows rows, Py_ssize_t i) noexcept nogil:
    return 2 * rows.labels[i] - 1 - rows.scores[i]


cdef double middle_shift(ScoredRows rows) noexcept nogil:
    cdef Py_ssize_t i
    cdef double least = -INFINITY, most = INFINITY
    for i in range(rows.count):
        if rows.labels[i]:
            least = max(least, -rows.scores[i])
        else:
            most = min(most, -rows.scores[i])
    return (least + most) / 2


cdef double mean_shift(ScoredRows rows, double shift) noexcept nogil:
    """Take Newton's steps on the squared hinges: each goes to the violators' mean residual."""
    cdef Py_ssize_t i
    cdef double residual, cost, total, step
    for _ in range(MOST_MEAN_STEPS):
        total = step = 0
        for i in range(rows.count):
            residual = kink_of(rows, i) - shift
            cost = rows.costs[i] * ((2 * rows.labels[i] - 1) * residual > 0)
            total, step = total + cost, step + cost * residual
        step = step / total if total > 0 else 0
        shift += step
        if fabs(step) < LAST_MEAN_STEP:
            break
    return shift


cdef double median_shift(ScoredRows rows, double start) except? -1 nogil:
    """The loss falls by the positives' total cost, and each row's kink adds its cost to that.

    So the best shift is a weighted quantile of the kinks. Only those near the start are ranked.
    """
    cdef vector[Kink] kinks
    cdef Py_ssize_t i
    cdef int is_passed
    cdef double descent, size, near, radius = FIRST_RADIUS
    while True:
        kinks.clear()
        descent = size = near = 0
        for i in range(rows.count):
            is_passed = kink_of(rows, i) - start < -radius
            descent += rows.costs[i] * (rows.labels[i] - is_passed)
            size += rows.costs[i] * (rows.labels[i] != is_passed)
            if fabs(kink_of(rows, i) - start) <= radius:
                kinks.push_back(Kink(kink_of(rows, i), rows.costs[i]))
                near += rows.costs[i]
        if TIE * size < descent < near - TIE * size or <Py_ssize_t>kinks.size() == rows.count:
            break
        if isinf(radius):  # some scores are not numbers
            return 0
        radius *= WIDENING
    cdef double lower = weighted_quantile(kinks, descent - TIE * size), upper = INFINITY
    cdef Kink kink
    for kink in kinks:
        descent -= kink.second * (kink.first <= lower)
        upper = min(upper, kink.first if kink.first > lower else INFINITY)
    cdef bint is_flat = descent > -TIE * size and upper < INFINITY
    return (lower + upper) / 2 if is_flat else lower


cdef double weighted_quantile(vector[Kink]& kinks, double level) noexcept nogil:
    """Return the first shift at which the kinks' costs add up to `level`."""
    cdef Py_ssize_t i, middle, low = 0, high = kinks.size()
    cdef double below
    while high - low > 1:
        middle = (low + high) // 2
        nth_element(kinks.begin() + low, kinks.begin() + middle, kinks.begin() + high)
        below = 0
        for i in range(low, middle):
            below += kinks[i].second
        if below >= level:
            high = middle
        else:
            low, level = middle, level - below
    return kinks[low].first
