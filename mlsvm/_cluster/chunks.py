"""Apply functions to chunks of rows where they are: in a Dask collection, or in a mapped file.

A *column* is a list with an item for each chunk. Its items may be plain values, or ones that are
elsewhere. A function is called with a `Team`, and then a chunk's item from each column.
"""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from functools import partial, reduce
from itertools import batched
from mmap import mmap
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from mlsvm._cluster.client import dask_client
from mlsvm._native.team import Team
from mlsvm._native.threads import working_team

type Column = Sequence[Any]

_VALUES_PER_MAPPED_CHUNK = 2**22  # bounds what each thread converts
_ADDED_AT_ONCE = 4  # sums, which a worker must hold together
# Each pass sends the weights, and those of a wide model are large.
_QUIET = {"distributed.admin.large-graph-warning-threshold": "1 TB"}


class Chunks(Protocol):
    def split(self, X: Any) -> Column:
        """Return the chunks of X's rows."""

    def keep(self, function: Callable[..., Any], *columns: Column) -> Column:
        """Return a column of the results, which stay where they were computed."""

    def fetch(self, function: Callable[..., Any], *columns: Column) -> list[Any]:
        """Return the results."""

    def total(self, function: Callable[..., Any], add: Callable[..., Any], *columns: Column) -> Any:
        """Return the sum of the results, as `add` makes it of two."""


def is_dask_collection(X: Any) -> bool:
    """Return whether X is a Dask array, data frame or series."""
    return hasattr(type(X), "to_delayed") and hasattr(X, "ndim")


def in_memory(values: Any) -> Any:
    """Return a Dask collection computed, and anything else as it is."""
    if not is_dask_collection(values):
        return values
    with _in_steady_order():
        return _checked_for_order(values).compute()


def is_mapped(X: Any) -> bool:
    """Return whether X is an array in a file, or a view of one."""
    while isinstance(X, np.ndarray):
        X = X.base
    return isinstance(X, mmap)


class MappedChunks:
    """For an array that is too large to copy."""

    def __init__(self, team: Team) -> None:
        self._team = team

    def split(self, X: Any) -> Column:
        size = 1 + _VALUES_PER_MAPPED_CHUNK // X.shape[1]
        return [np.asarray(X[start : start + size]) for start in range(0, len(X), size)]

    def keep(self, function: Callable[..., Any], *columns: Column) -> Column:
        return self.fetch(function, *columns)

    def fetch(self, function: Callable[..., Any], *columns: Column) -> list[Any]:
        return self._team.map(
            lambda items: function(self._team, *items), zip(*columns, strict=True)
        )

    def total(self, function: Callable[..., Any], add: Callable[..., Any], *columns: Column) -> Any:
        total: list[Any] = []
        for wave in batched(zip(*columns, strict=True), self._team.n_threads, strict=False):
            total = [reduce(add, total + self.fetch(function, *zip(*wave, strict=True)))]
        return total[0]


class DaskChunks:
    """On the current scheduler. It knows how each chunk was made, and so can replace a lost one."""

    def __init__(self, n_jobs: int | None) -> None:
        import dask

        self._dask: Any = dask
        self._n_jobs, self._scheduler = n_jobs, dask_client()

    def split(self, X: Any) -> Column:
        """A cluster keeps the chunks, and spills them to disk if it must. This process does not."""
        run = self._dask.base.get_scheduler(scheduler=self._scheduler, collections=[X])
        is_on_cluster = hasattr(getattr(run, "__self__", None), "scheduler_info")
        if is_on_cluster:
            with _in_steady_order():
                X = _checked_for_order(_with_whole_rows(X)).persist(scheduler=self._scheduler)
            self._kept_alive = X  # the chunks below would not keep the cluster from dropping it
        return delayed_chunks(X)

    def keep(self, function: Callable[..., Any], *columns: Column) -> Column:
        return self._run(self._dask.persist, self._tasks(function, *columns))

    def fetch(self, function: Callable[..., Any], *columns: Column) -> list[Any]:
        return self._run(self._dask.compute, self._tasks(function, *columns))

    def total(self, function: Callable[..., Any], add: Callable[..., Any], *columns: Column) -> Any:
        sums = self._tasks(function, *columns)
        while len(sums) > 1:
            groups = batched(sums, _ADDED_AT_ONCE, strict=False)
            sums = [self._dask.delayed(reduce)(add, list(group)) for group in groups]
        return self._run(self._dask.compute, sums)[0]

    def _tasks(self, function: Callable[..., Any], *columns: Column) -> list[Any]:
        """Return a task for each chunk. They share one copy of the function, and all it holds."""
        shared = self._dask.delayed(partial(function), traverse=False)
        call = self._dask.delayed(_call_with_team)
        return [call(shared, self._n_jobs, *items) for items in zip(*columns, strict=True)]

    def _run(self, how: Callable[..., Any], tasks: list[Any]) -> list[Any]:
        with self._dask.config.set(_QUIET):
            return list(how(*tasks, scheduler=self._scheduler))


def _call_with_team(function: Callable[..., Any], n_jobs: int | None, *items: Any) -> Any:
    with working_team(n_jobs) as team:
        return function(team, *items)


def _with_whole_rows(collection: Any) -> Any:
    if not hasattr(collection, "rechunk") or collection.npartitions == collection.numblocks[0]:
        return collection
    return collection.rechunk(dict.fromkeys(range(1, collection.ndim), -1))


def _in_steady_order() -> AbstractContextManager[Any]:
    """Without a cluster, a frame's shuffle goes by disk, and orders its rows anew each time."""
    import dask

    is_by_disk = dask.utils.get_default_shuffle_method() == "disk"
    return dask.config.set({"dataframe.shuffle.method": "tasks"} if is_by_disk else {})


def _checked_for_order(collection: Any) -> Any:
    """Refuse such a shuffle where it is too late to avoid it: rows would lose their labels."""
    import dask

    graph = collection.optimize() if hasattr(collection, "optimize") else collection
    if any("diskshuffle" in dask.utils.key_split(key) for key in graph.__dask_graph__()):
        raise ValueError(
            "This Dask collection comes from a shuffle by disk, which orders its rows differently "
            "each time. Call .persist() on the data frame before taking X and y from it."
        )
    return collection


def delayed_chunks(collection: Any) -> list[Any]:
    """Return a Dask collection's chunks of rows."""
    with _in_steady_order():
        chunks = _checked_for_order(_with_whole_rows(collection)).to_delayed()
    return list(chunks.ravel()) if isinstance(chunks, np.ndarray) else chunks


def map_lazily(function: Callable[[Any], NDArray[Any]], X: Any, example: NDArray[Any]) -> Any:
    """Return a Dask array of each chunk's results, whose rows are like those of the example."""
    if not hasattr(X, "map_blocks"):
        with _in_steady_order():
            return X.map_partitions(function, meta=example[:0])
    X, row_shape = _with_whole_rows(X), example.shape[1:]
    chunks = X.chunks[0], *((length,) for length in row_shape)
    dropped = list(range(example.ndim, X.ndim))
    return X.map_blocks(function, chunks=chunks, drop_axis=dropped, meta=example[:0])
