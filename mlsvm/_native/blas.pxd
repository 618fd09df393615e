# BLAS for row-major arrays. `single` says whether they hold float32 or float64.

from scipy.linalg.cython_blas cimport dgemm, sgemm

cdef struct Strided:
    char* data
    Py_ssize_t stride  # values from one row to the next


cdef inline void multiply_by_transpose(
    Strided A, Strided B, Strided out, int n_rows, int n_columns, int depth, bint add, bint single
) noexcept nogil:
    """Set `out` to ``A @ B.T``, or add that to it."""
    cdef int lda = A.stride, ldb = B.stride, ldc = out.stride
    cdef float one32 = 1, keep32 = add
    cdef double one64 = 1, keep64 = add
    if single:
        sgemm("T", "N", &n_columns, &n_rows, &depth, &one32, <float*>B.data, &ldb,
              <float*>A.data, &lda, &keep32, <float*>out.data, &ldc)
    else:
        dgemm("T", "N", &n_columns, &n_rows, &depth, &one64, <double*>B.data, &ldb,
              <double*>A.data, &lda, &keep64, <double*>out.data, &ldc)
