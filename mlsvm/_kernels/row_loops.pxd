cdef enum:
    LANES = 64  # targets in a panel

# Targets side by side, one in each lane, so that a pass over a source serves them all.
cdef struct Panel:
    char* data  # LANES values for each slot
    const int* slot_of_feature
    Py_ssize_t n_targets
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
cdef void add_panel_products(
    const Panel* panel, const int* features, const char* values, Py_ssize_t n, char* out
) noexcept nogil
