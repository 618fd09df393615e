"""Metadata routing, as scikit-learn's own estimators have it in each of its versions."""

try:
    from sklearn.utils.metadata_routing import AutoRequestMixin
except ImportError:  # before scikit-learn 1.10

    class AutoRequestMixin:  # type: ignore[no-redef]
        """Does nothing: in these versions, every estimator must request `sample_weight`."""


__all__ = ["AutoRequestMixin"]
