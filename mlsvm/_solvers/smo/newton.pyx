"""An active-set Newton step on the free variables of a working set.

    maximise  g.d - d.(H + ridge I).d / 2   subject to  sum(d) = 0

SMO needs about as many steps as H's condition number, which is huge at large C or on unscaled data.
With H + ridge I = L L', the change of variables u = L'd makes the problem a projection. A variable
that meets its bound on the way is held there, as one more direction to project out, so one
factorisation serves the whole path. The tiny ridge sends flat directions straight to a bound.
"""

from libc.float cimport DBL_EPSILON, FLT_EPSILON
from libc.math cimport sqrt
from scipy.linalg.cython_blas cimport daxpy, ddot, dtrsv
from scipy.linalg.cython_lapack cimport dpotrf

from mlsvm._kernels.block cimport load, locate, store
from mlsvm._kernels.sum_loops cimport Outputs, Term, add_terms
from mlsvm._native.vector cimport copy_into, vector
from mlsvm._solvers.smo.step_loops cimport moved_towards, set_variable

cdef cppclass Path:
    int size
    vector[Py_ssize_t] variables
    vector[double] factor  # L, column-major
    vector[double] normals  # orthonormal directions that u must avoid, one after another
    vector[double] remaining  # the u that reaches the maximum from the current point
    vector[double] direction
    vector[double] beta
    vector[char] is_held


cdef inline bint is_free(const Subproblem* problem, Py_ssize_t i) noexcept nogil:
    return problem.rise_mask[i] and problem.fall_mask[i]


cdef double newton_cost(const Subproblem* problem) noexcept nogil:
    """Return roughly the nanoseconds that a step would take, if it met no bound."""
    cdef double n_free = 0
    cdef Py_ssize_t i
    for i in range(problem.size):
        n_free += is_free(problem, i)
    return 3000 + n_free * (problem.size + 6 * n_free + n_free * n_free / 80)


cdef double take_newton_step(Subproblem* problem, Team team, int thread) except -1 nogil:
    """Improve the free variables if possible, and return roughly the nanoseconds spent."""
    cdef Path path
    cdef double cost = newton_cost(problem)
    cdef Py_ssize_t i, blocker, _attempt
    if not factorise(&path, problem):
        return cost
    for i in path.variables:
        path.remaining.push_back(load(problem.gradient, i, problem.single))
        path.beta.push_back(problem.beta[i])
    solve_triangle(&path, "N", path.remaining.data())
    path.is_held.assign(path.size, False)
    path.direction.assign(path.size, 1)
    for _attempt in range(path.size - 1):
        team.check(thread)
        cost += 200 + 0.3 * (path.factor.size() + path.normals.size())
        constrain(&path)
        blocker = walk(&path, problem)
        if blocker < 0 or team.out_of_time():
            break
        path.is_held[blocker] = True
        path.direction.assign(path.size, 0)
        path.direction[blocker] = 1
    accept_if_better(&path, problem)
    return cost


cdef int factorise(Path* path, const Subproblem* problem) except -1 nogil:
    """Factorise the free variables' Hessian, and return whether it is positive definite."""
    cdef Py_ssize_t a, b
    cdef const char* row
    cdef int failure
    for a in range(problem.size):
        if is_free(problem, a):
            path.variables.push_back(a)
    path.size = path.variables.size()
    if path.size < 2:
        return False
    cdef double epsilon = FLT_EPSILON if problem.single else DBL_EPSILON
    path.factor.resize(path.size * path.size)
    for a in range(path.size):
        row = locate(problem.hessian, path.variables[a], 0, problem.single)
        for b in range(a, path.size):
            path.factor[a * path.size + b] = load(row, path.variables[b], problem.single)
        path.factor[a * path.size + a] += 16 * sqrt(path.size) * epsilon * problem.scale
    dpotrf("L", &path.size, path.factor.data(), &path.size, &failure)
    return failure == 0


cdef void solve_triangle(Path* path, char* transpose, double* values) noexcept nogil:
    cdef int one = 1
    dtrsv("L", transpose, "N", &path.size, path.factor.data(), &path.size, values, &one)


cdef double dot(int n, double* a, double* b) noexcept nogil:
    cdef int one = 1
    return ddot(&n, a, &one, b, &one)


cdef void project_out(int n, double* normal, double* values) noexcept nogil:
    cdef int one = 1
    cdef double weight = -dot(n, normal, values)
    daxpy(&n, &weight, normal, &one, values, &one)


cdef int constrain(Path* path) except -1 nogil:
    """Require all further movement to be orthogonal to `path.direction`."""
    cdef double* normal = path.direction.data()
    cdef Py_ssize_t earlier, a
    solve_triangle(path, "N", normal)
    for earlier in range(<Py_ssize_t>path.normals.size() // path.size):
        project_out(path.size, &path.normals[earlier * path.size], normal)
    cdef double length = sqrt(dot(path.size, normal, normal))
    for a in range(path.size):
        normal[a] /= length
        path.normals.push_back(normal[a])
    project_out(path.size, normal, path.remaining.data())
    return 0


cdef Py_ssize_t walk(Path* path, const Subproblem* problem) except -2 nogil:
    """Go towards the maximum. Return the variable whose bound ended the move, or -1."""
    copy_into(path.direction, path.remaining)
    cdef double* d = path.direction.data()
    cdef double drift = 0, n_moving = 0, fraction = 1, room
    cdef Py_ssize_t a, blocker = -1
    solve_triangle(path, "T", d)
    # The constraints must hold exactly, however ill-conditioned the solves were.
    for a in range(path.size):
        if not path.is_held[a]:
            drift += d[a]
            n_moving += 1
    for a in range(path.size):
        d[a] = 0 if path.is_held[a] else d[a] - drift / n_moving
        room = abs(bound_ahead(problem, path.variables[a], d[a]) - path.beta[a])
        if room < fraction * abs(d[a]):
            fraction, blocker = room / abs(d[a]), a
    for a in range(path.size):
        if d[a] != 0:
            path.beta[a] = moved_towards(
                path.beta[a], bound_ahead(problem, path.variables[a], d[a]), fraction * abs(d[a])
            )
        path.remaining[a] *= 1 - fraction
    return blocker


cdef inline double bound_ahead(
    const Subproblem* problem, Py_ssize_t i, double direction
) noexcept nogil:
    return problem.upper[i] if direction > 0 else problem.lower[i]


cdef int accept_if_better(Path* path, Subproblem* problem) except -1 nogil:
    cdef vector[Term] terms
    cdef vector[const char*] rows
    cdef vector[double] gradient
    cdef Py_ssize_t a, i
    cdef double gain = 0
    for i in range(problem.size):
        gradient.push_back(load(problem.gradient, i, problem.single))
    for a in range(path.size):
        terms.push_back(Term(a, 0, problem.beta[path.variables[a]] - path.beta[a]))
        rows.push_back(locate(problem.hessian, path.variables[a], 0, problem.single))
    add_terms(terms.data(), path.size, rows.data(), Outputs(gradient.data(), 0), problem.size,
              problem.single)
    for a in range(path.size):
        i = path.variables[a]
        gain -= terms[a].weight * (load(problem.gradient, i, problem.single) + gradient[i])
    if gain > 0:
        for a in range(path.size):
            set_variable(problem, path.variables[a], path.beta[a])
        for i in range(problem.size):
            store(problem.gradient, i, gradient[i], problem.single)
    return 0
