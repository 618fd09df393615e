"""The rows of one problem, and their products with weights, shared among threads."""

cimport cython
from libc.math cimport isfinite, sqrt
from libc.string cimport memcpy

from mlsvm._native.buffers cimport address_of
from mlsvm._native.memory cimport whole_lines
from mlsvm._native.vector cimport copy_into
from mlsvm._solvers.linear.row_loops cimport (
    MOST_PADDED,
    add,
    add_constraints,
    add_scaled,
    inner,
    measure_margins,
    place,
    score_rows,
    squared_norm,
)

import numpy as np
from scipy.sparse import issparse

# Work is counted in the multiplications of a dense inner product.
cdef double SPARSE_WORK = 5  # of one sparse entry
cdef double ROW_OVERHEAD = 30  # of turning to a row
cdef double PART_SIZE = 150_000  # enough to repay handing it to another thread
cdef Py_ssize_t SHORT_ROW = 32  # such rows are much quicker to read in order than scattered
cdef Py_ssize_t MOST_PARTIAL_SUMS = 16

cdef double FAR_MEAN = 1e4  # a nearer centre rounds off nothing that could matter to a score
cdef double LOST_SHARE = 1e-8  # of the centre; a smaller value keeps under half of its digits


@cython.final
cdef class Samples:
    """The rows ``X[rows]``, read in place unless they are dense and short."""

    def __init__(self, X, const Py_ssize_t[::1] rows):
        if max(X.shape) > np.iinfo(np.intc).max:
            raise ValueError(f"The linear solvers take under 2**31 rows and columns: {X.shape}.")
        cdef const Py_ssize_t[::1] starts
        if not issparse(X) and X.shape[1] <= SHORT_ROW:
            X, rows = X.take(rows, axis=0), np.arange(rows.shape[0])
        if issparse(X):
            values = np.ascontiguousarray(X.data)
            columns = np.ascontiguousarray(X.indices, np.intc)
            starts = np.ascontiguousarray(X.indptr, np.intp)
            self.layout.columns = <const int*>address_of(columns)
        else:
            values, columns = X, None
            starts = np.arange(X.shape[0] + 1) * X.shape[1]
        self.owners = values, columns
        self.layout.values = address_of(values)
        self.layout.single_precision = values.dtype == np.float32
        self.layout.n_features = X.shape[1]

        cdef Py_ssize_t i
        self.rows.resize(rows.shape[0])
        for i in range(rows.shape[0]):
            self.rows[i] = Row(starts[rows[i]], starts[rows[i] + 1] - starts[rows[i]], i)

    @property
    def n_features(self):
        return self.layout.n_features


cdef int refuse_overflow(double size) except -1 nogil:
    if not isfinite(size):
        raise ValueError("The linear kernel overflows on these rows. Scale the features.")
    return 0


cdef struct Product:
    const Layout* layout
    const Row* rows
    const Constraint* constraints
    Py_ssize_t count
    Py_ssize_t n_parts
    const double* given
    double* out


cdef inline Py_ssize_t part_start(const Product* product, Py_ssize_t part) noexcept nogil:
    return product.count * part // product.n_parts


cdef int score_part(void* context, Py_ssize_t part, int _thread) except -1 nogil:
    cdef Product* job = <Product*>context
    cdef Py_ssize_t first = part_start(job, part), count = part_start(job, part + 1) - first
    cdef double* scores = job.out + first * job.layout.n_outputs
    score_rows(job.layout, job.rows + first, count, job.given, scores)
    return 0


cdef int measure_part(void* context, Py_ssize_t part, int _thread) except -1 nogil:
    cdef Product* job = <Product*>context
    cdef Py_ssize_t first = part_start(job, part), count = part_start(job, part + 1) - first
    measure_margins(job.layout, job.constraints + first, count, job.given, job.out + first)
    return 0


cdef int accumulate_part(void* context, Py_ssize_t part, int _thread) except -1 nogil:
    cdef Product* job = <Product*>context
    cdef Py_ssize_t first = part_start(job, part), count = part_start(job, part + 1) - first
    cdef double* weights = job.out + part * partial_sum_size(job.layout)
    add_constraints(job.layout, job.constraints + first, count, job.given + first, weights)
    return 0


cdef inline Py_ssize_t partial_sum_size(const Layout* layout) noexcept nogil:
    """Leave room between two threads' sums, lest they fight over a cache line."""
    return whole_lines(layout.n_features + 1) * layout.n_outputs + 64


@cython.final
cdef class Design:
    """Some of the samples. One object serves a thread's problems in turn."""

    def __init__(self, Samples samples, Team team):
        self.samples = samples
        self.team = team
        self.deadline = team.deadline

    cdef int take(
        self, const Py_ssize_t* members, size_t n_members, Py_ssize_t n_outputs
    ) except -1 nogil:
        """Turn to the given rows of the samples."""
        cdef size_t i
        self.rows.resize(n_members)
        for i in range(n_members):
            self.rows[i] = self.samples.rows[members[i]]
            self.rows[i].index = i
        return self._lay_out(n_outputs)

    cdef int take_all(self, Py_ssize_t n_outputs) except -1 nogil:
        copy_into(self.rows, self.samples.rows)
        return self._lay_out(n_outputs)

    cdef int _lay_out(self, Py_ssize_t n_outputs) except -1 nogil:
        cdef Py_ssize_t i, n_values = 0, n_rows = self.rows.size()
        for i in range(n_rows):
            n_values += self.rows[i].length
        self.row_length = n_values / <double>max(n_rows, 1)
        cdef double entry_work = 1 if self.samples.layout.columns == NULL else SPARSE_WORK
        self.row_work = ROW_OVERHEAD + entry_work * self.row_length
        self.norms.clear()

        self.layout = self.samples.layout
        self.layout.n_outputs = n_outputs
        if self.layout.columns == NULL:
            self.layout.feature_stride = 1
            self.layout.output_stride = whole_lines(self.layout.n_features + 1)
            self.n_weights = self.layout.output_stride * n_outputs
            self.centre.assign(self.layout.n_features + 1, 0)
            self.layout.centre = self.centre.data()
        else:
            self.layout.feature_stride, self.layout.output_stride = n_outputs, 1
            self.n_weights = (self.layout.n_features + 1) * n_outputs
        return 0

    cdef int drop_unused_columns(self) except -1 nogil:
        """Renumber sparse columns, so that a small problem costs nothing for the others."""
        cdef Py_ssize_t size = sizeof(float) if self.layout.single_precision else sizeof(double)
        cdef Py_ssize_t i, j, n_values = 0
        cdef int column
        cdef Row* row
        self.new_column.resize(self.layout.n_features, -1)
        for column in self.used_columns:
            self.new_column[column] = -1
        self.used_columns.clear()
        for i in range(<Py_ssize_t>self.rows.size()):
            n_values += self.rows[i].length
        self.values.resize((n_values + 1) * size)
        self.columns.resize(n_values + 1)

        n_values = 0
        for i in range(<Py_ssize_t>self.rows.size()):
            row = &self.rows[i]
            memcpy(
                &self.values[n_values * size],
                <const char*>self.layout.values + row.start * size,
                row.length * size,
            )
            for j in range(row.length):
                column = self.layout.columns[row.start + j]
                if self.new_column[column] < 0:
                    self.new_column[column] = self.used_columns.size()
                    self.used_columns.push_back(column)
                self.columns[n_values + j] = self.new_column[column]
            row.start = n_values
            n_values += row.length
        self.layout.values = self.values.data()
        self.layout.columns = self.columns.data()
        self.layout.n_features = self.used_columns.size()
        self.n_weights = (self.layout.n_features + 1) * self.layout.n_outputs
        return 0

    cdef int survey(
        self, const vector[Row]& sample, bint fit_intercept, double total_cost
    ) except -1 nogil:
        """Choose the centre and the constant feature, and estimate the spread."""
        cdef Buffer mean
        cdef size_t i
        if fit_intercept and self.layout.columns == NULL:
            mean.resize(self.centre.size())
            for i in range(sample.size()):
                add(&self.layout, sample[i], 1.0 / sample.size(), mean.data())
            if inner(mean.data(), mean.data(), self.layout.n_features) > FAR_MEAN ** 2:
                self._spare_small_values(sample, mean.data())
            memcpy(self.centre.data(), mean.data(), mean.size() * sizeof(double))
        self.spread = 0
        for i in range(sample.size()):
            self.spread += squared_norm(&self.layout, sample[i]) / sample.size()
        refuse_overflow(self.spread)
        self.spread = self.spread or 1
        if fit_intercept:
            # In coordinate ascent, a larger constant slows the other weights, and a smaller one
            # cannot move the intercept.
            self.layout.constant = sqrt(max(0.1 * self.spread, 10 / total_cost))
        return 0

    cdef int _spare_small_values(self, const vector[Row]& sample, double* centre) except -1 nogil:
        """Where huge values drag the centre so far that a small one is lost, centre on that one."""
        cdef Buffer values
        cdef size_t i
        cdef Py_ssize_t j
        for i in range(sample.size()):
            values.assign(self.centre.size(), 0)
            add(&self.layout, sample[i], 1, values.data())
            for j in range(self.layout.n_features):
                if abs(centre[j]) > FAR_MEAN and 0 < abs(values[j]) < LOST_SHARE * abs(centre[j]):
                    centre[j] = values[j]
        return 0

    cdef double norm(self, Row row) except -1 nogil:
        """Return a row's squared norm, or a little more than zero. Most are never asked for."""
        if self.norms.empty():
            self.norms.resize(self.rows.size())
        if self.norms[row.index] == 0:
            self.norms[row.index] = max(squared_norm(&self.layout, row), 1e-12 * self.spread)
        return self.norms[row.index]

    cdef Py_ssize_t intercept_at(self, Py_ssize_t output) noexcept nogil:
        """Return the place among the weights of an output's constant feature."""
        return place(&self.layout, self.layout.n_features, output)

    cdef double intercept(self, const double* weights, Py_ssize_t output) noexcept nogil:
        """Return an output's intercept for rows that are not centred."""
        cdef Layout* layout = &self.layout
        cdef double result = layout.constant * weights[self.intercept_at(output)]
        if layout.columns == NULL:
            weights += output * layout.output_stride
            result -= inner(layout.centre, weights, layout.n_features)
        return result

    cdef double penalised_inner(self, const double* a, const double* b) noexcept nogil:
        """Return the inner product of two sets of weights, without their intercepts."""
        cdef Py_ssize_t output, start, n_features = self.layout.n_features
        cdef double result = 0
        if self.layout.columns != NULL:
            return inner(a, b, n_features * self.layout.n_outputs)
        for output in range(self.layout.n_outputs):
            start = output * self.layout.output_stride
            result += inner(a + start, b + start, n_features)
        return result

    cdef int score(
        self, const vector[Row]& rows, const double* weights, double* scores
    ) except -1 nogil:
        """Score the rows for every output."""
        cdef Py_ssize_t count = rows.size()
        cdef Py_ssize_t n_parts = self._count_parts(count * self.layout.n_outputs)
        cdef Layout layout = self.layout
        if layout.columns == NULL and layout.n_features <= SHORT_ROW:
            if 2 < layout.n_outputs <= MOST_PADDED:
                self._transpose(&layout, weights)
                weights = self.transposed.data()
        cdef Product job = Product(
            &layout, rows.const_data(), NULL, count, n_parts, weights, scores
        )
        return self.team.for_each(score_part, &job, n_parts, self.thread)

    cdef int _transpose(self, Layout* layout, const double* weights) except -1 nogil:
        """Put the outputs side by side, since a short row does not fill a vector by itself."""
        cdef Py_ssize_t j, output
        layout.feature_stride, layout.output_stride = whole_lines(layout.n_outputs), 1
        self.transposed.assign((layout.n_features + 1) * layout.feature_stride, 0)
        for output in range(layout.n_outputs):
            for j in range(layout.n_features + 1):
                self.transposed[place(layout, j, output)] = weights[place(&self.layout, j, output)]
        return 0

    cdef int measure(
        self, const vector[Constraint]& constraints, const double* weights, double* margins
    ) except -1 nogil:
        """Compute each constraint's margin."""
        cdef Py_ssize_t count = constraints.size(), n_parts = self._count_parts(count)
        cdef Product job = Product(
            &self.layout, NULL, constraints.const_data(), count, n_parts, weights, margins
        )
        return self.team.for_each(measure_part, &job, n_parts, self.thread)

    cdef int accumulate(
        self, const vector[Constraint]& constraints, const double* factors, double* weights
    ) except -1 nogil:
        """Add each margin's gradient, times its factor, to `weights`."""
        cdef Py_ssize_t count = constraints.size(), size = partial_sum_size(&self.layout)
        cdef Py_ssize_t part, n_parts = min(self._count_parts(count), MOST_PARTIAL_SUMS)
        n_parts = min(n_parts, <Py_ssize_t>(count * self.row_work / (32 * size)))
        cdef Product job = Product(
            &self.layout, NULL, constraints.const_data(), count, 1, factors, weights
        )
        if n_parts <= 1:
            return self.team.for_each(accumulate_part, &job, 1, self.thread)
        self.partial_sums.assign(n_parts * size, 0)
        job.n_parts, job.out = n_parts, self.partial_sums.data()
        self.team.for_each(accumulate_part, &job, n_parts, self.thread)
        for part in range(n_parts):
            add_scaled(weights, 1, job.out + part * size, self.n_weights)
        return 0

    cdef Py_ssize_t _count_parts(self, Py_ssize_t n_products) noexcept nogil:
        """The count ignores the number of threads, so sums come out the same for any."""
        return 1 + <Py_ssize_t>(n_products * self.row_work / PART_SIZE)
