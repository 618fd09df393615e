from mlsvm._typing import Indices, Matrix

class Samples:
    n_features: int
    def __init__(self, X: Matrix, rows: Indices) -> None: ...
