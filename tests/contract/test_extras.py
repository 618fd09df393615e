"""The parts of the package that need optional libraries, and `show_versions`."""

import subprocess
import sys

import numpy as np

import mlsvm
from mlsvm._native.cpu import INSTRUCTION_SET

WITHOUT_EXTRAS = """
import sys
import mlsvm

assert not {"mlsvm.plot", "mlsvm.export", "matplotlib", "onnx"} & sys.modules.keys()
sys.modules.update(matplotlib=None, onnx=None, skl2onnx=None)
model = mlsvm.OneVsOneSVC().fit([[0], [1]], [0, 1])
mlsvm.export.save_libsvm(model, sys.argv[1])
for function in (mlsvm.plot.CodeMatrixDisplay.from_estimator, mlsvm.export.to_onnx):
    try:
        function(model)
    except ImportError as error:
        print(error)
"""


def test_extras_are_loaded_late_and_named_if_missing(tmp_path):
    command = [sys.executable, "-c", WITHOUT_EXTRAS, tmp_path / "model.txt"]
    plot_error, onnx_error = subprocess.check_output(command, text=True).splitlines()
    assert plot_error == 'This needs matplotlib. Install it with: pip install "mlsvm[plot]"'
    assert onnx_error == 'This needs onnx. Install it with: pip install "mlsvm[onnx]"'
    assert (tmp_path / "model.txt").exists()


def test_show_versions(capsys):
    mlsvm.show_versions()
    facts = {line[:16].strip(): line[17:] for line in capsys.readouterr().out.splitlines()}
    assert (facts["mlsvm"], facts["numpy"]) == (mlsvm.__version__, np.__version__)
    assert facts["instruction set"].split()[0] == INSTRUCTION_SET
    assert "BLAS" in facts
