cdef double inner(const double* a, const double* b, Py_ssize_t count) noexcept nogil
cdef double add_up(const double* a, Py_ssize_t count) noexcept nogil
cdef void scale(double* a, double factor, Py_ssize_t count) noexcept nogil
cdef void add_scaled(double* a, double factor, const double* b, Py_ssize_t count) noexcept nogil
