# One margin error z, and its multiplier a. Every hinge is the most that a multiplier can gain:
#
#     hinge(z) = max  a z - ridge a^2 / 2     over  0 <= a <= top
#
#                     ridge   top
#     hinge           0       1
#     squared hinge   1/2     inf
#     Huber hinge     width   1
#     hard margin     0       inf
#
# A cost C divides the ridge by C, and multiplies the top by C.

from libc.math cimport INFINITY


cdef inline double clip(double multiplier, double top) noexcept nogil:
    multiplier = multiplier if multiplier > 0 else 0
    return multiplier if multiplier < top else top


cdef inline double gain(double multiplier, double error, double ridge) noexcept nogil:
    return multiplier * (error - ridge * multiplier / 2)


cdef inline double hinge(double error, double ridge, double top) noexcept nogil:
    cdef double positive = error if error > 0 else 0
    cdef double best = clip(positive * (1 / ridge), top) if ridge > 0 else top
    return gain(best, positive, ridge) if error > 0 else 0


cdef inline double step_multiplier(
    double multiplier, double error, double step_size, double ridge, double top
) noexcept nogil:
    """Return the best multiplier, for a step size of 1 / (the row's squared norm + ridge)."""
    return clip(multiplier + step_size * (error - ridge * multiplier), top)


cdef inline double stretch_for(double worst_error, double margin) noexcept nogil:
    """Return the factor on a model that leaves no error. A hard margin is judged after it."""
    return margin / (margin - max(worst_error, 0)) if worst_error < margin else INFINITY
