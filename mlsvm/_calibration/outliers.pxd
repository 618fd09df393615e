cdef struct Row:
    double score
    double weight
    double target


cdef double tame_outliers(Row* rows, Py_ssize_t n_rows) noexcept nogil
