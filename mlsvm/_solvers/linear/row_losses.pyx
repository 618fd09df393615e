"""The joint machines whose loss ties a row's constraints together, for costs that are finite."""

from libc.math cimport pow, sqrt

from mlsvm._solvers.linear.hinges cimport Curvature, hinge


cdef class WorstError(ManyClass):
    """Crammer-Singer: a row pays for its worst error, and its shares add up to one at most."""

    def __init__(self, *args):
        super().__init__(*args)
        self.is_separable, self.takes_maximum = False, True

    cdef double loss(self) except? -1 nogil:
        cdef Py_ssize_t i, e
        cdef double worst, total = 0
        for i in range(<Py_ssize_t>self.starts.size() - 1):
            worst = 0
            for e in range(self.starts[i], self.starts[i + 1]):
                worst = max(worst, self.errors[e])
            total += self.costs[self.starts[i]] * worst
        return total

    cdef void respond(self, const double* pushes, double width, double* shares) noexcept nogil:
        cdef Py_ssize_t i, first, count
        ManyClass.respond(self, pushes, width, shares)
        for i in range(<Py_ssize_t>self.starts.size() - 1):
            first, count = self.starts[i], self.starts[i + 1] - self.starts[i]
            if count > 1 and add_up(shares + first, count) > 1:
                divide_unit(pushes + first, count, width, shares + first)

    cdef int linearise(self, double width, Curvature* curvature) except -1 nogil:
        cdef Py_ssize_t i, e, first, stop, n_sharing
        cdef double slope, coupling, total
        for i in range(<Py_ssize_t>self.starts.size() - 1):
            first, stop, n_sharing, total = self.starts[i], self.starts[i + 1], 0, 0
            for e in range(first, stop):
                n_sharing += self.shares[e] > 0
                total += self.shares[e]
            if n_sharing == 0 or (n_sharing == 1 and total > 1 - 1e-13):
                continue
            slope = self.costs[first] / width
            coupling = sqrt(slope / n_sharing) if total > 1 - 1e-13 else 0
            for e in range(first, stop):
                if self.shares[e] > 0:
                    curvature.constraints.push_back(self.constraints[e])
                    curvature.diagonal.push_back(slope)
                    curvature.coupling.push_back(coupling)
        return 0


cdef inline double add_up(const double* values, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t c
    cdef double total = 0
    for c in range(count):
        total += values[c]
    return total


cdef inline void divide_unit(
    const double* pushes, Py_ssize_t count, double width, double* shares
) noexcept nogil:
    """Project ``pushes / width`` onto the shares that add up to one."""
    cdef Py_ssize_t c, n_above, n_before = count + 1
    cdef double total, level = -1, peak = pushes[0], slope = 1 / width
    for c in range(1, count):
        peak = max(peak, pushes[c])
    for c in range(count):
        shares[c] = (pushes[c] - peak) * slope
    while True:  # the level only rises, as entries drop below it
        n_above, total = 0, 0
        for c in range(count):
            n_above += shares[c] > level
            total += shares[c] * (shares[c] > level)
        if n_above >= n_before or n_above <= 1:
            break
        level, n_before = (total - 1) / n_above, n_above
    for c in range(count):
        shares[c] = max(shares[c] - level, 0)


cdef class NormOfErrors(ManyClass):
    """GenSVM for p > 1: a row pays the p-norm of its Huber hinges.

    That is smooth already. `respond` is its gradient with the hinges widened, which is feasible
    for the dual at any width.
    """

    def __init__(self, *args):
        super().__init__(*args)
        self.is_separable = self.can_anchor = False

    cdef double loss(self) except? -1 nogil:
        cdef Py_ssize_t i, first, count
        cdef double total = 0
        for i in range(<Py_ssize_t>self.starts.size() - 1):
            first, count = self.starts[i], self.starts[i + 1] - self.starts[i]
            total += self.costs[first] * weigh_hinges(
                &self.errors[first], count, self.ridge, self.rule.p, &self.scratch[0]
            )
        return total

    cdef double penalty(self) except? -1 nogil:
        cdef Py_ssize_t i, first, count
        cdef double total = 0
        for i in range(<Py_ssize_t>self.starts.size() - 1):
            first, count = self.starts[i], self.starts[i + 1] - self.starts[i]
            total += self.costs[first] * least_penalty(
                &self.shares[first], count, self.rule.p / (self.rule.p - 1), &self.scratch[0]
            )
        return self.ridge / 2 * total

    cdef void respond(self, const double* pushes, double width, double* shares) noexcept nogil:
        cdef Py_ssize_t i, c, first, count
        ManyClass.respond(self, pushes, width, shares)
        for i in range(<Py_ssize_t>self.starts.size() - 1):
            first, count = self.starts[i], self.starts[i + 1] - self.starts[i]
            weigh_hinges(pushes + first, count, width, self.rule.p, &self.scratch[0])
            for c in range(count):
                shares[first + c] *= self.scratch[c]

    cdef int linearise(self, double width, Curvature* curvature) except -1 nogil:
        cdef Py_ssize_t i, c, first, count
        cdef double norm, error, cost, bend, p = self.rule.p
        for i in range(<Py_ssize_t>self.starts.size() - 1):
            first, count = self.starts[i], self.starts[i + 1] - self.starts[i]
            norm = weigh_hinges(&self.errors[first], count, width, p, &self.scratch[0])
            cost = self.costs[first]
            for c in range(count):
                if self.scratch[c] > 0:
                    error = self.errors[first + c]
                    bend = (2 * p - 1) / width if error < width else (p - 1) / (error - width / 2)
                    curvature.constraints.push_back(self.constraints[first + c])
                    curvature.diagonal.push_back(cost * self.scratch[c] * bend)
                    curvature.coupling.push_back(
                        sqrt(cost * (p - 1) / norm) * self.scratch[c] * min(error / width, 1)
                    )
        return 0


cdef inline double weigh_hinges(
    const double* errors, Py_ssize_t count, double width, double p, double* gradient
) noexcept nogil:
    """Return the p-norm of a row's Huber hinges, and find its gradient in them."""
    cdef Py_ssize_t c
    cdef double ratio, peak = 0, total = 0
    for c in range(count):
        gradient[c] = hinge(errors[c], width, 1)
        peak = max(peak, gradient[c])
    if peak == 0:
        return 0
    for c in range(count):
        ratio = gradient[c] / peak
        gradient[c] = ratio if p == 2 or ratio == 0 or ratio == 1 else pow(ratio, p - 1)
        total += gradient[c] * ratio
    cdef double norm = 1 if total == 1 else pow(total, 1 / p)
    for c in range(count):
        gradient[c] *= norm / total
    return peak * norm


cdef inline double least_penalty(
    const double* shares, Py_ssize_t count, double q, double* scratch
) noexcept nogil:
    """Return the least ``sum(shares^2 / u)`` over ``u >= shares`` with ``|u|_q = 1``.

    There, ``u = max(share, level * share^(2 / (q + 1)))`` for the level that gives the norm.
    """
    cdef double* floors = scratch
    cdef double* slopes = scratch + count
    cdef Py_ssize_t c, n_raised, n_before = count + 1
    cdef double spare, slope, fixed, level = 1e300
    for c in range(count):
        floors[c] = pow(shares[c], q) if shares[c] > 0 else 0
        slopes[c] = pow(shares[c], 2 * q / (q + 1)) if shares[c] > 0 else 0
    while True:  # the level only falls, as entries drop to their floors
        n_raised, spare, slope, fixed = 0, 1, 0, 0
        for c in range(count):
            if level * slopes[c] > floors[c]:
                n_raised, slope = n_raised + 1, slope + slopes[c]
            else:
                spare, fixed = spare - floors[c], fixed + shares[c]
        if n_raised == 0:
            return fixed
        if n_raised >= n_before:
            return fixed + slope / pow(level, 1 / q)
        level, n_before = max(spare, 0) / slope, n_raised
