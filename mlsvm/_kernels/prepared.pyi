from mlsvm._native.team import Team

class PreparedRows:
    n_rows: int
    n_features: int
    single: bool
    largest_norm: float
    is_kept_as_targets: bool
    def keep_as_targets(self, team: Team) -> None: ...
