"""Seeded data sets. Each function returns rows and their labels."""

import numpy as np
from scipy.sparse import csr_array
from sklearn.datasets import make_classification


def blobs(n_rows=48, n_classes=3, n_features=4, seed=0):
    """Return overlapping classes of small whole numbers, which every dtype holds exactly."""
    rng = np.random.default_rng(seed)
    y = rng.permutation(n_rows) % n_classes
    centres = rng.uniform(0, 5, (n_classes, n_features))
    return np.round(rng.normal(centres[y], 1.5)).clip(0), y


def clouds(n_rows=120, n_features=5, n_classes=3, separation=1.0):
    """Return normal classes of equal size, about random centres."""
    rng = np.random.default_rng(0)
    y = np.arange(n_rows) % n_classes
    centres = separation * rng.normal(size=(n_classes, n_features))
    return centres[y] + rng.normal(size=(n_rows, n_features)), y


def shifted(n_rows, n_features, n_classes=3, shift=1.0, first_column=0):
    """Return noise in which class c is shifted along column `first_column + c`."""
    y = np.arange(n_rows) % n_classes
    noise = np.random.default_rng(0).normal(size=(n_rows, n_features))
    return noise + shift * np.eye(n_classes, n_features, first_column)[y], y


def noisy(n_rows=600, n_classes=4, n_features=12, flip=0.1, n_informative=6, shares=None, seed=0):
    """Return classes with correlated features, and a share `flip` of random labels."""
    return make_classification(
        n_rows,
        n_features,
        n_informative=min(n_informative, n_features),
        n_redundant=0,
        n_classes=n_classes,
        n_clusters_per_class=1,
        weights=shares,
        flip_y=flip,
        random_state=seed,
    )


def overlapping_classes(n_samples=90, n_classes=3, seed=0):
    """Return classes of unequal size, with features of unequal scale."""
    sizes = np.arange(2, 2 + n_classes)
    shares = list(sizes / sizes.sum())
    X, y = noisy(n_samples, n_classes, 5, flip=0.01, n_informative=4, shares=shares, seed=seed)
    return X * [0.5, 1, 1, 1, 2], y


def documents(n_rows=1500, n_words=4000, n_classes=5):
    """Return sparse rows of unit length, whose words lean towards their class."""
    rng = np.random.default_rng(0)
    y = rng.integers(n_classes, size=n_rows)
    words = rng.zipf(1.2, size=(n_rows, 50)) % n_words
    words[:, :10] = (words[:, :10] * n_classes + y[:, None]) % n_words
    X = csr_array((np.ones(words.size), (np.repeat(np.arange(n_rows), 50), words.ravel())))
    X.data = np.log1p(X.data)
    return csr_array(X / np.sqrt((X * X).sum(axis=1))[:, None]), y


def categories(n_rows=6000, n_levels=30, n_classes=3):
    """Return many one-hot rows with noisy labels, on which coordinate ascent is slow."""
    rng = np.random.default_rng(0)
    columns = rng.zipf(1.3, size=(n_rows, 5)) % n_levels + n_levels * np.arange(5)
    X = csr_array((np.ones(columns.size), columns.ravel(), 5 * np.arange(n_rows + 1)))
    scores = X @ rng.normal(size=(X.shape[1], n_classes)) + rng.normal(size=(n_rows, n_classes))
    return X, scores.argmax(axis=1)
