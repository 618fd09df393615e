"""
Multilabel targets
==================

Given an indicator matrix, :class:`~mlsvm.OneVsRestSVC` trains a machine for each column, and they
share their kernel values. Here a handwritten digit can be even, large and prime at once.
"""

import numpy as np
from sklearn.datasets import load_digits
from sklearn.metrics import classification_report
from sklearn.model_selection import train_test_split

from mlsvm import OneVsRestSVC

X, digits = load_digits(return_X_y=True)
labels = {"even": digits % 2 == 0, "large": digits >= 5, "prime": np.isin(digits, [2, 3, 5, 7])}
Y = np.column_stack(list(labels.values())).astype(int)
X_train, X_test, Y_train, Y_test = train_test_split(X, Y, random_state=0)

model = OneVsRestSVC(C=10, probability=True).fit(X_train, Y_train)
predicted = model.predict(X_test)
print(classification_report(Y_test, predicted, target_names=list(labels), zero_division=0))

# %%
# Each label has a probability of its own, so a row's need not sum to one.

print(model.predict_proba(X_test[:4]).round(2))
