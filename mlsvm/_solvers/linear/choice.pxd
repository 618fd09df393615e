from mlsvm._solvers.linear.design cimport Design
from mlsvm._solvers.linear.hinges cimport Hinges

cdef bint suits_newton(Hinges problem, double aim) noexcept nogil
cdef bint ascent_is_behind(
    Hinges problem, double n_products, double gap, double aim, double typical_cost
) noexcept nogil
cdef double scoring_work(Design design) noexcept nogil
