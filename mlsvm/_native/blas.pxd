# BLAS for row-major arrays of either precision.

from cython cimport floating
from scipy.linalg.cython_blas cimport dgemm, sgemm


cdef inline void multiply_by_transpose(
    const floating* A, int n_rows_A, const floating* B, int n_rows_B, int width,
    floating* out, int out_stride,
) noexcept nogil:
    """Set ``out = A @ B.T``."""
    cdef floating one = 1, zero = 0
    if floating is float:
        sgemm("T", "N", &n_rows_B, &n_rows_A, &width, &one, <float*>B, &width,
              <float*>A, &width, &zero, out, &out_stride)
    else:
        dgemm("T", "N", &n_rows_B, &n_rows_A, &width, &one, <double*>B, &width,
              <double*>A, &width, &zero, out, &out_stride)
