"""Carry solutions between a problem and its parts."""

from collections.abc import Sequence
from dataclasses import fields, replace
from typing import Any

import numpy as np
from scipy.sparse import csr_array, issparse, vstack

from mlsvm._solvers.problem import Solution
from mlsvm._typing import Indices


def stack_outputs(solutions: Sequence[Solution]) -> Solution:
    """Return one solution with the outputs of all these, which are over the same rows."""

    def stack(name: str) -> Any:
        parts = [getattr(solution, name) for solution in solutions]
        if parts[0] is None:
            return None
        return vstack(parts, format="csr") if issparse(parts[0]) else np.concatenate(parts)

    return Solution(**{field.name: stack(field.name) for field in fields(Solution)})


def renumber_rows(solution: Solution, new_numbers: Indices, n_rows: int) -> Solution:
    """Return the solution among `n_rows` rows, where each row that it uses has a new number."""
    old = solution.dual_coef
    columns = new_numbers[old.indices].astype(old.indices.dtype)
    dual_coef = csr_array((old.data, columns, old.indptr), shape=(old.shape[0], n_rows))
    if not dual_coef.has_sorted_indices:
        dual_coef = dual_coef.sorted_indices()
    return replace(solution, dual_coef=dual_coef)
