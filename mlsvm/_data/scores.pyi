from scipy.sparse import csr_array

from mlsvm._native.team import Team
from mlsvm._typing import Floats

def sparse_scores(X: csr_array, weights: Floats, team: Team) -> Floats: ...
