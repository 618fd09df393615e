cpdef enum Status:
    CONVERGED = 0  # to `tol`, or to rounding error where that is larger but still small
    REACHED_MAX_ITER = 1
    REACHED_MAX_TIME = 2
    STALLED = 3  # too ill-conditioned to finish
    INSEPARABLE = 4  # the hard margin has no solution
    NEEDS_FLOAT64 = 5  # float32 has done what it can; never leaves the solvers
    RUNNING = 6  # nor does this
