"""Loops that read rows of kernel values. Sums are in float64, whatever the rows hold."""

from cython cimport floating


cdef inline void add_one_row(
    const Term* term, const floating** rows, double* out, Py_ssize_t width
) noexcept nogil:
    cdef const floating* row = rows[term.source]
    cdef double weight = term.weight
    cdef Py_ssize_t t
    for t in range(width):
        out[t] += weight * row[t]


cdef inline void add_four_rows(
    const Term* terms, const floating** rows, double* out, Py_ssize_t width
) noexcept nogil:
    cdef const floating* row0 = rows[terms[0].source]
    cdef const floating* row1 = rows[terms[1].source]
    cdef const floating* row2 = rows[terms[2].source]
    cdef const floating* row3 = rows[terms[3].source]
    cdef double w0 = terms[0].weight, w1 = terms[1].weight
    cdef double w2 = terms[2].weight, w3 = terms[3].weight
    cdef Py_ssize_t t
    for t in range(width):
        out[t] = out[t] + w0 * row0[t] + w1 * row1[t] + w2 * row2[t] + w3 * row3[t]


cdef inline void add_terms_typed(
    const Term* terms, Py_ssize_t n_terms, const floating** rows, Outputs outputs, Py_ssize_t width
) noexcept nogil:
    cdef const Term* end = terms + n_terms
    cdef double* out
    while terms < end:
        out = outputs.data + terms.output * outputs.stride
        # Four at once load and store the output a quarter as often.
        if end - terms >= 4 and terms[3].output == terms.output:
            add_four_rows(terms, rows, out, width)
            terms += 4
        else:
            add_one_row(terms, rows, out, width)
            terms += 1


cdef void add_terms(
    const Term* terms, Py_ssize_t n_terms, const char** rows, Outputs outputs, Py_ssize_t width,
    bint single,
) noexcept nogil:
    """Apply terms whose sources index `rows`. The terms of each output must be adjacent."""
    if single:
        add_terms_typed(terms, n_terms, <const float**>rows, outputs, width)
    else:
        add_terms_typed(terms, n_terms, <const double**>rows, outputs, width)


cdef inline double sparse_dot_typed(
    const double* weights, const int* positions, Py_ssize_t n, const floating* row
) noexcept nogil:
    cdef double sum0 = 0, sum1 = 0, sum2 = 0, sum3 = 0
    cdef Py_ssize_t entry
    for entry in range(0, n - 3, 4):
        sum0 += weights[entry] * row[positions[entry]]
        sum1 += weights[entry + 1] * row[positions[entry + 1]]
        sum2 += weights[entry + 2] * row[positions[entry + 2]]
        sum3 += weights[entry + 3] * row[positions[entry + 3]]
    for entry in range(n - n % 4, n):
        sum0 += weights[entry] * row[positions[entry]]
    return (sum0 + sum1) + (sum2 + sum3)


cdef double sparse_dot(
    const double* weights, const int* positions, Py_ssize_t n, const char* row, bint single
) noexcept nogil:
    """Return ``weights @ row[positions]``."""
    if single:
        return sparse_dot_typed(weights, positions, n, <const float*>row)
    return sparse_dot_typed(weights, positions, n, <const double*>row)


cdef inline void gather_typed(
    const floating* row, const Py_ssize_t* positions, Py_ssize_t n, floating* out
) noexcept nogil:
    cdef Py_ssize_t t
    for t in range(n):
        out[t] = row[positions[t]]


cdef void gather(
    const char* row, const Py_ssize_t* positions, Py_ssize_t n, char* out, bint single
) noexcept nogil:
    """Set ``out = row[positions]``."""
    if single:
        gather_typed(<const float*>row, positions, n, <float*>out)
    else:
        gather_typed(<const double*>row, positions, n, <double*>out)
