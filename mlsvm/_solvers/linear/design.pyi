from mlsvm._typing import Indices, Matrix

class Samples:
    def __init__(self, X: Matrix, rows: Indices) -> None: ...
