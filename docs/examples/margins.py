"""
Hard and soft margin
====================

The hard margin, ``C=np.inf``, lets no row in, so a single stray row tilts and narrows it. A lower
``C`` gives that row up for a wider margin.
"""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import make_blobs

from mlsvm import OneVsOneSVC
from mlsvm.plot import DecisionRegionDisplay

X, y = make_blobs(60, centers=[[0, 0], [5, 0]], cluster_std=0.8, random_state=0)
X, y = np.vstack([X, [3.2, 1.5]]), np.append(y, 0)

_, axes = plt.subplots(1, 3, figsize=(11, 2.2), layout="constrained")
for C, ax in zip([np.inf, 0.3, 0.02], axes, strict=True):
    model = OneVsOneSVC(kernel="linear", C=C).fit(X, y)
    DecisionRegionDisplay.from_estimator(model, X, y, legend=False, ax=ax)
    ax.set(title=f"C={C}: margin {model.margin_[0]:.2f}", aspect="equal", xticks=[], yticks=[])
plt.show()

# %%
# Where the classes overlap, there is no hard margin.

try:
    OneVsOneSVC(kernel="linear", C=np.inf).fit([[0], [1], [2]], [0, 1, 0])
except ValueError as error:
    print(error)
