cimport cython

from mlsvm._native.vector cimport vector
from mlsvm._solvers.linear.hinges cimport Hinges
from mlsvm._solvers.linear.row_loops cimport Row

# All that a step needs, side by side, since steps come in random order.
cdef struct Coordinate:
    Row row
    Py_ssize_t place  # in the working set
    double signed_cost
    double reach  # the best change in the share, for a unit of gradient

cdef struct Kink:
    double shift
    double cost


@cython.final
cdef class TwoClass(Hinges):
    cdef vector[Coordinate] active
    cdef vector[int] chosen
    cdef vector[char] is_held
    cdef vector[Kink] kinks

    cdef double _mean_shift(self) except? -1 nogil
    cdef double _median_shift(self) except? -1 nogil
