"""Newton's equations, ``(I + A' J A) d = target``, by conjugate gradients or Cholesky's method.

A takes weights to margins and J is the `Curvature`, so only the constraints on a bend of the
smoothed loss take part. In the intercepts' places, a little damping stands in for I.
"""

cimport cython
from libc.math cimport INFINITY
from libc.string cimport memcpy, memset

from mlsvm._data.row_loops cimport add_squares
from mlsvm._data.scores cimport Layout
from mlsvm._data.vector_loops cimport add_scaled, inner, scale
from mlsvm._losses.formulation cimport DualRow
from mlsvm._native.costs cimport DENSE_ENTRY, ESTIMATE_SECONDS
from mlsvm._solvers.linear.design cimport Constraint, intercept_at, place, row_end
from mlsvm._solvers.stopping cimport is_past
from mlsvm._solvers.work cimport factoring_cost

cdef double FEWEST_STEPS = 30  # conjugate gradients seldom finish in fewer
cdef double MOST_STEPS = 2000  # by then the direction is good enough for a line search
cdef double VECTOR_PASSES = 10  # over the weights, in each step
cdef double LEAST_DAMPING = 1e-9  # of a row's curvature, so that the matrix is never singular
cdef double FIRST_JITTER = 1e-15, JITTER_GROWTH = 100  # from rounding error, in few factorings


@cython.final
cdef class Hessian:
    def __init__(self, Primal problem, WorkingSet working):
        self.problem, self.working, self.factor = problem, working, Factor(problem)

    cdef void reset(self) noexcept nogil:
        """Turn to a new problem."""
        self.inverted, self.n_steps = DIAGONAL, 0

    cdef void forget_factor(self) noexcept nogil:
        """Turn to a new working set."""
        self.factored_width = 0

    cdef void set_damping(self, double curvature, double imbalance) noexcept nogil:
        """Given a typical row's curvature, let this imbalance move an intercept by about 1."""
        cdef double constant = self.problem.view.constant
        self.damping = constant * (imbalance + LEAST_DAMPING * constant * curvature) or 1

    cdef int solve(
        self, const double* errors, double width, const double* target, double accuracy, double* out
    ) except -1 nogil:
        """Solve at the errors for which the working set's multipliers are the smoothed gradient."""
        if self.factored_width > 0 and self._correct_factor(width):
            self.factor.substitute(target, out)
            return 0
        self.factored_width = 0
        if self.problem.formulation.is_separable:
            self.is_bent.assign(self.working.constraints.size(), False)
            self._list_changed_bends(width)
        else:
            self._list_coupled_bends(errors, width)
        if self.solve_afresh(target, accuracy, out) and self.problem.formulation.is_separable:
            self.factored_width, self.n_corrections = width, 0
        return 0

    cdef bint solve_afresh(
        self, const double* target, double accuracy, double* out
    ) except -1 nogil:
        """Solve with `curvature` as it stands, and return whether the whole matrix was factored.

        Each way gets as long as the next would take. One that fails is not tried again.
        """
        cdef double count = self.curvature.constraints.size()
        cdef double whole = self._cost_in_time(count, False)
        cdef double by_output = self._cost_in_time(count, True)
        if by_output == INFINITY:
            self.inverted = DIAGONAL
        elif whole == INFINITY and self.inverted == WHOLE:
            self.inverted = EACH_OUTPUT
        cdef double step = 2 * count * self.problem.size.row_cost
        step += VECTOR_PASSES * DENSE_ENTRY * self.problem.layout.size
        cdef double n_steps = by_output / step
        if self.inverted == DIAGONAL and n_steps > FEWEST_STEPS:
            self._invert_diagonal()
            if self._iterate(target, accuracy, n_steps, out) or by_output == INFINITY:
                return False
            self.inverted = EACH_OUTPUT

        step += DENSE_ENTRY * self.problem.layout.size * self.problem.view.n_features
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

    cdef double _cost_in_time(self, double n_terms, bint by_output) noexcept nogil:
        """Return the cost of factoring, or infinity if it would not end before the deadline."""
        cdef double cost = factoring_cost(&self.problem.size, n_terms, by_output)
        return INFINITY if is_past(self.deadline - ESTIMATE_SECONDS * cost) else cost

    cdef int _list_changed_bends(self, double width) except -1 nogil:
        """Make `curvature` that of the constraints that entered a bend, less those that left."""
        cdef const double* multipliers = self.working.multipliers.data()
        cdef const double* costs = self.working.costs.data()
        cdef char* was_bent = self.is_bent.data()
        cdef double top = self.problem.formulation.top
        cdef size_t e, n_bent = 0
        cdef char is_bent
        self.curvature.constraints.clear()
        self.curvature.diagonal.clear()
        for e in range(self.is_bent.size()):
            is_bent = (multipliers[e] > 0) & (multipliers[e] < top * costs[e])
            n_bent += is_bent
            if is_bent != was_bent[e]:
                self.curvature.constraints.push_back(self.working.constraints[e])
                self.curvature.diagonal.push_back((is_bent - was_bent[e]) * costs[e] / width)
                was_bent[e] = is_bent
        self.n_bent = n_bent
        return 0

    cdef int _list_coupled_bends(self, const double* errors, double width) except -1 nogil:
        cdef Py_ssize_t i, c
        cdef DualRow row
        self.margins.resize(2 * self.problem.n_labels)
        cdef double* diagonal = self.margins.data()
        cdef double* coupling = diagonal + self.problem.n_labels
        self.curvature.constraints.clear()
        self.curvature.diagonal.clear()
        self.curvature.coupling.clear()
        for i in range(<Py_ssize_t>self.working.starts.size() - 1):
            row = self.working.row_at(i, errors)
            self.problem.formulation.smoothed_hessian(&row, width, diagonal, coupling)
            for c in range(row.count):
                if diagonal[c] > 0:
                    self.curvature.constraints.push_back(
                        self.working.constraints[self.working.starts[i] + c]
                    )
                    self.curvature.diagonal.push_back(diagonal[c])
                    self.curvature.coupling.push_back(coupling[c])
        return 0

    cdef int _factor_afresh(self, bint by_output) except -1 nogil:
        self.factor.clear(by_output)
        self.factor.add_curvature(&self.curvature)
        cdef double jitter = 0  # rounding can swamp I where the curvature is huge
        while not self.factor.decompose(self.damping, jitter) and jitter < 1:
            jitter = max(JITTER_GROWTH * jitter, FIRST_JITTER)
        return 0

    cdef bint _correct_factor(self, double width) except -1 nogil:
        """Allow for what entered and left a bend, unless starting afresh is as quick."""
        self._list_changed_bends(width)
        self.n_corrections += self.curvature.constraints.size()
        if self.n_corrections > self.n_bent:
            return False
        scale(self.factor.sum.data(), self.factored_width / width, self.factor.sum.size())
        self.factored_width = width
        self.factor.add_curvature(&self.curvature)
        return self.factor.decompose(self.damping, 0)

    cdef bint _iterate(
        self, const double* target, double accuracy, double most_steps, double* out
    ) except -1 nogil:
        """Run conjugate gradients, and return whether they cut the residual to `accuracy`."""
        cdef Py_ssize_t step, size = self.problem.layout.size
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
            if not energy > goal or (step > 0 and is_past(self.deadline)):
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
            for j in range(self.problem.layout.size):
                self.scaled[j] = self.residual[j] * self.scaling[j]
        else:
            self.factor.substitute(self.residual.data(), self.scaled.data())
        self.problem.restrict(self.scaled.data())

    cdef int _invert_diagonal(self) except -1 nogil:
        """Leave out the coupling, which is near enough."""
        cdef Layout layout = self.problem.layout
        cdef Constraint each
        cdef Py_ssize_t e
        cdef double weight
        self.scaling.assign(self.problem.layout.size, 1)
        if 2 * self.curvature.constraints.size() < <size_t>self.problem.layout.size:
            return 0  # most eigenvalues are one, and scaling would scatter them
        for e in range(layout.n_outputs):
            self.scaling[intercept_at(self.problem, e)] = self.damping
        for e in range(<Py_ssize_t>self.curvature.constraints.size()):
            each, weight = self.curvature.constraints[e], self.curvature.diagonal[e]
            add_squares(&self.problem.view, each.row, weight,
                        &self.scaling[place(layout, 0, each.output)], layout.feature_stride)
            if each.rival >= 0:
                add_squares(&self.problem.view, each.row, weight,
                            &self.scaling[place(layout, 0, each.rival)], layout.feature_stride)
        for e in range(self.problem.layout.size):
            self.scaling[e] = 1 / self.scaling[e]
        return 0

    cdef int _multiply(self, const double* direction, double* out) except -1 nogil:
        cdef const Constraint* constraints = self.curvature.constraints.data()
        cdef const double* coupling = self.curvature.coupling.data()
        cdef Py_ssize_t e, stop, first = 0, count = self.curvature.constraints.size()
        cdef double total
        self.margins.resize(count)
        cdef double* margins = self.margins.data()
        self.problem.measure(self.curvature.constraints, direction, margins)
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

        memcpy(out, direction, self.problem.layout.size * sizeof(double))
        for e in range(self.problem.layout.n_outputs):
            out[intercept_at(self.problem, e)] *= self.damping
        self.problem.accumulate(self.curvature.constraints, margins, out)
        self.problem.restrict(out)
        return 0
