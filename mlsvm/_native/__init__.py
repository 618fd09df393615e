"""What the machine offers: its instruction set, its threads, its memory and BLAS."""

try:
    import mlsvm._native.cpu_features  # noqa: F401
except ImportError as error:
    raise ImportError(
        "mlsvm's compiled modules are missing, as in a source checkout that has not been built. "
        "Build them there with `python -m pip install -e .`, or start Python in another folder "
        "to use an installed mlsvm."
    ) from error
