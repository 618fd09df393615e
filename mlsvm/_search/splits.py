"""The two sides of a fold, after any preprocessing, which is fitted on the training side only."""

import copy
from dataclasses import replace
from typing import Any

from sklearn.base import BaseEstimator, clone
from sklearn.utils import get_tags

from mlsvm._search.dataset import Dataset, Fold


class Split:
    """A fold of the data, as an estimator is given it."""

    def __init__(self, data: Dataset, fold: Fold, estimator: Any) -> None:
        self.fold = fold
        self._data = data
        self._columns = fold.train if get_tags(estimator).input_tags.pairwise else None

    def original(self, side: str) -> Dataset:
        """Return a new copy of the "train" or "test" rows."""
        return self._data.part(getattr(self.fold, side), self._columns)

    def for_fitting(self) -> Dataset:
        """Return what the model is fitted to."""
        return self.original("train")

    def for_predicting(self, side: str) -> Dataset:
        """Return a side as the model is given it to predict."""
        return self.original(side)

    def inside(self, estimator: Any) -> Any:
        """Return the model: the part of the estimator that is still to be fitted."""
        return estimator

    def around(self, model: Any) -> Any:
        """Return the whole estimator, given its fitted model."""
        return model


class PreprocessedSplit(Split):
    """A fold as a `Pipeline` hands it to its last step.

    The pipeline does the work itself, with a `_Recorder` for a last step, so that its routing of
    parameters and its `memory` apply as ever.
    """

    def __init__(self, data: Dataset, fold: Fold, estimator: Any) -> None:
        super().__init__(data, fold, estimator)
        self._pipeline = clone(estimator)
        self._recorder = _Recorder(self.inside(estimator))
        self._pipeline = self.around(self._recorder)
        train = self.original("train")
        self._pipeline.fit(train.X, train.y, **train.fit_params)
        self._groups = train.groups
        self._transformed: dict[str, Dataset] = {}

    def for_fitting(self) -> Dataset:
        return replace(self._recorder.given_, groups=self._groups)

    def for_predicting(self, side: str) -> Dataset:
        # For the training rows too, `transform` may differ from `fit_transform`.
        if side not in self._transformed:
            data = self.original(side)
            self._transformed[side] = replace(data, X=self._pipeline.predict(data.X))
        return self._transformed[side]

    def inside(self, estimator: Any) -> Any:
        return estimator.steps[-1][1]

    def around(self, model: Any) -> Any:
        pipeline = copy.copy(self._pipeline)
        *earlier, (name, _) = pipeline.steps
        pipeline.steps = [*earlier, (name, model)]
        return pipeline


class _Recorder(BaseEstimator):
    """Stands in for a model, to catch what it would be given."""

    def __init__(self, model: Any) -> None:
        self.model = model

    def fit(self, X: Any, y: Any, **params: Any) -> _Recorder:
        self.given_ = Dataset(X, y, params, {})
        return self

    def predict(self, X: Any) -> Any:
        return X

    def get_metadata_routing(self) -> Any:
        return self.model.get_metadata_routing()
