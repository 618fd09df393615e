from mlsvm._losses.formulation cimport Formulation
from mlsvm._solvers.work cimport Size

# How coordinate ascent is doing.
cdef struct Standing:
    double n_products  # with rows, so far
    double n_constraints  # in the working set
    double n_support
    double gap
    double stiffness  # a typical row's cost times its squared norm


cdef bint suits_newton(const Size* size, Formulation formulation, double aim) noexcept nogil
cdef bint ascent_is_behind(
    const Size* size, Formulation formulation, double aim, Standing standing
) noexcept nogil
