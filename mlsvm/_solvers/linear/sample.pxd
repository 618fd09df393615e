cimport cython

from mlsvm._data.rows cimport Row
from mlsvm._native.vector cimport vector


@cython.final
cdef class Sample:
    cdef vector[Row] rows
    cdef vector[Py_ssize_t] strides  # for each label: how many rows each of these stands for
    cdef vector[Py_ssize_t] run_starts, run_labels, label_counts

    cdef int count_labels(self, vector[int]& labels, Py_ssize_t n_labels) except -1 nogil
    cdef bint draw(self, vector[Row]& rows, Py_ssize_t quota) except -1 nogil
