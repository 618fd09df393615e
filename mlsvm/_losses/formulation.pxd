from libc.math cimport INFINITY

# One row's part of the dual. The entries are classes: any that include all with a multiplier. The
# row's own class may be among them, and so may one against which it has no cost. Those have no
# multiplier, and an error of minus infinity.
cdef struct DualRow:
    Py_ssize_t count
    const double* errors
    const double* multipliers
    double cost  # positive and finite
    const double* costs  # likewise, for each entry; or NULL if all have that cost
    Py_ssize_t n_classes
    double* scratch  # SCRATCH_PER_CLASS * count values

cdef enum:
    SCRATCH_PER_CLASS = 8  # of which `whole_row` takes one

# How far the intercepts may move: ``room[r * size + c]`` bounds the rise of c's against r's. Where
# the scores sum to zero, a place after the classes stands for that zero.
cdef struct Leeway:
    double* room
    Py_ssize_t size
    double noise  # a multiplier below this is what rounding left of a zero

# The search for the root of a decreasing function that is linear in pieces.
cdef struct Bracket:
    double point, low, high

cdef extern from *:
    const double NEARLY_ALL "(1 - 1e-12)"  # of a bound, which a sum of multipliers may miss by less
    const double LEAST_CURVATURE "1e-100"  # for `step`, which without any runs to the bounds


cdef class Formulation:
    cdef readonly double ridge, top, smooth_width
    cdef readonly bint sums_to_zero, is_separable, takes_maximum, has_proximal_step
    cdef readonly object cost_matrix
    cdef const double* factors  # its entries, or NULL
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


cdef inline DualRow whole_row(
    Formulation formulation, Py_ssize_t n_classes, Py_ssize_t label, double cost,
    const double* errors, const double* multipliers, double* scratch,
) noexcept nogil:
    """Return a row with an entry for every class."""
    cdef Py_ssize_t c
    cdef DualRow row = DualRow(
        n_classes, errors, multipliers, cost, NULL, n_classes, scratch + n_classes
    )
    if formulation.factors != NULL:
        row.costs = scratch
        for c in range(n_classes):
            scratch[c] = cost * factor_of(formulation, n_classes, label, c) or cost
    return row


cdef inline double factor_of(
    Formulation formulation, Py_ssize_t n_classes, Py_ssize_t label, Py_ssize_t c
) noexcept nogil:
    """Return the factor on the cost of a row of class `label`, against class c."""
    return 1 if formulation.factors == NULL else formulation.factors[label * n_classes + c]


cdef inline const double* unequal_costs(
    Formulation formulation, const double* costs
) noexcept nogil:
    """Return the `costs` of a `DualRow`, given those of its entries."""
    return <const double*>NULL if formulation.factors == NULL else costs


# Compilers take these tests out of the loops, so equal costs pay nothing for them.
cdef inline double cost_at(const DualRow* row, Py_ssize_t c) noexcept nogil:
    return row.cost if row.costs == NULL else row.costs[c]


cdef inline double weight_at(const DualRow* row, Py_ssize_t c) noexcept nogil:
    return 1 if row.costs == NULL else row.costs[c] / row.cost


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


cdef inline double worst_of(const DualRow* row) noexcept nogil:
    """Return the highest error times its weight, or zero if that is higher."""
    cdef Py_ssize_t c
    cdef double worst = 0
    for c in range(row.count):
        worst = max(worst, weight_at(row, c) * row.errors[c])
    return worst


cdef inline double lead_over(const DualRow* row, Py_ssize_t c, double worst) noexcept nogil:
    """Return how far error c would have to rise to be the worst."""
    return (worst - weight_at(row, c) * row.errors[c]) / weight_at(row, c)


cdef inline bint has_multiplier(const DualRow* row, Py_ssize_t c, double noise) noexcept nogil:
    return row.multipliers[c] > min(noise, cost_at(row, c) / 2)


cdef inline bint narrow(Bracket* bracket, double value, double newton_step) noexcept nogil:
    """Step on from a point with this value. If that leaves the bracket, bisect and return False."""
    if value > 0:
        bracket.low = bracket.point
    else:
        bracket.high = bracket.point
    bracket.point += newton_step
    if is_inside(bracket):
        return True
    bracket.point = (bracket.low + bracket.high) / 2
    return False


cdef inline bint is_inside(const Bracket* bracket) noexcept nogil:
    return bracket.low < bracket.point < bracket.high


cdef inline void limit(Leeway* leeway, Py_ssize_t r, Py_ssize_t c, double rise) noexcept nogil:
    leeway.room[r * leeway.size + c] = min(leeway.room[r * leeway.size + c], max(rise, 0))
