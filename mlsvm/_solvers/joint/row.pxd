# One training row of a joint machine, as its step sees it.

cdef struct Row:
    # The entries may be any selection of the classes that holds every non-zero multiplier.
    Py_ssize_t count
    const double* errors       # margin errors: the dual gradient, before GenSVM's penalty
    const double* multipliers
    double cost                # may be zero or infinite
    double* scratch            # SCRATCH_PER_CLASS * count values

cdef enum:
    SCRATCH_PER_CLASS = 6
