"""Checks on the constructor's parameters."""

import math
from collections.abc import Callable, Collection, Mapping
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np

from mlsvm._kernels.kernel import KERNEL_NAMES
from mlsvm._solvers.dispatch import LINEAR_SOLVERS, SOLVERS


class Rule(NamedTuple):
    """What a parameter must be, in words and as a test."""

    description: str
    accepts: Callable[[Any], bool]


def is_number(value: Any) -> bool:
    return isinstance(value, (float, int, Real)) and not isinstance(value, bool)


def is_integer(value: Any) -> bool:
    return isinstance(value, (int, Integral)) and not isinstance(value, bool)


def is_among(value: Any, names: Collection[str]) -> bool:
    return isinstance(value, str) and value in names


def one_of(*names: str) -> Rule:
    return Rule(f"one of {', '.join(map(repr, names))}", lambda value: is_among(value, names))


BOOLEAN = Rule("True or False", lambda value: isinstance(value, (bool, np.bool_)))
LABELS = Rule("None or a list of labels", lambda value: value is None or np.ndim(value) == 1)
POSITIVE = Rule("a finite number above 0", lambda value: is_number(value) and 0 < value < math.inf)

SHARED_RULES = {
    "C": Rule("a number above 0, or np.inf", lambda value: is_number(value) and value > 0),
    "kernel": Rule(
        f"a callable or {one_of(*KERNEL_NAMES).description}",
        lambda value: callable(value) or is_among(value, KERNEL_NAMES),
    ),
    "gamma": Rule(
        "'scale', 'auto' or a finite number of at least 0",
        lambda value: (
            is_among(value, ("scale", "auto")) or (is_number(value) and 0 <= value < math.inf)
        ),
    ),
    "degree": Rule("an integer from 0 to 2**31 - 1", lambda v: is_integer(v) and 0 <= v < 2**31),
    "coef0": Rule("a finite number", lambda value: is_number(value) and math.isfinite(value)),
    "fit_intercept": BOOLEAN,
    "class_weight": Rule(
        "None, 'balanced' or a dict",
        lambda value: value is None or is_among(value, ("balanced",)) or isinstance(value, Mapping),
    ),
    "solver": one_of(*SOLVERS),
    "tol": POSITIVE,
    "max_iter": Rule("-1 or an integer of at least 0", lambda v: is_integer(v) and v >= -1),
    "max_time": Rule("None or seconds above 0", lambda v: v is None or (is_number(v) and v > 0)),
    "cache_size": POSITIVE,
    "warm_start": BOOLEAN,
    "n_jobs": Rule("None or an integer but 0", lambda v: v is None or (is_integer(v) and v != 0)),
    "random_state": Rule(
        "None, an integer from 0 to 2**32 - 1, or a RandomState",
        lambda value: (
            value is None
            or isinstance(value, np.random.RandomState)
            or (is_integer(value) and 0 <= value < 2**32)
        ),
    ),
    "verbose": Rule("True or False", lambda value: isinstance(value, (Integral, np.bool_))),
}


def check_parameter(estimator: Any, name: str, rule: Rule) -> None:
    """Raise a ValueError that names the parameter, unless it follows the rule."""
    value = getattr(estimator, name)
    if not rule.accepts(value):
        raise ValueError(
            f"The {name!r} parameter of {type(estimator).__name__} must be {rule.description}. "
            f"Got {value!r} instead."
        )


def check_parameters(estimator: Any, rules: Mapping[str, Rule]) -> None:
    """Check each parameter, and that they fit together."""
    for name, rule in rules.items():
        check_parameter(estimator, name, rule)
    if estimator.solver in LINEAR_SOLVERS and estimator.kernel != "linear":
        raise ValueError(
            f"solver={estimator.solver!r} needs kernel='linear', not {estimator.kernel!r}. "
            "Use solver='auto' or 'smo' for other kernels."
        )
