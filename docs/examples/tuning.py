"""
Tuning in a Pipeline
====================

:class:`~mlsvm.PathSearchCV` fits the scaler once for each fold, and walks each ``gamma`` up
through the values of ``C``. With no grid, it chooses the values itself. The test rows take no part
in either search.
"""

import matplotlib.pyplot as plt
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

from mlsvm import OneVsOneSVC, PathSearchCV
from mlsvm.plot import SearchHeatmapDisplay

X, y = load_digits(return_X_y=True)
X_train, X_test, y_train, y_test = train_test_split(X, y, stratify=y, random_state=0)

pipeline = Pipeline([("scale", StandardScaler()), ("svm", OneVsOneSVC())])
automatic = PathSearchCV(pipeline).fit(X_train, y_train)
print(automatic.best_params_, f"test accuracy: {automatic.score(X_test, y_test):.1%}")

grid = {"svm__C": [0.1, 1, 10, 100, 1000], "svm__gamma": [0.0001, 0.001, 0.01, 0.1]}
search = PathSearchCV(pipeline, grid).fit(X_train, y_train)
print(search.best_params_, f"test accuracy: {search.score(X_test, y_test):.1%}")

SearchHeatmapDisplay.from_estimator(search)
plt.show()
