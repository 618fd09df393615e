"""Import the packages that only some features need."""

from importlib import import_module
from typing import Any


def import_optional(module: str, extra: str) -> Any:
    """Return the module, or raise an error that names the extra that installs it."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        package = str(error.name).partition(".")[0]
        raise ModuleNotFoundError(
            f'This needs {package}. Install it with: pip install "mlsvm[{extra}]"',
            name=error.name,
        ) from error
