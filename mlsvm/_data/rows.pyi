from mlsvm._typing import Indices, Matrix

class Rows:
    def __init__(self, X: Matrix, chosen: Indices | None = None) -> None: ...
