"""What all eight estimators share: one flow to fit, and one to predict.

fit:      validate, encode the labels, solve, store the expansion
predict:  validate, then block by block evaluate the expansion and decode it
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import issparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, gen_batches
from sklearn.utils.validation import check_is_fitted

from mlsvm._estimators.fitted import expansion_of, previous_solution, store_solution
from mlsvm._estimators.outcomes import check_status, showing_progress
from mlsvm._estimators.parameters import SHARED_RULES, Rule, check_parameter, check_parameters
from mlsvm._estimators.persistence import restore_state, save_state
from mlsvm._estimators.samples import read_samples
from mlsvm._estimators.targets import Targets, read_targets
from mlsvm._kernels.expansion import Expansion
from mlsvm._kernels.kernel import KERNELS_WITH_GAMMA, Kernel, resolve_gamma
from mlsvm._multiclass.decoders import Decoder, HighestScore
from mlsvm._native.team import Team
from mlsvm._native.threads import working_team
from mlsvm._solvers.problem import Limits, Problem, Solution
from mlsvm._typing import Floats

_Self = TypeVar("_Self", bound="BaseSVC")

_VALUES_PER_BLOCK = 2**22  # bounds the memory that a prediction works in
_LOWEST_SCORE = np.finfo(float).min


class BaseSVC(ClassifierMixin, BaseEstimator, ABC):
    """A subclass says what to solve, and how to decode the result.

    The name of every fitted attribute ends in an underscore, the private ones too.
    """

    _rules: ClassVar[dict[str, Rule]] = SHARED_RULES
    _max_classes: ClassVar[int] = 20_000

    classes_: NDArray[Any]
    _kernel_: dict[str, Any]

    def _store_parameters(self, arguments: dict[str, Any]) -> None:
        """Keep a constructor's arguments. scikit-learn needs each class to spell out its own."""
        self.__dict__.update({name: arguments[name] for name in self._rules})

    @abstractmethod
    def _solve(
        self, kernel: Kernel, X: Any, problem: Problem, limits: Limits, team: Team
    ) -> list[Solution]:
        """Return solutions with the outputs of `dual_coef_`, which `problem.initial` has too."""

    @abstractmethod
    def _count_outputs(self) -> int:
        """Return the number of rows that `dual_coef_` has, once the classes are known."""

    def _count_problems(self) -> int:
        return 1

    def _adopt_classes(self, targets: Targets) -> None:
        """Set the fitted attributes that follow from the labels alone."""
        self.classes_ = targets.classes
        self.class_weight_ = targets.class_weight
        self._trained_ = targets.trained

    def _adopt_solution(self, solution: Solution) -> None:
        """Set any fitted attributes beyond the shared ones."""

    def _decoder(self) -> Decoder:
        return HighestScore()

    def fit(self: _Self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> _Self:
        """Train the model. If that fails or is interrupted, the estimator stays as it was.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The training rows. For ``kernel="precomputed"``, their Gram matrix. For a callable
            kernel, any sequence.
        y : array-like of shape (n_samples,)
            The labels.
        sample_weight : array-like of shape (n_samples,), default=None
            Factors on each row's C. A weight of zero leaves the row out.

        Returns
        -------
        self : object
            The fitted estimator.
        """
        (fitted,) = self._fit_path(X, y, sample_weight, [self.C])
        self.__dict__ = fitted.__dict__
        return self

    def _fit_path(
        self: _Self, X: Any, y: Any, sample_weight: Any, Cs: Sequence[float]
    ) -> list[_Self]:
        """Return a fitted copy for each C. They share a cache, and each starts from the last."""
        blank = self._copy(fitted=False)
        check_parameters(blank, self._rules)
        with working_team(self.n_jobs, self.max_time) as team:
            X = read_samples(blank, X, self.kernel, reset=True)
            targets = read_targets(
                y, sample_weight, self.class_weight, X.shape[0], self._max_classes
            )
            blank._adopt_classes(targets)
            kernel = self._make_kernel(X, targets)
            n_outputs = blank._count_outputs()
            problem = Problem(
                targets.rows,
                targets.class_start,
                costs=np.multiply.outer(np.array(Cs, float), targets.weight),
                parents=tuple(range(-1, len(Cs) - 1)),
                initial=previous_solution(self, X, targets, n_outputs) if self.warm_start else None,
                fit_intercept=bool(self.fit_intercept),
            )
            n_problems = len(problem.costs) * blank._count_problems()
            with showing_progress(team, self.verbose, n_problems, type(self).__name__):
                solutions = blank._solve(kernel, X, problem, self._limits(), team)

        models = []
        for C, solution in zip(Cs, solutions, strict=True):
            check_status(solution)
            model = blank._copy(fitted=True)
            model.C = C
            store_solution(model, solution, kernel, X, targets)
            model._adopt_solution(solution)
            models.append(model)
        return models

    def _copy(self: _Self, fitted: bool) -> _Self:
        """Return a shallow copy, with or without the fitted attributes."""
        copy = object.__new__(type(self))
        copy.__dict__ = {k: v for k, v in self.__dict__.items() if fitted or not k.endswith("_")}
        return copy

    def _make_kernel(self, X: Any, targets: Targets) -> Kernel:
        gamma = 0.0
        if self.kernel in KERNELS_WITH_GAMMA:
            gamma = resolve_gamma(self.gamma, self.kernel, X, targets.rows, targets.sample_weight)
        return Kernel(self.kernel, gamma, int(self.degree), float(self.coef0))

    def _seed(self) -> int:
        if self.random_state is None:
            return 0
        if isinstance(self.random_state, np.random.RandomState):
            return self.random_state.randint(2**31 - 1)
        return int(self.random_state)

    def _limits(self) -> Limits:
        max_iter, cache_bytes = min(self.max_iter, 2**62), min(self.cache_size * 2**20, 2**62)
        return Limits(float(self.tol), int(max_iter), int(cache_bytes), self._seed())

    def decision_function(self, X: Any) -> Floats:
        """Score each class. The highest score is always that of the class `predict` returns.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows to score. For ``kernel="precomputed"``, their kernel values with all the
            training rows.

        Returns
        -------
        scores : ndarray of shape (n_samples, n_classes)
            For two classes, of shape (n_samples,) and positive for ``classes_[1]``.
        """
        decoder = self._fitted_decoder()

        def score_block(expansion: Expansion, block: Any, team: Team) -> Floats:
            scores = decoder.class_scores(expansion.scores(block, team))
            return scores[:, 1] if len(self.classes_) == 2 else self._for_all_classes(scores)

        return self._map_blocks(X, score_block)

    def predict(self, X: Any) -> NDArray[Any]:
        """Predict a label for each row.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows to classify. For ``kernel="precomputed"``, their kernel values with all the
            training rows.

        Returns
        -------
        labels : ndarray of shape (n_samples,)
            The predicted labels.
        """
        winners = self._map_blocks(X, self._fitted_decoder().winners)
        return self.classes_[self._trained_[winners]]

    def _fitted_decoder(self) -> Decoder:
        self._check_fitted()
        return self._decoder() if len(self._trained_) > 2 else HighestScore()

    def _check_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():  # check_is_fitted alone takes microseconds
            check_is_fitted(self)

    def _for_all_classes(self, scores: Floats) -> Floats:
        """Add columns for the classes that had no weight."""
        if len(self._trained_) == len(self.classes_):
            return scores
        padded = np.full((len(scores), len(self.classes_)), _LOWEST_SCORE)
        padded[:, self._trained_] = scores
        return padded

    def _map_blocks(self, X: Any, function: Callable[[Expansion, Any, Team], Any]) -> Any:
        """Validate X, and stack the function's results for blocks of its rows."""
        check_parameter(self, "n_jobs", SHARED_RULES["n_jobs"])
        expansion = expansion_of(self)
        if expansion.n_outputs != self._count_outputs():
            raise ValueError(
                f"The fitted arrays have {expansion.n_outputs} rows, but this model's classes "
                f"need {self._count_outputs()}."
            )
        with working_team(self.n_jobs) as team:
            X = read_samples(self, X, self._kernel_["function"], reset=False)
            n_rows = X.shape[0]
            row_size = expansion.values_per_row + (X.nnz // n_rows if issparse(X) else 0)
            block_size = 1 + _VALUES_PER_BLOCK // row_size
            if n_rows <= block_size:
                return np.ascontiguousarray(function(expansion, X, team))
            for rows in gen_batches(n_rows, block_size):
                part = function(expansion, X[rows], team)
                if rows.start == 0:
                    results = np.empty((n_rows, *part.shape[1:]), part.dtype)
                results[rows] = part
            return results

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "intercept_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.pairwise = self.kernel == "precomputed"
        return tags

    def __getstate__(self) -> dict[str, Any]:
        return save_state(self.__dict__)

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(restore_state(state))
