cdef struct Formula:
    int function
    Py_ssize_t degree
    double coef0


cdef Formula make_formula(kernel) except *
cdef void apply_formula(
    const Formula* formula, char* products, Py_ssize_t n, double source_norm,
    const char* target_norms, bint single,
) noexcept nogil
cdef Py_ssize_t bound_distances(
    char* products, Py_ssize_t n, double source_norm, const char* target_norms, double doubt,
    double reach, bint single,
) noexcept nogil
