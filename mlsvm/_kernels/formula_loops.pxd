cpdef enum Shape:
    IDENTITY
    POWER
    TANH
    EXPONENTIAL

cdef struct Formula:
    Shape shape
    Py_ssize_t degree
    double coef0


cdef void apply_formula(
    const Formula* formula, char* products, Py_ssize_t n, double source_norm,
    const char* target_norms, bint single,
) noexcept nogil
