"""Newton's equations, ``(I + A' J A) d = target``, by Cholesky's method or conjugate gradients.

A takes weights to margins and J is the `Curvature`, so only the constraints on a bend of the
smoothed loss take part. In the intercepts' places, a little damping stands in for I.
"""

cimport cython
from libc.math cimport INFINITY, copysign, fabs, sqrt
from libc.string cimport memcpy, memset
from libcpp.algorithm cimport swap
from scipy.linalg.cython_blas cimport dsyrk
from scipy.linalg.cython_lapack cimport dpotrf, dpotrs

from mlsvm._solvers.linear.row_loops cimport (
    Constraint,
    Layout,
    add,
    add_scaled,
    add_squares,
    centre_outputs,
    inner,
    place,
    row_end,
    scale,
)

cdef Py_ssize_t LARGEST_FACTORED = 3000  # weights; the matrix then takes 72 MB
cdef Py_ssize_t FEWEST_GRADIENT_STEPS = 30  # conjugate gradients seldom finish in fewer
cdef Py_ssize_t MOST_GRADIENT_STEPS = 2000
cdef Py_ssize_t TILE_ROWS = 128
cdef double BLOCK_WORK = 1e6  # a longer sum is split, for threads to share


cdef double factoring_work(Design design, double n_terms) noexcept nogil:
    """Estimate the work of forming and factoring the matrix, in the units of `row_work`."""
    if count_unknowns(design) > LARGEST_FACTORED:
        return INFINITY
    return n_terms * term_work(design) + <double>count_unknowns(design) ** 3 / 20


cdef inline Py_ssize_t count_unknowns(Design design) noexcept nogil:
    return (design.layout.n_features + 1) * design.layout.n_outputs


cdef inline double term_work(Design design) noexcept nogil:
    return design.row_work + <double>(design.layout.n_features + 1) ** 2 / 8


cdef int sum_block(void* hessian, Py_ssize_t index, int thread) except -1 nogil:
    return (<Hessian>hessian)._sum_block(index, thread)


@cython.final
cdef class Hessian:
    """Set `damping`, then call `solve`. Set `sum_width` to zero when the working set changes."""

    def __init__(self, Hinges problem):
        self.problem = problem
        self.design = problem.design
        self.tiles.resize(self.design.team.n_threads)

    cdef int solve(
        self, double width, const double* target, double accuracy, double* out
    ) except -1 nogil:
        """Try conjugate gradients for as long as factoring would take, until they first fail."""
        if self._update_sum(width) and self._factor(0):
            self._substitute(target, out)
            return 0

        self.curvature.is_bent.clear()
        self._linearise(width)
        self.sum_width = 0
        cdef double count = self.curvature.constraints.size()
        cdef double step_work = 2 * count * self.design.row_work + 10 * self.design.n_weights
        cdef double affordable = factoring_work(self.design, count) / step_work
        if affordable == INFINITY:
            self._solve_by_gradients(target, accuracy, MOST_GRADIENT_STEPS, out)
            return 0
        if affordable > FEWEST_GRADIENT_STEPS and not self.is_hard_for_gradients:
            if self._solve_by_gradients(target, accuracy, <Py_ssize_t>affordable, out):
                return 0
            self.is_hard_for_gradients = True

        self.sum.assign(count_unknowns(self.design) * count_unknowns(self.design), 0)
        self.sum_width, self.n_updated = width, 0
        self._add_to_sum()
        cdef double jitter = 0  # rounding can swamp I where the curvature is huge
        while not self._factor(jitter) and jitter < 1:
            jitter = max(100 * jitter, 1e-15)
        self._substitute(target, out)
        return 0

    cdef int _linearise(self, double width) except -1 nogil:
        self.curvature.constraints.clear()
        self.curvature.diagonal.clear()
        self.curvature.coupling.clear()
        return self.problem.linearise(width, &self.curvature)

    cdef bint _update_sum(self, double width) except -1 nogil:
        """Correct A' J A for what entered and left a bend, unless a new sum is quicker."""
        if self.sum_width == 0 or not self.problem.is_separable:
            return False
        self._linearise(width)
        self.n_updated += self.curvature.constraints.size()
        if self.n_updated > self.curvature.n_bent:
            return False
        scale(self.sum.data(), self.sum_width / width, self.sum.size())
        self.sum_width = width
        self._add_to_sum()
        return True

    cdef int _add_to_sum(self) except -1 nogil:
        self._collect_terms()
        self.design.team.for_each(sum_block, <void*>self, self.n_blocks, self.design.thread)
        cdef const Block* block
        cdef Py_ssize_t index
        for index in range(self.n_blocks):
            block = &self.blocks[index]
            self._add_gram(block, block.output, block.output, 1)
            if block.rival >= 0:
                self._add_gram(block, block.rival, block.rival, 1)
                self._add_gram(block, block.rival, block.output, -1)
        return 0

    cdef bint _factor(self, double jitter) except -1 nogil:
        """Return whether the matrix proved positive definite."""
        cdef int failed, size = count_unknowns(self.design)
        cdef Py_ssize_t j, width = self.design.layout.n_features + 1
        self.matrix = self.sum
        if self.problem.sums_to_zero:
            self._centre_matrix()
        for j in range(size):
            self.matrix[j * size + j] *= 1 + jitter
            self.matrix[j * size + j] += self.damping if j % width == width - 1 else 1
        dpotrf("L", &size, self.matrix.data(), &size, &failed)
        return not failed

    cdef int _substitute(self, const double* target, double* out) except -1 nogil:
        cdef int failed, size = count_unknowns(self.design), one = 1
        # The matrix has its weights output by output, whatever the layout.
        cdef const Layout* layout = &self.design.layout
        cdef Py_ssize_t output, j, width = layout.n_features + 1
        self.residual.resize(size)
        for output in range(layout.n_outputs):
            for j in range(width):
                self.residual[output * width + j] = target[place(layout, j, output)]
        dpotrs("L", &size, &one, self.matrix.data(), &size, self.residual.data(), &size, &failed)
        for output in range(layout.n_outputs):
            for j in range(width):
                out[place(layout, j, output)] = self.residual[output * width + j]
        return 0

    cdef int _collect_terms(self) except -1 nogil:
        """Write J as a sum of squared differences of two outputs, sorted into blocks by pair."""
        cdef const Constraint* constraints = self.curvature.constraints.data()
        cdef const double* coupling = self.curvature.coupling.data()
        cdef Py_ssize_t e, other, stop, first = 0, count = self.curvature.constraints.size()
        cdef double total, weight
        cdef Constraint each
        self.n_blocks = 0
        self.most_terms = <size_t>(BLOCK_WORK / term_work(self.design))
        self.most_terms += 16 * self.design.layout.n_features
        self.block_of_pair.assign(2 * (self.design.layout.n_outputs + 1) ** 2, -1)
        while first < count:
            stop, total = first + 1, 0
            if not self.curvature.coupling.empty():
                stop = row_end(constraints, first, count)
                for e in range(first, stop):
                    total += coupling[e]
            for e in range(first, stop):
                each, weight = constraints[e], self.curvature.diagonal[e]
                if total != 0:
                    weight -= coupling[e] * total
                    for other in range(first, e):
                        self._add_term(
                            each.row, each.output, constraints[other].output,
                            coupling[e] * coupling[other],
                        )
                if fabs(weight) > 1e-14 * fabs(self.curvature.diagonal[e]):
                    self._add_term(each.row, each.output, each.rival, weight)
            first = stop
        return 0

    cdef inline int _add_term(self, Row row, int output, int rival, double weight) except -1 nogil:
        output, rival = max(output, rival), min(output, rival)
        cdef Py_ssize_t pair = output * (self.design.layout.n_outputs + 1) + rival + 1
        cdef Py_ssize_t* index = &self.block_of_pair[2 * pair + (weight < 0)]
        cdef Block* block
        if index[0] < 0 or self.blocks[index[0]].terms.size() > self.most_terms:
            index[0] = self.n_blocks
            self.n_blocks += 1
            self.blocks.resize(max(self.blocks.size(), <size_t>self.n_blocks))
            block = &self.blocks[index[0]]
            block.output, block.rival, block.sign = output, rival, copysign(1, weight)
            block.terms.clear()
        self.blocks[index[0]].terms.push_back(Term(row, fabs(weight)))
        return 0

    cdef int _sum_block(self, Py_ssize_t index, int thread) except -1 nogil:
        cdef Block* block = &self.blocks[index]
        cdef Layout layout = self.design.layout
        layout.feature_stride = 1
        cdef int count, width = layout.n_features + 1
        cdef Py_ssize_t i, first = 0
        cdef double one = 1
        cdef Term term
        self.tiles[thread].resize(TILE_ROWS * width)
        cdef double* tile = self.tiles[thread].data()
        block.gram.assign(width * width, 0)
        while first < <Py_ssize_t>block.terms.size():
            self.design.team.check(thread)
            count = min(TILE_ROWS, <Py_ssize_t>block.terms.size() - first)
            memset(tile, 0, count * width * sizeof(double))
            for i in range(count):
                term = block.terms[first + i]
                add(&layout, term.row, sqrt(term.weight), tile + i * width)
            dsyrk("L", "N", &width, &count, &block.sign, tile, &width, &one, &block.gram[0], &width)
            first += count
        for first in range(width):
            for i in range(first):
                block.gram[first * width + i] = block.gram[i * width + first]
        return 0

    cdef void _add_gram(self, const Block* block, int row, int column, double sign) noexcept nogil:
        cdef Py_ssize_t i, j, size = count_unknowns(self.design)
        cdef Py_ssize_t width = self.design.layout.n_features + 1
        cdef double* corner = &self.sum[(row * size + column) * width]
        for i in range(width):
            for j in range(width):
                corner[i * size + j] += sign * block.gram[i * width + j]

    cdef void _centre_matrix(self) noexcept nogil:
        """Restrict a block-diagonal matrix to weights that sum to zero over the outputs."""
        cdef Layout layout = self.design.layout
        cdef Py_ssize_t i, j, size = count_unknowns(self.design)
        layout.feature_stride, layout.output_stride = 1, layout.n_features + 1
        for i in range(size):
            centre_outputs(&layout, &self.matrix[i * size])
        for i in range(size):
            for j in range(i):
                swap[double](self.matrix[i * size + j], self.matrix[j * size + i])
        for i in range(size):
            centre_outputs(&layout, &self.matrix[i * size])

    cdef int _solve_by_gradients(
        self, const double* target, double accuracy, Py_ssize_t most_steps, double* out
    ) except -1 nogil:
        """Return whether the residual fell to `accuracy` times the target."""
        cdef Py_ssize_t j, step, size = self.design.n_weights
        cdef double length, goal = 0, energy = 0, last_energy
        self._find_scaling()
        self.residual.assign(target, target + size)
        self.search.assign(size, 0)
        self.scaled.resize(size)
        self.image.resize(size)
        memset(out, 0, size * sizeof(double))
        for step in range(most_steps):
            for j in range(size):
                self.scaled[j] = self.residual[j] * self.scaling[j]
            if self.problem.sums_to_zero:
                centre_outputs(&self.design.layout, self.scaled.data())
            last_energy, energy = energy, inner(self.scaled.data(), self.residual.data(), size)
            if step == 0:
                goal, last_energy = accuracy ** 2 * energy, energy
            if not energy > goal or (step > 0 and self.design.team.out_of_time()):
                return True
            length = energy / last_energy
            for j in range(size):
                self.search[j] = self.scaled[j] + length * self.search[j]
            self._multiply(self.search.data(), self.image.data())
            length = energy / inner(self.search.data(), self.image.data(), size)
            if not 0 < length < INFINITY:
                return False
            add_scaled(out, length, self.search.data(), size)
            add_scaled(self.residual.data(), -length, self.image.data(), size)
        return False

    cdef int _find_scaling(self) except -1 nogil:
        """Precondition by the inverse of the diagonal, or near enough."""
        cdef const Layout* layout = &self.design.layout
        cdef Constraint each
        cdef Py_ssize_t e
        cdef double weight
        self.scaling.assign(self.design.n_weights, 1)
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
