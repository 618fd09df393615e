"""The scikit-learn face: parameters, validation, and one shared flow to fit and predict.

The layers above use no private member of an estimator. They read it by `fitted.fitted_model` and
`predictor.answer`, and fit it by `training.pose_path`.
"""
