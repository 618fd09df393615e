from mlsvm._data.rows cimport Row
from mlsvm._native.memory cimport Buffer
from mlsvm._native.vector cimport vector
from mlsvm._solvers.linear.primal cimport Primal
from mlsvm._solvers.linear.working_set cimport WorkingSet

# Which constraints make the next working set.
cdef struct Admission:
    double reach  # those within so many margins of being violated
    bint keeps_all  # and all that are in it now, or else only those with a multiplier
    const Py_ssize_t* cost_factors  # for each label, by which a sample stands for all rows; or NULL


cdef class Iterate:
    cdef Primal problem
    cdef WorkingSet working
    cdef Buffer weights, scores
    cdef Buffer dual_weights  # those that the multipliers make
    cdef double gap  # as last measured

    cdef int reset(self) except -1 nogil
    cdef int score(self, vector[Row]& rows) except -1 nogil
    cdef int rescore(self, vector[Row]& rows, Admission admission, bint settles) except -1 nogil
    cdef void scale_by(self, double factor) noexcept nogil
    cdef int combine(self, Buffer& weights) except -1 nogil
    cdef int adopt(self, Buffer& weights) except -1 nogil

    cdef double penalty(self) noexcept nogil
    cdef double stretch(self) noexcept nogil
    cdef double primal(self, bint is_stretched) except? -1 nogil
    cdef double dual(self, const double* weights) except? -1 nogil
    cdef double slackness(self, double primal) except? -1 nogil
    cdef double feasible_dual(self) except? -1 nogil
    cdef double useful_dual(self) except? -1 nogil
    cdef int measure_gap(self, double dual, Admission admission) except -1 nogil
    cdef bint is_inseparable(self, double squared_norm) noexcept nogil

    cdef int select(self, vector[Row]& rows, Admission admission) except -1 nogil
    cdef int balance(self) except -1 nogil
    cdef int settle_intercept(self) except -1 nogil


cdef inline double cost_of(Primal problem, Py_ssize_t row, Admission admission) noexcept nogil:
    if admission.cost_factors == NULL:
        return problem.costs[row]
    return problem.costs[row] * admission.cost_factors[problem.labels[row]]
