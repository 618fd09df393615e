class Rows:
    n_rows: int
    n_features: int
    single: bool
    largest_norm: float
    def keep_as_targets(self) -> None: ...
