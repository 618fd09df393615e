"""Choose, at import, among the builds of the vector loops.

Each ``*_loops.pyx`` is compiled once per instruction set, into a subfolder of its package. The
package appends the chosen subfolder to its ``__path__``, so ordinary imports find the right build.
"""

import os
from pathlib import Path

from mlsvm._native.cpu_features import supported_instruction_sets


def _choose_instruction_set() -> str:
    supported = supported_instruction_sets()
    chosen = os.environ.get("MLSVM_INSTRUCTION_SET") or supported[0]
    if chosen not in supported:
        raise ImportError(
            f"MLSVM_INSTRUCTION_SET is {chosen!r}, but this processor runs only {supported}."
        )
    return chosen


INSTRUCTION_SET = _choose_instruction_set()


def loops_folder(package_file: str) -> str:
    """Return the folder of this processor's loops, for the package with the given ``__file__``."""
    return str(Path(package_file).with_name(INSTRUCTION_SET))
