"""Run a test's code in a new Python, where it may change the process or crash it."""

import os
import subprocess
import sys
import textwrap


def run_python(*arguments):
    """Return what Python prints, and assert that it ends well."""
    done = subprocess.run(
        [sys.executable, *arguments],
        env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},  # to import the same mlsvm
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert done.returncode == 0, f"exit code {done.returncode}\n{done.stdout}\n{done.stderr}"
    return done.stdout


def run_code(*parts):
    return run_python("-c", "\n".join(map(textwrap.dedent, parts)))
