"""Multiclass support vector machines for scikit-learn."""
