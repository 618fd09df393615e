"""Turn products of rows into kernel values. The rows are already scaled by gamma.

Each loop serves both precisions, and has no call or branch, so that it vectorises. Literals are
cast to `floating`, or C would widen the float32 loops to float64.
"""

from cython cimport floating
from libc.stdint cimport uint32_t, uint64_t
from libc.string cimport memcpy

cpdef enum Function:  # of a product p, or of the distance d = source's norm + target's norm - 2 p
    IDENTITY  # p
    POWER  # (p + coef0) ** degree
    TANH  # tanh(p + coef0)
    EXPONENTIAL  # exp(-d)

cdef const double LOG2_E = 1.4426950408889634

# Limits on base-2 exponents. The floors keep clear of subnormal numbers, which are slow. As
# variables, they compile to single min and max instructions; GCC makes branches of constants.
cdef double FLOOR32 = -80, FLOOR64 = -800, CEILING = 0

cdef enum:
    STRIP = 64


cdef Formula make_formula(kernel) except *:
    return Formula(Function[kernel.family.function], kernel.degree, kernel.coef0)


cdef inline floating exp2_near_zero(floating x) noexcept nogil:
    """Return 2 ** x for |x| <= 1/2."""
    cdef floating total
    if floating is float:  # a least-squares fit at Chebyshev nodes, with relative error 2e-9
        total = <float>1.537071549e-4
        total = total * x + <float>1.339985783e-3
        total = total * x + <float>9.618373277e-3
        total = total * x + <float>5.550329012e-2
        total = total * x + <float>0.2402264846
        total = total * x + <float>0.6931472056
    else:  # the Taylor series, log(2) ** n / n!
        total = 2.5678435993488206e-11
        total = total * x + 4.4455382718708116e-10
        total = total * x + 7.054911620801123e-09
        total = total * x + 1.01780860092397e-07
        total = total * x + 1.321548679014431e-06
        total = total * x + 1.5252733804059841e-05
        total = total * x + 0.0001540353039338161
        total = total * x + 0.0013333558146428443
        total = total * x + 0.009618129107628477
        total = total * x + 0.05550410866482158
        total = total * x + 0.24022650695910072
        total = total * x + 0.6931471805599453
    return total * x + <floating>1


cdef inline floating exp2_within(floating x, floating floor, floating ceiling) noexcept nogil:
    """Return 2 ** x for x clipped, with no call or branch, so that loops over it vectorise."""
    cdef floating rounder, rounded, power
    cdef uint32_t bits32
    cdef uint64_t bits64
    # Adding `rounder` leaves the nearest integer, plus the exponent's bias, in the low bits.
    rounder = 1.5 * 2.0 ** 23 + 127 if floating is float else 1.5 * 2.0 ** 52 + 1023
    x = x if x > floor else floor
    x = x if x < ceiling else ceiling
    rounded = x + rounder
    if floating is float:
        memcpy(&bits32, &rounded, 4)
        bits32 <<= 23
        memcpy(&power, &bits32, 4)
    else:
        memcpy(&bits64, &rounded, 8)
        bits64 <<= 52
        memcpy(&power, &bits64, 8)
    return power * exp2_near_zero(x - (rounded - rounder))


cdef inline void exponentials(
    floating* values, Py_ssize_t n, floating source_norm, const floating* target_norms
) noexcept nogil:
    cdef Py_ssize_t t
    cdef floating exponent, floor = FLOOR32 if floating is float else FLOOR64, ceiling = CEILING
    for t in range(n):
        exponent = (<floating>2 * values[t] - source_norm) - target_norms[t]
        values[t] = exp2_within(<floating>(<floating>LOG2_E * exponent), floor, ceiling)


cdef inline void tanhs(floating* values, Py_ssize_t n, floating coef0) noexcept nogil:
    cdef Py_ssize_t t
    cdef floating x, decay, size
    cdef floating floor = FLOOR32 if floating is float else FLOOR64, ceiling = CEILING
    for t in range(n):
        x = values[t] + coef0
        decay = exp2_within(<floating>(<floating>(-2 * LOG2_E) * abs(x)), floor, ceiling)
        size = (<floating>1 - decay) / (<floating>1 + decay)
        values[t] = size if x > 0 else -size


cdef inline void powers(
    floating* values, Py_ssize_t n, floating coef0, Py_ssize_t degree
) noexcept nogil:
    """Square and multiply, a strip at a time so that the inner loops run over values."""
    cdef floating[STRIP] squares
    cdef Py_ssize_t t, width, bits
    while n > 0:
        width = min(n, <Py_ssize_t>STRIP)
        for t in range(width):
            squares[t] = values[t] + coef0
            values[t] = squares[t] if degree & 1 else <floating>1
        bits = degree >> 1
        while bits:
            for t in range(width):
                squares[t] *= squares[t]
                values[t] *= squares[t] if bits & 1 else <floating>1
            bits >>= 1
        values += width
        n -= width


cdef inline void apply_typed(
    const Formula* formula, floating* values, Py_ssize_t n, double source_norm,
    const floating* target_norms,
) noexcept nogil:
    if formula.function == EXPONENTIAL:
        exponentials(values, n, <floating>source_norm, target_norms)
    elif formula.function == TANH:
        tanhs(values, n, <floating>formula.coef0)
    elif formula.function == POWER:
        powers(values, n, <floating>formula.coef0, formula.degree)


cdef void apply_formula(
    const Formula* formula, char* products, Py_ssize_t n, double source_norm,
    const char* target_norms, bint single,
) noexcept nogil:
    """Replace one source's products with `n` targets by their kernel values."""
    if single:
        apply_typed(formula, <float*>products, n, source_norm, <const float*>target_norms)
    else:
        apply_typed(formula, <double*>products, n, source_norm, <const double*>target_norms)


cdef inline Py_ssize_t bound_distances_typed(
    floating* values, Py_ssize_t n, floating source_norm, const floating* target_norms,
    floating trust, floating reach,
) noexcept nogil:
    cdef Py_ssize_t t
    cdef int n_beyond = 0
    for t in range(n):
        values[t] -= trust * (source_norm + target_norms[t]) / <floating>2
        n_beyond += values[t] < -reach / <floating>2
    return n - n_beyond


cdef Py_ssize_t bound_distances(
    char* products, Py_ssize_t n, double source_norm, const char* target_norms, double doubt,
    double reach, bint single,
) noexcept nogil:
    """Make each product minus half a lower bound on the distance. Count those within `reach`.

    A distance's error is at most `doubt` times the sum of its two norms.
    """
    if single:
        return bound_distances_typed(<float*>products, n, <float>source_norm,
                                     <const float*>target_norms, <float>(1 - doubt), <float>reach)
    return bound_distances_typed(
        <double*>products, n, source_norm, <const double*>target_norms, 1 - doubt, reach
    )
