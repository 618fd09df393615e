from mlsvm._native.memory cimport Buffer
from mlsvm._native.vector cimport vector
from mlsvm._solvers.joint.row_steps cimport Rule
from mlsvm._solvers.linear.hinges cimport Hinges
from mlsvm._solvers.linear.row_loops cimport Constraint, Row

# A row in the sweeps, whose active constraints are `count` slots from the `first`.
cdef struct Visit:
    Row row
    Py_ssize_t first
    int count
    int rival
    double cost
    double curvature

cdef struct Slot:
    int place  # in the working set, from the row's first
    int output


cdef class ManyClass(Hinges):
    cdef object formulation
    cdef Rule rule
    cdef vector[Py_ssize_t] starts  # of each row's constraints in the working set, and their end

    cdef vector[Visit] visits
    cdef vector[Slot] slots
    cdef Buffer common_weights

    # For one row.
    cdef Buffer row_errors
    cdef Buffer row_shares
    cdef vector[Py_ssize_t] chosen
    cdef Buffer stepped
    cdef Buffer scratch

    cdef Constraint constraint(self, Py_ssize_t row, int output) noexcept nogil
    cdef int find_starts(self) except -1 nogil
    cdef double _least_contender(self, double reach) noexcept nogil
    cdef void _prefetch(self, const Visit* visits, Py_ssize_t n_left) noexcept nogil
    cdef void _measure(self, const Visit* visit) noexcept nogil
    cdef void _apply_step(self, const Visit* visit) noexcept nogil
    cdef double _row_slackness(self, Py_ssize_t count, double violation) noexcept nogil
    cdef void _shrink(self, Visit* visit, double limit) noexcept nogil
