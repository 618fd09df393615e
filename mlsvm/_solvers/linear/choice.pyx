"""Choose between coordinate ascent and Newton's method, by estimates of their work.

Counts stand in for a clock, so that the choice is the same on every run.
"""

from libc.math cimport INFINITY, log

from mlsvm._solvers.linear.factor cimport factoring_work

cdef double VERY_TALL = 256  # rows for each feature, from which Newton's method is surely quicker
cdef double TIGHT_GAP = 1e-5  # ascent is slow to get this far

# A typical solve takes so many Newton steps, each with the work of so many sweeps.
cdef double NEWTON_STEPS = 30, SMOOTH_NEWTON_STEPS = 12
cdef double CHEAP_STEP = 8, DEAREST_STEP = 40
cdef double COUPLED_STEP = 400  # where only conjugate gradients can tie the outputs together
cdef double FAIR_TRIAL = 0.2  # the part of that which ascent may spend before it is judged


cdef bint suits_newton(Hinges problem, double aim) noexcept nogil:
    """Return whether ascent is not worth a trial.

    It is at its best where rows are few enough to be nearly separable. Crammer-Singer's ties
    between classes fill up Newton's equations.
    """
    cdef double tallness = problem.design.rows.size() / (problem.design.layout.n_features + 1.0)
    if step_in_sweeps(problem.design, problem.scores.size()) > CHEAP_STEP:
        return False
    if aim < TIGHT_GAP:
        return tallness > 4
    return tallness > VERY_TALL and not problem.takes_maximum


cdef bint ascent_is_behind(
    Hinges problem, double n_products, double gap, double aim, double typical_cost
) noexcept nogil:
    """Return whether ascent, after so many products, gains digits at the higher price."""
    cdef double count = problem.shares.size() + 1
    cdef double newton_in_sweeps = step_in_sweeps(problem.design, count) * newton_steps(problem)
    cdef double spent = n_products / (newton_in_sweeps * count)
    return (
        spent > 1
        or (spent > FAIR_TRIAL and gap > aim ** spent)
        or sweeps_foreseen(problem, gap / aim, typical_cost) > newton_in_sweeps
    )


cdef double scoring_work(Design design) noexcept nogil:
    """Count in products of a row with one output's weights. Further outputs come cheaper."""
    return design.rows.size() * (design.layout.n_outputs + 3) / 4.0


cdef double newton_steps(Hinges problem) noexcept nogil:
    if problem.ridge > 0:
        return SMOOTH_NEWTON_STEPS
    return NEWTON_STEPS * (1 + problem.takes_maximum)  # its steps are twice the work


cdef double step_in_sweeps(Design design, double n_constraints) noexcept nogil:
    cdef double sweep = n_constraints * design.row_work
    cdef double whole = factoring_work(design, n_constraints / 4, False) / sweep
    cdef double by_output = factoring_work(design, n_constraints / 4, True) / sweep
    if whole == INFINITY and design.layout.n_outputs > 1:
        return COUPLED_STEP
    return 1.5 + min(whole, by_output + CHEAP_STEP, DEAREST_STEP)


cdef double sweeps_foreseen(Hinges problem, double cut, double typical_cost) noexcept nogil:
    """Return how many sweeps ascent needs to divide the gap by `cut`, or zero if that is unknown.

    With more support vectors than weights, some directions of a smooth dual are curved only by its
    ridge. A sweep then gains the ridge's part in the curvature of one row. The hinge has no ridge,
    but measures about as slow as its square.
    """
    if problem.hard or problem.count_support() < 2 * problem.design.n_weights:
        return 0
    cdef double stiffness = typical_cost * problem.design.spread / (problem.ridge or 0.5)
    return stiffness * log(max(cut, 1)) / 2
