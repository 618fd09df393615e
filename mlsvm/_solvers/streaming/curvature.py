"""Newton's matrix, summed over a sample of the rows on a bend of the loss, and its inverse.

It is only a preconditioner, so as much of it is summed as is affordable. Each form is an array:

    WHOLE         (1, order, order)            where the order is all outputs' weights
    EACH_OUTPUT   (n_outputs, width, width)    without what ties the outputs together
    SHARED        (1, width, width)            the mean of those
    DIAGONAL      (n_outputs, width)           of those
"""

from dataclasses import dataclass
from enum import Enum, auto
from functools import partial
from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import LinAlgError, cho_factor, cho_solve
from scipy.sparse import hstack, issparse

from mlsvm._data.objects import stack_rows
from mlsvm._kernels.feature_maps import Whitening
from mlsvm._losses.objective import Objective
from mlsvm._native.team import Team
from mlsvm._typing import Floats, Indices

MOST_ENTRIES = 2**22  # in the sums of one pass, of which several copies are alive
_MOST_TIED_OUTPUTS = 32  # each pair of them takes a product of its own
_GOLDEN_RATIO = (5**0.5 - 1) / 2  # its multiples spread evenly, whichever rows are near each other
_JITTERS = (1e-14, 1e-11, 1e-8, 1e-5, 1e-2, 1.0)  # on the diagonal, where rounding swamps the rest


class Form(Enum):
    WHOLE = auto()
    EACH_OUTPUT = auto()
    SHARED = auto()
    DIAGONAL = auto()


def choose_form(n_outputs: int, width: int, is_whitened: bool) -> tuple[Form, int]:
    """Return the fullest form that is affordable, and its entries. `width` counts the intercept."""
    if (n_outputs * width) ** 2 <= MOST_ENTRIES and n_outputs <= _MOST_TIED_OUTPUTS:
        return Form.WHOLE, (n_outputs * width) ** 2
    if n_outputs * width**2 <= 3 * MOST_ENTRIES:
        return Form.EACH_OUTPUT, n_outputs * width**2
    if is_whitened:  # kernel values are far too alike for a diagonal
        return Form.SHARED, width**2
    return Form.DIAGONAL, n_outputs * width


@dataclass(frozen=True)
class Bends:
    """Some rows' values, and their second derivatives in their scores.

    Those are ``diag(diagonal) - outer(coupling, coupling)``, but that every error subtracts the
    score of the class for which a row `is_reference`.
    """

    values: Any
    diagonal: Floats
    coupling: Floats
    is_reference: NDArray[np.bool_]

    def alone(self) -> Floats:
        totals = self.is_reference * self.diagonal.sum(axis=1, keepdims=True)
        return np.maximum(self.diagonal + totals - self.coupling**2, 0)

    def between(self, a: int, b: int) -> Floats:
        ties = self.diagonal[:, [a, b]] * self.is_reference[:, [b, a]]
        return -ties.sum(axis=1) - self.coupling[:, a] * self.coupling[:, b]


@dataclass(frozen=True)
class CurvatureSample:
    """A row that bends less than `unit` is drawn in proportion, and then stands for that much."""

    form: Form
    unit: float  # infinity draws none
    turn: int  # each draws other rows

    def least_drawn(self, numbers: Indices) -> Floats:
        lots = (numbers + 1) * (_GOLDEN_RATIO + self.turn * 2**0.5 % 1)
        return self.unit * (1 + np.floor(lots) - lots)

    def bends(
        self, values: Any, objective: Objective, rows: Indices, diagonal: Floats, coupling: Floats
    ) -> list[Bends]:
        """Describe the rows that were drawn, given their derivatives in their errors."""
        if len(rows) == 0:
            return []
        factors = np.maximum(self.unit / diagonal.sum(axis=1, keepdims=True), 1)
        diagonal, coupling = factors * diagonal, np.sqrt(factors) * coupling * (diagonal > 0)
        is_reference = np.zeros(diagonal.shape, bool)
        if not objective.formulation.sums_to_zero:
            is_reference[np.arange(len(rows)), objective.labels[rows]] = True
            coupling = objective[rows].coefficients(coupling)
        return [Bends(values[rows], diagonal, coupling, is_reference)]


def are_many(parts: list[Bends]) -> bool:
    """Return whether these take more room than their sum is likely to."""
    return sum(part.values.size + part.diagonal.size for part in parts) > MOST_ENTRIES


def sum_curvature(form: Form, n_outputs: int, parts: list[Bends], team: Team) -> Floats:
    """Return some rows' part of the matrix."""
    bends = Bends(*map(stack_rows, zip(*(vars(part).values() for part in parts), strict=True)))
    columns = bends.values, np.ones((len(bends.diagonal), 1), bends.values.dtype)
    points = hstack(columns, format="csr") if issparse(bends.values) else np.hstack(columns)
    alone = bends.alone()[:, -n_outputs:].T
    if form is Form.DIAGONAL:
        return alone @ points**2
    if form is Form.SHARED:
        alone = alone.mean(axis=0, keepdims=True)
    if len(alone) == 1:
        return _scatter(points, alone[0])[None]
    blocks = team.map(partial(_scatter, points), alone)
    if form is Form.EACH_OUTPUT:
        return np.stack(blocks)

    def tie(pair: tuple[int, int]) -> None:
        a, b = pair
        whole[a, :, b] = whole[b, :, a] = _scatter(points, bends.between(a, b))

    whole = np.empty((n_outputs, points.shape[1]) * 2)
    team.map(tie, combinations(range(n_outputs), 2))
    for a in range(n_outputs):
        whole[a, :, a] = blocks[a]
    return whole.reshape(1, n_outputs * points.shape[1], -1)


def _scatter(points: Any, weights: Floats) -> Floats:
    """Return the weighted sum of the points' outer products."""
    (used,) = weights.nonzero()
    if len(used) < len(weights):
        points, weights = points[used], weights[used]
    scaled = points * np.sqrt(np.abs(weights))[:, None]
    is_positive = np.all(weights >= 0)  # then BLAS sees the symmetry, which halves the work
    product = scaled.T @ (scaled if is_positive else scaled * np.sign(weights)[:, None])
    return product.toarray() if issparse(product) else product


class Preconditioner:
    """Solves Newton's equations for weights of shape (n_outputs, width), as far as it knows them.

    `damping` stands in for the penalty that the intercepts lack. It is infinite if there are none.
    """

    def __init__(
        self,
        form: Form,
        curvature: Any,
        whitening: Whitening,
        shape: tuple[int, ...],
        damping: float,
        sums_to_zero: bool,
    ) -> None:
        n_outputs, width = shape
        self._whitening, self._factors = whitening, None
        if form is Form.DIAGONAL:
            self._diagonal = curvature + np.append(np.ones(width - 1), damping)
            return
        n_tied = n_outputs if form is Form.WHOLE else 1
        n_blocks = n_outputs if form is Form.EACH_OUTPUT else 1

        def factor(part: Any) -> tuple[Floats, bool]:
            matrix = np.zeros((n_tied * width, n_tied * width))
            matrix += part
            by_output = matrix.reshape(n_tied, width, n_tied, width)
            if sums_to_zero and n_tied > 1:
                by_output -= by_output.mean(axis=0, keepdims=True)
                by_output -= by_output.mean(axis=2, keepdims=True)
            if damping == np.inf:
                by_output[:, -1] = by_output[..., -1] = 0
            for a in range(n_tied):
                whitening.add_penalty(by_output[a, :-1, a, :-1])
                by_output[a, -1, a, -1] += damping if damping < np.inf else 1
            return _cholesky(matrix)

        parts = curvature if np.ndim(curvature) else [curvature] * n_blocks  # zero, if none bend
        self._factors = [factor(part) for part in parts]

    def solve(self, target: Floats) -> Floats:
        if self._factors is None:
            return target / self._diagonal
        target = np.column_stack([self._whitening.values(target[:, :-1]), target[:, -1]])
        parts = target.reshape(len(self._factors), -1, len(self._factors[0][0]))
        result = np.reshape(
            [
                cho_solve(factor, part.T, check_finite=False).T
                for factor, part in zip(self._factors, parts, strict=True)
            ],
            target.shape,
        )
        return np.column_stack([self._whitening.weights(result[:, :-1]), result[:, -1]])


def _cholesky(matrix: Floats) -> tuple[Floats, bool]:
    diagonal = np.abs(matrix.diagonal())
    for jitter in _JITTERS:
        np.fill_diagonal(matrix, (1 + jitter) * diagonal)
        try:
            return cho_factor(matrix.T, lower=True, check_finite=False)
        except LinAlgError:
            continue
    raise ValueError("The kernel overflows on these rows. Scale the features.")
