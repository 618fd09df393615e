"""What all the estimators share: most parameters, and `fit`."""

from abc import abstractmethod
from collections.abc import Callable, Mapping
from copy import copy, deepcopy
from typing import Annotated, Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import Tags

from mlsvm._cluster.spreading import solve_here_or_spread
from mlsvm._estimators import parameters as valid
from mlsvm._estimators.fitted import PUBLIC_ATTRIBUTES, SUPPORT_ATTRIBUTES, fitted_model
from mlsvm._estimators.parameters import check_parameters, with_parameters
from mlsvm._estimators.persistence import restore_state, save_state
from mlsvm._estimators.predictor import Predictor
from mlsvm._estimators.progress_bars import showing_progress
from mlsvm._estimators.read_only import locked_copy
from mlsvm._estimators.targets import EncodedTargets, read_targets
from mlsvm._estimators.teams import thread_request
from mlsvm._estimators.training import pose_path
from mlsvm._kernels.kernel import KERNELS_WITH_GAMMA, Kernel, resolve_gamma
from mlsvm._losses.formulation import Formulation
from mlsvm._native.team import Team
from mlsvm._native.threads import working_team
from mlsvm._solvers.problem import Machines, Problem, Settings, Solution

try:
    from sklearn.utils.metadata_routing import AutoRequestMixin
except ImportError:  # before scikit-learn 1.10, every estimator must request `sample_weight`
    AutoRequestMixin = type("AutoRequestMixin", (), {})

_NO_LIMIT = 2**62  # more than any fit can use, yet safe in native code's 64 bits


@with_parameters
class BaseSVC(AutoRequestMixin, Predictor):
    """A subclass says what to solve, and how to decode the result.

    Every fitted attribute is listed in `FITTED_ATTRIBUTES`.
    """

    C: Annotated[float, valid.COST] = 1.0
    kernel: Annotated[str | Callable[[Any, Any], Any], valid.KERNEL] = "rbf"
    gamma: Annotated[float | str, valid.GAMMA] = "scale"
    degree: Annotated[int, valid.DEGREE] = 3
    coef0: Annotated[float, valid.FINITE] = 0.0
    n_landmarks: Annotated[int | None, valid.N_LANDMARKS] = None
    fit_intercept: Annotated[bool, valid.BOOLEAN] = True
    class_weight: Annotated[Mapping[Any, float] | str | None, valid.CLASS_WEIGHT] = None
    solver: Annotated[str, valid.SOLVER] = "auto"
    tol: Annotated[float, valid.POSITIVE] = 1e-3
    max_iter: Annotated[int, valid.MAX_ITER] = -1
    max_time: Annotated[float | None, valid.MAX_TIME] = None
    cache_size: Annotated[float, valid.POSITIVE] = 1024
    warm_start: Annotated[bool, valid.BOOLEAN] = False
    n_jobs: Annotated[int | None, valid.N_JOBS] = None
    random_state: Annotated[int | np.random.RandomState | None, valid.SEED] = None
    verbose: Annotated[bool, valid.FLAG] = False

    _max_classes: ClassVar[int] = 20_000  # a code of one against the rest then takes 400 MB

    def _read_targets(self, y: Any, sample_weight: Any, n_samples: int) -> EncodedTargets:
        return read_targets(y, sample_weight, self.class_weight, n_samples, self._max_classes)

    def _adopt_classes(self, targets: EncodedTargets) -> None:
        """Set the fitted attributes that follow from the labels alone."""
        self.classes_ = targets.classes
        self.class_weight_ = targets.class_weight
        self._trained_ = targets.trained

    @abstractmethod
    def _strategy_for(self, targets: EncodedTargets) -> Machines | Formulation:
        """Return what to train, once the classes are adopted."""

    def _solve(self, problem: Problem, settings: Settings, team: Team) -> list[Solution]:
        """Return solutions with the outputs of `dual_coef_`, which `problem.initial` has too."""
        return solve_here_or_spread(problem, settings, team, self.n_jobs)

    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Train the model. If that fails or is interrupted, the estimator stays as it was.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The training rows. For ``kernel="precomputed"``, their Gram matrix. For a callable
            kernel, any sequence. With the linear kernel or `n_landmarks`, it may be a Dask array or
            data frame, whose rows stay on the workers; and so may `y` and `sample_weight`.
        y : array-like of shape (n_samples,)
            The labels. `OneVsRestSVC` also takes a multilabel indicator matrix.
        sample_weight : array-like of shape (n_samples,), default=None
            Factors on each row's C. A weight of zero leaves the row out.

        Returns
        -------
        self : object
            The fitted estimator.
        """
        before = copy(self)
        check_parameters(before)
        with working_team(thread_request(before.n_jobs), before.max_time) as team:
            training = pose_path(before, X, y, [before.C], team, sample_weight)
            with showing_progress(team, before.verbose, training.n_problems, type(self).__name__):
                solutions = training.solve(team)
            (fitted,) = training.estimators(solutions, team)
        self.__dict__ = fitted.__dict__  # in one step, since another thread may be predicting
        return self

    def compact(self) -> Self:
        """Return a copy of a linear model without its support vectors, for a small pickle.

        It predicts exactly as this model does, from `coef_` and `intercept_`. It has no `support_`,
        `support_vectors_` or `dual_coef_`, so a warm start from it is a cold one.

        Returns
        -------
        model : object
            The fitted copy.

        Examples
        --------
        >>> from mlsvm import OneVsOneSVC
        >>> model = OneVsOneSVC(kernel="linear").fit([[0], [1], [4], [5]], list("aabb")).compact()
        >>> model.predict([[4.5]]).tolist(), hasattr(model, "support_vectors_")
        (['b'], False)
        """
        small = copy(self)
        kernel = fitted_model(small).arrays.kernel.function
        if kernel != "linear":
            raise ValueError(
                f"Only a linear model can be made compact. This one was fitted with {kernel=}, "
                "which needs the support vectors to predict."
            )
        for name in SUPPORT_ATTRIBUTES:
            small.__dict__.pop(name, None)
        return deepcopy(small)

    def _make_kernel(self, find_variance: Callable[[], float]) -> Kernel:
        gamma = 0.0
        if isinstance(self.kernel, str) and self.kernel in KERNELS_WITH_GAMMA:
            gamma = resolve_gamma(self.gamma, self.kernel, self.n_features_in_, find_variance)
        return Kernel(self.kernel, gamma, int(self.degree), float(self.coef0))

    def _seed(self) -> int:
        if self.random_state is None:
            return 0
        if isinstance(self.random_state, np.random.RandomState):
            return self.random_state.randint(2**31 - 1)
        return int(self.random_state)

    def _settings(self) -> Settings:
        max_iter = min(self.max_iter, _NO_LIMIT)
        cache_bytes = min(self.cache_size * 2**20, _NO_LIMIT)
        return Settings(self.solver, float(self.tol), int(max_iter), int(cache_bytes), self._seed())

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.pairwise = self.kernel == "precomputed"
        return tags

    def __setattr__(self, name: str, value: Any) -> None:
        super().__setattr__(name, locked_copy(value) if name in PUBLIC_ATTRIBUTES else value)

    def __getstate__(self) -> dict[str, Any]:
        return save_state(self.__dict__)

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(restore_state(state))
