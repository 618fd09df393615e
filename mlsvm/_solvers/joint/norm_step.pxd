# GenSVM's row step for p > 1, where a row's multipliers share one curved bound.
#
# The new multipliers are the gradient of the row's loss, a = L'(z), at the margin errors z that
# the step leaves: z = z0 - K (a + sum(a)), z0 being the errors without this row's multipliers.
# Over the m classes with z0 > 0, that z minimises the smooth, convex
#
#     K L(z) + (|z - z0|^2 - sum(z - z0)^2 / (m + 1)) / 2,     L(z) = C |huber(z)|_p
#
# whose Hessian is a diagonal less two outer products, so a Newton step takes O(m).

from libc.math cimport INFINITY, fabs, pow, sqrt

from mlsvm._solvers.joint.row cimport Row


cdef struct Search:
    Py_ssize_t m
    double p
    double width
    double weight       # K C
    double* z0
    double* z
    double* push        # K L'(z)
    double* stiffness   # the diagonal part of K L''(z)
    double* gradient
    double* direction
    double loss         # K L(z)


cdef inline void refine_for_norm(
    const Row* row, double p, double width, double curvature, double* stepped
) noexcept nogil:
    """Turn `stepped` from the step for p = 1 into the step for `p`."""
    cdef Py_ssize_t c, j, n_positive = 0
    cdef double old_total = 0, new_total = 0, z0, peak = 0
    for c in range(row.count):
        old_total += row.multipliers[c]
        new_total += stepped[c]
        n_positive += stepped[c] > 0
    if n_positive <= 1:  # every norm of one error is the same
        return

    cdef Search search = _empty_search(row, p, width, curvature * row.cost)
    for c in range(row.count):
        z0 = row.errors[c] + curvature * (row.multipliers[c] + old_total)
        if z0 > 0:
            search.z0[search.m] = z0
            if 0 < stepped[c] < row.cost:  # the same value, without the cancellation
                search.z[search.m] = width * stepped[c] / row.cost
            else:
                search.z[search.m] = z0 - curvature * (stepped[c] + new_total)
            peak = max(peak, search.z[search.m])
            search.m += 1
    # A multiplier now goes as z^(2p - 1), so the lesser ones need larger errors than for p = 1.
    for j in range(search.m):
        if 0 < search.z[j] < peak:
            search.z[j] = peak * _power(search.z[j] / peak, 1 / (2 * p - 1))
            search.z[j] = min(search.z[j], max(search.z0[j] - curvature * new_total, 0))

    _minimise(&search)
    j = 0
    for c in range(row.count):
        stepped[c] = 0
        if row.errors[c] + curvature * (row.multipliers[c] + old_total) > 0:
            stepped[c] = min(search.push[j] / curvature, row.cost)
            j += 1


cdef inline double violation_for_norm(const Row* row, double p, double width) noexcept nogil:
    """Compare the multipliers with the loss's gradient, in the units of the errors."""
    cdef Py_ssize_t c, j
    cdef double worst = 0
    cdef Search search = _empty_search(row, p, width, 1)
    cdef double* shares = search.direction
    for c in range(row.count):
        search.z[search.m], shares[search.m] = row.errors[c], row.multipliers[c]
        search.m += row.errors[c] > 0
        worst = max(worst, -row.errors[c] if row.multipliers[c] > 0 else 0)
    _differentiate_loss(&search)
    for j in range(search.m):
        worst = max(worst, fabs(shares[j] / row.cost - search.push[j]) * max(search.z[j], width))
    return worst


cdef inline Search _empty_search(
    const Row* row, double p, double width, double weight
) noexcept nogil:
    cdef Search search
    search.m, search.p, search.width, search.weight = 0, p, width, weight
    search.z0, search.z = row.scratch, row.scratch + row.count
    search.push, search.stiffness = row.scratch + 2 * row.count, row.scratch + 3 * row.count
    search.gradient, search.direction = row.scratch + 4 * row.count, row.scratch + 5 * row.count
    return search


cdef inline void _minimise(Search* search) noexcept nogil:
    cdef Py_ssize_t j
    cdef double scale = 0, residual = _evaluate(search), last_residual = INFINITY
    for j in range(search.m):
        scale = max(scale, search.z0[j])
    for _ in range(30):
        if residual <= 1e-14 * min(scale, search.weight):
            return
        if residual <= 1e-9 * scale and residual > last_residual / 2:  # only rounding is left
            return
        last_residual, residual = residual, _take_newton_step(search)


cdef inline double _take_newton_step(Search* search) noexcept nogil:
    """Move z, halving the step until it lowers the objective. Return the new residual."""
    cdef Py_ssize_t j
    cdef double old_loss = search.loss, slope = 0, loss_slope = 0, bend = 0, total = 0, change
    cdef double length = 1, move = 1, new_residual
    _find_direction(search)
    for j in range(search.m):
        slope += search.gradient[j] * search.direction[j]
        loss_slope += search.push[j] * search.direction[j]
        bend += search.direction[j] * search.direction[j]
        total += search.direction[j]
    bend -= total * total / (search.m + 1)
    for _ in range(30):
        for j in range(search.m):
            search.z[j] += move * search.direction[j]
        new_residual = _evaluate(search)
        change = search.loss - old_loss + length * (slope - loss_slope + length * bend / 2)
        if change <= 0.1 * length * slope + 1e-14 * old_loss:
            break
        length /= 2
        move = -length
    return new_residual


cdef inline double _evaluate(Search* search) noexcept nogil:
    """Set the loss and all derivatives at z. Return the largest entry of the gradient."""
    cdef Py_ssize_t j
    cdef double mean_move = 0, residual = 0
    _differentiate_loss(search)
    for j in range(search.m):
        mean_move += search.z[j] - search.z0[j]
    mean_move /= search.m + 1
    for j in range(search.m):
        search.gradient[j] = search.push[j] + (search.z[j] - search.z0[j]) - mean_move
        residual = max(residual, fabs(search.gradient[j]))
    return residual


cdef inline void _differentiate_loss(Search* search) noexcept nogil:
    cdef Py_ssize_t j
    cdef double p = search.p, peak = 0, power_sum = 0, factor = 0, z, hinge, ratio, power
    for j in range(search.m):
        peak = max(peak, search.z[j])
    peak = _huber(peak, search.width)

    for j in range(search.m):
        z = search.z[j]
        search.push[j] = search.stiffness[j] = 0
        if z > 0 and peak > 0:
            hinge = _huber(z, search.width)
            ratio = hinge / peak
            power = _power(ratio, p - 1)
            power_sum += power * ratio
            if z < search.width:
                search.push[j] = power * z / search.width
                search.stiffness[j] = power * (2 * p - 1) / search.width
            else:
                search.push[j] = power
                search.stiffness[j] = power * (p - 1) / hinge
    if power_sum > 0:
        factor = search.weight / _power(power_sum, 1 - 1 / p)
    search.loss = factor * power_sum * peak
    for j in range(search.m):
        search.push[j] *= factor
        search.stiffness[j] *= factor


cdef inline void _find_direction(Search* search) noexcept nogil:
    """Invert ``diag(1 + stiffness) - ones ones' / (m + 1) - (p - 1) push push' / loss``."""
    cdef Py_ssize_t j
    cdef double ones_ones = search.m + 1, ones_push = 0, ones_gradient = 0, push_gradient = 0
    cdef double push_push = search.loss / (search.p - 1) if search.loss > 0 else 1
    cdef double inverse
    for j in range(search.m):
        inverse = search.direction[j] = 1 / (1 + search.stiffness[j])
        ones_ones -= inverse
        ones_push -= inverse * search.push[j]
        push_push -= inverse * search.push[j] * search.push[j]
        ones_gradient += inverse * search.gradient[j]
        push_gradient += inverse * search.push[j] * search.gradient[j]
    cdef double determinant = ones_ones * push_push - ones_push * ones_push
    cdef double along_ones = (push_push * ones_gradient - ones_push * push_gradient) / determinant
    cdef double along_push = (ones_ones * push_gradient - ones_push * ones_gradient) / determinant
    if not determinant > 0:  # lost to rounding; the diagonal alone still leads downhill
        along_ones = along_push = 0
    for j in range(search.m):
        search.direction[j] *= -(search.gradient[j] + along_ones + along_push * search.push[j])


cdef inline double _huber(double z, double width) noexcept nogil:
    return z * z / (2 * width) if z < width else z - width / 2


cdef inline double _power(double base, double exponent) noexcept nogil:
    if base == 1 or exponent == 1:
        return base
    return sqrt(base) if exponent == 0.5 else pow(base, exponent)
