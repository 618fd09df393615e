from mlsvm._typing import Floats

class Formulation:
    ridge: float
    top: float
    smooth_width: float
    sums_to_zero: bool
    is_separable: bool
    takes_maximum: bool
    is_hard: bool
    cost_matrix: Floats | None
    def __init__(self, ridge: float = 0, top: float = 1, sums_to_zero: bool = False) -> None: ...
    def with_cost_matrix(self, cost_matrix: Floats) -> Formulation: ...
    def simplest_form(self, n_classes: int, is_hard: bool) -> Formulation: ...
    def margin(self, n_classes: int) -> float: ...
