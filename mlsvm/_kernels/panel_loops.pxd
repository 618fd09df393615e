from mlsvm._native.blas cimport Strided

cdef enum:
    SPARSE_LANES = 64

# Targets side by side, one in each lane, so that a pass over a source serves them all.
cdef struct SparsePanel:
    char* data  # SPARSE_LANES values for each slot
    const int* slot_of_feature
    Py_ssize_t n_targets
    bint manhattan
    bint single

# Dense rows that follow each other, against targets packed as [panel][feature][PANEL_WIDTH].
cdef struct PanelProduct:
    const char* sources
    Py_ssize_t n_sources
    const char* panels
    Py_ssize_t n_targets
    Py_ssize_t n_features  # that take part, which may be only a slab of the panels' own
    Py_ssize_t panel_stride  # values from one panel to the next
    bint adds  # to the products of earlier slabs
    bint manhattan
    bint single

# How a raw value becomes a prepared one: (value - centre) * scale.
cdef struct Conversion:
    const double* centre
    double scale
    bint from_single
    bint to_single


cdef void convert(
    const Conversion* conversion, const char* raw, Py_ssize_t first, Py_ssize_t n, char* out
) noexcept nogil
cdef double norm(const char* values, Py_ssize_t n, bint manhattan, bint single) noexcept nogil
cdef double norm_of_difference(
    const char* a, bint a_is_single, const char* b, bint b_is_single, Py_ssize_t n, double scale,
    bint manhattan,
) noexcept nogil
cdef void convert_into_lane(
    const Conversion* conversion, const char* raw, Py_ssize_t first, Py_ssize_t n, char* out
) noexcept nogil
cdef Py_ssize_t register_bytes() noexcept nogil
cdef void multiply_panels(const PanelProduct* product, Strided out) noexcept nogil
cdef void multiply_sparse(
    const SparsePanel* panel, const int* features, const char* values, Py_ssize_t n, char* out
) noexcept nogil


cdef inline double norm_term(double value, bint manhattan) noexcept nogil:
    return abs(value) if manhattan else value * value
