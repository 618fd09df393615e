"""Crammer-Singer: a row pays for its worst error, and its multipliers add up to C at most.

Under a cost matrix, each error is multiplied by its weight, and each multiplier divided by it.
"""

cimport cython
from libc.math cimport INFINITY, fabs, sqrt

from mlsvm._losses.formulation cimport (
    NEARLY_ALL, Bracket, DualRow, Formulation, Leeway, cost_at, has_multiplier, is_inside,
    lead_over, limit, narrow, total_of, weight_at, worst_of,
)
from mlsvm._losses.hinge cimport clip

cdef double EXACT = 1e-14  # a residual, beside the multipliers, that is rounding


@cython.final
cdef class CrammerSinger(Formulation):
    """The part of C that the multipliers leave counts as the own class's, whose error is 0."""

    def __init__(self):
        super().__init__()
        self.is_separable, self.takes_maximum = False, True

    cdef double loss(self, const DualRow* row) noexcept nogil:
        return row.cost * worst_of(row)

    cdef double dual_norm(self, const DualRow* row) noexcept nogil:
        return spent_by(row, row.multipliers)

    cdef void project(self, const DualRow* row, double* multipliers) noexcept nogil:
        share_out(row, 0, 0, multipliers)

    cdef void step(self, const DualRow* row, double curvature, double* out) noexcept nogil:
        # Measured from the worst error, the targets keep their digits however small the cost is.
        cdef Py_ssize_t c
        cdef double size = 1 / curvature, worst = worst_of(row)
        for c in range(row.count):
            out[c] = row.multipliers[c] - size * lead_over(row, c, worst)
        if row.costs == NULL:  # then the bound and the coupling lower all targets alike
            share_out(row, -self.dual_norm(row) - size * worst, 1, out)
        else:
            share_out_unequally(row, -size * worst, out)

    cdef double violation(self, const DualRow* row) noexcept nogil:
        """Compare the highest error with the lowest that has a part of the cost."""
        cdef Py_ssize_t c
        cdef double highest = 0, lowest = INFINITY, total = 0, error
        cdef const double* errors = row.errors if row.costs == NULL else levelled_errors(row)
        for c in range(row.count):
            error = errors[c]
            highest = max(highest, error)
            lowest = min(lowest, error if row.multipliers[c] > 0 else INFINITY)
            total += row.multipliers[c] / weight_at(row, c)
        return highest - (min(lowest, 0) if total < NEARLY_ALL * row.cost else lowest)

    cdef double slack(self, const DualRow* row) noexcept nogil:
        cdef Py_ssize_t c
        cdef double error, highest = 0, second = -INFINITY, heaviest = 0
        for c in range(row.count):
            error = weight_at(row, c) * row.errors[c]
            second = max(second, min(highest, error))
            highest, heaviest = max(highest, error), max(heaviest, weight_at(row, c))
        return (highest - second) / heaviest

    cdef void smoothed_gradient(self, const DualRow* row, double width, double* out) noexcept nogil:
        cdef Py_ssize_t c
        cdef double size = row.cost / width, worst
        for c in range(row.count):
            out[c] = clip(size * weight_at(row, c) * row.errors[c], cost_at(row, c))
        if spent_by(row, out) > row.cost:
            worst = worst_of(row)
            for c in range(row.count):
                out[c] = size * (weight_at(row, c) * row.errors[c] - worst)
            share_out(row, -size * worst, 0, out)

    cdef void smoothed_hessian(
        self, const DualRow* row, double width, double* diagonal, double* coupling
    ) noexcept nogil:
        cdef Py_ssize_t c, n_sharing = 0
        cdef double prices = 0
        for c in range(row.count):
            n_sharing += row.multipliers[c] > 0
            prices += (row.multipliers[c] > 0) / weight_at(row, c)
        cdef bint is_full = is_spent(row)
        cdef double slope = 0 if is_full and n_sharing == 1 else row.cost / width
        cdef double shared = sqrt(slope / prices) if is_full else 0
        for c in range(row.count):
            diagonal[c], coupling[c] = slope * weight_at(row, c) * (row.multipliers[c] > 0), shared

    cdef void limit_intercepts(
        self, const DualRow* row, Py_ssize_t label, Leeway* leeway
    ) noexcept nogil:
        """A class with a part of the cost must keep the row's highest error.

        Unequal weights would tie three intercepts at once. So then the row's own class is held too.
        """
        cdef Py_ssize_t c, holder
        cdef double worst = worst_of(row)
        cdef double* leads = row.scratch  # of that error over each class's
        cdef bint holds_own = row.costs != NULL or not is_spent(row)
        for c in range(row.count):
            leads[c] = 0 if has_multiplier(row, c, leeway.noise) else lead_over(row, c, worst)
        leads[label] = 0 if holds_own else worst
        for holder in range(row.count):
            if has_multiplier(row, holder, leeway.noise) or (holder == label and holds_own):
                for c in range(row.count):
                    limit(leeway, holder, c, leads[c])


cdef inline double spent_by(const DualRow* row, const double* multipliers) noexcept nogil:
    cdef Py_ssize_t c
    cdef double total = 0
    for c in range(row.count):
        total += multipliers[c] / weight_at(row, c)
    return total


cdef inline bint is_spent(const DualRow* row) noexcept nogil:
    return spent_by(row, row.multipliers) >= NEARLY_ALL * row.cost


cdef const double* levelled_errors(const DualRow* row) noexcept nogil:
    """Return each error less ``level / weight``, which at the optimum leaves the holders none."""
    cdef Py_ssize_t c
    cdef double products = 0, squares = 0
    if not is_spent(row):
        return row.errors
    for c in range(row.count):
        if row.multipliers[c] > 0:
            products += row.errors[c] / weight_at(row, c)
            squares += 1 / weight_at(row, c) ** 2
    for c in range(row.count):
        row.scratch[c] = row.errors[c] - max(products / squares, 0) / weight_at(row, c)
    return row.scratch


cdef inline bint share_out(
    const DualRow* row, double own_target, double coupling, double* targets
) noexcept nogil:
    """Turn the targets into ``a = [target - level]+``, at the higher of two levels.

    At one, `a` spends the whole cost, and then this returns True. The other is ``own_target`` plus
    `coupling` times what it spends.
    """
    cdef Py_ssize_t c, n_kept, n_above = 0
    cdef double* above = row.scratch
    cdef double* prices = row.scratch + row.count
    for c in range(row.count):
        above[n_above], prices[n_above] = targets[c], 1 / weight_at(row, c)
        n_above += targets[c] > own_target

    # Dropping the targets below the level can only raise it.
    cdef double level = own_target, spending_level = -INFINITY, total, price
    while n_above:
        n_kept, total, price = 0, 0, 0
        for c in range(n_above):
            if above[c] > level:
                total, price = total + prices[c] * above[c], price + prices[c]
                above[n_kept], prices[n_kept] = above[c], prices[c]
                n_kept += 1
        if n_kept == 0 or (n_kept == n_above and spending_level > -INFINITY):
            break
        n_above, spending_level = n_kept, (total - row.cost) / price
        level = max((own_target + coupling * total) / (1 + coupling * price), spending_level)
    for c in range(row.count):
        targets[c] = clip(targets[c] - level, cost_at(row, c))
    if level == spending_level and row.costs != NULL:
        spend_exactly(row, targets)
    return level == spending_level


cdef void spend_exactly(const DualRow* row, double* multipliers) noexcept nogil:
    """Undo the rounding that light weights magnify, since an unspent part is a violation."""
    cdef Py_ssize_t c
    cdef double factor = row.cost / (spent_by(row, multipliers) or row.cost)
    for c in range(row.count):
        multipliers[c] = min(factor * multipliers[c], row.costs[c])


cdef void share_out_unequally(const DualRow* row, double own_target, double* out) noexcept nogil:
    """Turn targets into ``a = [target - t - level / weight]+``, where t is the change in sum(a).

    For any t, ``weight * a`` is what `share_out` gives a row with the squares of the weights.
    """
    cdef Py_ssize_t c, n = row.count
    cdef double* targets = row.scratch + 2 * n
    cdef double* squared_costs = row.scratch + 3 * n
    cdef DualRow squared = row[0]
    squared.costs = squared_costs
    for c in range(n):
        targets[c], squared_costs[c] = out[c], row.costs[c] * weight_at(row, c)

    cdef Bracket t = Bracket(0, -INFINITY, INFINITY)
    cdef double before = total_of(row.multipliers, n), excess, slope, prices, squares
    cdef bint spends_all
    while is_inside(&t):
        for c in range(n):
            out[c] = weight_at(row, c) * (targets[c] - t.point)
        spends_all = share_out(&squared, own_target, 0, out)
        slope, prices, squares = 1, 0, 0
        for c in range(n):
            out[c] = min(out[c] / weight_at(row, c), row.costs[c])
            if out[c] > 0:
                slope += 1
                prices += 1 / weight_at(row, c)
                squares += 1 / weight_at(row, c) ** 2
        slope -= prices**2 / squares if spends_all and squares else 0
        excess = total_of(out, n) - before - t.point
        if fabs(excess) <= EXACT * slope * (before + fabs(t.point)):
            return
        narrow(&t, excess, excess / slope)
