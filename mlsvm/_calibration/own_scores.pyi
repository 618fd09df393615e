from mlsvm._kernels.evaluation import Coefficients
from mlsvm._kernels.gram import Gram
from mlsvm._typing import Floats, Indices

def own_scores(
    coefficients: Coefficients, gram: Gram, machines: Indices, labels: Indices
) -> tuple[Floats, float]: ...
