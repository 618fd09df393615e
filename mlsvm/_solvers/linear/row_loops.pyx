"""Products of rows with weights: the only code that knows how rows are stored.

Arithmetic is float64 whatever the storage. Dense rows are centred as they are read, so a huge
offset costs no precision and no copy. For one output, `weights` points at its first weight.
"""

from cython cimport floating
from libc.string cimport memcpy

from mlsvm._native.memory cimport LINE, whole_lines
from mlsvm._solvers.linear.lanes cimport N_LANES, Lanes, all_lanes, fetch_line, load, store, total

cdef enum:
    LOOKAHEAD = 8  # rows
    GROUP = 4  # dense rows taken at once
    LINE_BYTES = 64
    LONG_ROW = 32  # entries
    CACHED_WEIGHTS = 1 << 16  # so few stay near the core without prefetching


cdef double inner(const double* a, const double* b, Py_ssize_t count) noexcept nogil:
    cdef Lanes even = all_lanes(0), odd = all_lanes(0)
    cdef Py_ssize_t j = 0
    while j + 2 * N_LANES <= count:
        even = even + load(a + j) * load(b + j)
        odd = odd + load(a + j + N_LANES) * load(b + j + N_LANES)
        j += 2 * N_LANES
    cdef double result = total(even + odd)
    for j in range(j, count):
        result += a[j] * b[j]
    return result


cdef void scale(double* a, double factor, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(count):
        a[j] *= factor


cdef void add_scaled(double* a, double factor, const double* b, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(count):
        a[j] += factor * b[j]


cdef inline Lanes centred(const floating* x, const double* centre, Py_ssize_t j) noexcept nogil:
    return load(x + j) - load(centre + j)


cdef inline double sparse_dot(
    const floating* x, const int* columns, Py_ssize_t count, const double* weights,
    Py_ssize_t stride,
) noexcept nogil:
    cdef double[4] sums = [0, 0, 0, 0]  # with only one, a long row would wait for each addition
    cdef Py_ssize_t i, j = 0
    while count > LONG_ROW and j + 4 <= count:
        for i in range(4):
            sums[i] += x[j + i] * weights[columns[j + i] * stride]
        j += 4
    for j in range(j, count):
        sums[0] += x[j] * weights[columns[j] * stride]
    return (sums[0] + sums[1]) + (sums[2] + sums[3])


cdef inline void dense_dots(
    const floating* values, const Layout* layout, const Row* rows, int n_rows,
    const double* weights, double* scores,
) noexcept nogil:
    """Score some rows, which share each load of the weights. Callers pass a constant number."""
    cdef Py_ssize_t j = 0, count = layout.n_features
    cdef const double* centre = layout.centre
    cdef Lanes[GROUP] even, odd
    cdef double[GROUP] rest
    cdef int i
    for i in range(n_rows):
        even[i] = odd[i] = all_lanes(0)
        rest[i] = layout.constant * weights[count]
    while j + 2 * N_LANES <= count:
        for i in range(n_rows):
            even[i] = even[i] + centred(values + rows[i].start, centre, j) * load(weights + j)
        j += N_LANES
        for i in range(n_rows):
            odd[i] = odd[i] + centred(values + rows[i].start, centre, j) * load(weights + j)
        j += N_LANES
    if j + N_LANES <= count:
        for i in range(n_rows):
            even[i] = even[i] + centred(values + rows[i].start, centre, j) * load(weights + j)
        j += N_LANES
    for j in range(j, min(j + N_LANES - 1, count)):
        for i in range(n_rows):
            rest[i] += (values[rows[i].start + j] - centre[j]) * weights[j]
    for i in range(n_rows):
        scores[i] = rest[i] + total(even[i] + odd[i])


cdef inline double typed_dot(
    const floating* values, const Layout* layout, Row row, const double* weights
) noexcept nogil:
    cdef Py_ssize_t stride = layout.feature_stride
    cdef double score
    if layout.columns == NULL:
        dense_dots(values, layout, &row, 1, weights, &score)
        return score
    score = sparse_dot(values + row.start, layout.columns + row.start, row.length, weights, stride)
    return score + layout.constant * weights[layout.n_features * stride]


cdef double dot(const Layout* layout, Row row, const double* weights) noexcept nogil:
    """Return one output's score for a row."""
    if layout.single_precision:
        return typed_dot(<const float*>layout.values, layout, row, weights)
    return typed_dot(<const double*>layout.values, layout, row, weights)


cdef inline void dot_group(
    const Layout* layout, const Row* rows, const double* weights, double* scores
) noexcept nogil:
    if layout.single_precision:
        dense_dots(<const float*>layout.values, layout, rows, GROUP, weights, scores)
    else:
        dense_dots(<const double*>layout.values, layout, rows, GROUP, weights, scores)


cdef inline void dense_adds(
    const floating* values, const Layout* layout, const Row* rows, int n_rows,
    const double* factors, double* weights,
) noexcept nogil:
    """Add multiples of some rows, storing each weight once. Callers pass a constant number."""
    cdef Py_ssize_t j = 0, count = layout.n_features
    cdef const double* centre = layout.centre
    cdef Lanes lanes
    cdef double value = 0
    cdef int i
    for i in range(n_rows):
        value += factors[i]
    weights[count] += value * layout.constant
    while j + N_LANES <= count:
        lanes = all_lanes(factors[0]) * centred(values + rows[0].start, centre, j)
        for i in range(1, n_rows):
            lanes = lanes + all_lanes(factors[i]) * centred(values + rows[i].start, centre, j)
        store(weights + j, load(weights + j) + lanes)
        j += N_LANES
    for j in range(j, min(j + N_LANES - 1, count)):
        value = factors[0] * (values[rows[0].start + j] - centre[j])
        for i in range(1, n_rows):
            value += factors[i] * (values[rows[i].start + j] - centre[j])
        weights[j] += value


cdef inline void typed_add(
    const floating* values, const Layout* layout, Row row, double factor, double* weights
) noexcept nogil:
    cdef Py_ssize_t j, stride = layout.feature_stride
    cdef const int* columns = layout.columns
    if columns == NULL:
        dense_adds(values, layout, &row, 1, &factor, weights)
        return
    weights[layout.n_features * stride] += factor * layout.constant
    for j in range(row.start, row.start + row.length):
        weights[columns[j] * stride] += factor * values[j]


cdef void add(const Layout* layout, Row row, double factor, double* weights) noexcept nogil:
    """Add a multiple of a row to one output's weights."""
    if layout.single_precision:
        typed_add(<const float*>layout.values, layout, row, factor, weights)
    else:
        typed_add(<const double*>layout.values, layout, row, factor, weights)


cdef inline void add_group(
    const Layout* layout, const Row* rows, const double* factors, double* weights
) noexcept nogil:
    if layout.single_precision:
        dense_adds(<const float*>layout.values, layout, rows, GROUP, factors, weights)
    else:
        dense_adds(<const double*>layout.values, layout, rows, GROUP, factors, weights)


cdef inline Py_ssize_t count_grouped(const Layout* layout, Py_ssize_t n_rows) noexcept nogil:
    """Return how many of the rows can go in groups, which takes dense rows and one output."""
    return n_rows - n_rows % GROUP if layout.columns == NULL and layout.n_outputs == 1 else 0


cdef inline double stored(const Layout* layout, Row row, Py_ssize_t j) noexcept nogil:
    if layout.single_precision:
        return (<const float*>layout.values)[row.start + j]
    return (<const double*>layout.values)[row.start + j]


cdef inline double entry(const Layout* layout, Row row, Py_ssize_t j) noexcept nogil:
    return stored(layout, row, j) - (layout.centre[j] if layout.columns == NULL else 0)


cdef void add_squares(const Layout* layout, Row row, double factor, double* weights) noexcept nogil:
    """Add a multiple of a row's squared entries to one output's weights."""
    cdef Py_ssize_t j, column
    for j in range(row.length):
        column = j if layout.columns == NULL else layout.columns[row.start + j]
        weights[column * layout.feature_stride] += factor * entry(layout, row, j) ** 2
    weights[layout.n_features * layout.feature_stride] += factor * layout.constant ** 2


cdef void add_outer(const Layout* layout, Row row, double factor, double* matrix) noexcept nogil:
    """Add a multiple of a sparse row's outer product to the upper triangle of a square matrix."""
    cdef Py_ssize_t i, j, width = layout.n_features + 1
    cdef const int* columns = layout.columns + row.start
    cdef double value
    for i in range(row.length):
        value = factor * stored(layout, row, i)
        for j in range(i, row.length):
            matrix[min(columns[i], columns[j]) * width + max(columns[i], columns[j])] += (
                value * stored(layout, row, j)
            )
        matrix[columns[i] * width + width - 1] += value * layout.constant
    matrix[width * width - 1] += factor * layout.constant ** 2


cdef inline double typed_squared_norm(
    const floating* values, const Layout* layout, Row row
) noexcept nogil:
    cdef Lanes lanes, sums = all_lanes(0)
    cdef Py_ssize_t j = 0
    cdef double result = layout.constant ** 2
    while layout.columns == NULL and j + N_LANES <= row.length:
        lanes = centred(values + row.start, layout.centre, j)
        sums = sums + lanes * lanes
        j += N_LANES
    for j in range(j, row.length):
        result += entry(layout, row, j) ** 2
    return result + total(sums)


cdef double squared_norm(const Layout* layout, Row row) noexcept nogil:
    if layout.single_precision:
        return typed_squared_norm(<const float*>layout.values, layout, row)
    return typed_squared_norm(<const double*>layout.values, layout, row)


cdef void prefetch(const Layout* layout, Row row) noexcept nogil:
    """Start to load a row. The processor follows on by itself in a long one."""
    cdef const char* values = <const char*>layout.values
    values += row.start * (sizeof(float) if layout.single_precision else sizeof(double))
    fetch_line(values)
    fetch_line(values + LINE_BYTES)
    fetch_line(values + 2 * LINE_BYTES)
    if layout.columns != NULL:
        fetch_line(layout.columns + row.start)
        fetch_line(<const char*>(layout.columns + row.start) + LINE_BYTES)


cdef void prefetch_weights(const Layout* layout, Row row, const double* weights) noexcept nogil:
    """Start to load the weights of one output for a sparse row."""
    cdef Py_ssize_t j
    if layout.n_features * layout.n_outputs <= CACHED_WEIGHTS:
        return
    for j in range(row.start, row.start + row.length):
        fetch_line(weights + layout.columns[j] * layout.feature_stride)


cdef void prefetch_all(const Layout* layout, Row row, const double* weights) noexcept nogil:
    """Start to load the weights of all outputs for a sparse row."""
    cdef Py_ssize_t j, line, n_outputs = layout.n_outputs
    if layout.n_features * n_outputs <= CACHED_WEIGHTS:
        return
    for j in range(row.start, row.start + row.length):
        for line in range(whole_lines(n_outputs) // LINE):
            fetch_line(weights + layout.columns[j] * n_outputs + line * LINE)


cdef inline void typed_score_all(
    const floating* values, const Layout* layout, Row row, const double* weights, double* scores
) noexcept nogil:
    cdef Py_ssize_t j, first = 0, stride = layout.feature_stride
    cdef const floating* x = values + row.start
    cdef const double* lane
    cdef Lanes sums
    while first < layout.n_outputs:
        first = min(first, stride - N_LANES)  # the last vector may overlap the one before
        lane = weights + first
        sums = all_lanes(layout.constant) * load(lane + layout.n_features * stride)
        if layout.columns == NULL:
            for j in range(row.length):
                sums = sums + all_lanes(x[j] - layout.centre[j]) * load(lane + j * stride)
        else:
            for j in range(row.length):
                sums = sums + all_lanes(x[j]) * load(lane + layout.columns[row.start + j] * stride)
        store(scores + first, sums)
        first += N_LANES


cdef void score_all(
    const Layout* layout, Row row, const double* weights, double* scores
) noexcept nogil:
    """Score a row for all outputs, whose weights for a feature lie side by side.

    The feature stride is a vector or more, and `scores` needs that much room.
    """
    if layout.single_precision:
        typed_score_all(<const float*>layout.values, layout, row, weights, scores)
    else:
        typed_score_all(<const double*>layout.values, layout, row, weights, scores)


cdef void add_to_all(
    const Layout* shared, Row row, const double* factors, double* weights
) noexcept nogil:
    """Add a multiple of a sparse row to each output's weights. The outputs fill whole vectors."""
    cdef Layout layout = shared[0]
    cdef Py_ssize_t j, block, n_outputs = layout.n_outputs
    cdef const int* columns = layout.columns + row.start
    cdef double* target
    cdef Lanes lanes
    for block in range(n_outputs // N_LANES):
        lanes = load(factors + block * N_LANES)
        target = weights + layout.n_features * n_outputs
        store(target, load(target) + all_lanes(layout.constant) * lanes)
        for j in range(row.length):
            target = weights + columns[j] * n_outputs
            store(target, load(target) + all_lanes(stored(&layout, row, j)) * lanes)
        weights += N_LANES


cdef void score_rows(
    const Layout* shared, const Row* rows, Py_ssize_t count, const double* weights, double* scores
) noexcept nogil:
    """Fill `scores`, of shape (count, n_outputs)."""
    cdef Layout layout = shared[0]  # a copy can stay in registers
    cdef Py_ssize_t i, output, n_outputs = layout.n_outputs
    cdef bint side_by_side = layout.feature_stride >= LINE
    cdef double[MOST_PADDED] padded
    cdef Py_ssize_t n_grouped = count_grouped(&layout, count)
    for i in range(n_grouped // GROUP):
        dot_group(&layout, rows + i * GROUP, weights, scores + i * GROUP)
    scores += n_grouped
    for i in range(n_grouped, count):
        prefetch(&layout, rows[min(i + LOOKAHEAD, count - 1)])
        if not side_by_side:
            for output in range(n_outputs):
                scores[output] = dot(&layout, rows[i], weights + output * layout.output_stride)
        elif layout.columns != NULL:
            prefetch_all(&layout, rows[min(i + 2, count - 1)], weights)
            score_all(&layout, rows[i], weights, scores)
        elif (count - i) * n_outputs >= layout.feature_stride:
            score_all(&layout, rows[i], weights, scores)  # the next rows overwrite the padding
        else:
            score_all(&layout, rows[i], weights, padded)
            memcpy(scores, padded, n_outputs * sizeof(double))
        scores += n_outputs


cdef void measure_margins(
    const Layout* shared, const Constraint* constraints, Py_ssize_t count, const double* weights,
    double* margins,
) noexcept nogil:
    """Fill `margins`. The constraints of one row share their rival."""
    cdef Layout layout = shared[0]
    cdef Py_ssize_t e, stride = layout.output_stride
    cdef const Constraint* each
    cdef double score, rival_score = 0
    cdef Py_ssize_t group, i, n_grouped = count_grouped(&layout, count)
    cdef Row[GROUP] rows
    for group in range(n_grouped // GROUP):
        e = group * GROUP
        for i in range(GROUP):
            rows[i] = constraints[e + i].row
            prefetch(&layout, constraints[min(e + i + 2 * LOOKAHEAD, count - 1)].row)
        dot_group(&layout, rows, weights, margins + e)
        for i in range(GROUP):
            margins[e + i] *= constraints[e + i].sign
    for e in range(n_grouped, count):
        prefetch(&layout, constraints[min(e + LOOKAHEAD, count - 1)].row)
        each = constraints + e
        if each.rival >= 0 and (e == 0 or each.row.index != constraints[e - 1].row.index):
            rival_score = dot(&layout, each.row, weights + each.rival * stride)
        score = dot(&layout, each.row, weights + each.output * stride)
        margins[e] = each.sign * (score - rival_score)


cdef void add_constraints(
    const Layout* shared, const Constraint* constraints, Py_ssize_t count, const double* factors,
    double* weights,
) noexcept nogil:
    """Add each margin's gradient, times its factor, to `weights`."""
    cdef Layout layout = shared[0]
    cdef Py_ssize_t[256] listed
    cdef Py_ssize_t e, i, group, n_listed, n_grouped, first = 0, stride = layout.output_stride
    cdef const Constraint* each
    cdef double factor, row_total = 0
    cdef Row[GROUP] rows
    cdef double[GROUP] signed_factors
    while first < count:
        n_listed = 0  # many factors are zero, and a branch on each would often be mispredicted
        for e in range(first, min(first + 256, count)):
            listed[n_listed] = e
            n_listed += factors[e] != 0
        first += 256
        n_grouped = count_grouped(&layout, n_listed)
        for group in range(n_grouped // GROUP):
            for i in range(GROUP):
                e = listed[min(group * GROUP + i + 2 * LOOKAHEAD, n_listed - 1)]
                prefetch(&layout, constraints[e].row)
                e = listed[group * GROUP + i]
                rows[i], signed_factors[i] = constraints[e].row, constraints[e].sign * factors[e]
            add_group(&layout, rows, signed_factors, weights)
        for i in range(n_grouped, n_listed):
            prefetch(&layout, constraints[listed[min(i + LOOKAHEAD, n_listed - 1)]].row)
            each = constraints + listed[i]
            factor = each.sign * factors[listed[i]]
            add(&layout, each.row, factor, weights + each.output * stride)
            if each.rival >= 0:
                row_total += factor
                if i + 1 == n_listed or each.row.index != constraints[listed[i + 1]].row.index:
                    add(&layout, each.row, -row_total, weights + each.rival * stride)
                    row_total = 0


cdef void centre_outputs(const Layout* layout, double* weights) noexcept nogil:
    """Make each feature's weights sum to zero over the outputs."""
    cdef Py_ssize_t j, output
    cdef double mean
    for j in range(layout.n_features + 1):
        mean = 0
        for output in range(layout.n_outputs):
            mean += weights[place(layout, j, output)]
        mean /= layout.n_outputs
        for output in range(layout.n_outputs):
            weights[place(layout, j, output)] -= mean
