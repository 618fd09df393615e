from mlsvm._native.team cimport Team
from mlsvm._solvers.smo.step_loops cimport Subproblem


cdef double newton_cost(const Subproblem* problem) noexcept nogil
cdef double take_newton_step(Subproblem* problem, Team team, int thread) except -1 nogil
