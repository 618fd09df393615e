"""Parameters are declared once, and behave as if each constructor spelled them out."""

import dataclasses
import inspect
import re
from typing import ClassVar

import pytest
from helpers.data import blobs
from helpers.estimators import ESTIMATORS
from sklearn.base import clone

from mlsvm import WestonWatkinsSVC
from mlsvm._estimators.parameters import POSITIVE, with_parameters


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_the_signature_has_each_documented_parameter_by_keyword(estimator):
    parameters = inspect.signature(estimator).parameters
    documented = re.findall(r"^(\w+) : ", estimator.__doc__.split("Attributes")[0], re.M)
    assert sorted(parameters) == sorted(documented)
    assert {each.kind for each in parameters.values()} == {inspect.Parameter.KEYWORD_ONLY}
    assert vars(estimator()) == {name: each.default for name, each in parameters.items()}
    assert not dataclasses.is_dataclass(estimator)
    with pytest.raises(TypeError, match="cost"):
        estimator(cost=1)


def test_a_subclass_adds_a_parameter():
    @with_parameters
    class Wider(WestonWatkinsSVC):
        width: float = 1.0
        _requirements: ClassVar = {"width": POSITIVE}

    shared = WestonWatkinsSVC(C=3).get_params()
    assert "width" not in shared
    assert clone(Wider(width=2, C=3)).get_params() == shared | {"width": 2}
    with pytest.raises(ValueError, match="'width' parameter of Wider must be a finite number"):
        Wider(width=0).fit(*blobs())
