cdef struct Example:
    double score
    double weight
    double target


cdef double winsorise(Example* rows, Py_ssize_t n_rows) noexcept nogil
