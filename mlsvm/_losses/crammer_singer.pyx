"""Crammer-Singer: a row pays for its worst error, and its multipliers add up to C at most."""

cimport cython
from libc.math cimport INFINITY, sqrt

from mlsvm._losses.formulation cimport (
    NEARLY_ALL, DualRow, Formulation, Leeway, has_multiplier, highest_of, limit, total_of,
)
from mlsvm._losses.hinge cimport clip


@cython.final
cdef class CrammerSinger(Formulation):
    """The part of C that the multipliers leave counts as the own class's, whose error is 0."""

    def __init__(self):
        super().__init__()
        self.is_separable, self.takes_maximum = False, True

    cdef double loss(self, const DualRow* row) noexcept nogil:
        return row.cost * highest_of(row.errors, row.count)

    cdef double dual_norm(self, const DualRow* row) noexcept nogil:
        return total_of(row.multipliers, row.count)

    cdef void project(self, const DualRow* row, double* multipliers) noexcept nogil:
        share_out(row, 0, 0, multipliers)

    cdef void step(self, const DualRow* row, double curvature, double* out) noexcept nogil:
        # Measured from the worst error, the targets keep their digits however small the cost is.
        cdef Py_ssize_t c
        cdef double size = 1 / curvature, worst = highest_of(row.errors, row.count)
        for c in range(row.count):
            out[c] = row.multipliers[c] + size * (row.errors[c] - worst)
        share_out(row, -self.dual_norm(row) - size * worst, 1, out)

    cdef double violation(self, const DualRow* row) noexcept nogil:
        """Compare the highest error with the lowest that has a part of the cost."""
        cdef Py_ssize_t c
        cdef double highest = 0, lowest = INFINITY, total = 0
        for c in range(row.count):
            highest = max(highest, row.errors[c])
            lowest = min(lowest, row.errors[c] if row.multipliers[c] > 0 else INFINITY)
            total += row.multipliers[c]
        return highest - (min(lowest, 0) if total < NEARLY_ALL * row.cost else lowest)

    cdef double slack(self, const DualRow* row) noexcept nogil:
        cdef double error, highest = 0, second = -INFINITY
        for error in row.errors[:row.count]:
            second = max(second, min(highest, error))
            highest = max(highest, error)
        return highest - second

    cdef void smoothed_gradient(self, const DualRow* row, double width, double* out) noexcept nogil:
        cdef Py_ssize_t c
        cdef double size = row.cost / width, worst
        for c in range(row.count):
            out[c] = clip(size * row.errors[c], row.cost)
        if total_of(out, row.count) > row.cost:
            worst = highest_of(row.errors, row.count)
            for c in range(row.count):
                out[c] = size * (row.errors[c] - worst)
            share_out(row, -size * worst, 0, out)

    cdef void smoothed_hessian(
        self, const DualRow* row, double width, double* diagonal, double* coupling
    ) noexcept nogil:
        cdef Py_ssize_t c, n_sharing = 0
        cdef bint is_spent = self.dual_norm(row) >= NEARLY_ALL * row.cost
        for c in range(row.count):
            n_sharing += row.multipliers[c] > 0
        cdef double slope = 0 if is_spent and n_sharing == 1 else row.cost / width
        cdef double shared = sqrt(slope / n_sharing) if is_spent else 0
        for c in range(row.count):
            diagonal[c], coupling[c] = slope * (row.multipliers[c] > 0), shared

    cdef void limit_intercepts(
        self, const DualRow* row, Py_ssize_t label, Leeway* leeway
    ) noexcept nogil:
        """A class with a part of the cost must keep the row's highest error."""
        cdef Py_ssize_t c, holder
        cdef double worst = highest_of(row.errors, row.count)
        cdef double* leads = row.scratch  # of that error over each class's
        cdef bint is_spent = self.dual_norm(row) >= NEARLY_ALL * row.cost
        for c in range(row.count):
            leads[c] = 0 if has_multiplier(row, c, leeway.noise) else worst - row.errors[c]
        leads[label] = worst if is_spent else 0
        for holder in range(row.count):
            if has_multiplier(row, holder, leeway.noise) or (holder == label and not is_spent):
                for c in range(row.count):
                    limit(leeway, holder, c, leads[c])


cdef inline void share_out(
    const DualRow* row, double own_target, double coupling, double* targets
) noexcept nogil:
    """Turn the targets into ``a = [target - level]+``, at the higher of two levels.

    At one, ``sum(a)`` is the cost. The other is ``own_target + coupling * sum(a)``.
    """
    cdef Py_ssize_t c, n_kept, n_above = 0
    cdef double* above = row.scratch
    for c in range(row.count):
        above[n_above] = targets[c]
        n_above += targets[c] > own_target

    # Dropping the targets below the level can only raise it.
    cdef double level = own_target, total = total_of(above, n_above)
    while n_above:
        level = max(
            (own_target + coupling * total) / (1 + coupling * n_above), (total - row.cost) / n_above
        )
        n_kept, total = 0, 0
        for c in range(n_above):
            if above[c] > level:
                above[n_kept] = above[c]
                total += above[c]
                n_kept += 1
        if n_kept == n_above:
            break
        n_above = n_kept
    for c in range(row.count):
        targets[c] = clip(targets[c] - level, row.cost)
