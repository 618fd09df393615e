"""The state that both methods improve, and its two objectives."""

from libc.math cimport INFINITY

from mlsvm._data.scores cimport score_rows
from mlsvm._data.vector_loops cimport inner, scale
from mlsvm._losses.formulation cimport highest_of
from mlsvm._losses.hinge cimport stretch_for
from mlsvm._native.vector cimport copy_into
from mlsvm._solvers.linear.design cimport intercept_at
from mlsvm._solvers.stopping cimport relative_gap

cdef double MARGIN_ROUNDING = 4e-15  # added to each error, so that a gap survives other arithmetic
cdef double THINNEST_MARGIN = 1e-12  # a smaller part of the rows' spread is lost in rounding


cdef class Iterate:
    """Weights and a working set. A subclass knows the problem's constraints."""

    def __init__(self, Primal problem):
        self.problem = problem
        self.working = WorkingSet(problem.formulation, problem.n_labels)

    cdef int reset(self) except -1 nogil:
        """Start from zero, for the problem as it is now posed."""
        self.weights.assign(self.problem.layout.size, 0)
        self.scores.resize(self.problem.rows.size() * self.problem.layout.n_outputs)
        return self.working.resize(0)

    cdef int score(self, vector[Row]& rows) except -1 nogil:
        return score_rows(&self.problem.view, rows.data(), rows.size(), self.weights.data(),
                          self.problem.layout.n_outputs, self.scores.data(), self.problem.team,
                          self.problem.thread)

    cdef int rescore(self, vector[Row]& rows, Admission admission, bint settles) except -1 nogil:
        """Renew the working set from rows that include all that it has now."""
        self.score(rows)
        if settles and self.problem.fit_intercept:
            self.settle_intercept()
        self.working.hold(admission.keeps_all)
        return self.select(rows, admission)

    cdef void scale_by(self, double factor) noexcept nogil:
        scale(self.working.multipliers.data(), factor, self.working.multipliers.size())
        scale(self.weights.data(), factor, self.weights.size())

    cdef int combine(self, Buffer& weights) except -1 nogil:
        """Compute the weights of the multipliers. Their intercepts' places get the imbalance."""
        weights.assign(self.weights.size(), 0)
        self.problem.accumulate(self.working.constraints, self.working.multipliers.data(),
                                weights.data())
        self.problem.restrict(weights.data())
        return 0

    cdef int adopt(self, Buffer& weights) except -1 nogil:
        """Replace the weights, but not the intercepts."""
        cdef Py_ssize_t output, place
        for output in range(self.problem.layout.n_outputs):
            place = intercept_at(self.problem, output)
            weights[place] = self.weights[place]
        copy_into[Buffer](self.weights, weights)
        return 0

    cdef double penalty(self) noexcept nogil:
        return self.problem.penalised_inner(self.weights.data(), self.weights.data()) / 2

    cdef double stretch(self) noexcept nogil:
        """Return the factor on the model that would leave no margin short."""
        cdef double worst = highest_of(self.working.errors.data(), self.working.errors.size())
        return stretch_for(worst, self.problem.margin)

    cdef double primal(self, bint is_stretched) except? -1 nogil:
        """Return the primal objective, of the model as it is or after that stretch."""
        cdef double penalty = self.penalty()
        if is_stretched:
            return penalty * self.stretch() ** 2 if penalty > 0 else INFINITY
        return penalty + self.working.loss()

    cdef double dual(self, const double* weights) except? -1 nogil:
        """Return the dual objective, given the weights of the multipliers."""
        cdef double gain = self.problem.margin * self.working.total() - self.working.conjugate()
        return gain - self.problem.penalised_inner(weights, weights) / 2

    cdef double slackness(self, double primal) except? -1 nogil:
        """Return what the duality gap would be if the weights were those of the multipliers."""
        cdef double gain = inner(self.working.multipliers.data(), self.working.errors.data(),
                                 self.working.errors.size())
        return primal - self.penalty() - gain + self.working.conjugate()

    cdef double feasible_dual(self) except? -1 nogil:
        """Balance the multipliers, find their `dual_weights`, and return the dual objective."""
        if self.problem.fit_intercept:
            self.balance()
        self.combine(self.dual_weights)
        return self.dual(self.dual_weights.data())

    cdef double useful_dual(self) except? -1 nogil:
        """Do the same, but first scale down multipliers that are worse than none."""
        cdef double dual = self.feasible_dual()
        if dual >= 0:
            return dual
        cdef double gain = self.problem.margin * self.working.total()
        cdef double factor = gain / (2 * (gain - dual))
        scale(self.working.multipliers.data(), factor, self.working.multipliers.size())
        return self.feasible_dual()

    cdef int measure_gap(self, double dual, Admission admission) except -1 nogil:
        """Find the true relative `gap`, over all rows."""
        cdef size_t e
        self.rescore(self.problem.rows, admission, True)
        cdef double* errors = self.working.errors.data()
        for e in range(self.working.errors.size()):
            errors[e] += MARGIN_ROUNDING
        cdef double primal = self.primal(self.problem.is_hard)
        # Where mistakes are free, the optimum can be zero, which leaves no relative gap to close.
        cdef bint is_constant = 2 * self.penalty() * self.problem.spread < MARGIN_ROUNDING**2
        self.gap = 0 if is_constant and primal == self.penalty() else relative_gap(primal, dual)
        return 0

    cdef bint is_inseparable(self, double squared_norm) noexcept nogil:
        """Return whether the multipliers, whose weights have this norm, show there is no margin."""
        cdef double least = self.problem.spread * (THINNEST_MARGIN * self.working.total()) ** 2
        return self.problem.is_hard and squared_norm < least

    cdef int select(self, vector[Row]& rows, Admission admission) except -1 nogil:
        """Fill the working set from the `scores` of `rows`, and what it has held."""
        raise NotImplementedError

    cdef int balance(self) except -1 nogil:
        """Lower multipliers until they meet the equality constraints that an intercept adds."""
        raise NotImplementedError

    cdef int settle_intercept(self) except -1 nogil:
        """Improve the intercept, and `scores` with it, where that is cheap."""
        return 0
