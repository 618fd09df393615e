from mlsvm._data.rows cimport Row, View


cdef int find_centre(
    const View* view, const Row* rows, Py_ssize_t n_rows, double* centre
) except -1 nogil
