cimport cython

from mlsvm._native.memory cimport CACHE_LINE, fetch_line
from mlsvm._native.vector cimport vector

cdef struct Row:
    Py_ssize_t start  # into the values and the columns
    int length
    int index  # among the rows that were chosen

# How rows are read: less `centre` if they are dense, and with a last feature equal to `constant`.
cdef struct View:
    const char* values
    bint single  # whether they are float32
    const int* columns  # NULL if dense
    Py_ssize_t n_features
    const double* centre
    double constant


@cython.final
cdef class Rows:
    cdef View view
    cdef vector[Row] rows
    cdef object owners


cdef inline const char* values_of(const View* view, Row row) noexcept nogil:
    return view.values + row.start * (sizeof(float) if view.single else sizeof(double))


cdef inline double stored(const View* view, Row row, Py_ssize_t entry) noexcept nogil:
    if view.single:
        return (<const float*>view.values)[row.start + entry]
    return (<const double*>view.values)[row.start + entry]


cdef inline void prefetch(const View* view, Row row) noexcept nogil:
    """Start to load a row. The processor follows on by itself in a long one."""
    fetch_line(values_of(view, row))
    fetch_line(values_of(view, row) + CACHE_LINE)
    fetch_line(values_of(view, row) + 2 * CACHE_LINE)
    if view.columns != NULL:
        fetch_line(view.columns + row.start)
        fetch_line(<const char*>(view.columns + row.start) + CACHE_LINE)
