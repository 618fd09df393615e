# The plain structures that the kernel modules pass to each other.

from mlsvm._native.blas cimport Strided
from mlsvm._native.memory cimport Scratch
from mlsvm._native.vector cimport vector

cdef enum:
    MAX_BLOCK = 512  # sets the size of tiles, which bounds the scratch memory
    SLAB = 1024  # features taken at once, so that scratch memory does not grow with the width
    PANEL_WIDTH = 32  # targets in a panel; a block starts at a multiple of it

cdef struct Selection:
    const Py_ssize_t* indices
    Py_ssize_t count

# Rows made ready to be the columns of many blocks. The arrays are in the working precision.
cdef struct Targets:
    Selection rows
    const char* norms
    const char* panels  # the rows themselves, for the kinds of `Rows` that pack them

cdef cppclass TargetMemory:
    Scratch norms
    Scratch panels

# Asks for out[s, t] = kernel(sources[s], targets[t]).
cdef struct Block:
    Selection sources
    Targets targets
    Strided out

# One thread's memory for computing a block.
cdef cppclass Workspace:
    Scratch sources
    Scratch targets
    Scratch panel
    Scratch values
    vector[int] slot_of_feature


cdef inline Selection part(Selection whole, Py_ssize_t start, Py_ssize_t most) noexcept nogil:
    return Selection(whole.indices + start, min(most, whole.count - start))


cdef inline Selection everything(vector[Py_ssize_t]& indices) noexcept nogil:
    return Selection(indices.data(), indices.size())


cdef inline Py_ssize_t value_size(bint single) noexcept nogil:
    return 4 if single else 8


cdef inline char* locate(
    Strided array, Py_ssize_t row, Py_ssize_t column, bint single
) noexcept nogil:
    return array.data + (row * array.stride + column) * value_size(single)


cdef inline double load(const char* values, Py_ssize_t index, bint single) noexcept nogil:
    return (<const float*>values)[index] if single else (<const double*>values)[index]


cdef inline void store(char* values, Py_ssize_t index, double value, bint single) noexcept nogil:
    if single:
        (<float*>values)[index] = <float>value
    else:
        (<double*>values)[index] = value


cdef inline int count_from(
    Py_ssize_t first, Py_ssize_t count, vector[Py_ssize_t]& indices
) except -1 nogil:
    cdef Py_ssize_t i
    indices.resize(count)
    for i in range(count):
        indices[i] = first + i
    return 0


cdef inline bint is_consecutive(Selection rows) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(1, rows.count):
        if rows.indices[i] != rows.indices[0] + i:
            return False
    return True


cdef inline void mirror(
    Strided square, Py_ssize_t first, Py_ssize_t last, Py_ssize_t size, bint single
) noexcept nogil:
    """Copy the rows from `first` up to `last` of a symmetric matrix into the rows below them."""
    cdef Py_ssize_t row, column
    cdef char* out
    while first < last:  # a few rows at a time, so that their cache lines are used up
        for row in range(last, size):
            out = locate(square, row, 0, single)
            for column in range(first, min(first + 16, last)):
                store(out, column, load(square.data, column * square.stride + row, single), single)
        first += 16
