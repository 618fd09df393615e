"""Seeded problems of every estimator, kernel, solver, weighting and storage, clean or dirty."""

from types import SimpleNamespace

import numpy as np
import scipy.sparse as sp

from helpers.estimators import ESTIMATORS, REDUCTIONS

KERNELS = ["rbf"] * 4 + ["linear"] * 6 + ["poly", "laplacian"] * 2
KERNELS += ["sigmoid", "precomputed", "callable"]
MOST_ITERATIONS = 100_000  # a fit that needs more is checked for consistency, but not optimality


def log_uniform(rng, low, high):
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def pick(rng, *options):
    return options[rng.integers(len(options))]


def draw_data(rng, n, d, k):
    """Return n training rows followed by 100 more, and their labels."""
    shares = rng.dirichlet(np.full(k, pick(rng, 0.5, 5, 50)))
    y = np.r_[
        rng.permutation(np.r_[np.arange(k), rng.choice(k, n - k, p=shares)]), rng.choice(k, 100)
    ]
    X = rng.normal(size=(len(y), d))
    X += rng.normal(size=(k, d))[y] * pick(rng, 0.3, 2, 4, 8) / np.sqrt(d)
    style = pick(rng, "normal", "normal", "thin", "counts", "binary", "offset", "repeats", "unit")
    if style == "thin":
        X *= rng.random(X.shape) < max(0.03, 2 / d)
    elif style == "counts":
        X = np.floor(np.exp(np.minimum(X, 4)) / 2)
    elif style == "binary":
        X = (X > 0.7).astype(float)
    elif style == "offset":
        X += rng.normal(size=d) * 5
    elif style == "repeats":
        X = X[rng.integers(max(n // 3, 2), size=len(y))]
    elif style == "unit":
        X /= np.linalg.norm(X, axis=1, keepdims=True)
    return X, y


def spoil(rng, X, n):
    how = pick(
        rng, "-999", "999999", "test only", "timestamp", "far", "tails", "scales", "constant"
    )
    column, some = rng.integers(X.shape[1]), rng.random(len(X)) < pick(rng, 0.01, 0.2)
    if how in ("-999", "999999"):
        X[some, column] = float(how)
    elif how == "test only":
        X[n::7, column] = pick(rng, -999, 999999, 1e9, 3.4e38)
    elif how == "timestamp":
        X[:, column] = 1.7e9 + np.sort(rng.integers(pick(rng, 10**3, 10**7), size=len(X)))
    elif how == "far":
        X[rng.random(len(X)) < 0.5] += pick(rng, 1e2, 1e4)
    elif how == "tails":
        X *= rng.lognormal(0, 2, (len(X), 1))
    elif how == "scales":
        X *= 10.0 ** rng.uniform(-4, 4, X.shape[1])
    else:
        X[:, column] = pick(rng, 1.0, 2024.0, 1e9)


def draw_case(seed, is_dirty):
    rng = np.random.default_rng(seed)
    estimator, kernel = pick(rng, *ESTIMATORS), pick(rng, *KERNELS)
    name = estimator.__name__
    k = pick(rng, 2, 2, 3, 3, 4, 5, 8, 11, 17)
    n = max(int(log_uniform(rng, 20, pick(rng, 100, 400))), k + 5)
    d = int(log_uniform(rng, 1, pick(rng, 40, 300)))
    X, y = draw_data(rng, n, d, k)
    if is_dirty:
        spoil(rng, X, n)
    params = {
        "kernel": kernel,
        "C": float(f"{log_uniform(rng, 1e-3, 1e2):.2g}"),
        "fit_intercept": bool(rng.random() < 0.7),
        "class_weight": pick(rng, None, None, "balanced", {0: 5.0}, {1: 0.0} if k > 2 else None),
        "tol": pick(rng, 1e-3, 1e-3, 1e-3, 1e-2, 1e-4, 1e-6),
        "cache_size": pick(rng, 1024, 1024, 5, 0.3, 1e-3),
        "warm_start": bool(rng.random() < 0.3),
        "n_jobs": pick(rng, 1, 1, 2, 5),
        "max_iter": MOST_ITERATIONS,
    }
    if kernel == "linear":
        params["solver"] = pick(rng, "auto", "auto", "dca", "newton", "smo")
    elif kernel in ("poly", "sigmoid"):
        params.update(degree=pick(rng, 1, 2, 3), coef0=pick(rng, 0.0, 1.0))
    elif kernel in ("rbf", "laplacian"):
        params["gamma"] = pick(
            rng, "scale", "scale", "auto", round(log_uniform(rng, 0.01, 30) / d, 7)
        )
    if name != "DAGSVC":
        params["probability"] = bool(rng.random() < 0.2)
    if estimator in REDUCTIONS:
        params["loss"] = pick(rng, "hinge", "hinge", "squared_hinge")
    if name == "OneVsOneSVC":
        params["break_ties"] = bool(rng.random() < 0.6)
    elif name == "DAGSVC":
        params["class_order"] = pick(rng, None, rng.permutation(k).tolist())
    elif name == "ECOCSVC":
        params["code"] = pick(rng, "auto", "dense", "sparse", "ordinal", "ovr", "ovo", "bch")
        params["decoding"] = pick(
            rng, "hinge", "hamming", "euclidean", "exponential", "logistic", "linear"
        )
    elif name == "GenSVC":
        params.update(p=pick(rng, 1.0, 1.0, 1.3, 2.0), kappa=pick(rng, 0.0, -0.9, 3.0))
    weighting = pick(rng, None, None, "mild", "zeros", "wide")
    weights = {
        None: None,
        "mild": rng.uniform(0.2, 3, n),
        "zeros": rng.integers(3, size=n).astype(float),
        "wide": 10.0 ** rng.uniform(-6, 1, n),
    }[weighting]
    if weights is not None:
        weights[np.unique(y[:n], return_index=True)[1][:3]] = 1
    form = pick(rng, "dense", "dense", "float32", "fortran", "csr", "csc", "csr32")
    if "32" in form:
        X = X.astype(np.float32).astype(float)
    return SimpleNamespace(model=estimator(**params), X=X, y=y, n=n, weights=weights, form=form)


def in_form(X, form):
    X = X.astype(np.float32) if "32" in form else X
    convert = {"csr": sp.csr_array, "csc": sp.csc_matrix, "for": np.asfortranarray}
    return convert.get(form[:3], np.asarray)(X)
