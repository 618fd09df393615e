"""
A custom kernel
===============

A callable kernel takes two blocks of rows and returns their Gram matrix. The rows may be any
objects. Here they are generated DNA strings, whose class is a motif hidden at a random place, and
the kernel counts the substrings of five letters that two strings share.
"""

from collections.abc import Sequence

import numpy as np
from sklearn.model_selection import train_test_split

from mlsvm import WestonWatkinsSVC

rng = np.random.default_rng(0)


def hide(motif: str) -> str:
    """Return the motif between two runs of random letters."""
    before, after = ("".join(rng.choice(list("ACGT"), rng.integers(5, 25))) for _ in range(2))
    return before + motif + after


def substrings(text: str) -> set[str]:
    """Return the text's distinct substrings of five letters."""
    return {text[start : start + 5] for start in range(len(text) - 4)}


def shared_substrings(A: Sequence[str], B: Sequence[str]) -> np.ndarray:
    """Return how many substrings each string of A shares with each of B."""
    columns = [substrings(text) for text in B]
    return np.array([[len(row & column) for column in columns] for row in map(substrings, A)])


motifs = rng.choice(["GATTACA", "TATAAAT", "CCGCGGC"], 300)
strings = [hide(motif) for motif in motifs]
train, test, y_train, y_test = train_test_split(strings, motifs, random_state=0)

model = WestonWatkinsSVC(kernel=shared_substrings).fit(train, y_train)
print(f"Accuracy: {model.score(test, y_test):.1%}")
for text, motif in zip(test[:3], model.predict(test[:3]), strict=True):
    print(f"{motif} in {text}")
