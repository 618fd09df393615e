"""The suite that calibrates with and without groups, on speakers that the fit has not heard."""

from collections.abc import Iterator

import numpy as np
from sklearn.metrics import log_loss

import mlsvm
from benchmarks import problems
from benchmarks.measure import Bench
from benchmarks.report import Row, number

ROWS_PER_SPEAKER = 66  # in one run: 11 vowels, six times each
SEEDS = range(10)


def groups(bench: Bench) -> Iterator[Row]:
    """Test log loss on the vowel data, with shuffled folds and with speakers as groups."""
    X, y, X_test, y_test = problems.VOWEL.load()
    speakers = np.arange(len(y)) // ROWS_PER_SPEAKER
    cases = [problems.rbf(name, problems.VOWEL) for name in problems.ESTIMATORS]
    for problem in bench.chosen([case for case in cases if case.estimator != problems.DAG]):
        model = getattr(mlsvm, problem.estimator)(probability=True, **problem.params)
        shuffled, *by_speaker = (
            log_loss(
                y_test,
                model.set_params(random_state=seed).fit(X, y, groups=given).predict_proba(X_test),
            )
            for seed, given in [(None, None), *((seed, speakers) for seed in (None, *SEEDS))]
        )
        yield {
            "Estimator": problem.estimator,
            "Shuffled folds": number(shuffled, 3),
            "Speakers as groups": number(by_speaker[0], 3),
            "Best of 10 seeds": number(min(by_speaker[1:]), 3),
            "Worst of 10 seeds": number(max(by_speaker[1:]), 3),
        }
