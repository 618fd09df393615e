"""Newton's equations, ``(I + A' J A) d = target``, by conjugate gradients or Cholesky's method.

A takes weights to margins and J is the `Curvature`, so only the constraints on a bend of the
smoothed loss take part. In the intercepts' places, a little damping stands in for I.
"""

cimport cython
from libc.math cimport INFINITY
from libc.string cimport memcpy, memset

from mlsvm._solvers.linear.factor cimport factoring_work
from mlsvm._solvers.linear.row_loops cimport (
    Constraint,
    Layout,
    add_scaled,
    add_squares,
    centre_outputs,
    inner,
    place,
    row_end,
    scale,
)
from mlsvm._solvers.stopping cimport is_past

cdef double FEWEST_STEPS = 30  # conjugate gradients seldom finish in fewer
cdef double MOST_STEPS = 2000
cdef double SECONDS_PER_WORK = 4e-10  # at most, on an ordinary core


@cython.final
cdef class Hessian:
    """Set `damping`, then call `solve`. Zero `factored_width` when the working set changes."""

    def __init__(self, Hinges problem):
        self.problem, self.design = problem, problem.design
        self.factor = Factor(problem.design, problem.sums_to_zero)

    cdef int solve(
        self, double width, const double* target, double accuracy, double* out
    ) except -1 nogil:
        """Solve with the curvature that the problem has now."""
        if self._correct_factor(width):
            self.factor.substitute(target, out)
            return 0
        self.factored_width = 0
        self.curvature.is_bent.clear()
        self._linearise(width)
        if self.solve_afresh(target, accuracy, out):
            self.factored_width, self.n_corrections = width, 0
        return 0

    cdef bint solve_afresh(
        self, const double* target, double accuracy, double* out
    ) except -1 nogil:
        """Solve with `curvature` as it stands, and return whether the whole matrix was factored.

        Each way gets as long as the next would take. One that fails is not tried again.
        """
        cdef double count = self.curvature.constraints.size()
        cdef double whole = self._work_in_time(count, False)
        cdef double by_output = self._work_in_time(count, True)
        if by_output == INFINITY:
            self.inverted = DIAGONAL
        elif whole == INFINITY and self.inverted == WHOLE:
            self.inverted = EACH_OUTPUT
        cdef double step = 2 * count * self.design.row_work + 10 * self.design.n_weights
        cdef double n_steps = by_output / step
        if self.inverted == DIAGONAL and n_steps > FEWEST_STEPS:
            self._invert_diagonal()
            if self._iterate(target, accuracy, n_steps, out) or by_output == INFINITY:
                return False
            self.inverted = EACH_OUTPUT

        step += self.design.n_weights * self.design.layout.n_features
        n_steps = (whole - by_output) / step
        if self.inverted != WHOLE and n_steps > FEWEST_STEPS:
            self.inverted = EACH_OUTPUT
            self._factor_afresh(True)
            if self._iterate(target, accuracy, n_steps, out) or whole == INFINITY:
                return False
            self.inverted = WHOLE

        self._factor_afresh(False)
        self.factor.substitute(target, out)
        return True

    cdef double _work_in_time(self, double n_terms, bint by_output) noexcept nogil:
        """Return the work of factoring, or infinity if it would not end before the deadline."""
        cdef double work = factoring_work(self.design, n_terms, by_output)
        return INFINITY if is_past(self.design.deadline - SECONDS_PER_WORK * work) else work

    cdef int _linearise(self, double width) except -1 nogil:
        self.curvature.constraints.clear()
        self.curvature.diagonal.clear()
        self.curvature.coupling.clear()
        return self.problem.linearise(width, &self.curvature)

    cdef int _factor_afresh(self, bint by_output) except -1 nogil:
        self.factor.clear(by_output)
        self.factor.add_curvature(&self.curvature)
        cdef double jitter = 0  # rounding can swamp I where the curvature is huge
        while not self.factor.decompose(self.damping, jitter) and jitter < 1:
            jitter = max(100 * jitter, 1e-15)
        return 0

    cdef bint _correct_factor(self, double width) except -1 nogil:
        """Allow for what entered and left a bend, unless starting afresh is as quick."""
        if self.factored_width == 0 or not self.problem.is_separable:
            return False
        self._linearise(width)
        self.n_corrections += self.curvature.constraints.size()
        if self.n_corrections > self.curvature.n_bent:
            return False
        scale(self.factor.sum.data(), self.factored_width / width, self.factor.sum.size())
        self.factored_width = width
        self.factor.add_curvature(&self.curvature)
        return self.factor.decompose(self.damping, 0)

    cdef bint _iterate(
        self, const double* target, double accuracy, double most_steps, double* out
    ) except -1 nogil:
        """Run conjugate gradients, and return whether they cut the residual to `accuracy`."""
        cdef Py_ssize_t step, size = self.design.n_weights
        cdef double length, goal = 0, energy = 0, last_energy
        self.residual.assign(target, target + size)
        self.search.assign(size, 0)
        self.scaled.assign(size, 0)
        self.image.resize(size)
        memset(out, 0, size * sizeof(double))
        for step in range(<Py_ssize_t>min(most_steps, MOST_STEPS)):
            self.n_steps += 1
            self._precondition()
            last_energy, energy = energy, inner(self.scaled.data(), self.residual.data(), size)
            if step == 0:
                goal, last_energy = accuracy ** 2 * energy, energy
            if not energy > goal or (step > 0 and is_past(self.design.deadline)):
                return True
            add_scaled(self.scaled.data(), energy / last_energy, self.search.data(), size)
            self.search.swap(self.scaled)
            self._multiply(self.search.data(), self.image.data())
            length = energy / inner(self.search.data(), self.image.data(), size)
            if not 0 < length < INFINITY:
                return False
            add_scaled(out, length, self.search.data(), size)
            add_scaled(self.residual.data(), -length, self.image.data(), size)
        return False

    cdef void _precondition(self) noexcept nogil:
        """Turn `residual` into `scaled`."""
        cdef Py_ssize_t j
        if self.inverted == DIAGONAL:
            for j in range(self.design.n_weights):
                self.scaled[j] = self.residual[j] * self.scaling[j]
        else:
            self.factor.substitute(self.residual.data(), self.scaled.data())
        if self.problem.sums_to_zero:
            centre_outputs(&self.design.layout, self.scaled.data())

    cdef int _invert_diagonal(self) except -1 nogil:
        """Leave out the coupling, which is near enough."""
        cdef const Layout* layout = &self.design.layout
        cdef Constraint each
        cdef Py_ssize_t e
        cdef double weight
        self.scaling.assign(self.design.n_weights, 1)
        if 2 * self.curvature.constraints.size() < <size_t>self.design.n_weights:
            return 0  # most eigenvalues are one, and scaling would scatter them
        for e in range(layout.n_outputs):
            self.scaling[self.design.intercept_at(e)] = self.damping
        for e in range(<Py_ssize_t>self.curvature.constraints.size()):
            each, weight = self.curvature.constraints[e], self.curvature.diagonal[e]
            add_squares(layout, each.row, weight, &self.scaling[place(layout, 0, each.output)])
            if each.rival >= 0:
                add_squares(layout, each.row, weight, &self.scaling[place(layout, 0, each.rival)])
        for e in range(self.design.n_weights):
            self.scaling[e] = 1 / self.scaling[e]
        return 0

    cdef int _multiply(self, const double* direction, double* out) except -1 nogil:
        cdef const Constraint* constraints = self.curvature.constraints.data()
        cdef const double* coupling = self.curvature.coupling.data()
        cdef Py_ssize_t e, stop, first = 0, count = self.curvature.constraints.size()
        cdef double total
        self.margins.resize(count)
        cdef double* margins = self.margins.data()
        self.design.measure(self.curvature.constraints, direction, margins)
        if self.curvature.coupling.empty():
            for e in range(count):
                margins[e] *= self.curvature.diagonal[e]
        else:
            while first < count:
                stop, total = row_end(constraints, first, count), 0
                for e in range(first, stop):
                    total += coupling[e] * margins[e]
                for e in range(first, stop):
                    margins[e] = self.curvature.diagonal[e] * margins[e] - coupling[e] * total
                first = stop

        memcpy(out, direction, self.design.n_weights * sizeof(double))
        for e in range(self.design.layout.n_outputs):
            out[self.design.intercept_at(e)] *= self.damping
        self.design.accumulate(self.curvature.constraints, margins, out)
        if self.problem.sums_to_zero:
            centre_outputs(&self.design.layout, out)
        return 0
