from libc.math cimport INFINITY

# One row's part of the dual. The entries are classes: any that include all with a multiplier. The
# row's own class may be among them, with no multiplier and an error of minus infinity.
cdef struct DualRow:
    Py_ssize_t count
    const double* errors
    const double* multipliers
    double cost  # positive and finite
    Py_ssize_t n_classes
    double* scratch  # SCRATCH_PER_CLASS * count values

cdef enum:
    SCRATCH_PER_CLASS = 6

# How far the intercepts may move: ``room[r * size + c]`` bounds the rise of c's against r's. Where
# the scores sum to zero, a place after the classes stands for that zero.
cdef struct Leeway:
    double* room
    Py_ssize_t size
    double noise  # a multiplier below this is what rounding left of a zero

cdef extern from *:
    const double NEARLY_ALL "(1 - 1e-12)"  # of a bound, which a sum of multipliers may miss by less
    const double LEAST_CURVATURE "1e-100"  # for `step`, which without any runs to the bounds


cdef class Formulation:
    cdef readonly double ridge, top, smooth_width
    cdef readonly bint sums_to_zero, is_separable, takes_maximum, has_proximal_step
    cdef tuple arguments

    cdef void fill_errors(
        self, const double* scores, Py_ssize_t n_classes, Py_ssize_t label, double* out
    ) noexcept nogil
    cdef void fill_coefficients(
        self, const double* multipliers, Py_ssize_t n_classes, Py_ssize_t label, double* out
    ) noexcept nogil

    cdef double loss(self, const DualRow* row) noexcept nogil
    cdef double conjugate(self, const DualRow* row) noexcept nogil
    cdef double dual_norm(self, const DualRow* row) noexcept nogil
    cdef void project(self, const DualRow* row, double* multipliers) noexcept nogil
    cdef void step(self, const DualRow* row, double curvature, double* out) noexcept nogil
    cdef double violation(self, const DualRow* row) noexcept nogil
    cdef double gap(self, const DualRow* row, double violation) noexcept nogil
    cdef double slack(self, const DualRow* row) noexcept nogil
    cdef void smoothed_gradient(self, const DualRow* row, double width, double* out) noexcept nogil
    cdef void smoothed_hessian(
        self, const DualRow* row, double width, double* diagonal, double* coupling
    ) noexcept nogil
    cdef void limit_intercepts(
        self, const DualRow* row, Py_ssize_t label, Leeway* leeway
    ) noexcept nogil


cdef inline double margin_of(Formulation formulation, Py_ssize_t n_classes) noexcept nogil:
    return 1.0 / (n_classes - 1) if formulation.sums_to_zero else 1


cdef inline bint is_hard(Formulation formulation) noexcept nogil:
    return formulation.ridge == 0 and formulation.top == INFINITY


cdef inline double total_of(const double* values, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t c
    cdef double total = 0
    for c in range(count):
        total += values[c]
    return total


cdef inline double highest_of(const double* values, Py_ssize_t count) noexcept nogil:
    """Return the highest value, or zero if that is higher."""
    cdef Py_ssize_t c
    cdef double highest = 0
    for c in range(count):
        highest = max(highest, values[c])
    return highest


cdef inline bint has_multiplier(const DualRow* row, Py_ssize_t c, double noise) noexcept nogil:
    return row.multipliers[c] > min(noise, row.cost / 2)


cdef inline void limit(Leeway* leeway, Py_ssize_t r, Py_ssize_t c, double rise) noexcept nogil:
    leeway.room[r * leeway.size + c] = min(leeway.room[r * leeway.size + c], max(rise, 0))
