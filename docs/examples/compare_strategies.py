"""
All eight strategies
====================

Accuracy and time on scikit-learn's bundled handwritten digits, beside ``SVC``.
The data is small and each call is timed once, so the times are only a rough guide.
"""

from time import perf_counter

from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from sklearn.svm import SVC

import mlsvm

X, y = load_digits(return_X_y=True)
X_train, X_test, y_train, y_test = train_test_split(X, y, stratify=y, random_state=0)

strategies = [
    SVC,
    mlsvm.OneVsOneSVC,
    mlsvm.DAGSVC,
    mlsvm.OneVsRestSVC,
    mlsvm.ECOCSVC,
    mlsvm.CrammerSingerSVC,
    mlsvm.WestonWatkinsSVC,
    mlsvm.LeeLinWahbaSVC,
    mlsvm.GenSVC,
]

print(f"{'':18}{'accuracy':>10}{'fit, ms':>10}{'predict, ms':>13}")
for strategy in strategies:
    strategy().fit(X_train[:50], y_train[:50]).predict(X_test[:1])  # keep start-up out of the time

    start = perf_counter()
    model = strategy(C=10).fit(X_train, y_train)
    fitted = perf_counter()
    accuracy = (model.predict(X_test) == y_test).mean()
    fit_ms, predict_ms = 1000 * (fitted - start), 1000 * (perf_counter() - fitted)
    print(f"{strategy.__name__:18}{accuracy:10.1%}{fit_ms:10.1f}{predict_ms:13.1f}")
