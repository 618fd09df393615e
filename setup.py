"""Build the Cython extensions.

A module named ``*_loops.pyx`` is compiled once per instruction set, into a subfolder of that
name; ``mlsvm._native.cpu`` picks one at import. With MLSVM_SANITIZE=1 the build has bounds checks
and AddressSanitizer, and if MLSVM_INSTRUCTION_SET is set, only that set's loops.
"""

import os
import shutil
import subprocess
import sysconfig
from collections.abc import Iterator
from fnmatch import fnmatch
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

SANITIZE = os.environ.get("MLSVM_SANITIZE") == "1"

# Without traps and errno, loops with comparisons and square roots vectorise. Results stay IEEE.
GNU_FLAGS = ["-std=c++17", "-O3", "-g0", "-fno-trapping-math", "-fno-math-errno", "-fno-wrapv"]
GNU_FLAGS += ["-fvisibility=hidden", "-pthread", "-Wno-unused-function"]
# Clang unrolls the loops over a panel's lanes before it vectorises, and then leaves them scalar.
CLANG_PANEL_FLAGS = ["-fno-unroll-loops"]
# The loops pass constants to their inline functions, to keep sums in registers.
ALWAYS_INLINE = "inline __attribute__((always_inline))"
MSVC_FLAGS = ["/std:c++17", "/O2"]
SANITIZER_FLAGS = ["-O1", "-g1", "-fsanitize=address", "-D_GLIBCXX_ASSERTIONS"]

AVX2 = ["-mavx2", "-mfma"]
AVX512 = [*AVX2, "-mavx512f", "-mavx512vl", "-mavx512dq", "-mavx512bw", "-mprefer-vector-width=512"]
PLATFORM = sysconfig.get_platform()
INSTRUCTION_SETS = {"baseline": []}
if PLATFORM.endswith(("x86_64", "amd64")) and PLATFORM != "win-amd64":  # MSVC lacks these flags
    INSTRUCTION_SETS |= {"avx2": AVX2, "avx512": AVX512}
elif PLATFORM.endswith("universal2"):  # one macOS binary for Intel and Arm
    for name, flags in {"avx2": AVX2, "avx512": AVX512}.items():
        INSTRUCTION_SETS[name] = [word for flag in flags for word in ("-Xarch_x86_64", flag)]
if SANITIZE and (name := os.environ.get("MLSVM_INSTRUCTION_SET")):
    INSTRUCTION_SETS = {name: INSTRUCTION_SETS[name]}


def per_instruction_set(extension: Extension) -> Iterator[Extension]:
    """Yield one build of a module of loops for each instruction set."""
    package, _, module = extension.name.rpartition(".")
    source = Path(extension.sources[0])
    for name, flags in INSTRUCTION_SETS.items():
        # Object files are named after their source, so each build needs a source of its own.
        copy = shutil.copy2(source, source.with_stem(f"{source.stem}_{name}"))
        yield Extension(f"{package}.{name}.{module}", [str(copy)], extra_compile_args=list(flags))


def extensions() -> Iterator[Extension]:
    """Yield every compiled module of the package."""
    modules = [
        Extension(".".join(path.with_suffix("").parts), [str(path)], language="c++")
        for path in sorted(Path("mlsvm").rglob("*.pyx"))
    ]
    directives = {
        "language_level": 3,
        "boundscheck": SANITIZE,
        "initializedcheck": SANITIZE,
        "wraparound": False,
        "cdivision": True,
        "cpow": True,
        "auto_pickle": False,
        "show_performance_hints": not SANITIZE,  # which would be to drop the checks
    }
    folder = "build/sanitized" if SANITIZE else "build/cython"
    for module in cythonize(
        modules, build_dir=folder, compiler_directives=directives, nthreads=os.cpu_count()
    ):
        if module.name.endswith("_loops"):
            yield from per_instruction_set(module)
        else:
            yield module


class BuildExtensions(build_ext):
    """Compile in parallel, with the flags that the compiler understands."""

    def build_extensions(self) -> None:
        """Add the flags, then compile."""
        is_msvc = self.compiler.compiler_type == "msvc"
        is_clang = not is_msvc and b"clang" in subprocess.check_output(
            [*self.compiler.compiler_cxx, "--version"]
        )
        for extension in self.extensions:
            extension.extra_compile_args += MSVC_FLAGS if is_msvc else GNU_FLAGS
            if not is_msvc and extension.name.endswith("_loops"):
                extension.define_macros.append(("CYTHON_INLINE", ALWAYS_INLINE))
            if is_clang and fnmatch(extension.name, "mlsvm._kernels.*.panel_loops"):
                extension.extra_compile_args += CLANG_PANEL_FLAGS
            if SANITIZE:
                extension.extra_compile_args += SANITIZER_FLAGS
                extension.extra_link_args += ["-fsanitize=address"]
        self.parallel = self.parallel or os.cpu_count()
        super().build_extensions()

    def copy_extensions_to_source(self) -> None:
        """Make the instruction sets' folders, which a checkout lacks, then copy."""
        for extension in self.extensions:
            Path(*extension.name.split(".")).parent.mkdir(exist_ok=True)
        super().copy_extensions_to_source()


if __name__ == "__main__":  # Cython's worker processes may import this file
    setup(ext_modules=list(extensions()), cmdclass={"build_ext": BuildExtensions})
