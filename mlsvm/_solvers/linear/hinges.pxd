from libc.stdint cimport uint64_t

from mlsvm._native.memory cimport Buffer
from mlsvm._native.vector cimport vector
from mlsvm._solvers.linear.design cimport Design
from mlsvm._solvers.linear.row_loops cimport Constraint, Row

# The derivative of the multipliers in the errors: ``diag(diagonal) - outer(coupling, coupling)``
# within each row, over the constraints where it is not zero.
cdef cppclass Curvature:
    vector[Constraint] constraints
    Buffer diagonal
    Buffer coupling  # empty if the loss is a plain sum
    # For a plain sum, only the change is listed from the constraints marked as bent already.
    vector[char] is_bent
    Py_ssize_t n_bent

# What one pass of coordinate ascent saw and did.
cdef struct Sweep:
    double slackness
    double squared_violation
    Py_ssize_t n_steps
    Py_ssize_t n_products

# What a solver says after each iteration on the working set.
cdef enum Progress:
    GOING
    PAUSED
    ARRIVED
    STUCK
    UNBOUNDED

cdef enum:
    ROWS_PER_CHECK = 1024  # for Ctrl-C

cdef struct Held:
    int row
    int output
    double share


cdef class Hinges:
    cdef Design design
    cdef bint fit_intercept
    cdef bint hard
    cdef bint is_stretched  # the model is judged as if scaled up to meet every margin
    cdef bint is_separable  # the loss is a plain sum over the constraints
    cdef bint takes_maximum  # a row's loss is that of its worst constraint
    cdef bint keeps_all  # the working set only grows
    cdef bint sums_to_zero  # the outputs are constrained to, rather than just inclined to
    cdef bint can_anchor  # whether `respond` is a proximal step
    cdef double margin
    cdef double ridge
    cdef double top

    # For each row.
    cdef Py_ssize_t n_labels
    cdef Buffer label_factors  # on the costs, by which a sample stands for all rows
    cdef vector[int] labels
    cdef Buffer row_costs
    cdef Buffer scores

    cdef Buffer weights

    # For each constraint of the working set, in the order of the rows.
    cdef vector[Constraint] constraints
    cdef Buffer costs
    cdef Buffer shares
    cdef Buffer errors

    cdef vector[Held] held
    cdef Buffer products
    cdef uint64_t random_state

    cdef int set_row_costs(self) except -1 nogil
    cdef int clear(self) except -1 nogil
    cdef int hold_support(self) except -1 nogil
    cdef int resize(self, size_t count) except -1 nogil
    cdef int admit(self, Constraint constraint, double cost, double share) except -1 nogil
    cdef int combine(self, Buffer& weights) except -1 nogil
    cdef Py_ssize_t count_support(self) noexcept nogil
    cdef double total_multiplier(self) noexcept nogil
    cdef double largest_row_share(self) noexcept nogil
    cdef bint is_inseparable(self, double squared_norm) noexcept nogil
    cdef double stretch(self) noexcept nogil
    cdef bint choose_stretching(self) except -1 nogil
    cdef double primal(self) except? -1 nogil
    cdef double dual(self, const double* weights) except? -1 nogil
    cdef double slackness(self, double primal) except? -1 nogil

    cdef double loss(self) except? -1 nogil
    cdef double penalty(self) except? -1 nogil
    cdef void respond(self, const double* pushes, double width, double* shares) noexcept nogil
    cdef int linearise(self, double width, Curvature* curvature) except -1 nogil

    cdef int select(self, const vector[Row]& rows, double reach) except -1 nogil
    cdef int balance(self) except -1 nogil
    cdef int settle_intercept(self) except -1 nogil
    cdef int begin_sweeps(self) except -1 nogil
    cdef int sweep(self, double limit, Sweep* result) except -1 nogil


cdef inline Py_ssize_t random_below(uint64_t* state, Py_ssize_t bound) noexcept nogil:
    """Draw from the high bits of Knuth's linear congruential generator."""
    state[0] = state[0] * 6364136223846793005ULL + 1442695040888963407ULL
    return ((state[0] >> 32) * <uint64_t>bound) >> 32


cdef inline double hinge(double error, double ridge, double top) noexcept nogil:
    """Return the largest ``share * error - ridge * share^2 / 2`` for a share from 0 to `top`."""
    error = max(error, 0)
    cdef double share = top if ridge == 0 else min(error * (1 / ridge), top)
    return share * (error - ridge * share / 2)
