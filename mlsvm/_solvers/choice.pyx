"""Every choice of a solver, by estimates of work rather than by a clock, so that it repeats.

Only the linear kernel leaves a choice. With few rows for the features, SMO goes first. Otherwise
coordinate ascent does, in lockstep where machines share sparse rows, and Newton's method takes over
once it would be quicker. With very many rows for the features, it starts at once.
"""

import numpy as np
from scipy.sparse import issparse

from libc.math cimport INFINITY, log

from mlsvm._losses.formulation cimport is_hard
from mlsvm._native.costs cimport CLUSTER_MACHINE, CLUSTER_TRIP, PANEL_BYTE, READ_VALUE
from mlsvm._solvers.work cimport factoring_cost

from mlsvm._solvers.problem import Machines

# SMO's work grows with the square of a machine's rows, but not with their conditioning.
cdef double FEW_ROWS = 3000
cdef double FEW_JOINT_ROWS = 300  # each of whose steps moves every class
cdef double FEW_ROWS_PER_FEATURE = 24  # with more, Newton's steps are cheap
cdef double ROWS_WORTH_FEW_PASSES = 100  # their kernel matrix costs no more than an easy ascent
cdef double FEW_VALUES = 50_000  # so few that any matrix does
cdef double EASY_STIFFNESS = 2  # below this no row sways the weights much, and ascent is easy
cdef Py_ssize_t N_SAMPLED = 16  # rows that show it

# Rows for each feature. Ascent is at its best where they are few enough to be nearly separable.
cdef double TALL = 256  # from here, Newton's method is surely quicker
cdef double TALL_IF_SMOOTH = 32  # from here, it soon takes over a smooth loss
cdef double TALL_IF_TIGHT = 4  # likewise for a gap that ascent is slow to reach
cdef double TIGHT_GAP = 1e-5

# Passes spare mapping every row to its features, but Python steers them.
cdef double STREAMED_ROWS_PER_WEIGHT = 16  # with fewer, they would fetch most rows after all
cdef double FEW_MAPPED_VALUES = 2e6  # solved in less time than it takes to steer

# A typical solve takes so many Newton steps, each with the work of so many sweeps.
cdef double NEWTON_STEPS = 30, SMOOTH_NEWTON_STEPS = 12
cdef double LINE_SEARCH = 1.5  # with the gradient
cdef double CHEAP_STEP = 8, DEAREST_STEP = 40  # the range of a solve by conjugate gradients
cdef double COUPLED_STEP = 400  # where only those can tie the outputs together
cdef double BENT_SHARE = 0.25  # of the constraints, which take part in Newton's equations
cdef double FAIR_TRIAL = 0.2  # the part of that work which ascent may spend before it is judged


def suits_cluster(problem):
    """Return whether a reduction is worth spreading over a cluster."""
    n_rows = problem.strategy.code.count_rows(np.diff(problem.class_start)).mean()
    n_features = problem.X.size / problem.X.shape[0]  # stored values, if X is sparse
    # Each kernel value is computed about once in float32, and read a few times.
    work = n_rows**2 * 3 * (READ_VALUE + PANEL_BYTE * sizeof(float) * n_features)
    return work >= max(CLUSTER_MACHINE, CLUSTER_TRIP / problem.n_problems)


def suits_streaming(n_rows, n_features, n_outputs, room):
    """Return whether machines over landmarks are better solved by passes than from mapped rows."""
    n_values = n_rows * n_features
    is_tall = n_rows > STREAMED_ROWS_PER_WEIGHT * n_features * n_outputs
    return (n_values * sizeof(double) > room) | (is_tall & (n_values > FEW_MAPPED_VALUES))


def suits_smo_first(problem, settings):
    """Return whether each machine's kernel matrix costs less than the passes that it saves."""
    if settings.solver != "auto" or settings.max_iter >= 0:  # which counts the solver's own steps
        return False
    n_features, is_small = problem.X.shape[1], problem.n_values <= FEW_VALUES
    if not isinstance(problem.strategy, Machines):  # with more weights than rows, Newton is dear
        return is_small and len(problem.rows) <= min(problem.n_classes * n_features, FEW_JOINT_ROWS)
    sizes = np.diff(problem.class_start)
    n_rows = np.sort(sizes)[len(sizes) - 2 :].sum() if problem.is_pairwise else len(problem.rows)
    if issparse(problem.X) or n_rows > min(FEW_ROWS, FEW_ROWS_PER_FEATURE * n_features):
        return False
    n_sharing = 1 if problem.is_pairwise else problem.n_problems
    if is_small or n_rows <= ROWS_WORTH_FEW_PASSES * n_sharing:
        return True
    sample = problem.X[problem.rows[:: 1 + len(problem.rows) // N_SAMPLED]].astype(float)
    sample -= sample.mean(axis=0) * problem.fit_intercept
    return bool(np.vdot(sample, sample) / len(sample) >= EASY_STIFFNESS / problem.costs.max())


def suits_lockstep(problem, settings):
    """Return whether a reduction's machines gain from their first sweeps being taken together."""
    tallest = TALL_IF_SMOOTH if problem.strategy.squared else TALL
    return (
        issparse(problem.X)
        and len(problem.rows) < tallest * problem.X.shape[1]
        and problem.n_problems > 2
        and not problem.is_pairwise
        and settings.solver != "newton"
        and np.isfinite(problem.costs).all()
    )


cdef bint suits_newton(const Size* size, Formulation formulation, double aim) noexcept nogil:
    """Return whether ascent is not worth a trial. Ties for a maximum fill up Newton's equations."""
    if step_in_sweeps(size, size.n_rows * size.n_outputs) > CHEAP_STEP:
        return False
    if aim < TIGHT_GAP:
        return size.n_rows > TALL_IF_TIGHT * size.width
    return size.n_rows > TALL * size.width and not formulation.takes_maximum


cdef bint ascent_is_behind(
    const Size* size, Formulation formulation, double aim, Standing standing
) noexcept nogil:
    """Return whether ascent gains digits at a higher price than Newton's method would."""
    cdef double count = standing.n_constraints + 1
    cdef double n_steps = SMOOTH_NEWTON_STEPS if formulation.smooth_width > 0 else NEWTON_STEPS
    n_steps *= 2 if formulation.takes_maximum else 1  # its steps are twice the work
    cdef double newton_in_sweeps = n_steps * step_in_sweeps(size, count)
    cdef double spent = standing.n_products / (newton_in_sweeps * count)
    if spent > 1 or (spent > FAIR_TRIAL and standing.gap > aim**spent):
        return True
    if is_hard(formulation) or standing.n_support < 2 * size.width * size.n_outputs:
        return False
    # With more support vectors than weights, some directions of a smooth dual are curved only by
    # its ridge. A sweep then gains the ridge's part in the curvature of one row. The hinge has no
    # ridge, but measures about as slow as its square.
    cdef double sweeps_per_fold = standing.stiffness / (formulation.ridge or 0.5) / 2
    return sweeps_per_fold * log(max(standing.gap / aim, 1)) > newton_in_sweeps


cdef double step_in_sweeps(const Size* size, double n_constraints) noexcept nogil:
    cdef double sweep = n_constraints * size.row_cost
    cdef double whole = factoring_cost(size, BENT_SHARE * n_constraints, False) / sweep
    cdef double by_output = factoring_cost(size, BENT_SHARE * n_constraints, True) / sweep
    if whole == INFINITY and size.n_outputs > 1:
        return COUPLED_STEP
    return LINE_SEARCH + min(whole, by_output + CHEAP_STEP, DEAREST_STEP)
