from mlsvm._kernels.block cimport Targets
from mlsvm._kernels.gram cimport Gram
from mlsvm._native.memory cimport Scratch
from mlsvm._native.vector cimport vector


cdef class Coefficients:
    cdef readonly Py_ssize_t n_outputs
    cdef readonly Py_ssize_t n_support
    cdef const double[::1] weights
    cdef const int[::1] positions
    cdef const Py_ssize_t[::1] starts
    cdef const double[::1] intercepts
    cdef vector[double] total_weights

    cdef double score(self, Py_ssize_t output, const char* kernel_row, bint single) noexcept nogil


cdef class RowReader:
    cdef Coefficients coefficients
    cdef Gram gram
    cdef Targets support
    cdef Py_ssize_t band_height
    cdef vector[Scratch] bands

    cdef int read_all(self) except -1
    cdef int read(self, Py_ssize_t row, const char* kernel_row) except -1 nogil
    cdef int _read_band(self, Py_ssize_t first, Py_ssize_t height, int thread) except -1 nogil


cdef inline double error_bound(
    Coefficients coefficients, Py_ssize_t output, double value_error
) noexcept nogil:
    """Bound a score's error as if each kernel value had twice its typical one, all aligned."""
    return 2 * value_error * coefficients.total_weights[output]
