from scipy.sparse import csr_array

from mlsvm._kernels.gram import Gram
from mlsvm._typing import Floats

class Coefficients:
    n_outputs: int
    n_support: int
    n_entries: int
    def __init__(self, dual_coef: csr_array, intercept: Floats) -> None: ...

def scores_side_by_side(coefficients: Coefficients, gram: Gram) -> Floats: ...
def scores_row_by_row(coefficients: Coefficients, gram: Gram) -> Floats: ...
def score_errors(coefficients: Coefficients, gram: Gram, as_sources: bool) -> Floats: ...
