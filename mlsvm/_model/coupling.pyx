"""Pairwise coupling, by the second method of Wu, Lin and Weng.

Given r_ij, the probability of class i among classes i and j,

    minimise  sum over pairs of (r_ji p_i - r_ij p_j)^2 = p.Q.p   subject to  sum(p) = 1

The minimum is positive, and proportional to the solution of (Q + 1) p = 1, where 1 is all ones.
Conjugate gradients find that in a few products, where factorising would take n_classes^3.
"""

import numpy as np

cimport cython
from scipy.linalg.cython_blas cimport dsymv

RESIDUAL_TOLERANCE = 1e-30  # on its square, relative to the first: as small as float64 can show
STEPS_PER_CLASS = 4  # one would do in exact arithmetic

cdef double tolerance = RESIDUAL_TOLERANCE
cdef int steps_per_class = STEPS_PER_CLASS


def couple(const double[:, :] pairwise, int n_classes):
    """Return the probabilities of the classes, from each pair's probability of its first class."""
    probabilities = np.zeros((pairwise.shape[0], n_classes))
    cdef double[:, ::1] out = probabilities
    cdef System system = System(n_classes)
    cdef Py_ssize_t row
    with nogil:
        for row in range(pairwise.shape[0]):
            system.fill(pairwise, row)
            system.solve(&out[row, 0])
    return probabilities / probabilities.sum(axis=1, keepdims=True)


@cython.final
cdef class System:
    cdef int size
    cdef double[:, ::1] matrix  # the upper triangle of Q + 1
    cdef double[::1] diagonal, residual, direction, product

    def __init__(self, int size):
        self.size = size
        self.matrix = np.empty((size, size))
        self.diagonal, self.residual, self.direction, self.product = np.zeros((4, size))

    cdef void fill(self, const double[:, :] pairwise, Py_ssize_t row) noexcept nogil:
        cdef Py_ssize_t i, j, machine = 0
        cdef double r, own
        for i in range(self.size):
            self.diagonal[i] = 1
        for i in range(self.size):
            own = self.diagonal[i]
            for j in range(i + 1, self.size):
                r = pairwise[row, machine]
                self.matrix[i, j] = 1 - r * (1 - r)
                own += (1 - r) * (1 - r)
                self.diagonal[j] += r * r
                machine += 1
            self.matrix[i, i] = self.diagonal[i] = own

    cdef void solve(self, double* solution) noexcept nogil:
        """Improve `solution` from zero, with the diagonal as the preconditioner."""
        cdef Py_ssize_t i, _
        cdef double previous, length
        for i in range(self.size):
            self.residual[i] = 1
        cdef double first = self.squared_residual(), current = first, momentum = 0
        for _ in range(steps_per_class * self.size):
            for i in range(self.size):
                self.direction[i] *= momentum
                self.direction[i] += self.residual[i] / self.diagonal[i]
            length = current / self.multiply()
            for i in range(self.size):
                solution[i] += length * self.direction[i]
                self.residual[i] -= length * self.product[i]
            previous, current = current, self.squared_residual()
            if not current > tolerance * first:
                return
            momentum = current / previous

    cdef double squared_residual(self) noexcept nogil:
        cdef double total = 0
        cdef Py_ssize_t i
        for i in range(self.size):
            total += self.residual[i] * self.residual[i] / self.diagonal[i]
        return total

    cdef double multiply(self) noexcept nogil:
        """Set `product` to the matrix times `direction`, and return the curvature along that."""
        cdef double one = 1, zero = 0, curvature = 0
        cdef int i, step = 1
        dsymv(
            "L", &self.size, &one, &self.matrix[0, 0], &self.size, &self.direction[0], &step,
            &zero, &self.product[0], &step,
        )
        for i in range(self.size):
            curvature += self.direction[i] * self.product[i]
        return curvature
