"""The Cholesky factor of Newton's matrix ``I + A' J A``, or of its blocks for each output alone.

The matrix has its weights output by output, whatever their layout.
"""

cimport cython
from libc.math cimport INFINITY, copysign, fabs, sqrt
from libc.string cimport memset
from libcpp.algorithm cimport swap
from scipy.linalg.cython_blas cimport dsyrk, dtrsv
from scipy.linalg.cython_lapack cimport dpotrf

from mlsvm._native.vector cimport copy_into
from mlsvm._solvers.linear.row_loops cimport (
    Constraint,
    Layout,
    add,
    add_outer,
    add_scaled,
    centre_outputs,
    place,
    row_end,
)

cdef double MOST_ENTRIES = 3000 ** 2  # 72 MB, held twice
cdef Py_ssize_t TILE_ROWS = 128
cdef double GRAM_WORK = 1e6  # a longer sum is split, for threads to share


cdef double factoring_work(Design design, double n_terms, bint by_output) noexcept nogil:
    """Estimate the work of forming and factoring the matrix, in the units of `row_work`."""
    cdef double n_blocks = design.layout.n_outputs if by_output else 1
    cdef double order = (design.layout.n_features + 1) * (design.layout.n_outputs / n_blocks)
    if n_blocks * order ** 2 > MOST_ENTRIES:
        return INFINITY
    return n_terms * term_work(design) + n_blocks * order ** 3 / 20


cdef inline double term_work(Design design) noexcept nogil:
    return design.row_work + min(work_in_tile(design), work_alone(design, design.row_length))


cdef inline double work_in_tile(Design design) noexcept nogil:
    """Return the work of a row's outer product, made dense and given to BLAS with others."""
    return <double>(design.layout.n_features + 1) ** 2 / 8


cdef inline double work_alone(Design design, double length) noexcept nogil:
    return 5 * length ** 2 if design.layout.columns != NULL else INFINITY


cdef int sum_gram(void* factor, Py_ssize_t index, int thread) except -1 nogil:
    return (<Factor>factor)._sum_gram(&(<Factor>factor).grams[index], thread)


cdef int decompose_block(void* factor, Py_ssize_t block, int _thread) except -1 nogil:
    cdef int order = (<Factor>factor).order
    cdef double* matrix = &(<Factor>factor).lower[block * order * order]
    dpotrf("L", &order, matrix, &order, &(<Factor>factor).failures[block])
    return 0


@cython.final
cdef class Factor:
    def __init__(self, Design design, bint sums_to_zero):
        self.design, self.sums_to_zero = design, sums_to_zero
        self.tiles.resize(design.team.n_threads)

    cdef int clear(self, bint by_output) except -1 nogil:
        self.by_output = by_output
        self.width = self.design.layout.n_features + 1
        self.n_blocks = self.design.layout.n_outputs if by_output else 1
        self.order = self.width * self.design.layout.n_outputs // self.n_blocks
        self.sum.assign(self.n_blocks * self.order * self.order, 0)
        self.unknowns.resize(self.n_blocks * self.order)
        self.failures.resize(self.n_blocks)
        self.most_terms = <size_t>((GRAM_WORK + 64.0 * self.width ** 2) / term_work(self.design))
        self.most_terms += 16 * self.width
        return 0

    cdef int add_curvature(self, const Curvature* curvature) except -1 nogil:
        """Add to `sum`, by way of a Gram matrix for each pair of outputs."""
        cdef const Constraint* constraints = curvature.constraints.const_data()
        cdef Py_ssize_t stop, first = 0, count = curvature.constraints.size()
        cdef Py_ssize_t n_outputs = self.design.layout.n_outputs
        self.n_grams = 0
        self.gram_of_pair.assign(2 * n_outputs * (1 if self.by_output else n_outputs), -1)
        while first < count:
            stop = row_end(constraints, first, count)
            self._add_row(curvature, first, stop)
            first = stop
        self.design.team.for_each(sum_gram, <void*>self, self.n_grams, self.design.thread)

        cdef const Gram* gram
        for first in range(self.n_grams):
            gram = &self.grams[first]
            self._place_gram(gram, gram.output, gram.output, 1)
            if gram.rival >= 0:
                self._place_gram(gram, gram.rival, gram.rival, 1)
                self._place_gram(gram, gram.rival, gram.output, -1)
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
            if fabs(diagonal - coupling * coupling_sum) > 1e-14 * fabs(diagonal):
                self._add_term(row, output, rival, diagonal - coupling * coupling_sum)
            for other in range(first, e if coupling else first):
                self._add_term(row, output, constraints[other].output, coupling * couplings[other])
        if self.by_output and rival >= 0:
            if fabs(diagonal_sum - coupling_sum ** 2) > 1e-14 * fabs(diagonal_sum):
                self._add_term(row, rival, -1, diagonal_sum - coupling_sum ** 2)
        return 0

    cdef inline int _add_term(self, Row row, int output, int rival, double weight) except -1 nogil:
        output, rival = max(output, rival), min(output, rival)
        cdef Py_ssize_t pair = output + (rival + 1) * self.design.layout.n_outputs
        cdef Py_ssize_t* index = &self.gram_of_pair[2 * pair + (weight < 0)]
        cdef Gram* gram
        if index[0] < 0 or self.grams[index[0]].terms.size() > self.most_terms:
            index[0] = self.n_grams
            self.n_grams += 1
            self.grams.resize(max(self.grams.size(), <size_t>self.n_grams))
            gram = &self.grams[index[0]]
            gram.output, gram.rival, gram.sign = output, rival, copysign(1, weight)
            gram.terms.clear()
        cdef Term* term = &self.grams[index[0]].terms.emplace_back()
        term.row, term.weight = row, fabs(weight)
        return 0

    cdef int _sum_gram(self, Gram* gram, int thread) except -1 nogil:
        cdef Layout layout = self.design.layout
        layout.feature_stride = 1
        cdef int count = 0, width = self.width
        cdef Py_ssize_t i, j, n_terms = gram.terms.size()
        cdef double one = 1
        cdef Term term
        self.tiles[thread].resize(TILE_ROWS * width)
        cdef double* tile = self.tiles[thread].data()
        gram.sum.assign(width * width, 0)
        cdef double* total = gram.sum.data()
        for i in range(n_terms):
            term = gram.terms[i]
            if work_alone(self.design, term.row.length) < work_in_tile(self.design):
                add_outer(&layout, term.row, gram.sign * term.weight, total)
            else:
                if count == 0:
                    memset(tile, 0, min(TILE_ROWS, n_terms - i) * width * sizeof(double))
                add(&layout, term.row, sqrt(term.weight), tile + count * width)
                count += 1
            if count == TILE_ROWS or (count > 0 and i == n_terms - 1):
                dsyrk("L", "N", &width, &count, &gram.sign, tile, &width, &one, total, &width)
                count = 0
            if i % TILE_ROWS == 0:
                self.design.team.check(thread)
        if gram.rival >= 0 or self.sums_to_zero:  # off the diagonal, both triangles count
            for j in range(width):
                for i in range(j):
                    gram.sum[j * width + i] = gram.sum[i * width + j]
        return 0

    cdef void _place_gram(self, const Gram* gram, int row, int column, double sign) noexcept nogil:
        cdef Py_ssize_t i, width = self.width, order = self.order
        cdef double* corner = &self.sum[(row * order + (0 if self.by_output else column)) * width]
        for i in range(width):
            add_scaled(corner + i * order, sign, gram.sum.const_data() + i * width, width)

    cdef bint decompose(self, double damping, double jitter) except -1 nogil:
        """Return whether the matrix, with its diagonal raised a little, is positive definite."""
        cdef Py_ssize_t j
        cdef double* entry
        cdef int failure
        copy_into(self.lower, self.sum)
        if self.sums_to_zero and not self.by_output:
            self._centre()
        for j in range(self.n_blocks * self.order):
            entry = &self.lower[j * self.order + j % self.order]
            entry[0] += jitter * entry[0] + (damping if (j + 1) % self.width == 0 else 1)
        self.design.team.for_each(decompose_block, <void*>self, self.n_blocks, self.design.thread)
        for failure in self.failures:
            if failure:
                return False
        return True

    cdef void _centre(self) noexcept nogil:
        """Restrict the matrix to weights that sum to zero over the outputs."""
        cdef Layout layout = self.design.layout
        cdef Py_ssize_t i, j, order = self.order
        layout.feature_stride, layout.output_stride = 1, self.width
        for i in range(order):
            centre_outputs(&layout, &self.lower[i * order])
        for i in range(order):
            for j in range(i):
                swap[double](self.lower[i * order + j], self.lower[j * order + i])
        for i in range(order):
            centre_outputs(&layout, &self.lower[i * order])

    cdef void substitute(self, const double* target, double* out) noexcept nogil:
        """Solve for `out`."""
        cdef const Layout* layout = &self.design.layout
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
