"""Keep to a fair share of the cores inside joblib's workers."""

import os

from joblib.parallel import get_active_backend


def thread_request(n_jobs: int | None) -> int | None:
    """Return `n_jobs`, but 1 for None in a worker that was not told its share.

    loky divides the cores by setting ``OMP_NUM_THREADS`` and its like, which limit BLAS and thereby
    mlsvm. The threading and multiprocessing backends leave each worker believing that it is alone.
    """
    if n_jobs is None and get_active_backend()[0].nesting_level:
        return None if "OMP_NUM_THREADS" in os.environ else 1
    return n_jobs
