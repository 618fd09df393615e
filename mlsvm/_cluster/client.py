"""Run tasks on the Dask cluster that the caller has made joblib's backend.

The client is used directly. joblib would place the data on a single worker, and losing that one
would lose the whole call.
"""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from typing import Any

from joblib.parallel import effective_n_jobs, get_active_backend

_MOST_SENDS = 4  # the data may itself be what kills the workers


def dask_client() -> Any:
    """Return the backend's client; or None without one, or in a task that is on its cluster."""
    backend, _ = get_active_backend()
    if type(backend).__name__ != "DaskDistributedBackend":
        return None
    from distributed import get_worker

    try:
        get_worker()
    except ValueError:
        return backend.client
    return None


def threads_of_workers(client: Any) -> list[int]:
    """Return how many tasks each worker runs at once."""
    effective_n_jobs(-1)  # prompts an adaptive cluster to start a worker, and waits for one
    return list(client.nthreads().values()) or [1]


def map_on_cluster[Result](
    client: Any, function: Callable[[Any, Any], Result], shared: Any, tasks: Sequence[Any]
) -> Iterator[tuple[int, Result]]:
    """Yield each task's number and ``function(shared, task)``, as they finish.

    Each worker is sent `shared` once. Dask repeats the tasks of a lost worker, but cancels them
    all if the last copy of `shared` is lost. Then it is sent again.
    """
    from distributed import as_completed

    backend, _ = get_active_backend()
    options = getattr(backend, "submit_kwargs", {}) | {"pure": False}  # such as `resources`
    pending = dict(enumerate(tasks))
    for _ in range(_MOST_SENDS):
        (sent,) = client.scatter([shared], broadcast=True, hash=False)
        numbers = {client.submit(function, sent, task, **options): n for n, task in pending.items()}
        try:
            for future in as_completed(numbers, loop=client.loop):
                result = future.result()
                del pending[numbers[future]]
                yield numbers.pop(future), result
            return
        except CancelledError:
            pass
        finally:
            client.cancel([*numbers, sent])
    raise RuntimeError(
        f"The Dask cluster lost all copies of the data {_MOST_SENDS} times. Its workers may be "
        "running out of memory: lower cache_size, or give them more."
    )
