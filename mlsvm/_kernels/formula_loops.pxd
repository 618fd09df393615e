cpdef enum Shape:
    IDENTITY
    POWER
    TANH
    EXPONENTIAL

cdef enum:
    BEYOND_REACH = 64  # a distance at which the kernel is zero, but for 2e-28

cdef struct Formula:
    Shape shape
    Py_ssize_t degree
    double coef0


cdef void apply_formula(
    const Formula* formula, char* products, Py_ssize_t n, double source_norm,
    const char* target_norms, bint single,
) noexcept nogil
cdef Py_ssize_t bound_distances(
    char* products, Py_ssize_t n, double source_norm, const char* target_norms, double doubt,
    bint single,
) noexcept nogil
cdef void decay_with_distance(char* distances, Py_ssize_t n, bint single) noexcept nogil
