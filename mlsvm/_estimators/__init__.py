"""The scikit-learn face: parameters, validation, and one shared flow to fit and predict."""
