class Formulation:
    ridge: float
    top: float
    smooth_width: float
    sums_to_zero: bool
    is_separable: bool
    takes_maximum: bool
    is_hard: bool
    def __init__(self, ridge: float = 0, top: float = 1, sums_to_zero: bool = False) -> None: ...
    def simplest_form(self, n_classes: int, is_hard: bool) -> Formulation: ...
    def margin(self, n_classes: int) -> float: ...
