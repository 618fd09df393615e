"""The kernels, objectives and optimality conditions, each stated once in plain float64 NumPy.

Nothing here uses the package's own mathematics, or more of a model than its public attributes. A
primal objective is half the squared norm plus the *loss*, and a dual one the *gain* less that half.
"""

import numpy as np
from scipy.sparse import issparse
from scipy.spatial.distance import cdist

from mlsvm import CrammerSingerSVC, GenSVC, LeeLinWahbaSVC


def dense(X):
    return np.asarray(X.toarray() if issparse(X) else X, dtype=float)


def kernel_values(name, A, B, gamma=1.0, degree=3, coef0=0.0):
    """Return a kernel between two sets of rows. Distances come from direct differences."""
    A, B = dense(A), dense(B)
    match name:
        case "rbf":
            return np.exp(-gamma * cdist(A, B, "sqeuclidean"))
        case "laplacian":
            return np.exp(-gamma * cdist(A, B, "cityblock"))
        case "linear":
            return A @ B.T
        case "poly":
            return (gamma * (A @ B.T) + coef0) ** degree
        case "sigmoid":
            return np.tanh(gamma * (A @ B.T) + coef0)
    raise ValueError(f"There is no reference for the kernel {name!r}.")


def gram(model, A, B):
    """Return a fitted model's kernel between two sets of rows."""
    if callable(model.kernel):
        return model.kernel(A, B)
    return kernel_values(model.kernel, A, B, model.gamma_, model.degree, model.coef0)


def expansion_scores(model, X):
    """Return the raw scores that the support vectors and their coefficients give."""
    return gram(model, X, model.support_vectors_) @ model.dual_coef_.T + model.intercept_


def labels_and_costs(model, y, sample_weight=None):
    """Return each training row's place in `classes_`, and its own C."""
    labels = np.searchsorted(model.classes_, y)
    weights = model.class_weight_[labels] * (1.0 if sample_weight is None else sample_weight)
    return labels, np.where(weights > 0, model.C, 0) * weights


def rival_costs(model):
    """Return the factors that are trained into the loss, by true and by rival class."""
    is_trained_in = not getattr(model, "probability", False)
    return model.cost_matrix_ if is_trained_in else 1 - np.eye(len(model.classes_))


def machine_costs(model, labels, costs, machine):
    """Multiply each row's cost by the mean of its factors for the classes on the other side."""
    signs = model.code_matrix_[:, machine]
    means = [
        rival_costs(model)[c, signs == -sign].mean() if sign else 0 for c, sign in enumerate(signs)
    ]
    factors = np.array(means)[labels]
    return np.where(factors > 0, costs, 0) * factors


def coefficients(model, n_rows):
    """Return `dual_coef_` with a row for each training row, and a column for each output."""
    T = np.zeros((n_rows, model.dual_coef_.shape[0]))
    T[model.support_] = model.dual_coef_.T.toarray()
    return T


def stops_on_gap(model):
    """The linear solvers' tol bounds the relative gap, and SMO's the error of each margin."""
    return model.kernel == "linear" and model.solver != "smo"


class BinaryDual:
    """One machine of a reduction, on the rows that it trains on."""

    def __init__(self, signs, costs, coef, scores, squared):
        self.signs, self.costs, self.scores, self.squared = signs, costs, scores, squared
        self.alpha, self.errors = signs * coef, 1 - signs * scores
        self.upper = np.inf if squared else costs

    def loss(self):
        return self.costs @ np.maximum(self.errors, 0) ** (1 + self.squared)

    def gain(self):
        return self.alpha.sum() - self.squared * self.alpha @ (self.alpha / self.costs) / 4

    def excess(self):
        """Return how far each multiplier lies outside its bounds."""
        return np.maximum(-self.alpha, self.alpha - self.upper)

    def violations(self, dust=0.0):
        """Return how far the worst rows would have the intercept rise, and fall.

        A multiplier within a share `dust` of its upper bound counts as being there.
        """
        slopes = self.signs * (self.errors - self.squared * self.alpha / (2 * self.costs))
        can_grow, can_shrink = self.alpha < self.upper * (1 - dust), self.alpha > 0
        up = slopes[np.where(self.signs > 0, can_grow, can_shrink)].max(initial=0)
        down = -slopes[np.where(self.signs > 0, can_shrink, can_grow)].min(initial=0)
        return up, down


def machines(model, X, y, sample_weight=None, scores=None):
    """Yield a `BinaryDual` for each machine. The scores are by default the expansion's."""
    labels, costs = labels_and_costs(model, y, sample_weight)
    scores = expansion_scores(model, X) if scores is None else scores
    T, squared = coefficients(model, len(y)), model.loss == "squared_hinge"
    for m, signs in enumerate(model.code_matrix_[labels].T):
        used = (signs != 0) & (costs > 0)
        assert not T[~used, m].any()
        yield BinaryDual(signs[used], costs[used], T[used, m], scores[used, m], squared)


def kkt_violation(model, X, y, sample_weight=None):
    """Assert that a reduction's dual is feasible, and return its largest KKT violation."""
    violations = []
    for machine in machines(model, X, y, sample_weight):
        assert np.all(machine.excess() <= 0)
        if model.fit_intercept:
            assert abs(machine.signs @ machine.alpha) <= 1e-10 * machine.alpha.sum()
        violations.append(sum(machine.violations()))
    return np.max(violations)


def multipliers(model, labels, T):
    """Return a joint machine's multiplier for each row and rival class, and 0 for its own."""
    is_own = labels[:, None] == np.arange(T.shape[1])
    return T[is_own][:, None] - T if isinstance(model, LeeLinWahbaSVC) else -T * ~is_own


class JointDual:
    """A joint machine, on rows of positive cost. `T` and `scores` are rows by classes.

    A row's loss is a norm of its hinges, and its cost bounds the dual norm of its multipliers.
    """

    def __init__(self, model, labels, costs, T, scores):
        is_own = labels[:, None] == np.arange(T.shape[1])
        self.T, self.costs, self.alpha = T, costs, multipliers(model, labels, T)
        if isinstance(model, LeeLinWahbaSVC):
            self.margin, errors = 1 / (T.shape[1] - 1), scores
        else:
            self.margin, errors = 1, scores - scores[is_own][:, None]
        self.errors = np.where(is_own, -np.inf, self.margin + errors)

        self.knee, self.order, self.dual_order = 0, 1, np.inf  # the knee is that of Huber's hinge
        if isinstance(model, CrammerSingerSVC):
            self.order, self.dual_order = np.inf, 1
        elif isinstance(model, GenSVC):
            self.knee, self.order = model.kappa + 1, model.p
            self.dual_order = np.inf if model.p == 1 else model.p / (model.p - 1)

    def loss(self):
        hinges, knee = np.maximum(self.errors, 0), self.knee
        if knee:
            hinges = np.where(hinges <= knee, hinges**2 / (2 * knee), hinges - knee / 2)
        return self.costs @ np.linalg.norm(hinges, self.order, axis=1)

    def gain(self):
        gain = self.margin * self.alpha.sum()
        if self.knee:
            shares = np.maximum(self.alpha, 0) / self.costs[:, None]
            gain -= self.knee / 2 * self.costs @ huber_penalty(shares, self.dual_order)
        return gain

    def excess(self):
        """Return how far each row's multipliers lie outside their feasible set."""
        sizes = np.linalg.norm(self.alpha, self.dual_order, axis=1)
        return np.maximum(-self.alpha.min(axis=1), sizes - self.costs)

    @property
    def is_polyhedral(self):
        return self.order in (1, np.inf)

    def violation(self, near_zero, near_cost):
        """Return the largest KKT violation. Multipliers that near a bound count as being there."""
        assert self.is_polyhedral
        costs = self.costs[:, None]
        slopes = self.errors - self.knee * self.alpha / costs
        is_used, ceiling = self.alpha > near_zero, costs - near_cost
        lowest = np.where(is_used, slopes, np.inf).min(axis=1, keepdims=True)
        if self.order == 1:
            return np.maximum(slopes[self.alpha < ceiling].max(initial=0), -lowest.min())
        has_room = self.alpha.sum(axis=1, keepdims=True) < ceiling
        lowest = np.where(has_room, np.minimum(lowest, 0), lowest)
        return (slopes.max(axis=1, keepdims=True, initial=0) - lowest).max()


def huber_penalty(shares, q):
    """Return each row's least sum(shares^2 / u) over u >= shares with |u|_q <= 1, by bisection."""
    if q == np.inf:
        return (shares**2).sum(axis=1)
    low, high = np.full((len(shares), 1), -60.0), np.full((len(shares), 1), 60.0)
    base = shares ** (2 / (q + 1))
    for _ in range(45):
        middle = (low + high) / 2
        u = np.maximum(shares, np.minimum(np.exp(middle) * base, 2))
        over = (u**q).sum(axis=1, keepdims=True) > 1
        low, high = np.where(over, low, middle), np.where(over, middle, high)
    u = np.maximum(shares, np.exp(low) * base)
    return (shares**2 / np.where(u > 0, u, 1)).sum(axis=1)


def joint_machine(model, X, y, sample_weight=None, scores=None):
    """Return the model's `JointDual`. The scores are by default the expansion's."""
    labels, costs = labels_and_costs(model, y, sample_weight)
    scores = expansion_scores(model, X) if scores is None else scores
    T, used = coefficients(model, len(y)), costs > 0
    assert not T[~used].any()
    if T.shape[1] == 1:  # two classes are stored as their difference
        T, scores = (np.hstack([-values, values]) / 2 for values in (T, scores))
    trained = np.unique(labels[used], return_inverse=True)[1]
    return JointDual(model, trained, costs[used], T[used], scores[used])


def joint_kkt_violation(model, X, y):
    """Assert that a joint machine's dual is feasible, and return its largest KKT violation."""
    machine = joint_machine(model, X, y)
    dust = 1e-11 * machine.alpha.max()
    assert machine.excess().max() <= dust
    assert np.abs(machine.T.sum(axis=1)).max() <= dust
    if model.fit_intercept:
        assert np.abs(machine.T.sum(axis=0)).max() <= 100 * dust
        assert len(model.intercept_) == 1 or abs(model.intercept_.sum()) < 1e-9
    else:
        assert not model.intercept_.any()
    return machine.violation(dust, dust)
