# The two sparse products: of a row with one vector, and with many that lie side by side. They are
# inlined into modules of loops, whose constant arguments keep the sums in registers.

from cython cimport floating

from mlsvm._native.memory cimport keep_in_order

ctypedef fused other_floating:
    float
    double

cdef enum:
    MOST_LANES = 64


cdef inline double sparse_dot(
    const floating* values, const int* columns, Py_ssize_t count, const other_floating* vector,
    Py_ssize_t stride,
) noexcept nogil:
    """Return ``values @ vector[columns * stride]``."""
    cdef double[4] sums = [0, 0, 0, 0]  # with only one, a long row would wait for each addition
    cdef Py_ssize_t i, j = 0
    while count >= 32 and j + 4 <= count:  # in a short one, a second loop's end costs more
        for i in range(4):
            sums[i] += values[j + i] * vector[columns[j + i] * stride]
        j += 4
    for j in range(j, count):
        sums[0] += values[j] * vector[columns[j] * stride]
    return (sums[0] + sums[1]) + (sums[2] + sums[3])


cdef inline void sparse_dots(
    const floating* values, const int* columns, Py_ssize_t count, const int* slots,
    const other_floating* table, Py_ssize_t stride, int n_lanes, bint manhattan,
    other_floating* out,
) noexcept nogil:
    """Write ``values @ table[slots[columns], :n_lanes]``. Without slots, each column is its own."""
    cdef other_floating[MOST_LANES] sums
    cdef Py_ssize_t j, lane, slot
    for lane in range(n_lanes):
        sums[lane] = 0
    for j in range(count):
        keep_in_order()  # so that it is the lanes that are vectorised
        slot = columns[j] if slots == NULL else slots[columns[j]]
        add_products(<other_floating>values[j], table + slot * stride, &sums[0], n_lanes, manhattan)
    for lane in range(n_lanes):
        out[lane] = sums[lane]


cdef inline void add_products(
    floating value, const floating* lanes, floating* sums, int n_lanes, bint manhattan
) noexcept nogil:
    """Add one feature's product with each lane, or with `manhattan` their overlap.

    The overlap is the smaller magnitude if the signs agree, else zero. The Manhattan distance
    is then ``|a| + |b| - 2 a.b``, as the squared Euclidean one is, and zeros add nothing.
    """
    cdef floating zero = 0, one = 1, clipped
    cdef floating low = value if value < zero else zero, high = value if value > zero else zero
    cdef floating sign = one if value > zero else -one
    cdef int lane
    for lane in range(n_lanes):
        if manhattan:
            clipped = lanes[lane] if lanes[lane] > low else low
            sums[lane] += sign * (clipped if clipped < high else high)
        else:
            sums[lane] += value * lanes[lane]
