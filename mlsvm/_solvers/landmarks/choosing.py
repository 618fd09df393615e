"""Place landmarks in each class, and near its boundary with the others.

Each class gets a share of them, placed by k-means in a sample of its rows. That is done twice. The
first landmarks show how near each row lies to a rival class, and weigh the rows for the second.
A custom kernel's rows cannot be averaged, so its landmarks are drawn from them.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy.sparse import csr_array, issparse

from mlsvm._data.objects import stack_rows
from mlsvm._kernels.feature_maps import KernelValues
from mlsvm._kernels.kernel import Kernel
from mlsvm._native.team import Team
from mlsvm._solvers.problem import Landmarks, Problem
from mlsvm._typing import Floats, Indices

ROWS_PER_LANDMARK = 48  # in the sample; half as many place them a little worse
_FEWEST_PER_LANDMARK = 8
_CHEAP_VALUES = 2**23  # a sample of long rows has no more, unless they are few among all rows:
_CHEAP_SHARE = 1 / 16
_FEWEST_ROWS = 100  # of a class's sample
_DRAWS = 3  # of a class's first places, each away from those before
_FIRST_MOVES, _SECOND_MOVES = 1, 8  # of k-means
_LEAST_WEIGHT = 0.3  # of a row far from any rival, beside one on the boundary
_NEGLIGIBLE = 1e-30  # a kernel value; above float32's floor
_VALUES_PER_TASK = 2**20


@dataclass(frozen=True)
class _Sample:
    """Some of one class's rows, as places in X, and how many landmarks they are to give."""

    rows: Indices
    weights: Floats
    quota: int
    rng: np.random.Generator


def choose_landmarks(
    problem: Problem, classes: Indices, weights: Floats, n_landmarks: int, seed: int, team: Team
) -> Landmarks:
    """Return at most `n_landmarks`, given the class and the weight of each of a problem's rows.

    Rows of no weight play no part, and may be all of a class's.
    """
    kernel, class_weights = problem.kernel, np.bincount(classes, weights)
    (present,), (used,) = class_weights.nonzero(), weights.nonzero()
    classes = present.searchsorted(classes[used])
    samples = _draw_samples(
        problem.X, problem.rows[used], classes, weights[used], n_landmarks, seed
    )
    chooser = _Chooser(problem.X, kernel, samples, team)
    points, owners = chooser.place([sample.weights for sample in samples], _FIRST_MOVES)
    points, owners = chooser.place(chooser.boundary_weights(points, owners), _SECOND_MOVES)
    closeness = None
    if problem.is_pairwise:
        closeness = np.zeros((len(class_weights), len(owners)))
        closeness[present] = chooser.closeness(points, owners)
    owners = present[owners]

    # Each class has had one so far, though there may be too few for that.
    heaviest = np.argsort(-class_weights[owners], kind="stable")
    kept = np.sort(heaviest[:n_landmarks])
    closeness = None if closeness is None else np.ascontiguousarray(closeness[:, kept])
    rows = points.rows[kept]
    if kernel.function == "precomputed":
        points = KernelValues(kernel, points.X, rows)
    else:  # a copy, which can travel without the other rows
        points = KernelValues(kernel, points.X[rows], np.arange(len(rows)))
    training_rows = rows if kernel.family is None else None
    return Landmarks(points, training_rows, owners[kept], class_weights, closeness)


def share_out(n_landmarks: int, class_weights: Floats, class_sizes: Indices) -> Indices:
    """Give each class one, and the rest by the square roots of their weights, up to their sizes."""
    most = np.minimum(class_sizes, n_landmarks) - 1
    classes = np.repeat(np.arange(len(most)), most)
    ranks = 1 + np.arange(len(classes)) - np.repeat(most.cumsum() - most, most)
    claims = np.sqrt(class_weights)[classes] / (ranks + 0.5)
    granted = np.argsort(-claims, kind="stable")[: max(n_landmarks - len(most), 0)]
    return 1 + np.bincount(classes[granted], minlength=len(most))


def _draw_samples(
    X: Any, rows: Indices, classes: Indices, weights: Floats, n_landmarks: int, seed: int
) -> list[_Sample]:
    sizes = np.bincount(classes)
    n_cheap = max(_CHEAP_VALUES * X.shape[0] / (X.size + 1), _CHEAP_SHARE * len(rows))
    per_landmark = int(np.clip(n_cheap / n_landmarks, _FEWEST_PER_LANDMARK, ROWS_PER_LANDMARK))
    quotas = share_out(n_landmarks, np.bincount(classes, weights), sizes)
    members = np.split(classes.argsort(kind="stable"), sizes.cumsum()[:-1])
    samples = []
    generators = np.random.default_rng(seed).spawn(len(sizes))
    for places, quota, rng in zip(members, quotas, generators, strict=True):
        count = max(per_landmark * quota, _FEWEST_ROWS)
        shares = weights[places] / weights[places].sum()
        drawn = _draw(shares, count, rng)
        # Heavy rows are likelier to be drawn, so only those that were sure to be still weigh more.
        least = 1 / count if count < len(places) else 0
        samples.append(_Sample(rows[places[drawn]], shares[drawn].clip(least), quota, rng))
    return samples


def _draw(chances: Floats, count: int, rng: np.random.Generator) -> Indices:
    """Return up to `count` different places, by their chances, and none that has no chance."""
    (possible,) = np.nonzero(chances > 0)
    if count >= len(possible):
        return possible
    with np.errstate(over="ignore"):
        waits = rng.exponential(size=len(possible)) / chances[possible]
    return np.sort(possible[waits.argpartition(count)[:count]])


class _Chooser:
    """Judges nearness by the kernel, or for one of products, by the Gaussian with its gamma."""

    def __init__(self, X: Any, kernel: Kernel, samples: list[_Sample], team: Team) -> None:
        self._X, self._samples, self._team = X, samples, team
        self._is_custom = kernel.family is None
        is_guide = self._is_custom or kernel.takes_distances
        self._guide = kernel if is_guide else Kernel("rbf", kernel.gamma)

    def place(self, weights: list[Floats], n_moves: int) -> tuple[KernelValues, Indices]:
        """Return all classes' landmarks, and the class of each."""
        tasks = list(zip(self._samples, weights, strict=True))
        if self._is_custom:
            parts = [one.rows[_draw(chances, one.quota, one.rng)] for one, chances in tasks]
            points = KernelValues(self._guide, self._X, np.concatenate(parts))
        else:
            parts = self._team.map(lambda task: self._k_means(*task, n_moves), tasks)
            points = self._points(stack_rows(parts))
        return points, np.repeat(np.arange(len(parts)), [part.shape[0] for part in parts])

    def boundary_weights(self, points: KernelValues, owners: Indices) -> list[Floats]:
        """Weigh each class's rows by how near their nearest rival is, beside their own class."""
        similarities = self._similarities(points)

        def weigh(label: int) -> Floats:
            sample, own_part = self._samples[label], slice(*owners.searchsorted([label, label + 1]))
            n_tasks = 1 + len(sample.rows) * len(owners) // _VALUES_PER_TASK
            shares = []
            for rows in np.array_split(sample.rows, min(n_tasks, len(sample.rows))):
                values = similarities(self._X, rows)
                own = values[:, own_part].max(axis=1, initial=_NEGLIGIBLE)
                values[:, own_part] = 0
                shares.append(np.minimum(values.max(axis=1, initial=0), own) / own)
            return sample.weights * (_LEAST_WEIGHT + np.concatenate(shares))

        return self._team.map(weigh, range(len(self._samples)))

    def closeness(self, points: KernelValues, owners: Indices) -> Floats:
        """Return the highest similarity of each landmark with any of each class's."""
        similarities = self._similarities(points)

        def of_class(label: int) -> Floats:
            values = similarities(points.X, points.rows[owners == label])
            own = values[:, owners == label].max(axis=1, initial=_NEGLIGIBLE, keepdims=True)
            return (values / own).max(axis=0).clip(0, 1)

        return np.array(self._team.map(of_class, range(len(self._samples))), float)

    def _similarities(self, points: KernelValues) -> Callable[[Any, Indices], Any]:
        """Return what gives rows' kernel values with the points, as if those had a norm of one."""
        if not self._is_custom:
            return partial(points.values, team=self._team, single=True)
        squares = points.values(points.X, points.rows, self._team, single=False).diagonal()
        norms = np.sqrt(np.where(squares > 0, squares, 1))
        return lambda X, rows: points.values(X, rows, self._team, single=False) / norms

    def _points(self, centres: Any) -> KernelValues:
        return KernelValues(self._guide, centres, np.arange(centres.shape[0]))

    def _k_means(self, sample: _Sample, weights: Floats, n_moves: int) -> Any:
        X, rows = self._X[sample.rows], np.arange(len(sample.rows))
        centres = X[self._spread_rows(X, weights, sample)]
        nearest = np.empty(0, np.intp)
        for _ in range(n_moves):
            values = self._points(centres).values(X, rows, self._team, single=True)
            before, nearest = nearest, values.argmax(axis=1)
            # A row out of every centre's reach would only drag one away from the others.
            pulls = weights * (values[rows, nearest] > _NEGLIGIBLE)
            if np.array_equal(before, nearest) or not pulls.any():
                break
            totals = np.bincount(nearest, pulls)
            shares = np.divide(pulls, totals[nearest], np.zeros(len(rows)), where=pulls > 0)
            members = csr_array((shares.astype(X.dtype), nearest, np.arange(len(rows) + 1))).T
            centres = (members.tocsr() @ X)[totals > 0]
        return centres.sorted_indices() if issparse(centres) else centres

    def _spread_rows(self, X: Any, weights: Floats, sample: _Sample) -> Indices:
        """Draw rows that are far from those drawn before, as k-means++ does, but many at a time."""
        chosen, distances = np.empty(0, np.intp), np.ones(len(weights))
        rows = np.arange(len(weights))
        for turns_left in range(_DRAWS, 0, -1):
            count = -((len(chosen) - sample.quota) // turns_left)
            drawn = _draw(weights * distances, count, sample.rng)
            chosen = np.concatenate([chosen, drawn])
            if len(drawn) and turns_left > 1:
                values = self._points(X[drawn]).values(X, rows, self._team, single=True)
                distances = np.minimum(distances, 1 - values.max(axis=1) + _NEGLIGIBLE)
                distances[chosen] = 0
        return chosen
