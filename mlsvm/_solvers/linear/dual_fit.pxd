from mlsvm._solvers.linear.hessian cimport Hessian
from mlsvm._solvers.linear.iterate cimport Admission, Iterate


cdef int fit_dual(Iterate point, Hessian hessian, double dual, Admission admission) except -1 nogil
