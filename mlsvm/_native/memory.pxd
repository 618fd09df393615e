from libcpp.vector cimport vector

cdef enum:
    CACHE_LINE = 64


cdef inline char* aligned(char* address) noexcept nogil:
    return address + (-<size_t>address) % CACHE_LINE


cdef inline char* scratch(vector[char]& buffer, Py_ssize_t n_bytes) except NULL nogil:
    """Return aligned room for `n_bytes`. The contents may be lost when the buffer grows."""
    cdef size_t needed = n_bytes + CACHE_LINE
    if buffer.capacity() < needed:
        buffer.clear()
        buffer.reserve(2 * needed)  # costs nothing until touched, and saves touching anew
    if buffer.size() < needed:
        buffer.resize(needed)
    return aligned(buffer.data())


cdef inline Py_ssize_t count_pieces(Py_ssize_t total, Py_ssize_t piece) noexcept nogil:
    return (total + piece - 1) // piece


cdef inline Py_ssize_t padded(Py_ssize_t n_values) noexcept nogil:
    """Round up to whole cache lines in either precision, so that rows stay aligned."""
    return count_pieces(n_values, 16) * 16
