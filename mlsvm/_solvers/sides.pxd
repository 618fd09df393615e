cimport cython

from mlsvm._native.vector cimport vector


@cython.final
cdef class Sides:
    cdef const Py_ssize_t[::1] class_start
    cdef const int[:, :] classes
    cdef const signed char[:, :] signs
    cdef const double[:, :] side_weights, class_weights

    cdef int list_rows(self, Py_ssize_t machine, vector[Py_ssize_t]& rows) except -1 nogil
    cdef void write_signed_costs(
        self, Py_ssize_t machine, const double* costs, vector[Py_ssize_t]& rows, double* out
    ) noexcept nogil
