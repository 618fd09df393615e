from mlsvm._losses.formulation cimport Formulation

cdef struct ScoredRows:
    Py_ssize_t count
    const double* scores
    const int* labels  # 1 for the positive side, else 0
    const double* costs


cdef double best_shift(Formulation loss, ScoredRows rows, double start) except? -1 nogil
