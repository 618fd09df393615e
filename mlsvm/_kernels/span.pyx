"""Orthonormal coordinates for the span of some points in a kernel's feature space.

With ``K = L L'`` among the points, a row whose kernel values with them are k has the features
``inv(L) k``, and weights w on those are the coefficients ``inv(L') w``. A point that the others
all but span is left out, as is any that would make an indefinite kernel's K so.
"""

import numpy as np

cimport cython
from libc.math cimport sqrt
from scipy.linalg.cython_blas cimport dtrsm, dtrsv
from scipy.linalg.cython_lapack cimport dpstrf

# Of a point's squared norm. Its coefficient could then cancel all but half of a score's digits.
cdef double LEAST_RESIDUAL = 1e-9


def independent_points(gram):
    """Return the places of the points to keep, and their L, given all points' kernel values."""
    cdef Span span = Span()
    cdef int n_points = len(gram)
    factor = np.asarray(<double[:n_points, :n_points]>span.room_for(n_points))
    factor[:] = gram
    with nogil:
        span.decompose()
    places = np.asarray(<int[:n_points]>span.pivots.data())[:span.rank].astype(np.intp)
    return places, np.triu(factor[:span.rank, :span.rank]).T


@cython.final
cdef class Span:
    """Write the kernel values to `room_for`, and `decompose`. The first `rank` pivots are kept."""

    cdef double* room_for(self, int n_points) except NULL nogil:
        self.n_points = n_points
        self.factor.resize(<size_t>n_points * n_points)
        return self.factor.data()

    cdef int decompose(self) except -1 nogil:
        """Pivot on the points' angles, so that a long one does not pass over the short."""
        cdef Py_ssize_t i, j, n = self.n_points
        cdef double* matrix = self.factor.data()
        cdef double least = LEAST_RESIDUAL
        cdef int _info
        self.sizes.resize(n)
        self.pivots.resize(n)
        self.work.resize(2 * n)
        for i in range(n):
            self.sizes[i] = sqrt(matrix[i * n + i]) if matrix[i * n + i] > 0 else 1
        for i in range(n):
            for j in range(n):
                matrix[i * n + j] /= self.sizes[i] * self.sizes[j]
        dpstrf("L", &self.n_points, matrix, &self.n_points, self.pivots.data(), &self.rank, &least,
               self.work.data(), &_info)
        for i in range(self.rank):
            self.pivots[i] -= 1
            for j in range(i + 1):
                matrix[j * n + i] *= self.sizes[self.pivots[i]]
        return 0

    cdef void map_rows(self, double* values, int n_rows) noexcept nogil:
        """Turn rows of kernel values with the kept points into features."""
        cdef double one = 1
        dtrsm("L", "L", "N", "N", &self.rank, &n_rows, &one, self.factor.data(), &self.n_points,
              values, &self.rank)

    cdef void to_coefficients(self, double* weights) noexcept nogil:
        cdef int one = 1
        dtrsv("L", "T", "N", &self.rank, self.factor.data(), &self.n_points, weights, &one)
