"""One linear problem, which stays as it is while it is solved."""

cimport cython
from libc.math cimport INFINITY, isfinite, sqrt

from mlsvm._data.centre cimport find_centre
from mlsvm._data.row_loops cimport squared_norm
from mlsvm._data.vector_loops cimport add_up
from mlsvm._losses.formulation cimport is_hard
from mlsvm._solvers.linear.design cimport centre_outputs

# The constant feature's square. In ascent a larger one slows the other weights, and a smaller one
# cannot move the intercept.
cdef double CONSTANT_SHARE = 0.1  # of the spread
cdef double CONSTANT_REACH = 10  # at least: the margins that all costs together can move it by
cdef double LEAST_NORM = 1e-12  # of the spread, for a row of zeros


@cython.final
cdef class Primal(Design):
    """To pose one, `take` its rows, fill in their `labels` and positive `costs`, and `survey`."""

    def __init__(self, rows, team, Formulation formulation, n_labels, fit_intercept):
        super().__init__(rows, team)
        self.formulation, self.n_labels, self.fit_intercept = formulation, n_labels, fit_intercept
        self.is_hard, self.margin = is_hard(formulation), formulation.margin(n_labels)
        self.sample = Sample()

    cdef int survey(self) except -1 nogil:
        """Choose the centre and the constant feature, and estimate the spread."""
        cdef Row row
        cdef double total_cost = add_up(self.costs.data(), self.costs.size())
        self.typical_cost = total_cost / self.costs.size()
        self.norms.clear()
        self.sample.count_labels(self.labels, self.n_labels)
        self.sample.draw(self.rows, SMALLEST_SAMPLE)
        if self.fit_intercept and not self.size.is_sparse:
            find_centre(&self.view, &self.sample.rows[0], self.sample.rows.size(), &self.centre[0])
        self.spread = 0
        for row in self.sample.rows:
            self.spread += squared_norm(&self.view, row) / self.sample.rows.size()
        refuse_overflow(self.spread)
        self.spread = self.spread or 1
        if self.fit_intercept:
            total_cost = INFINITY if self.is_hard else total_cost
            self.view.constant = sqrt(
                max(CONSTANT_SHARE * self.spread, CONSTANT_REACH / total_cost)
            )
        return 0

    cdef double norm(self, Row row) except -1 nogil:
        """Return a row's squared norm. Most are never asked for."""
        if self.norms.empty():
            self.norms.resize(self.rows.size())
        if self.norms[row.index] == 0:
            self.norms[row.index] = max(squared_norm(&self.view, row), LEAST_NORM * self.spread)
        return self.norms[row.index]

    cdef void restrict(self, double* weights) noexcept nogil:
        """Project onto the weights that the formulation allows."""
        if self.formulation.sums_to_zero:
            centre_outputs(self.layout, self.view.n_features + 1, weights)


cdef int refuse_overflow(double size) except -1 nogil:
    if not isfinite(size):
        raise ValueError("The linear kernel overflows on these rows. Scale the features.")
    return 0
