"""GenSVM: a row pays ``L(z) = |huber(z)|_p``, and ``|a|_q <= C``, where 1/p + 1/q = 1.

For p > 1, a row's best multipliers are the gradient ``a = C L'(z)`` at the errors that the step
leaves: ``z = z0 - K (a + sum(a))``, z0 being the errors without this row's multipliers. Over the m
classes with z0 > 0, that z minimises the smooth, convex

    K C L(z) + (|z - z0|^2 - sum(z - z0)^2 / (m + 1)) / 2

whose Hessian is a diagonal less two outer products, so a Newton step takes O(m).

Under a cost matrix, each hinge is multiplied by its weight, and each multiplier divided by it.
"""

cimport cython
from libc.math cimport INFINITY, fabs, pow, sqrt

from mlsvm._losses.formulation cimport (
    DualRow, Formulation, cost_at, highest_of, total_of, weight_at,
)
from mlsvm._losses.hinge cimport hinge

cdef int MOST_STEPS = 30  # of Newton's, and halvings of each; only rounding takes more
cdef double EXACT = 1e-14  # a relative residual, or change in the objective, that is rounding
cdef double NEARLY_EXACT = 1e-9  # one that is rounding too, if a step fails to halve it
cdef double SUFFICIENT_DECREASE = 0.1  # Armijo's share of what the slope promises

# ``scale * L`` and its derivatives at some errors. The Hessian is
# ``diag(diagonal) - (p - 1) * outer(gradient, gradient) / value``.
cdef struct Expanded:
    DualRow row  # for its count and its weights
    double p, width, scale, value
    double* gradient
    double* diagonal

cdef struct RowSearch:
    Expanded loss
    double* z0
    double* z
    double* residual  # the whole objective's gradient
    double* direction


def gensvm(p, kappa):
    """Return the formulation whose Huber hinge is quadratic up to an error of ``kappa + 1``."""
    return Formulation(kappa + 1) if p == 1 else NormOfHinges(p, kappa + 1)


@cython.final
cdef class NormOfHinges(Formulation):
    """The loss is smooth already. Smoothing widens its hinges, which leaves a feasible gradient."""

    cdef double p, q

    def __init__(self, p, width):
        super().__init__(width)
        self.p, self.q = p, p / (p - 1)
        self.is_separable = self.has_proximal_step = False

    cdef Expanded _expand(self, const DualRow* row, double width) noexcept nogil:
        cdef Expanded loss = Expanded(
            row[0], self.p, width, row.cost, 0, row.scratch, row.scratch + row.count
        )
        differentiate(&loss, row.errors)
        return loss

    cdef double loss(self, const DualRow* row) noexcept nogil:
        return self._expand(row, self.ridge).value

    cdef double conjugate(self, const DualRow* row) noexcept nogil:
        """It is a multiple of the least ``sum(w s^2 / u)`` over ``u >= s`` with |u|_q = 1.

        Here w are the weights and ``s = a / (w C)``. The least is where, for some level,
        ``u^q = max(s^q, level * (w s^2)^(q / (q + 1)))``.
        """
        cdef double* floors = row.scratch
        cdef double* slopes = row.scratch + row.count
        cdef Py_ssize_t c, n_raised, n_before = row.count + 1
        cdef double share, spare, slope, least, level = 1e300
        for c in range(row.count):
            share = row.multipliers[c] / cost_at(row, c)
            floors[c] = power(share, self.q)
            slopes[c] = power(sqrt(weight_at(row, c)) * share, 2 * self.q / (self.q + 1))
        while True:  # the level only falls, as entries drop to their floors
            n_raised, spare, slope, least = 0, 1, 0, 0
            for c in range(row.count):
                if level * slopes[c] > floors[c]:
                    n_raised, slope = n_raised + 1, slope + slopes[c]
                else:
                    spare, least = spare - floors[c], least + row.multipliers[c]
            if n_raised == 0 or n_raised >= n_before:
                least += row.cost * slope / power(level, 1 / self.q) if n_raised else 0
                return self.ridge / 2 * least
            level, n_before = max(spare, 0) / slope, n_raised

    cdef double dual_norm(self, const DualRow* row) noexcept nogil:
        cdef Py_ssize_t c
        cdef double total = 0, peak = Formulation.dual_norm(self, row)
        for c in range(row.count if peak else 0):  # safe from overflow at a high order
            total += power(row.multipliers[c] / weight_at(row, c) / peak, self.q)
        return peak * power(total, 1 / self.q)

    cdef void step(self, const DualRow* row, double curvature, double* out) noexcept nogil:
        """Start from the step for p = 1."""
        Formulation.step(self, row, curvature, out)
        cdef double new_total = total_of(out, row.count)
        if new_total == highest_of(out, row.count):  # every norm of one error is the same
            return

        cdef Py_ssize_t c, j, m = 0, n = row.count
        cdef double z0, old_total = total_of(row.multipliers, n)
        cdef double* room = row.scratch
        cdef double* costs = room + 6 * n
        cdef RowSearch search = RowSearch(
            Expanded(row[0], self.p, self.ridge, curvature * row.cost, 0, room, room + n),
            room + 2 * n, room + 3 * n, room + 4 * n, room + 5 * n,
        )
        for c in range(n):
            z0 = row.errors[c] + curvature * (row.multipliers[c] + old_total)
            if z0 > 0:
                search.z0[m], search.z[m] = z0, z0 - curvature * (out[c] + new_total)
                costs[m] = cost_at(row, c)
                if 0 < out[c] < costs[m]:  # the same value, without the cancellation
                    search.z[m] = self.ridge * out[c] / costs[m]
                m += 1
        # A multiplier now goes as z^(2p - 1), so the lesser ones need larger errors than for p = 1.
        cdef double peak = highest_of(search.z, m)
        for j in range(m):
            if 0 < search.z[j] < peak:
                search.z[j] = peak * power(search.z[j] / peak, 1 / (2 * self.p - 1))
                search.z[j] = min(search.z[j], max(search.z0[j] - curvature * new_total, 0))

        search.loss.row.count, j = m, 0
        if row.costs != NULL:
            search.loss.row.costs = costs
        minimise(&search)
        for c in range(n):
            out[c] = 0
            if row.errors[c] + curvature * (row.multipliers[c] + old_total) > 0:
                out[c] = min(search.loss.gradient[j] / curvature, cost_at(row, c))
                j += 1

    cdef double violation(self, const DualRow* row) noexcept nogil:
        """Compare the multipliers with the loss's gradient."""
        cdef Py_ssize_t c
        cdef const double* gradient = self._expand(row, self.ridge).gradient
        cdef double error, mismatch, worst = 0
        for c in range(row.count):
            error, mismatch = row.errors[c], fabs(row.multipliers[c] - gradient[c])
            if error > 0:
                worst = max(worst, mismatch / cost_at(row, c) * max(error, self.ridge))
            elif row.multipliers[c] > 0:
                worst = max(worst, -error)
        return worst

    cdef double gap(self, const DualRow* row, double violation) noexcept nogil:
        return row.cost * hinge(violation, self.ridge, 1)  # the true one costs half a step

    cdef void smoothed_gradient(self, const DualRow* row, double width, double* out) noexcept nogil:
        cdef Expanded loss = Expanded(row[0], self.p, width, row.cost, 0, out, row.scratch)
        differentiate(&loss, row.errors)

    cdef void smoothed_hessian(
        self, const DualRow* row, double width, double* diagonal, double* coupling
    ) noexcept nogil:
        cdef Py_ssize_t c
        cdef Expanded loss = Expanded(row[0], self.p, width, row.cost, 0, coupling, diagonal)
        differentiate(&loss, row.errors)
        for c in range(row.count if loss.value > 0 else 0):
            coupling[c] *= sqrt((self.p - 1) / loss.value)


cdef inline void differentiate(Expanded* loss, const double* errors) noexcept nogil:
    cdef Py_ssize_t c, count = loss.row.count
    cdef double p = loss.p, width = loss.width, slope = 1 / width
    cdef double power_sum = 0, factor = 0, peak = 0, huber, share, pull
    cdef double* hubers = loss.diagonal
    for c in range(count):
        hubers[c] = hinge(errors[c], width, 1)
        peak = max(peak, weight_at(&loss.row, c) * hubers[c])
    for c in range(count):
        huber, loss.gradient[c], loss.diagonal[c] = hubers[c], 0, 0
        if errors[c] > 0 and peak > 0:
            share = weight_at(&loss.row, c) * huber / peak
            pull = power(share, p - 1)
            power_sum += pull * share
            pull *= weight_at(&loss.row, c)
            loss.gradient[c] = pull * min(errors[c] * slope, 1)
            loss.diagonal[c] = (2 * p - 1) * slope if errors[c] < width else (p - 1) / huber
            loss.diagonal[c] *= pull
    if power_sum > 0:
        factor = loss.scale / power(power_sum, 1 - 1 / p)
    loss.value = factor * power_sum * peak
    for c in range(count):
        loss.gradient[c] *= factor
        loss.diagonal[c] *= factor


cdef inline void minimise(RowSearch* search) noexcept nogil:
    cdef double scale = highest_of(search.z0, search.loss.row.count)
    cdef double residual = evaluate(search), last_residual = INFINITY
    for _ in range(MOST_STEPS):
        if residual <= EXACT * min(scale, search.loss.scale):
            return
        if last_residual / 2 < residual <= NEARLY_EXACT * scale:
            return
        last_residual, residual = residual, take_newton_step(search)


cdef inline double take_newton_step(RowSearch* search) noexcept nogil:
    """Move z, halving the step until it lowers the objective. Return the new residual."""
    cdef Py_ssize_t j, m = search.loss.row.count
    cdef double old_loss = search.loss.value, slope = 0, loss_slope = 0, bend = 0, change
    cdef double length = 1, move = 1, residual = 0
    find_direction(search)
    for j in range(m):
        slope += search.residual[j] * search.direction[j]
        loss_slope += search.loss.gradient[j] * search.direction[j]
        bend += search.direction[j] * search.direction[j]
    bend -= total_of(search.direction, m) ** 2 / (m + 1)
    for _ in range(MOST_STEPS):
        for j in range(m):
            search.z[j] += move * search.direction[j]
        residual = evaluate(search)
        change = search.loss.value - old_loss + length * (slope - loss_slope + length * bend / 2)
        if change <= SUFFICIENT_DECREASE * length * slope + EXACT * old_loss:
            break
        length /= 2
        move = -length
    return residual


cdef inline double evaluate(RowSearch* search) noexcept nogil:
    """Set the loss and all derivatives at z. Return the largest entry of the residual."""
    cdef Py_ssize_t j, m = search.loss.row.count
    cdef double mean_move = 0, largest = 0
    differentiate(&search.loss, search.z)
    for j in range(m):
        mean_move += search.z[j] - search.z0[j]
    mean_move /= m + 1
    for j in range(m):
        search.residual[j] = search.loss.gradient[j] + (search.z[j] - search.z0[j]) - mean_move
        largest = max(largest, fabs(search.residual[j]))
    return largest


cdef inline void find_direction(RowSearch* search) noexcept nogil:
    """Invert ``I - outer(ones, ones) / (m + 1)`` plus the loss's Hessian, by Woodbury's formula."""
    cdef Py_ssize_t j, m = search.loss.row.count
    cdef const double* gradient = search.loss.gradient
    cdef double inverse, ones_ones = m + 1, ones_loss = 0, ones_residual = 0, loss_residual = 0
    cdef double loss_loss = search.loss.value / (search.loss.p - 1) or 1
    for j in range(m):
        inverse = search.direction[j] = 1 / (1 + search.loss.diagonal[j])
        ones_ones -= inverse
        ones_loss -= inverse * gradient[j]
        loss_loss -= inverse * gradient[j] * gradient[j]
        ones_residual += inverse * search.residual[j]
        loss_residual += inverse * gradient[j] * search.residual[j]
    cdef double determinant = ones_ones * loss_loss - ones_loss * ones_loss
    cdef double along_ones = (loss_loss * ones_residual - ones_loss * loss_residual) / determinant
    cdef double along_loss = (ones_ones * loss_residual - ones_loss * ones_residual) / determinant
    if not determinant > 0:  # lost to rounding; the diagonal alone still leads downhill
        along_ones = along_loss = 0
    for j in range(m):
        search.direction[j] *= -(search.residual[j] + along_ones + along_loss * gradient[j])


cdef inline double power(double base, double exponent) noexcept nogil:
    if base == 0 or base == 1 or exponent == 1:
        return base
    return sqrt(base) if exponent == 0.5 else pow(base, exponent)
