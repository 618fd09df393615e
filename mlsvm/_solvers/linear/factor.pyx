"""The Cholesky factor of Newton's matrix ``I + A' J A``, or of its blocks for each output alone.

The matrix has its weights output by output, whatever their layout.
"""

cimport cython
from libc.math cimport copysign, fabs, sqrt
from libcpp.algorithm cimport swap
from scipy.linalg.cython_blas cimport dsyrk, dtrsv
from scipy.linalg.cython_lapack cimport dpotrf

from mlsvm._data.row_loops cimport add_outer, write_dense
from mlsvm._data.scores cimport Layout
from mlsvm._data.vector_loops cimport add_scaled
from mlsvm._native.team cimport items_per_task
from mlsvm._native.vector cimport copy_into
from mlsvm._solvers.linear.design cimport centre_outputs, place, row_end
from mlsvm._solvers.work cimport outer_product_cost, suits_blas

cdef Py_ssize_t TILE_ROWS = 128  # enough for BLAS to reach its speed
cdef double WORK_PER_SCATTER = 16  # nanoseconds for each entry, to repay clearing and adding it
cdef size_t ROWS_PER_COLUMN = 16  # so that the scatter matrices take far less room than the rows
cdef double CANCELLED = 1e-14  # a difference that is a smaller part of its terms is rounding


cdef int sum_scatter(void* factor, Py_ssize_t index, int thread) except -1 nogil:
    return (<Factor>factor)._sum_scatter(&(<Factor>factor).scatters[index], thread)


cdef int decompose_block(void* factor, Py_ssize_t block, int _thread) except -1 nogil:
    cdef int order = (<Factor>factor).order
    cdef double* matrix = &(<Factor>factor).lower[block * order * order]
    dpotrf("L", &order, matrix, &order, &(<Factor>factor).failures[block])
    return 0


@cython.final
cdef class Factor:
    def __init__(self, Primal problem):
        self.problem = problem
        self.tiles.resize(problem.team.n_threads)

    cdef int clear(self, bint by_output) except -1 nogil:
        self.by_output = by_output
        self.width = self.problem.view.n_features + 1
        self.n_blocks = self.problem.layout.n_outputs if by_output else 1
        self.order = self.width * self.problem.layout.n_outputs // self.n_blocks
        self.sum.assign(self.n_blocks * self.order * self.order, 0)
        self.unknowns.resize(self.n_blocks * self.order)
        self.failures.resize(self.n_blocks)
        # A longer sum is split, for threads to share.
        cdef double cost = outer_product_cost(&self.problem.size)
        self.most_terms = <size_t>(WORK_PER_SCATTER * self.width * self.width / cost)
        self.most_terms += items_per_task(cost) + ROWS_PER_COLUMN * self.width
        return 0

    cdef int add_curvature(self, const Curvature* curvature) except -1 nogil:
        """Add to `sum`, by way of a scatter matrix for each pair of outputs."""
        cdef const Constraint* constraints = curvature.constraints.const_data()
        cdef Py_ssize_t stop, first = 0, count = curvature.constraints.size()
        cdef Py_ssize_t n_outputs = self.problem.layout.n_outputs
        self.n_scatters = 0
        self.scatter_of_pair.assign(2 * n_outputs * (1 if self.by_output else n_outputs), -1)
        while first < count:
            stop = row_end(constraints, first, count)
            self._add_row(curvature, first, stop)
            first = stop
        self.problem.team.for_each(sum_scatter, <void*>self, self.n_scatters, self.problem.thread)

        cdef const Scatter* scatter
        for first in range(self.n_scatters):
            scatter = &self.scatters[first]
            self._place_scatter(scatter, scatter.output, scatter.output, 1)
            if scatter.rival >= 0:
                self._place_scatter(scatter, scatter.rival, scatter.rival, 1)
                self._place_scatter(scatter, scatter.rival, scatter.output, -1)
        return 0

    cdef inline int _add_row(
        self, const Curvature* curvature, Py_ssize_t first, Py_ssize_t stop
    ) except -1 nogil:
        """Write one row's part of J as a sum of squares of outputs, or of their differences."""
        cdef const Constraint* constraints = curvature.constraints.const_data()
        cdef const double* couplings = curvature.coupling.const_data()
        cdef Row row = constraints[first].row
        cdef int output, rival = constraints[first].rival
        cdef Py_ssize_t e, other
        cdef double diagonal, coupling, diagonal_sum = 0, coupling_sum = 0
        if not curvature.coupling.empty():
            for e in range(first, stop):
                coupling_sum += couplings[e]
        for e in range(first, stop):
            output, diagonal = constraints[e].output, curvature.diagonal[e]
            coupling = couplings[e] if coupling_sum else 0
            diagonal_sum += diagonal
            if self.by_output:
                self._add_term(row, output, -1, diagonal - coupling ** 2)
                continue
            if fabs(diagonal - coupling * coupling_sum) > CANCELLED * fabs(diagonal):
                self._add_term(row, output, rival, diagonal - coupling * coupling_sum)
            for other in range(first, e if coupling else first):
                self._add_term(row, output, constraints[other].output, coupling * couplings[other])
        if self.by_output and rival >= 0:
            if fabs(diagonal_sum - coupling_sum ** 2) > CANCELLED * fabs(diagonal_sum):
                self._add_term(row, rival, -1, diagonal_sum - coupling_sum ** 2)
        return 0

    cdef inline int _add_term(self, Row row, int output, int rival, double weight) except -1 nogil:
        output, rival = max(output, rival), min(output, rival)
        cdef Py_ssize_t pair = output + (rival + 1) * self.problem.layout.n_outputs
        cdef Py_ssize_t* index = &self.scatter_of_pair[2 * pair + (weight < 0)]
        cdef Scatter* scatter
        if index[0] < 0 or self.scatters[index[0]].terms.size() > self.most_terms:
            index[0] = self.n_scatters
            self.n_scatters += 1
            self.scatters.resize(max(self.scatters.size(), <size_t>self.n_scatters))
            scatter = &self.scatters[index[0]]
            scatter.output, scatter.rival, scatter.sign = output, rival, copysign(1, weight)
            scatter.terms.clear()
        cdef WeightedRow* term = &self.scatters[index[0]].terms.emplace_back()
        term.row, term.weight = row, fabs(weight)
        return 0

    cdef int _sum_scatter(self, Scatter* scatter, int thread) except -1 nogil:
        cdef int count = 0, width = self.width
        cdef Py_ssize_t i, j, n_terms = scatter.terms.size()
        cdef double one = 1
        cdef WeightedRow term
        self.tiles[thread].resize(TILE_ROWS * width)
        cdef double* tile = self.tiles[thread].data()
        scatter.sum.assign(width * width, 0)
        cdef double* total = scatter.sum.data()
        for i in range(n_terms):
            term = scatter.terms[i]
            if suits_blas(&self.problem.size, term.row.length):
                write_dense(&self.problem.view, term.row, sqrt(term.weight), tile + count * width)
                count += 1
            else:
                add_outer(&self.problem.view, term.row, scatter.sign * term.weight, total)
            if count == TILE_ROWS or (count > 0 and i == n_terms - 1):
                dsyrk("L", "N", &width, &count, &scatter.sign, tile, &width, &one, total, &width)
                count = 0
            if i % TILE_ROWS == 0:
                self.problem.team.check(thread)
        # Off the diagonal, both triangles count.
        if scatter.rival >= 0 or self.problem.formulation.sums_to_zero:
            for j in range(width):
                for i in range(j):
                    scatter.sum[j * width + i] = scatter.sum[i * width + j]
        return 0

    cdef void _place_scatter(
        self, const Scatter* scatter, int row, int column, double sign
    ) noexcept nogil:
        cdef Py_ssize_t i, width = self.width, order = self.order
        cdef double* corner = &self.sum[(row * order + (0 if self.by_output else column)) * width]
        for i in range(width):
            add_scaled(corner + i * order, sign, scatter.sum.const_data() + i * width, width)

    cdef bint decompose(self, double damping, double jitter) except -1 nogil:
        """Return whether the matrix, with its diagonal raised a little, is positive definite."""
        cdef Py_ssize_t j
        cdef double* entry
        cdef int failure
        copy_into(self.lower, self.sum)
        if self.problem.formulation.sums_to_zero and not self.by_output:
            self._centre()
        for j in range(self.n_blocks * self.order):
            entry = &self.lower[j * self.order + j % self.order]
            entry[0] += jitter * entry[0] + (damping if (j + 1) % self.width == 0 else 1)
        self.problem.team.for_each(decompose_block, <void*>self, self.n_blocks, self.problem.thread)
        for failure in self.failures:
            if failure:
                return False
        return True

    cdef void _centre(self) noexcept nogil:
        """Restrict the matrix to weights that sum to zero over the outputs."""
        cdef Py_ssize_t i, j, order = self.order
        cdef Layout layout = Layout(self.problem.layout.n_outputs, 1, self.width, order)
        for i in range(order):
            centre_outputs(layout, self.width, &self.lower[i * order])
        for i in range(order):
            for j in range(i):
                swap[double](self.lower[i * order + j], self.lower[j * order + i])
        for i in range(order):
            centre_outputs(layout, self.width, &self.lower[i * order])

    cdef void substitute(self, const double* target, double* out) noexcept nogil:
        """Solve for `out`."""
        cdef Layout layout = self.problem.layout
        cdef Py_ssize_t block, output, j
        cdef int order = self.order, one = 1
        cdef double* lower
        for output in range(layout.n_outputs):
            for j in range(self.width):
                self.unknowns[output * self.width + j] = target[place(layout, j, output)]
        for block in range(self.n_blocks):
            lower = &self.lower[block * order * order]
            dtrsv("L", "N", "N", &order, lower, &order, &self.unknowns[block * order], &one)
            dtrsv("L", "T", "N", &order, lower, &order, &self.unknowns[block * order], &one)
        for output in range(layout.n_outputs):
            for j in range(self.width):
                out[place(layout, j, output)] = self.unknowns[output * self.width + j]
