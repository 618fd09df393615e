"""What an editor and a type checker see, which is the source and not the running class."""

import ast
import inspect
import re
import typing
from collections import defaultdict

import pytest
from helpers.data import blobs
from helpers.estimators import ESTIMATORS

from mlsvm import DAGSVC

each_estimator = pytest.mark.parametrize("estimator", ESTIMATORS)


def entries(estimator):
    return dict(re.findall(r"^(\w+) : (.*\n(?:    .*\n|\n(?=    ))*)", estimator.__doc__, re.M))


@each_estimator
def test_the_docstring_is_whole_in_the_source(estimator):
    method = next(
        each
        for each in vars(estimator).values()
        if inspect.isfunction(each) and each.__name__[1] != "_"
    )
    with open(inspect.getfile(method), encoding="utf-8") as file:
        classes = {getattr(node, "name", ""): node for node in ast.parse(file.read()).body}
    assert ast.get_docstring(classes[estimator.__name__]) == estimator.__doc__.strip()


def test_all_estimators_describe_what_they_share_in_the_same_words():
    wordings = defaultdict(set)
    for estimator in ESTIMATORS:
        for name, text in entries(estimator).items():
            if not (estimator is DAGSVC and name in ("class_order", "cost_matrix")):
                wordings[name].add(text)
    assert {"C", "coef_", "calibration_cv"} < wordings.keys()
    assert [name for name, texts in wordings.items() if len(texts) > 1] == []


@each_estimator
def test_each_fitted_attribute_is_documented_and_declared(estimator):
    fitted = {name for name in vars(estimator(kernel="linear").fit(*blobs())) if name[0] != "_"}
    fitted = {name for name in fitted if name.endswith("_")}
    assert fitted < entries(estimator).keys()
    assert fitted - {"min_distance_"} < typing.get_type_hints(estimator).keys()


@each_estimator
def test_annotations_list_the_names_that_validation_accepts(estimator):
    hints = typing.get_type_hints(estimator)
    for name, requirement in estimator._requirements.items():
        listed = set(re.findall(r"(?<!class )'(\w+)'", str(hints[name])))
        assert listed == set(re.findall(r"'(\w+)'", requirement.description)), name


@each_estimator
def test_signatures_are_short(estimator):
    for method in (estimator.fit, estimator.score):
        assert len(str(inspect.signature(method))) < 120
