"""Arrays in, a solution out. A solver sees no estimator and no label."""

from mlsvm._native.cpu import loops_folder

__path__.append(loops_folder(__file__))
