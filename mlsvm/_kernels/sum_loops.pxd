# outputs[output] += weight * (the kernel row of `source`)
cdef struct Term:
    Py_ssize_t source
    Py_ssize_t output
    double weight

cdef struct Outputs:
    double* data
    Py_ssize_t stride


cdef void add_terms(
    const Term* terms, Py_ssize_t n_terms, const char** rows, Outputs outputs, Py_ssize_t width,
    bint single,
) noexcept nogil
cdef double weighted_sum(
    const double* weights, const int* positions, Py_ssize_t n, const char* row, bint single
) noexcept nogil
cdef void gather(
    const char* row, const Py_ssize_t* positions, Py_ssize_t n, char* out, bint single
) noexcept nogil
cdef void add_multiple(
    char* out, double factor, const char* row, Py_ssize_t n, bint single
) noexcept nogil
