"""Loops over the features of rows.

The Manhattan distance has the same form as the squared Euclidean one, ``|a| + |b| - 2 a.b``, when
the norm sums absolute values and the "product" of two features is their overlap: the smaller
magnitude if their signs agree, else zero. Zeros add nothing to either, which suits sparse rows.
"""

from cython cimport floating

ctypedef fused raw_floating:
    float
    double

cdef enum:
    N_SUMS = 16  # separate running sums, since the compiler may not reorder a single one


cdef inline void convert_typed(
    const raw_floating* raw, const double* centre, double scale, Py_ssize_t n, floating* out
) noexcept nogil:
    cdef Py_ssize_t f
    for f in range(n):
        out[f] = <floating>((raw[f] - centre[f]) * scale)


cdef inline void convert_from(
    const Conversion* conversion, const raw_floating* raw, Py_ssize_t first, Py_ssize_t n, char* out
) noexcept nogil:
    if conversion.to_single:
        convert_typed(raw + first, conversion.centre + first, conversion.scale, n, <float*>out)
    else:
        convert_typed(raw + first, conversion.centre + first, conversion.scale, n, <double*>out)


cdef void convert(
    const Conversion* conversion, const char* raw, Py_ssize_t first, Py_ssize_t n, char* out
) noexcept nogil:
    """Prepare `n` features of a dense row, starting with feature `first`."""
    if conversion.from_single:
        convert_from(conversion, <const float*>raw, first, n, out)
    else:
        convert_from(conversion, <const double*>raw, first, n, out)


cdef inline double norm_term(double value, bint manhattan) noexcept nogil:
    return abs(value) if manhattan else value * value


cdef inline double norm_typed(const floating* values, Py_ssize_t n, bint manhattan) noexcept nogil:
    cdef double[N_SUMS] sums
    cdef double total = 0
    cdef Py_ssize_t strip, f, n_strips = n // N_SUMS
    if n_strips:
        for f in range(N_SUMS):
            sums[f] = 0
        for strip in range(n_strips):
            for f in range(N_SUMS):
                sums[f] += norm_term(values[strip * N_SUMS + f], manhattan)
        for f in range(N_SUMS):
            total += sums[f]
    for f in range(n_strips * N_SUMS, n):
        total += norm_term(values[f], manhattan)
    return total


cdef double norm(const char* values, Py_ssize_t n, bint manhattan, bint single) noexcept nogil:
    """Return a row's product with itself."""
    if single:
        return norm_typed(<const float*>values, n, manhattan)
    return norm_typed(<const double*>values, n, manhattan)


cdef inline void add_overlaps(floating value, const floating* lanes, floating* sums) noexcept nogil:
    cdef floating zero = 0, clipped
    cdef floating low = min(value, zero), high = max(value, zero)
    cdef floating sign = 1 if value > 0 else -1
    cdef Py_ssize_t lane
    for lane in range(LANES):
        clipped = lanes[lane] if lanes[lane] > low else low
        clipped = clipped if clipped < high else high
        sums[lane] += sign * clipped


cdef inline void add_multiples(
    floating value, const floating* lanes, floating* sums
) noexcept nogil:
    cdef Py_ssize_t lane
    for lane in range(LANES):
        sums[lane] += value * lanes[lane]


cdef inline void add_panel_products_typed(
    const Panel* panel, const int* features, const floating* values, Py_ssize_t n, floating* out
) noexcept nogil:
    cdef floating[LANES] sums
    cdef const floating* lanes
    cdef Py_ssize_t entry, lane
    for lane in range(LANES):
        sums[lane] = 0
    for entry in range(n):
        lanes = <const floating*>panel.data
        lanes += <Py_ssize_t>panel.slot_of_feature[features[entry]] * LANES
        if panel.manhattan:
            add_overlaps(values[entry], lanes, &sums[0])
        else:
            add_multiples(values[entry], lanes, &sums[0])
    for lane in range(panel.n_targets):
        out[lane] += sums[lane]


cdef void add_panel_products(
    const Panel* panel, const int* features, const char* values, Py_ssize_t n, char* out
) noexcept nogil:
    """Add to `out` the products of one source's `n` entries with each target of the panel."""
    if panel.single:
        add_panel_products_typed(panel, features, <const float*>values, n, <float*>out)
    else:
        add_panel_products_typed(panel, features, <const double*>values, n, <double*>out)
