# What work costs on an ordinary core, roughly, in nanoseconds. Estimates stand in for a clock, so
# that the solvers choose alike on every run. Each value stands as a C name, and so is inlined.

cdef extern from *:
    const double ESTIMATE_SECONDS "2e-9"  # to allow for each nanosecond, before a deadline

    # Tasks for threads.
    const double SHORTEST_TASK "5e4"  # that repays handing it to another thread
    const double SHORTEST_TILE "2e5"  # likewise for kernel values, whose sources are read anew
    const double LONGEST_TASK "5e7"  # that Ctrl-C may have to wait for
    const double CLUSTER_TRIP "2e8"  # sending a problem to a Dask cluster, and fetching the result
    const double CLUSTER_MACHINE "5e5"  # the least work on a machine that outweighs its share of it

    # A value in memory.
    const double READ_VALUE "0.3"  # in order
    const double PICK_VALUE "0.5"  # out of its row
    const double STORE_BYTE "0.375"  # in memory that the system must first provide

    # A kernel value, for each byte of its precision, and for the products of each feature too.
    const double FORMULA_BYTE "0.04"
    const double PANEL_BYTE "0.002"
    const double BLAS_BYTE "0.003"
    const double MANHATTAN_BYTE "0.006"
    const double SPARSE_BYTE "0.015"
    const double CALLABLE_VALUE "20.0"
    const double COSTLY_KERNEL "2.0"  # above this for a value, it pays to compute none twice

    # SMO on a working set.
    const double SMO_STEP "30.0"
    const double SMO_STEP_BYTE "0.06"  # of each variable's Hessian entry
    const double LAPACK_CALL "3000.0"
    const double BLAS_CALLS "200.0"  # the few for a variable that meets its bound
    const double CHOLESKY_CUBE "0.0125"  # times the cube of the matrix's order

    # A row's product with weights.
    const double ROW_VISIT "7.5"
    const double DENSE_ENTRY "0.25"
    const double SPARSE_ENTRY "1.25"
    const double BLAS_ENTRY "0.03"  # of an outer product, among many
