"""A kernel together with its reference rows: the training rows, or the support vectors."""

import math
from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from scipy.sparse import csr_array, issparse

from mlsvm._kernels.columns import count_by_column
from mlsvm._kernels.dense_rows import dense_rows
from mlsvm._kernels.formula_loops import Shape
from mlsvm._kernels.gram import CallableGram, FormulaGram, Gram, StoredGram
from mlsvm._kernels.kernel import Kernel
from mlsvm._kernels.rows import Rows
from mlsvm._kernels.sparse_rows import SparseRows
from mlsvm._native.team import Team
from mlsvm._typing import Indices, Matrix

_SHAPES = {
    "linear": Shape.IDENTITY,
    "poly": Shape.POWER,
    "sigmoid": Shape.TANH,
    "rbf": Shape.EXPONENTIAL,
    "laplacian": Shape.EXPONENTIAL,
}

# The powers of ten within which values leave the solvers room to square and sum them.
_SINGLE_RANGE = 12
_DOUBLE_RANGE = 150
_VALUES_PER_TASK = 2**17
_SAMPLED_VALUES = 2**16  # for the centre, which need not be exact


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
        return StoredGram(team, self.X, self.rows * self.X.shape[1], self.rows)

    def gram_with(self, X: Any, team: Team, single: bool, as_sources: bool) -> Gram:
        offsets = [np.arange(len(X)) * X.shape[1], self.rows]
        return StoredGram(team, X, *(offsets if as_sources else reversed(offsets)))


class _CallableBasis(Basis):
    """`X` is anything that an array of row numbers can index."""

    def gram(self, team: Team, single: bool) -> Gram:
        def block(sources: Indices, targets: Indices) -> Any:
            return self._call(self.X[self.rows[sources]], targets)

        return CallableGram(team, block, len(self.rows), len(self.rows))

    def gram_with(self, X: Any, team: Team, single: bool, as_sources: bool) -> Gram:
        def block(new: Indices, reference: Indices) -> Any:
            return self._call(X[new], reference)

        return CallableGram(team, block, X.shape[0], len(self.rows), transpose=not as_sources)

    def _call(self, A: Any, reference: Indices) -> Any:
        assert callable(self.kernel.function)
        return self.kernel.function(A, self.X[self.rows[reference]])


class FormulaBasis(Basis):
    """A built-in kernel.

    Rows are scaled so that gamma is 1. Where the kernel allows it they are centred too: distances
    come from products, and would be lost in the rounding of a large offset.
    """

    centre: Any  # dense of shape (n_features,), or CSR of shape (1, n_features)

    def __init__(self, kernel: Kernel, X: Matrix, rows: Indices, any_origin: bool) -> None:
        super().__init__(kernel, X, rows)
        name = str(kernel.function)
        self._shape = _SHAPES[name]
        self._manhattan = name == "laplacian"
        self._scale = {"linear": 1.0, "laplacian": kernel.gamma}.get(name, math.sqrt(kernel.gamma))
        self._may_centre = self._shape == Shape.EXPONENTIAL or (name == "linear" and any_origin)
        self._kept: dict[bool, Rows] = {}

    def gram(self, team: Team, single: bool) -> Gram:
        rows = self._prepare_reference(team, single, for_training=True)
        if not self._in_range(rows, rows):
            del rows
            return self.gram(team, single=False)
        return self._formula_gram(team, rows, rows)

    def gram_with(self, X: Any, team: Team, single: bool, as_sources: bool) -> Gram:
        reference = self._kept.get(single)
        if reference is None or (as_sources and not reference.is_kept_as_targets):
            # Finished before it is kept, since another thread may be predicting too.
            reference = self._prepare_reference(team, single, for_training=False)
            if as_sources:
                reference.keep_as_targets(team)
            self._kept[single] = reference
        new = self._prepare_new(X, team, single)
        if not self._in_range(new, reference):
            return self.gram_with(X, team, False, as_sources)
        return self._formula_gram(team, *((new, reference) if as_sources else (reference, new)))

    @abstractmethod
    def combine(self, weights: csr_array, which: Indices, team: Team) -> Any:
        """Return ``weights @ (X[rows[which]] - centre)``."""

    @abstractmethod
    def _prepare_reference(self, team: Team, single: bool, for_training: bool) -> Rows: ...

    @abstractmethod
    def _prepare_new(self, X: Matrix, team: Team, single: bool) -> Rows: ...

    def _formula_gram(self, team: Team, sources: Rows, targets: Rows) -> Gram:
        kernel = self.kernel
        return FormulaGram(team, sources, targets, self._shape, kernel.degree, kernel.coef0)

    def _in_range(self, A: Rows, B: Rows) -> bool:
        """Return whether the kernel's values suit the rows' precision; float64 must do."""
        largest = max(A.largest_norm, B.largest_norm)
        magnitude = 0.0
        if self._shape == Shape.IDENTITY:
            magnitude = math.log10(largest or 1e-300)
        elif self._shape == Shape.POWER:
            magnitude = self.kernel.degree * math.log10(largest + abs(self.kernel.coef0) or 1e-300)
        if A.single:
            return largest < 10.0**_SINGLE_RANGE and abs(magnitude) < _SINGLE_RANGE
        if largest < 10.0 ** (2 * _DOUBLE_RANGE) and magnitude < _DOUBLE_RANGE:
            return True
        raise ValueError(
            f"The {self.kernel.function} kernel overflows on this data. Scale the features, as by "
            "StandardScaler, or lower gamma or degree."
        )


class _DenseBasis(FormulaBasis):
    def __init__(self, kernel: Kernel, X: Any, rows: Indices, any_origin: bool) -> None:
        super().__init__(kernel, X, rows, any_origin)
        self.centre = np.zeros(X.shape[1])
        if self._may_centre and len(rows):
            n_sampled = min(max(_SAMPLED_VALUES // X.shape[1], 8), 64)
            sample = X[rows[:: 1 + len(rows) // n_sampled]]
            first = sample[0].astype(float)  # so that a constant column becomes exactly zero
            self.centre = first + (sample - first).sum(axis=0) / len(sample)

    def combine(self, weights: csr_array, which: Indices, team: Team) -> Any:
        def combine_columns(columns: slice) -> None:
            sums[:, columns] = weights @ (self.X[rows, columns] - self.centre[columns])

        rows, sums = self.rows[which], np.empty((weights.shape[0], len(self.centre)))
        width = max(_VALUES_PER_TASK // (1 + len(rows)), 64)
        team.map(combine_columns, [np.s_[j : j + width] for j in range(0, sums.shape[1], width)])
        return sums

    def _prepare_reference(self, team: Team, single: bool, for_training: bool) -> Rows:
        # Training makes no float64 copy of float32 data.
        copy = single or not for_training or self.X.dtype == np.float64
        return self._prepare(self.X, self.rows, team, single, copy)

    def _prepare_new(self, X: Matrix, team: Team, single: bool) -> Rows:
        X = X.toarray(order="C") if isinstance(X, csr_array) else X
        return self._prepare(X, np.arange(len(X)), team, single, copy=True)

    def _prepare(self, X: Any, rows: Indices, team: Team, single: bool, copy: bool) -> Rows:
        return dense_rows(
            X,
            rows,
            self.centre,
            self._scale,
            team,
            single=single,
            manhattan=self._manhattan,
            copy=copy,
        )


class _SparseBasis(FormulaBasis):
    """Only columns that have no zeros are centred, so that the rows stay sparse."""

    def __init__(self, kernel: Kernel, X: Any, rows: Indices, any_origin: bool) -> None:
        super().__init__(kernel, X, rows, any_origin)
        reference = X[rows]
        reference.sort_indices()
        self._columns: Indices | None = None
        if X.shape[1] > reference.nnz:  # as after hashing: work must not grow with the width
            self._columns = np.unique(reference.indices)
        self.centre = csr_array((1, X.shape[1]))
        if self._may_centre and len(rows):
            narrow = self._narrow(reference)
            is_full = count_by_column(narrow)[narrow.indices[: narrow.indptr[1]]] == len(rows)
            self.centre = reference[:1].astype(float)
            self.centre.data *= is_full
            self.centre.eliminate_zeros()

    def combine(self, weights: csr_array, which: Indices, team: Team) -> Any:
        return weights @ self._centred(self.X[self.rows[which]])

    def _centred(self, X: csr_array) -> csr_array:
        return X - csr_array(np.ones((X.shape[0], 1))) @ self.centre if self.centre.nnz else X

    def _narrow(self, X: csr_array) -> csr_array:
        """Renumber the columns in use. The rest share a last one, which counts only in norms."""
        if self._columns is None:
            return X
        known = np.append(self._columns, -1)
        places = np.searchsorted(self._columns, X.indices)
        places[known[places] != X.indices] = len(self._columns)
        return csr_array((X.data, places, X.indptr), shape=(X.shape[0], len(known)))

    def _prepare_reference(self, team: Team, single: bool, for_training: bool) -> Rows:
        return self._prepare_new(self.X[self.rows], team, single)

    def _prepare_new(self, X: Matrix, team: Team, single: bool) -> Rows:
        X = self._narrow(self._centred(X if isinstance(X, csr_array) else csr_array(X)))
        values = np.empty(len(X.data), np.float32 if single else np.float64)
        with np.errstate(over="ignore"):  # shows in the norms
            np.multiply(X.data, self._scale, out=values, dtype=float, casting="same_kind")
        return SparseRows(values, X.indices, X.indptr, X.shape[1], manhattan=self._manhattan)
