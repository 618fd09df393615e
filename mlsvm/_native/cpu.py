"""Choose, at import, among the builds of the vector loops.

Each ``*_loops.pyx`` is compiled once per instruction set, into a subfolder of its package. The
package appends the chosen subfolder to its ``__path__``, so ordinary imports find the right build.
"""

import os
from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path

from mlsvm._native.cpu_features import supported_instruction_sets


def _is_built(name: str, root: Path) -> bool:
    return any(any(root.glob(f"*/{name}/*_loops{suffix}")) for suffix in EXTENSION_SUFFIXES)


def _choose_instruction_set(root: Path) -> str:
    """Return the requested or else the fastest build under `root` that this processor runs."""
    usable = [name for name in supported_instruction_sets() if _is_built(name, root)]
    if not usable:
        raise ImportError("mlsvm has no build of its loops for this processor. Install it again.")
    chosen = os.environ.get("MLSVM_INSTRUCTION_SET") or usable[0]
    if chosen not in usable:
        raise ImportError(
            f"MLSVM_INSTRUCTION_SET is {chosen!r}, but of the builds that are installed, this "
            f"processor runs only {usable}."
        )
    return chosen


INSTRUCTION_SET = _choose_instruction_set(Path(__file__).parents[1])


def loops_folder(package_file: str) -> str:
    """Return the folder of this processor's loops, for the package with the given ``__file__``."""
    return str(Path(package_file).with_name(INSTRUCTION_SET))
