"""A kernel together with its reference rows: the training rows, or the support vectors."""

import copy
import math
from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from scipy.sparse import csr_array, issparse

from mlsvm._data.centre import dense_centre, less_centre, sparse_centre
from mlsvm._data.rows import Rows
from mlsvm._data.used_columns import UsedColumns
from mlsvm._kernels.dense_rows import dense_rows
from mlsvm._kernels.gram import CallableGram, FormulaGram, Gram, StoredGram, read_kernel_values
from mlsvm._kernels.kernel import FAMILIES, MAX_MAGNITUDE, Kernel
from mlsvm._kernels.prepared import PreparedRows
from mlsvm._kernels.sparse_rows import SparseRows
from mlsvm._kernels.symmetry import refuse_asymmetry, spaced
from mlsvm._native.team import Team
from mlsvm._typing import Indices, Matrix

# The powers of ten within which values leave the solvers room to square and sum them.
_SINGLE_RANGE = 12
_DOUBLE_RANGE = math.log10(MAX_MAGNITUDE)
_PREDICTION_RANGE = 290  # a prediction only sums them
_VALUES_PER_TASK = 2**17
_HARMLESS_NORM = 4  # a sparse centre this near the origin saves no digits, and costs time

# To check symmetry: stored values, and rows whose every pair a callable is asked for.
_VALUES_CHECKED = 2**16
_ROWS_CHECKED = 16


class Basis(ABC):
    """The rows ``X[rows]`` under a kernel.

    Its methods make `Gram` objects. Those are in float32 only if asked for, and only if the
    kernel's values suit it.
    """

    def __init__(self, kernel: Kernel, X: Any, rows: Indices) -> None:
        self.kernel = kernel
        self.X = X
        self.rows = np.ascontiguousarray(rows, dtype=np.intp)

    @abstractmethod
    def gram(self, team: Team, single: bool) -> Gram:
        """Return the kernel between the reference rows and themselves."""

    @abstractmethod
    def gram_with(self, X: Any, team: Team, single: bool, as_sources: bool) -> Gram:
        """Return the kernel between new rows, as sources or as targets, and the reference rows."""


def make_basis(kernel: Kernel, X: Any, rows: Indices, any_origin: bool = False) -> Basis:
    """Return the basis for a kernel.

    With `any_origin`, the linear kernel may measure rows from the basis's ``centre``.
    """
    if callable(kernel.function):
        return _CallableBasis(kernel, X, rows)
    if kernel.function == "precomputed":
        return _PrecomputedBasis(kernel, X, rows)
    return (_SparseBasis if issparse(X) else _DenseBasis)(kernel, X, rows, any_origin)


class _PrecomputedBasis(Basis):
    """`rows` are columns of any array of kernel values, and rows as well of the training one."""

    def gram(self, team: Team, single: bool) -> Gram:
        some = spaced(self.rows, 1 + _VALUES_CHECKED // len(self.rows))
        block, mirror = self.X[np.ix_(some, self.rows)], self.X[np.ix_(self.rows, some)].T
        refuse_asymmetry(block, mirror, some, self.rows, self.X[self.rows, self.rows])
        return StoredGram(team, self.X, self.rows * self.X.shape[1], self.rows)

    def gram_with(self, X: Any, team: Team, single: bool, as_sources: bool) -> Gram:
        offsets = [np.arange(len(X)) * X.shape[1], self.rows]
        return StoredGram(team, X, *(offsets if as_sources else reversed(offsets)))


class _CallableBasis(Basis):
    """`X` and any new rows are `Objects`."""

    def gram(self, team: Team, single: bool) -> Gram:
        def block(sources: Indices, targets: Indices) -> Any:
            return self._call(self.X.take(self.rows[sources]), targets)

        some = spaced(np.arange(len(self.rows)), _ROWS_CHECKED)
        square = read_kernel_values(block(some, some), (len(some), len(some)))
        refuse_asymmetry(square, square.T, self.rows[some], self.rows[some], square.diagonal())
        return CallableGram(team, block, len(self.rows), len(self.rows))

    def gram_with(self, X: Any, team: Team, single: bool, as_sources: bool) -> Gram:
        def block(new: Indices, reference: Indices) -> Any:
            return self._call(X.take(new), reference)

        return CallableGram(team, block, X.shape[0], len(self.rows), transpose=not as_sources)

    def _call(self, A: Any, reference: Indices) -> Any:
        assert callable(self.kernel.function)
        return self.kernel.function(A, self.X.take(self.rows[reference]))


class FormulaBasis(Basis):
    """A built-in kernel.

    Rows are scaled so that gamma is 1. Where the kernel allows it they are centred too: distances
    come from products, and would be lost in the rounding of a large offset. Rows that are still far
    from the centre get direct differences, as `FormulaGram` explains.
    """

    centre: Any  # dense of shape (n_features,), or CSR of shape (1, n_features)

    def __init__(self, kernel: Kernel, X: Matrix, rows: Indices, any_origin: bool) -> None:
        super().__init__(kernel, X, rows)
        self._manhattan = FAMILIES[kernel.function].argument == "manhattan"
        gamma = 1.0 if kernel.function == "linear" else kernel.gamma
        self._scale = gamma if self._manhattan else math.sqrt(gamma)
        is_shift_invariant = kernel.takes_distances or (kernel.function == "linear" and any_origin)
        self._may_centre = is_shift_invariant and len(rows) > 0
        self._kept: dict[bool, PreparedRows] = {}

    def gram(self, team: Team, single: bool) -> Gram:
        rows = self._prepare_reference(team, single, for_training=True)
        if not self._in_range(rows, rows, _DOUBLE_RANGE):
            del rows
            return self.gram(team, single=False)
        return FormulaGram(team, rows, rows, self.kernel)

    def gram_with(self, X: Any, team: Team, single: bool, as_sources: bool) -> Gram:
        reference = self._kept.get(single)
        if reference is None or (as_sources and not reference.is_kept_as_targets):
            # Finished before it is kept, since another thread may be predicting too.
            reference = self._prepare_reference(team, single, for_training=False)
            if as_sources:
                reference.keep_as_targets(team)
            self._kept[single] = reference
        new = self._prepare_new(X, team, single)
        if not self._in_range(new, reference, _PREDICTION_RANGE):
            return self.gram_with(X, team, False, as_sources)
        sources, targets = (new, reference) if as_sources else (reference, new)
        return FormulaGram(team, sources, targets, self.kernel)

    @abstractmethod
    def combine(self, weights: csr_array, which: Indices, team: Team) -> Any:
        """Return ``weights @ (X[rows[which]] - centre)``."""

    @abstractmethod
    def _prepare_reference(self, team: Team, single: bool, for_training: bool) -> PreparedRows: ...

    @abstractmethod
    def _prepare_new(self, X: Matrix, team: Team, single: bool) -> PreparedRows: ...

    def _in_range(self, A: PreparedRows, B: PreparedRows, double_range: float) -> bool:
        """Return whether the kernel's values suit the rows' precision; float64 must do."""
        product = math.sqrt(A.largest_norm) * math.sqrt(B.largest_norm)
        power, offset = (0, 0) if self.kernel.is_bounded else self.kernel.growth
        magnitude = power * math.log10(product + offset or 1e-300) if power else 0
        if A.single:
            largest = max(A.largest_norm, B.largest_norm)
            return largest < 10.0**_SINGLE_RANGE and abs(magnitude) < _SINGLE_RANGE
        if self.kernel.takes_distances or (product < math.inf and magnitude < double_range):
            return True
        raise ValueError(
            f"The {self.kernel.function} kernel overflows on this data. Scale the features, as by "
            "StandardScaler, or lower gamma or degree."
        )


class _DenseBasis(FormulaBasis):
    def __init__(self, kernel: Kernel, X: Any, rows: Indices, any_origin: bool) -> None:
        super().__init__(kernel, X, rows, any_origin)
        self.centre = dense_centre(X, rows) if self._may_centre else np.zeros(X.shape[1])

    def combine(self, weights: csr_array, which: Indices, team: Team) -> Any:
        def combine_columns(columns: slice) -> None:
            sums[:, columns] = weights @ (self.X[rows, columns] - self.centre[columns])

        rows, sums = self.rows[which], np.empty((weights.shape[0], len(self.centre)))
        width = max(_VALUES_PER_TASK // (1 + len(rows)), 64)
        team.map(combine_columns, [np.s_[j : j + width] for j in range(0, sums.shape[1], width)])
        return sums

    def _prepare_reference(self, team: Team, single: bool, for_training: bool) -> PreparedRows:
        # Training makes no float64 copy of float32 data.
        may_copy = single or not for_training or self.X.dtype == np.float64
        return self._prepare(self.X, self.rows, team, single, may_copy)

    def _prepare_new(self, X: Matrix, team: Team, single: bool) -> PreparedRows:
        X = X.toarray(order="C") if isinstance(X, csr_array) else X
        return self._prepare(X, None, team, single, may_copy=True)

    def _prepare(self, X: Any, rows: Any, team: Team, single: bool, may_copy: bool) -> PreparedRows:
        options = {"single": single, "manhattan": self._manhattan, "copy": may_copy}
        return dense_rows(X, rows, self.centre, self._scale, team, **options)


class _SparseBasis(FormulaBasis):
    def __init__(self, kernel: Kernel, X: Any, rows: Indices, any_origin: bool) -> None:
        super().__init__(kernel, X, rows, any_origin)
        is_mostly_empty = X.shape[1] > np.diff(X.indptr)[rows].sum()
        self._columns = UsedColumns(X[rows]) if is_mostly_empty else None
        self.centre = sparse_centre(X, rows) if self._may_centre else csr_array((1, X.shape[1]))
        offsets = np.abs(self.centre.data) * self._scale
        norm = offsets.sum() if self._manhattan else np.vdot(offsets, offsets)
        if kernel.takes_distances and norm < _HARMLESS_NORM:
            self.centre.data[:] = 0
            self.centre.eliminate_zeros()

    def combine(self, weights: csr_array, which: Indices, team: Team) -> Any:
        return weights @ less_centre(self.X[self.rows[which]], self.centre)

    def _prepare_reference(self, team: Team, single: bool, for_training: bool) -> PreparedRows:
        return self._prepare(self.X[self.rows], Rows(self.X, self.rows), single)

    def _prepare_new(self, X: Matrix, team: Team, single: bool) -> PreparedRows:
        X = X if isinstance(X, csr_array) else csr_array(X)
        return self._prepare(X, Rows(X), single)

    def _prepare(self, X: csr_array, originals: Rows, single: bool) -> PreparedRows:
        X = less_centre(X, self.centre)
        X = copy.copy(X) if self._columns is None else self._columns.narrow(X)
        values = np.empty(len(X.data), np.float32 if single else np.float64)
        with np.errstate(over="ignore"):  # shows in the norms
            X.data = np.multiply(X.data, self._scale, values, dtype=float, casting="same_kind")
        return SparseRows(originals, Rows(X), self._scale, manhattan=self._manhattan)
