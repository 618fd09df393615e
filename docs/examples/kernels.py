"""
Kernels side by side
====================

Three classes in nested rings, which no straight lines can part.
"""

import matplotlib.pyplot as plt
from sklearn.datasets import make_gaussian_quantiles

from mlsvm import OneVsOneSVC
from mlsvm.plot import DecisionRegionDisplay

X, y = make_gaussian_quantiles(n_samples=200, random_state=0)

models = {
    "linear": OneVsOneSVC(kernel="linear"),
    "poly, degree 2": OneVsOneSVC(kernel="poly", degree=2, coef0=1, C=10),
    "poly, degree 5": OneVsOneSVC(kernel="poly", degree=5, coef0=1, C=10),
    "rbf": OneVsOneSVC(kernel="rbf", C=10),
    "laplacian": OneVsOneSVC(kernel="laplacian", C=10),
    "sigmoid": OneVsOneSVC(kernel="sigmoid", gamma=0.2, coef0=-1, C=10),
}

_, axes = plt.subplots(2, 3, figsize=(10, 7), layout="constrained")
for (name, model), ax in zip(models.items(), axes.flat, strict=True):
    DecisionRegionDisplay.from_estimator(model.fit(X, y), X, y, margins=False, legend=False, ax=ax)
    ax.set(title=f"{name}: {len(model.support_)} support vectors", xticks=[], yticks=[])
plt.show()
