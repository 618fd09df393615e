"""What a bug report needs to say about the installation."""

import platform
from importlib.metadata import PackageNotFoundError, version

from threadpoolctl import threadpool_info

from mlsvm._native.cpu import INSTRUCTION_SET
from mlsvm._native.cpu_features import supported_instruction_sets
from mlsvm._native.threads import working_team
from mlsvm._version import __version__

_PACKAGES = (
    *("numpy", "scipy", "scikit-learn", "joblib", "threadpoolctl", "tqdm"),
    *("matplotlib", "onnx", "skl2onnx", "distributed"),
)


def show_versions() -> None:
    """Print the versions of mlsvm and its dependencies, and the instruction set and BLAS in use.

    Examples
    --------
    >>> import mlsvm
    >>> mlsvm.show_versions()  # doctest: +ELLIPSIS
    mlsvm ...
    """
    with working_team(None) as team:
        n_threads = team.n_threads
    supported = ", ".join(supported_instruction_sets())
    facts = [
        ("mlsvm", __version__),
        ("python", f"{platform.python_version()} ({platform.python_implementation()})"),
        ("platform", platform.platform()),
        ("instruction set", f"{INSTRUCTION_SET} (this processor runs {supported})"),
        ("default threads", n_threads),
        *(("BLAS", library) for library in _describe_blas()),
        *((name, _version_of(name)) for name in _PACKAGES),
    ]
    for name, value in facts:
        print(f"{name:<16} {value}")


def _describe_blas() -> list[str]:
    return [
        f"{pool['internal_api']} {pool['version']}, {pool.get('architecture', 'default')} kernels, "
        f"{pool['num_threads']} threads, {pool['filepath']}"
        for pool in threadpool_info()
        if pool["user_api"] == "blas"
    ] or ["none that threadpoolctl knows"]


def _version_of(package: str) -> str:
    try:
        return version(package)
    except PackageNotFoundError:
        return "not installed"
