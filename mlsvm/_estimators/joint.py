"""The estimators that train all classes in one problem, and predict the highest score."""

from abc import abstractmethod
from dataclasses import replace
from typing import ClassVar

import numpy as np

from mlsvm._estimators.parameters import Requirement, Requirements, is_number
from mlsvm._estimators.probability import Probabilistic
from mlsvm._estimators.public import public_estimator
from mlsvm._estimators.targets import EncodedTargets
from mlsvm._estimators.warm_start import HALVES
from mlsvm._losses.crammer_singer import CrammerSinger
from mlsvm._losses.formulation import Formulation
from mlsvm._losses.gensvm import gensvm
from mlsvm._native.team import Team
from mlsvm._solvers.problem import Problem, Settings, Solution

_NORM = Requirement("a number from 1 to 2", lambda v: is_number(v) and 1 <= v <= 2)
_KAPPA = Requirement("a finite number above -1", lambda v: is_number(v) and -1 < v < np.inf)


class JointMachine(Probabilistic):
    """A score for each class, all summing to zero. Of two, only the difference is kept."""

    _max_classes: ClassVar[int] = 5_000  # the solvers hold several arrays of rows by classes

    @abstractmethod
    def _strategy(self) -> Formulation: ...

    def _strategy_for(self, targets: EncodedTargets) -> Formulation:
        return self._strategy()

    def _formulation(self) -> Formulation:
        return self._strategy()

    def _solve(self, problem: Problem, settings: Settings, team: Team) -> list[Solution]:
        is_binary = problem.n_classes == 2
        if is_binary:
            problem = problem.with_guesses(lambda guess: HALVES @ guess)
        solutions = super()._solve(problem, settings, team)
        return list(map(_difference, solutions)) if is_binary else solutions


def _difference(solution: Solution) -> Solution:
    """Return the second class's score less the first's, which is its negative."""
    return replace(
        solution,
        dual_coef=2 * solution.dual_coef[1:],
        intercept=np.diff(solution.intercept),
        squared_norm=4 * solution.squared_norm[1:],
        coef=None if solution.coef is None else 2 * solution.coef[1:],
    )


@public_estimator
class CrammerSingerSVC(JointMachine):
    """Crammer and Singer's joint machine: a row pays for its worst wrong class.

    With a score ``f_c(x) = w_c . phi(x) + b_c`` for each class, and y the class of row i, it
    minimises::

        sum_c |w_c|^2 / 2  +  sum_i C_i max_{c != y} [1 - f_y(x_i) + f_c(x_i)]+

    C is LIBLINEAR's. With two classes, this is the binary SVM at 2 C.

    Parameters
    ----------
    C : float, default=1.0
        The cost of a margin error, multiplied by the row's sample weight and its class's weight.
        ``np.inf`` is the hard margin.
    kernel : str or callable, default="rbf"
        "linear", "poly", "rbf", "sigmoid", "laplacian", "precomputed", or a callable
        ``(A, B) -> Gram matrix`` whose rows may be any objects. It must be symmetric. A callable
        gets blocks of rows, in the type of container that `fit` was given, one call at a time.
    gamma : {"scale", "auto"} or float, default="scale"
        The kernel's coefficient. "scale" is ``1 / (n_features * X.var())``, with the variance
        weighted by ``sample_weight`` (for "laplacian", its square root). "auto" is
        ``1 / n_features``.
    degree : int, default=3
        The degree of the "poly" kernel.
    coef0 : float, default=0.0
        The constant in the "poly" and "sigmoid" kernels.
    n_landmarks : int, default=None
        Holds the weights to the span of at most so many points, which are placed in each class and
        near its boundary. Time is then linear in the rows. For any kernel but "linear". None, or as
        many as there are rows, gives the exact model.
    fit_intercept : bool, default=True
        Whether to fit an intercept. It is never penalised.
    class_weight : dict or "balanced", default=None
        Each class's weight. "balanced" gives all classes the same total weight.
    cost_matrix : array-like, data frame, dict or "balanced", default=None
        Entry (t, p) is the cost of predicting p for a row of class t. An array follows `classes_`,
        a data frame has labels on both axes, and a dict ``{(t, p): cost}`` has 1 where it is
        silent. "balanced" gives each row its class's balanced weight. It is trained into the loss;
        but with ``probability=True`` it only makes `predict` choose the least expected cost, and
        can be changed after the fit.
    solver : str, default="auto"
        "smo" serves any kernel. The linear one also has "dca", dual coordinate ascent, for wide or
        sparse data, and "newton", for few features. Landmarks have only those two. The choice never
        changes the problem, but only "auto" turns to another method where the first cannot finish.
    tol : float, default=1e-3
        For SMO, the largest violation of the optimality conditions, as in LIBSVM. For the linear
        solvers and for landmarks, the relative duality gap.
    max_iter : int, default=-1
        The most SMO updates or linear passes for each problem; -1 for no limit.
    max_time : float, default=None
        The most seconds for a fit, which its machines share. Either limit gives a usable model, and
        a :class:`~sklearn.exceptions.ConvergenceWarning`.
    cache_size : float, default=1024
        Megabytes of kernel values and mapped rows for the whole fit, taken only as needed.
    warm_start : bool, default=False
        Whether to start from the last fit, whose rows and classes may have been added to.
    n_jobs : int, default=None
        The number of threads. None is as many as BLAS may use: all the cores that the process may
        have, or a fair share inside a joblib worker. Negative values are as in joblib.
    random_state : int or RandomState, default=None
        Seeds any random choices. None also gives the same model on every run.
    verbose : bool, default=False
        Whether to show a progress bar, with the distance from `tol` and the time left.
    probability : bool, default=False
        Whether to calibrate probabilities, on held-out scores. This enables `predict_proba`, and
        then `predict` and `decision_function` follow them. They are those of the data as weighted
        by sample and by class, as far as that costs little accuracy beside the raw scores.
    calibration_cv : int, splitter or list of splits, default=5
        The folds that give those scores, which need not hold out every row. A number deals
        stratified folds, or keeps each of `fit`'s `groups` in one.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels. One whose rows all have zero weight is listed, but never predicted.
    class_weight_ : ndarray of shape (n_classes,)
        Each class's weight.
    cost_matrix_ : ndarray of shape (n_classes, n_classes)
        The cost of each mistake, by true and by predicted class.
    support_ : ndarray of shape (n_support,)
        The rows of X that are support vectors, grouped by class. Landmarks have it only for a
        callable or precomputed kernel, since otherwise they are not rows of X.
    support_vectors_ : ndarray or csr_array of shape (n_support, n_features)
        Those rows, or the landmarks. Empty for a precomputed kernel.
    n_support_ : ndarray of shape (n_classes,)
        The number of support vectors in each class.
    dual_coef_ : csr_array of shape (n_outputs, n_support)
        The raw scores are ``kernel(X, support_vectors_) @ dual_coef_.T + intercept_``. Two classes
        have one output, positive for ``classes_[1]``.
    intercept_ : ndarray of shape (n_outputs,)
        Each output's intercept.
    coef_ : ndarray or csr_array of shape (n_outputs, n_features)
        Each output's weights, for the linear kernel only. Sparse for pairs after a sparse fit.
    gamma_ : float
        The value of gamma in use; 0 for a kernel that has none.
    n_iter_ : ndarray of shape (n_problems,)
        The updates or passes that each problem took.
    duality_gap_ : ndarray of shape (n_problems,)
        Each problem's duality gap, relative to its primal objective; 1 where no better bound is
        known.
    n_features_in_ : int
        The number of features seen in `fit`.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names, if X had names that were all strings.

    Examples
    --------
    >>> from mlsvm import CrammerSingerSVC
    >>> model = CrammerSingerSVC().fit([[0], [1], [4], [5], [8], [9]], list("aabbcc"))
    >>> model.predict([[0.5], [7.5]]).tolist()
    ['a', 'c']
    """

    def _strategy(self) -> Formulation:
        return CrammerSinger()


@public_estimator
class WestonWatkinsSVC(JointMachine):
    """Weston and Watkins' joint machine: a row pays for every wrong class within its margin.

    With a score ``f_c(x) = w_c . phi(x) + b_c`` for each class, and y the class of row i, it
    minimises::

        sum_c |w_c|^2 / 2  +  sum_i C_i sum_{c != y} [1 - f_y(x_i) + f_c(x_i)]+

    kernlab and BSVM solve the same problem at 2 C. With two classes, so does the binary SVM.

    Parameters
    ----------
    C : float, default=1.0
        The cost of a margin error, multiplied by the row's sample weight and its class's weight.
        ``np.inf`` is the hard margin.
    kernel : str or callable, default="rbf"
        "linear", "poly", "rbf", "sigmoid", "laplacian", "precomputed", or a callable
        ``(A, B) -> Gram matrix`` whose rows may be any objects. It must be symmetric. A callable
        gets blocks of rows, in the type of container that `fit` was given, one call at a time.
    gamma : {"scale", "auto"} or float, default="scale"
        The kernel's coefficient. "scale" is ``1 / (n_features * X.var())``, with the variance
        weighted by ``sample_weight`` (for "laplacian", its square root). "auto" is
        ``1 / n_features``.
    degree : int, default=3
        The degree of the "poly" kernel.
    coef0 : float, default=0.0
        The constant in the "poly" and "sigmoid" kernels.
    n_landmarks : int, default=None
        Holds the weights to the span of at most so many points, which are placed in each class and
        near its boundary. Time is then linear in the rows. For any kernel but "linear". None, or as
        many as there are rows, gives the exact model.
    fit_intercept : bool, default=True
        Whether to fit an intercept. It is never penalised.
    class_weight : dict or "balanced", default=None
        Each class's weight. "balanced" gives all classes the same total weight.
    cost_matrix : array-like, data frame, dict or "balanced", default=None
        Entry (t, p) is the cost of predicting p for a row of class t. An array follows `classes_`,
        a data frame has labels on both axes, and a dict ``{(t, p): cost}`` has 1 where it is
        silent. "balanced" gives each row its class's balanced weight. It is trained into the loss;
        but with ``probability=True`` it only makes `predict` choose the least expected cost, and
        can be changed after the fit.
    solver : str, default="auto"
        "smo" serves any kernel. The linear one also has "dca", dual coordinate ascent, for wide or
        sparse data, and "newton", for few features. Landmarks have only those two. The choice never
        changes the problem, but only "auto" turns to another method where the first cannot finish.
    tol : float, default=1e-3
        For SMO, the largest violation of the optimality conditions, as in LIBSVM. For the linear
        solvers and for landmarks, the relative duality gap.
    max_iter : int, default=-1
        The most SMO updates or linear passes for each problem; -1 for no limit.
    max_time : float, default=None
        The most seconds for a fit, which its machines share. Either limit gives a usable model, and
        a :class:`~sklearn.exceptions.ConvergenceWarning`.
    cache_size : float, default=1024
        Megabytes of kernel values and mapped rows for the whole fit, taken only as needed.
    warm_start : bool, default=False
        Whether to start from the last fit, whose rows and classes may have been added to.
    n_jobs : int, default=None
        The number of threads. None is as many as BLAS may use: all the cores that the process may
        have, or a fair share inside a joblib worker. Negative values are as in joblib.
    random_state : int or RandomState, default=None
        Seeds any random choices. None also gives the same model on every run.
    verbose : bool, default=False
        Whether to show a progress bar, with the distance from `tol` and the time left.
    probability : bool, default=False
        Whether to calibrate probabilities, on held-out scores. This enables `predict_proba`, and
        then `predict` and `decision_function` follow them. They are those of the data as weighted
        by sample and by class, as far as that costs little accuracy beside the raw scores.
    calibration_cv : int, splitter or list of splits, default=5
        The folds that give those scores, which need not hold out every row. A number deals
        stratified folds, or keeps each of `fit`'s `groups` in one.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels. One whose rows all have zero weight is listed, but never predicted.
    class_weight_ : ndarray of shape (n_classes,)
        Each class's weight.
    cost_matrix_ : ndarray of shape (n_classes, n_classes)
        The cost of each mistake, by true and by predicted class.
    support_ : ndarray of shape (n_support,)
        The rows of X that are support vectors, grouped by class. Landmarks have it only for a
        callable or precomputed kernel, since otherwise they are not rows of X.
    support_vectors_ : ndarray or csr_array of shape (n_support, n_features)
        Those rows, or the landmarks. Empty for a precomputed kernel.
    n_support_ : ndarray of shape (n_classes,)
        The number of support vectors in each class.
    dual_coef_ : csr_array of shape (n_outputs, n_support)
        The raw scores are ``kernel(X, support_vectors_) @ dual_coef_.T + intercept_``. Two classes
        have one output, positive for ``classes_[1]``.
    intercept_ : ndarray of shape (n_outputs,)
        Each output's intercept.
    coef_ : ndarray or csr_array of shape (n_outputs, n_features)
        Each output's weights, for the linear kernel only. Sparse for pairs after a sparse fit.
    gamma_ : float
        The value of gamma in use; 0 for a kernel that has none.
    n_iter_ : ndarray of shape (n_problems,)
        The updates or passes that each problem took.
    duality_gap_ : ndarray of shape (n_problems,)
        Each problem's duality gap, relative to its primal objective; 1 where no better bound is
        known.
    n_features_in_ : int
        The number of features seen in `fit`.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names, if X had names that were all strings.

    Examples
    --------
    >>> from mlsvm import WestonWatkinsSVC
    >>> model = WestonWatkinsSVC().fit([[0], [1], [4], [5], [8], [9]], list("aabbcc"))
    >>> model.predict([[0.5], [7.5]]).tolist()
    ['a', 'c']
    """

    def _strategy(self) -> Formulation:
        return Formulation()


@public_estimator
class LeeLinWahbaSVC(JointMachine):
    """Lee, Lin and Wahba's joint machine: a row pays for each wrong class that scores too high.

    With a score ``f_c(x) = w_c . phi(x) + b_c`` for each of k classes, which must sum to zero,
    and y the class of row i, it minimises::

        sum_c |w_c|^2 / 2  +  sum_i C_i sum_{c != y} [1 / (k - 1) + f_c(x_i)]+

    Its loss is consistent: given enough data and a rich kernel, it predicts the likeliest class.
    It needs that rich kernel, and nearly every row becomes a support vector, so with many classes
    it is the slowest machine. With two, its score is twice the binary SVM's at C / 2.

    Parameters
    ----------
    C : float, default=1.0
        The cost of a margin error, multiplied by the row's sample weight and its class's weight.
        ``np.inf`` is the hard margin.
    kernel : str or callable, default="rbf"
        "linear", "poly", "rbf", "sigmoid", "laplacian", "precomputed", or a callable
        ``(A, B) -> Gram matrix`` whose rows may be any objects. It must be symmetric. A callable
        gets blocks of rows, in the type of container that `fit` was given, one call at a time.
    gamma : {"scale", "auto"} or float, default="scale"
        The kernel's coefficient. "scale" is ``1 / (n_features * X.var())``, with the variance
        weighted by ``sample_weight`` (for "laplacian", its square root). "auto" is
        ``1 / n_features``.
    degree : int, default=3
        The degree of the "poly" kernel.
    coef0 : float, default=0.0
        The constant in the "poly" and "sigmoid" kernels.
    n_landmarks : int, default=None
        Holds the weights to the span of at most so many points, which are placed in each class and
        near its boundary. Time is then linear in the rows. For any kernel but "linear". None, or as
        many as there are rows, gives the exact model.
    fit_intercept : bool, default=True
        Whether to fit an intercept. It is never penalised.
    class_weight : dict or "balanced", default=None
        Each class's weight. "balanced" gives all classes the same total weight.
    cost_matrix : array-like, data frame, dict or "balanced", default=None
        Entry (t, p) is the cost of predicting p for a row of class t. An array follows `classes_`,
        a data frame has labels on both axes, and a dict ``{(t, p): cost}`` has 1 where it is
        silent. "balanced" gives each row its class's balanced weight. It is trained into the loss;
        but with ``probability=True`` it only makes `predict` choose the least expected cost, and
        can be changed after the fit.
    solver : str, default="auto"
        "smo" serves any kernel. The linear one also has "dca", dual coordinate ascent, for wide or
        sparse data, and "newton", for few features. Landmarks have only those two. The choice never
        changes the problem, but only "auto" turns to another method where the first cannot finish.
    tol : float, default=1e-3
        For SMO, the largest violation of the optimality conditions, as in LIBSVM. For the linear
        solvers and for landmarks, the relative duality gap.
    max_iter : int, default=-1
        The most SMO updates or linear passes for each problem; -1 for no limit.
    max_time : float, default=None
        The most seconds for a fit, which its machines share. Either limit gives a usable model, and
        a :class:`~sklearn.exceptions.ConvergenceWarning`.
    cache_size : float, default=1024
        Megabytes of kernel values and mapped rows for the whole fit, taken only as needed.
    warm_start : bool, default=False
        Whether to start from the last fit, whose rows and classes may have been added to.
    n_jobs : int, default=None
        The number of threads. None is as many as BLAS may use: all the cores that the process may
        have, or a fair share inside a joblib worker. Negative values are as in joblib.
    random_state : int or RandomState, default=None
        Seeds any random choices. None also gives the same model on every run.
    verbose : bool, default=False
        Whether to show a progress bar, with the distance from `tol` and the time left.
    probability : bool, default=False
        Whether to calibrate probabilities, on held-out scores. This enables `predict_proba`, and
        then `predict` and `decision_function` follow them. They are those of the data as weighted
        by sample and by class, as far as that costs little accuracy beside the raw scores.
    calibration_cv : int, splitter or list of splits, default=5
        The folds that give those scores, which need not hold out every row. A number deals
        stratified folds, or keeps each of `fit`'s `groups` in one.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels. One whose rows all have zero weight is listed, but never predicted.
    class_weight_ : ndarray of shape (n_classes,)
        Each class's weight.
    cost_matrix_ : ndarray of shape (n_classes, n_classes)
        The cost of each mistake, by true and by predicted class.
    support_ : ndarray of shape (n_support,)
        The rows of X that are support vectors, grouped by class. Landmarks have it only for a
        callable or precomputed kernel, since otherwise they are not rows of X.
    support_vectors_ : ndarray or csr_array of shape (n_support, n_features)
        Those rows, or the landmarks. Empty for a precomputed kernel.
    n_support_ : ndarray of shape (n_classes,)
        The number of support vectors in each class.
    dual_coef_ : csr_array of shape (n_outputs, n_support)
        The raw scores are ``kernel(X, support_vectors_) @ dual_coef_.T + intercept_``. Two classes
        have one output, positive for ``classes_[1]``.
    intercept_ : ndarray of shape (n_outputs,)
        Each output's intercept.
    coef_ : ndarray or csr_array of shape (n_outputs, n_features)
        Each output's weights, for the linear kernel only. Sparse for pairs after a sparse fit.
    gamma_ : float
        The value of gamma in use; 0 for a kernel that has none.
    n_iter_ : ndarray of shape (n_problems,)
        The updates or passes that each problem took.
    duality_gap_ : ndarray of shape (n_problems,)
        Each problem's duality gap, relative to its primal objective; 1 where no better bound is
        known.
    n_features_in_ : int
        The number of features seen in `fit`.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names, if X had names that were all strings.

    Examples
    --------
    >>> from mlsvm import LeeLinWahbaSVC
    >>> model = LeeLinWahbaSVC().fit([[0], [1], [4], [5], [8], [9]], list("aabbcc"))
    >>> model.predict([[0.5], [7.5]]).tolist()
    ['a', 'c']
    """

    def _strategy(self) -> Formulation:
        return Formulation(sums_to_zero=True)


@public_estimator
class GenSVC(JointMachine):
    """Van den Burg and Groenen's GenSVM: a row pays a norm of its smoothed margin errors.

    With a score ``f_c(x) = w_c . phi(x) + b_c`` for each class, and y the class of row i, it
    minimises::

        sum_c |w_c|^2 / 2  +  sum_i C_i (sum_{c != y} h(1 - f_y(x_i) + f_c(x_i))^p)^(1/p)

    The Huber hinge h is zero below 0, quadratic up to ``kappa + 1``, and then has slope 1.
    GenSVM's paper writes this on the coordinates of a simplex, with ``lambda = 1 / (4 n C)`` for
    n rows; the nearest vertex is the highest score, and group weights are
    ``class_weight="balanced"``.

    Parameters
    ----------
    C : float, default=1.0
        The cost of a margin error, multiplied by the row's sample weight and its class's weight.
        ``np.inf`` is the hard margin.
    kernel : str or callable, default="rbf"
        "linear", "poly", "rbf", "sigmoid", "laplacian", "precomputed", or a callable
        ``(A, B) -> Gram matrix`` whose rows may be any objects. It must be symmetric. A callable
        gets blocks of rows, in the type of container that `fit` was given, one call at a time.
    gamma : {"scale", "auto"} or float, default="scale"
        The kernel's coefficient. "scale" is ``1 / (n_features * X.var())``, with the variance
        weighted by ``sample_weight`` (for "laplacian", its square root). "auto" is
        ``1 / n_features``.
    degree : int, default=3
        The degree of the "poly" kernel.
    coef0 : float, default=0.0
        The constant in the "poly" and "sigmoid" kernels.
    n_landmarks : int, default=None
        Holds the weights to the span of at most so many points, which are placed in each class and
        near its boundary. Time is then linear in the rows. For any kernel but "linear". None, or as
        many as there are rows, gives the exact model.
    fit_intercept : bool, default=True
        Whether to fit an intercept. It is never penalised.
    class_weight : dict or "balanced", default=None
        Each class's weight. "balanced" gives all classes the same total weight.
    cost_matrix : array-like, data frame, dict or "balanced", default=None
        Entry (t, p) is the cost of predicting p for a row of class t. An array follows `classes_`,
        a data frame has labels on both axes, and a dict ``{(t, p): cost}`` has 1 where it is
        silent. "balanced" gives each row its class's balanced weight. It is trained into the loss;
        but with ``probability=True`` it only makes `predict` choose the least expected cost, and
        can be changed after the fit.
    solver : str, default="auto"
        "smo" serves any kernel. The linear one also has "dca", dual coordinate ascent, for wide or
        sparse data, and "newton", for few features. Landmarks have only those two. The choice never
        changes the problem, but only "auto" turns to another method where the first cannot finish.
    tol : float, default=1e-3
        For SMO, the largest violation of the optimality conditions, as in LIBSVM. For the linear
        solvers and for landmarks, the relative duality gap.
    max_iter : int, default=-1
        The most SMO updates or linear passes for each problem; -1 for no limit.
    max_time : float, default=None
        The most seconds for a fit, which its machines share. Either limit gives a usable model, and
        a :class:`~sklearn.exceptions.ConvergenceWarning`.
    cache_size : float, default=1024
        Megabytes of kernel values and mapped rows for the whole fit, taken only as needed.
    warm_start : bool, default=False
        Whether to start from the last fit, whose rows and classes may have been added to.
    n_jobs : int, default=None
        The number of threads. None is as many as BLAS may use: all the cores that the process may
        have, or a fair share inside a joblib worker. Negative values are as in joblib.
    random_state : int or RandomState, default=None
        Seeds any random choices. None also gives the same model on every run.
    verbose : bool, default=False
        Whether to show a progress bar, with the distance from `tol` and the time left.
    probability : bool, default=False
        Whether to calibrate probabilities, on held-out scores. This enables `predict_proba`, and
        then `predict` and `decision_function` follow them. They are those of the data as weighted
        by sample and by class, as far as that costs little accuracy beside the raw scores.
    calibration_cv : int, splitter or list of splits, default=5
        The folds that give those scores, which need not hold out every row. A number deals
        stratified folds, or keeps each of `fit`'s `groups` in one.
    p : float, default=1.0
        The norm, from 1 to 2, that combines a row's errors.
    kappa : float, default=0.0
        Above -1. Towards -1, the Huber hinge becomes the plain one.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels. One whose rows all have zero weight is listed, but never predicted.
    class_weight_ : ndarray of shape (n_classes,)
        Each class's weight.
    cost_matrix_ : ndarray of shape (n_classes, n_classes)
        The cost of each mistake, by true and by predicted class.
    support_ : ndarray of shape (n_support,)
        The rows of X that are support vectors, grouped by class. Landmarks have it only for a
        callable or precomputed kernel, since otherwise they are not rows of X.
    support_vectors_ : ndarray or csr_array of shape (n_support, n_features)
        Those rows, or the landmarks. Empty for a precomputed kernel.
    n_support_ : ndarray of shape (n_classes,)
        The number of support vectors in each class.
    dual_coef_ : csr_array of shape (n_outputs, n_support)
        The raw scores are ``kernel(X, support_vectors_) @ dual_coef_.T + intercept_``. Two classes
        have one output, positive for ``classes_[1]``.
    intercept_ : ndarray of shape (n_outputs,)
        Each output's intercept.
    coef_ : ndarray or csr_array of shape (n_outputs, n_features)
        Each output's weights, for the linear kernel only. Sparse for pairs after a sparse fit.
    gamma_ : float
        The value of gamma in use; 0 for a kernel that has none.
    n_iter_ : ndarray of shape (n_problems,)
        The updates or passes that each problem took.
    duality_gap_ : ndarray of shape (n_problems,)
        Each problem's duality gap, relative to its primal objective; 1 where no better bound is
        known.
    n_features_in_ : int
        The number of features seen in `fit`.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names, if X had names that were all strings.

    Examples
    --------
    >>> from mlsvm import GenSVC
    >>> model = GenSVC().fit([[0], [1], [4], [5], [8], [9]], list("aabbcc"))
    >>> model.predict([[0.5], [7.5]]).tolist()
    ['a', 'c']
    """

    p: float = 1.0
    kappa: float = 0.0

    _requirements: ClassVar[Requirements] = {"p": _NORM, "kappa": _KAPPA}

    def _strategy(self) -> Formulation:
        return gensvm(float(self.p), float(self.kappa))
