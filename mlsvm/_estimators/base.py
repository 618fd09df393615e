"""The flow to fit, which all eight estimators share.

Validate, encode the labels, solve, store the expansion, and calibrate it if there are folds.
"""

from abc import abstractmethod
from collections.abc import Sequence
from copy import deepcopy
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import Tags

from mlsvm._calibration.folds import Folds
from mlsvm._calibration.held_out import HeldOut
from mlsvm._cluster.spreading import solve_here_or_spread
from mlsvm._estimators.fitted import (
    FITTED_ATTRIBUTES,
    PUBLIC_ATTRIBUTES,
    fitted_kernel,
    previous_solution,
)
from mlsvm._estimators.outcomes import showing_progress
from mlsvm._estimators.parameters import SHARED_RULES, Rule, check_parameters
from mlsvm._estimators.persistence import restore_state, save_state
from mlsvm._estimators.predictor import Predictor
from mlsvm._estimators.read_only import locked_copy
from mlsvm._estimators.routing import AutoRequestMixin
from mlsvm._estimators.samples import read_samples
from mlsvm._estimators.targets import Targets, read_targets
from mlsvm._estimators.training import Training
from mlsvm._estimators.workers import thread_request
from mlsvm._kernels.kernel import KERNELS_WITH_GAMMA, Kernel, resolve_gamma
from mlsvm._native.team import Team
from mlsvm._native.threads import working_team
from mlsvm._solvers.problem import Problem, Settings, Solution


class BaseSVC(AutoRequestMixin, Predictor):
    """A subclass says what to solve, and how to decode the result.

    Every fitted attribute is listed in `FITTED_ATTRIBUTES`.
    """

    _rules: ClassVar[dict[str, Rule]] = SHARED_RULES
    _max_classes: ClassVar[int] = 20_000

    def _store_parameters(self, arguments: dict[str, Any]) -> None:
        """Keep a constructor's arguments. scikit-learn needs each class to spell out its own."""
        self.__dict__.update({name: arguments[name] for name in self._rules})

    @abstractmethod
    def _strategy(self) -> Any:
        """Return what to train, once the classes are known."""

    def _solve(self, problem: Problem, settings: Settings, team: Team) -> list[Solution]:
        """Return solutions with the outputs of `dual_coef_`, which `problem.initial` has too."""
        return solve_here_or_spread(problem, settings, team, self.n_jobs)

    def _count_problems(self) -> int:
        return 1

    def _read_targets(self, y: Any, sample_weight: Any, n_samples: int) -> Targets:
        return read_targets(y, sample_weight, self.class_weight, n_samples, self._max_classes)

    def _adopt_classes(self, targets: Targets) -> None:
        """Set the fitted attributes that follow from the labels alone."""
        self.classes_ = targets.classes
        self.class_weight_ = targets.class_weight
        self._trained_ = targets.trained

    def _adopt_solution(self, solution: Solution) -> None:
        """Set any fitted attributes beyond the shared ones."""

    def _deal_folds(self, targets: Targets, seed: int) -> Folds | None:
        """Return folds to solve besides the full problem, if the model is to be calibrated."""
        return None

    def _calibrate(self, held_out: HeldOut, targets: Targets) -> None:
        """Set the fitted attributes that follow from those folds."""

    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Train the model. If that fails or is interrupted, the estimator stays as it was.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The training rows. For ``kernel="precomputed"``, their Gram matrix. For a callable
            kernel, any sequence.
        y : array-like of shape (n_samples,)
            The labels. `OneVsRestSVC` also takes a multilabel indicator matrix.
        sample_weight : array-like of shape (n_samples,), default=None
            Factors on each row's C. A weight of zero leaves the row out.

        Returns
        -------
        self : object
            The fitted estimator.
        """
        (fitted,) = self._snapshot()._fit_path(X, y, sample_weight, [self.C])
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
        model = self._snapshot()
        model._check_fitted()
        kernel = fitted_kernel(model).function
        if kernel != "linear":
            raise ValueError(
                f"Only a linear model can be made compact. This one was fitted with {kernel=}, "
                "which needs the support vectors to predict."
            )
        for name in ("support_", "support_vectors_", "dual_coef_"):
            model.__dict__.pop(name, None)
        return deepcopy(model)

    def _fit_path(self, X: Any, y: Any, sample_weight: Any, Cs: Sequence[float]) -> list[Self]:
        """Return a fitted copy for each C. They share a cache, and each starts from the last."""
        check_parameters(self, self._rules)
        with working_team(thread_request(self.n_jobs), self.max_time) as team:
            training = self._prepare(X, y, Cs, team, sample_weight)
            n_problems = training.count_problems()
            with showing_progress(team, self.verbose, n_problems, type(self).__name__):
                solutions = training.solve(team)
            return list(training.models(solutions, team))

    def _prepare(
        self, X: Any, y: Any, Cs: Sequence[float], team: Team, sample_weight: Any = None
    ) -> Training:
        """Validate the data, and pose the problem. The parameters must have been checked."""
        blank = self._copy(fitted=False)
        X = read_samples(blank, X, self.kernel, reset=True)
        targets = self._read_targets(y, sample_weight, X.shape[0])
        blank._adopt_classes(targets)
        kernel, limits = self._make_kernel(X, targets, team), self._limits()
        folds = blank._deal_folds(targets, limits.seed)
        problem = self._pose(
            X, kernel, blank._strategy(), targets, Cs, folds, blank._count_outputs()
        )
        return Training(blank, Cs, X, targets, kernel, limits, folds, problem)

    def _pose(
        self,
        X: Any,
        kernel: Kernel,
        strategy: Any,
        targets: Targets,
        Cs: Sequence[float],
        folds: Folds | None,
        n_outputs: int,
    ) -> Problem:
        """Return a problem with costs for each C, each followed by those of its folds."""
        costs = targets.costs(Cs)
        step = 1
        if folds is not None:
            step += len(folds.trains_on)
            trains_on = np.vstack([np.ones(len(targets.rows), bool), folds.trains_on])
            costs = np.where(trains_on, costs[:, None], 0).reshape(len(Cs) * step, -1)
        # A fold starts from the full fit before it, and so does the next full fit.
        parents = tuple(max((i - 1) // step * step, -1) for i in range(len(costs)))
        initial = previous_solution(self, X, targets, n_outputs) if self.warm_start else None
        return Problem(
            X,
            kernel,
            strategy,
            targets.rows,
            targets.class_start,
            costs,
            parents,
            initial,
            bool(self.fit_intercept),
        )

    def _copy(self, fitted: bool) -> Self:
        """Return a shallow copy, with or without the fitted attributes."""
        copy = object.__new__(type(self))
        dropped = () if fitted else FITTED_ATTRIBUTES
        copy.__dict__ = {k: v for k, v in self.__dict__.items() if k not in dropped}
        return copy

    def _make_kernel(self, X: Any, targets: Targets, team: Team) -> Kernel:
        gamma = 0.0
        if self.kernel in KERNELS_WITH_GAMMA:
            rows, weights = targets.rows, targets.sample_weight
            gamma = resolve_gamma(self.gamma, self.kernel, X, rows, weights, team)
        return Kernel(self.kernel, gamma, int(self.degree), float(self.coef0))

    def _seed(self) -> int:
        if self.random_state is None:
            return 0
        if isinstance(self.random_state, np.random.RandomState):
            return self.random_state.randint(2**31 - 1)
        return int(self.random_state)

    def _limits(self) -> Settings:
        max_iter, cache_bytes = min(self.max_iter, 2**62), min(self.cache_size * 2**20, 2**62)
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
        self.__dict__.update(restore_state(state, self._rules))
