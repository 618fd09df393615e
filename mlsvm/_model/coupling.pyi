from mlsvm._typing import Floats

RESIDUAL_TOLERANCE: float
STEPS_PER_CLASS: int

def couple(pairwise: Floats, n_classes: int) -> Floats: ...
