"""
Rows that stay on a cluster
===========================

The workers of a ``LocalCluster`` generate these rows, and only sums and a small sample leave them.
For a real cluster, pass its address to ``Client``, and read the rows with ``dask.dataframe``.
"""

import dask.array as da
from dask.distributed import Client, LocalCluster

from mlsvm import OneVsOneSVC

if __name__ == "__main__":
    X = da.random.default_rng(0).normal(size=(200_000, 4), chunks=(25_000, 4))
    y = da.digitize((X**2).sum(axis=1), [2.5, 4.5])  # three shells

    options = {"host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(n_workers=2, **options) as cluster, Client(cluster):
        model = OneVsOneSVC(n_landmarks=60).fit(X, y)
        is_right = model.predict(X) == y  # lazy, as X is
        print(f"Accuracy: {is_right.mean().compute():.1%}")
