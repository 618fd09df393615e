"""Fast, exact multiclass support vector machines for scikit-learn.

A map of the package, in which imports point only downwards::

    _estimators/  the scikit-learn face: parameters, validation, one flow to fit and predict
    _multiclass/  codes, decoders and calibration
    _solvers/     arrays in, a solution out: SMO, the joint and the linear solvers
    _kernels/     dense and sparse rows, Gram blocks, the cache, evaluating an expansion
    _native/      the choice of instruction set, threads and BLAS
"""

import mlsvm._native  # noqa: F401  (first, to explain an unbuilt checkout before anything fails)
from mlsvm._estimators.ecoc import ECOCSVC
from mlsvm._estimators.one_vs_rest import OneVsRestSVC
from mlsvm._estimators.pairwise import DAGSVC, OneVsOneSVC
from mlsvm._version import __version__

__all__ = ["DAGSVC", "ECOCSVC", "OneVsOneSVC", "OneVsRestSVC", "__version__"]
