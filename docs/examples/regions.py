"""
The strategies' regions
=======================

All eight estimators on the same four classes. Dashed lines are the margins, and the support
vectors are ringed.
"""

import matplotlib.pyplot as plt
from sklearn.datasets import load_iris, make_blobs

import mlsvm
from mlsvm.plot import CodeMatrixDisplay, DAGDisplay, DecisionRegionDisplay

X, y = make_blobs(120, centers=[[0, 0], [4, 1], [1, 4], [5, 5]], random_state=0)

strategies = [
    mlsvm.OneVsOneSVC,
    mlsvm.DAGSVC,
    mlsvm.OneVsRestSVC,
    mlsvm.ECOCSVC,
    mlsvm.CrammerSingerSVC,
    mlsvm.WestonWatkinsSVC,
    mlsvm.LeeLinWahbaSVC,
    mlsvm.GenSVC,
]

_, axes = plt.subplots(2, 4, figsize=(12, 6), layout="constrained")
for strategy, ax in zip(strategies, axes.flat, strict=True):
    DecisionRegionDisplay.from_estimator(strategy(C=3).fit(X, y), X, y, legend=False, ax=ax)
    ax.set(title=strategy.__name__, xticks=[], yticks=[])

# %%
# A model of more than two features is drawn in slices. Here the sepal's length is held at two
# values in turn, and its width at the median.

iris = load_iris()
model = mlsvm.OneVsOneSVC(gamma=0.5).fit(iris.data, iris.target_names[iris.target])

_, axes = plt.subplots(1, 2, figsize=(10, 4), layout="constrained")
for length, ax in zip([5, 7], axes, strict=True):
    DecisionRegionDisplay.from_estimator(
        model,
        iris.data,
        iris.target_names[iris.target],
        features=(2, 3),
        held_values={0: length},
        margins=False,
        support_vectors=False,
        ax=ax,
    )
    ax.set(title=f"Sepals of {length} cm", xlabel="Petal length", ylabel="Petal width")

# %%
# For the four blobs, the default output code has a machine for each of the seven splits in two.

CodeMatrixDisplay.from_estimator(mlsvm.ECOCSVC().fit(X, y))

# %%
# The DAG has six machines, of which a row meets three.

DAGDisplay.from_estimator(mlsvm.DAGSVC().fit(X, y), [4, 1])
plt.show()
