"""The data sets. Public ones are unpacked from Debian's packages on first use, and cached.

Credit: dna, satimage, letter, shuttle and vehicle (Statlog), vowel (David Deterding), glass, sonar,
ionosphere and soybean are from the UCI Machine Learning Repository, by way of the R package mlbench
by Friedrich Leisch and Evgenia Dimitriadou. Fashion-MNIST is by Zalando Research, and WordNet 3.0
by Princeton University. Iris (R. A. Fisher), digits (E. Alpaydin and C. Kaynak), wine (M. Forina)
and breast cancer (W. Wolberg, N. Street and O. Mangasarian) come with scikit-learn.
"""

import gzip
import subprocess
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import joblib
import numpy as np
from scipy import sparse
from sklearn import datasets
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import MinMaxScaler, OneHotEncoder, normalize

cached = joblib.Memory(Path(datasets.get_data_home(), "mlsvm"), verbose=0).cache


class Split(NamedTuple):
    """Training and test rows, with labels counted from 0."""

    X: Any
    y: np.ndarray
    X_test: Any
    y_test: np.ndarray


def _cut(X: Any, y: np.ndarray, n_train: int) -> Split:
    return Split(X[:n_train], y[:n_train], X[n_train:], y[n_train:])


def _hold_out(X: Any, y: np.ndarray) -> Split:
    X, X_test, y, y_test = train_test_split(X, y, random_state=0)
    return Split(X, y, X_test, y_test)


@contextmanager
def _debian_package(name: str) -> Iterator[Path]:
    """Yield a folder with the package's files. Needs `apt-get update` to have run, but not root."""
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["apt-get", "download", "-qq", name], cwd=folder, check=True)
        (archive,) = Path(folder).glob("*.deb")
        subprocess.run(["dpkg-deb", "--extract", archive, folder], check=True)
        yield Path(folder)


@cached
def _mlbench(table: str, label: str, drop: tuple[str, ...] = ()) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows that have no missing values."""
    import rdata

    with _debian_package("r-cran-mlbench") as root, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Unknown encoding")
        frame = rdata.read_rda(next(root.rglob(f"{table}.rda")))[table].dropna()
    X = np.array(frame.drop(columns=[label, *drop]), dtype=float, order="C")
    return X, np.array(frame[label].cat.codes, dtype=int)


# Whole tables, with each feature in its own units.
TABLES = {
    "iris": partial(datasets.load_iris, return_X_y=True),
    "wine": partial(datasets.load_wine, return_X_y=True),
    "breast cancer": partial(datasets.load_breast_cancer, return_X_y=True),
    "digits": partial(datasets.load_digits, return_X_y=True),
    "glass": partial(_mlbench, "Glass", "Type"),
    "vehicle": partial(_mlbench, "Vehicle", "Class"),
    "vowel": partial(_mlbench, "Vowel", "Class", drop=("V1",)),  # V1 is the speaker
    "dna": partial(_mlbench, "DNA", "Class"),
    "satimage": partial(_mlbench, "Satellite", "classes"),
    "letter": partial(_mlbench, "LetterRecognition", "lettr"),
    "shuttle": partial(_mlbench, "Shuttle", "Class"),
    "sonar": partial(_mlbench, "Sonar", "Class"),
    "ionosphere": partial(_mlbench, "Ionosphere", "Class"),
    "soybean": partial(_mlbench, "Soybean", "Class"),
}


def _as_published(name: str, n_train: int) -> Split:
    X, y = TABLES[name]()
    if not np.isin(X, (0, 1)).all():  # the published accuracies leave binary features as they are
        X = MinMaxScaler((-1, 1)).fit(X[:n_train]).transform(X)
    return _cut(X, y, n_train)


@cached
def _fashion_bytes() -> tuple[np.ndarray, np.ndarray]:
    with _debian_package("dataset-fashion-mnist") as root:

        def read(kind: str, header_size: int) -> np.ndarray:
            files = [next(root.rglob(f"{part}-{kind}-*.gz")) for part in ("train", "t10k")]
            content = b"".join(gzip.decompress(file.read_bytes())[header_size:] for file in files)
            return np.frombuffer(content, np.uint8)

        return read("images", 16).reshape(-1, 28 * 28), read("labels", 8).astype(int)


def _fashion() -> Split:
    pixels, y = _fashion_bytes()
    return _cut(pixels / 255, y, 60_000)


@cached
def _wordnet() -> Split:
    """Return TF-IDF rows of the definitions, in 45 classes such as noun.animal and verb.motion."""
    with _debian_package("wordnet-base") as root:
        files = sorted((root / "usr/share/wordnet").glob("data.*"))
        lines = [line for file in files for line in file.read_text().splitlines()]
    entries = [line for line in lines if line[0].isdigit()]  # the others are the licence
    np.random.default_rng(0).shuffle(entries)
    definitions = [entry.partition("|")[2] for entry in entries]
    y = np.array([entry.split()[1] for entry in entries], dtype=int)
    vectorizer = TfidfVectorizer(sublinear_tf=True).fit(definitions[:100_000])
    return _cut(vectorizer.transform(definitions), y, 100_000)


SOURCES = {
    "iris": lambda: _hold_out(*TABLES["iris"]()),
    "digits": lambda: _hold_out(*TABLES["digits"]()),
    "dna": partial(_as_published, "dna", 2000),
    "satimage": partial(_as_published, "satimage", 4435),
    "letter": partial(_as_published, "letter", 15_000),
    "shuttle": partial(_as_published, "shuttle", 43_500),
    "vowel": partial(_as_published, "vowel", 528),  # the first 8 of 15 speakers, 66 rows each
    "fashion": _fashion,
    "wordnet": _wordnet,
}


@cache
def _fetch(name: str) -> None:
    SOURCES[name]()


def _with_noisy_labels(split: Split) -> Split:
    rng = np.random.default_rng(0)
    is_redrawn = rng.random(len(split.y)) < 0.4
    return split._replace(y=np.where(is_redrawn, rng.permutation(split.y), split.y))


def _imbalanced(split: Split) -> Split:
    keep = (split.y == 0) | (np.arange(len(split.y)) % 50 == 0)
    return split._replace(X=split.X[keep], y=split.y[keep])


def _one_hot(split: Split) -> Split:
    encoder = OneHotEncoder(handle_unknown="ignore").fit(split.X)
    return split._replace(X=encoder.transform(split.X), X_test=encoder.transform(split.X_test))


CHANGES = {
    "": lambda split: split,
    "noisy labels": _with_noisy_labels,
    "imbalanced": _imbalanced,
    "two classes": lambda split: split._replace(y=split.y % 2, y_test=split.y_test % 2),
    "float32": lambda split: split._replace(
        X=split.X.astype(np.float32), X_test=split.X_test.astype(np.float32)
    ),
    "sparse": lambda split: split._replace(
        X=sparse.csr_matrix(split.X), X_test=sparse.csr_matrix(split.X_test)
    ),
    "one-hot": _one_hot,
    "validation": lambda split: _hold_out(split.X, split.y),
}


@dataclass(frozen=True)
class Public:
    """One of SOURCES, or its first rows, after one of CHANGES."""

    name: str
    n_rows: int | None = None
    change: str = ""

    def __str__(self) -> str:
        return " ".join(filter(None, [self.name, self.n_rows and f"{self.n_rows:,}", self.change]))

    def fetch(self) -> None:
        """Fill the cache, so that no download runs against a time limit."""
        _fetch(self.name)

    def load(self) -> Split:
        """Return the rows."""
        X, y, X_test, y_test = SOURCES[self.name]()
        return CHANGES[self.change](Split(X[: self.n_rows], y[: self.n_rows], X_test, y_test))


@dataclass(frozen=True)
class Synthetic:
    """Overlapping classes, for shapes that no public set here has: Gaussian, or sparse as text.

    Curved ones are bands of a noisy function of the features, so most rows are support vectors.
    """

    n_rows: int
    n_features: int
    n_classes: int
    is_sparse: bool = False
    is_curved: bool = False

    def __str__(self) -> str:
        kind = "sparse" if self.is_sparse else "curved" if self.is_curved else "dense"
        return f"synthetic {kind} {self.n_rows:,} x {self.n_features:,}, {self.n_classes:,} classes"

    def load(self) -> Split:
        """Return the rows, which are the same on every call."""
        if self.is_curved:
            return Split(*self.curved_rows(self.n_rows, seed=1), *self.curved_rows(5000, seed=0))
        rng = np.random.default_rng(0)
        y = rng.permutation(self.n_rows + 2000) % self.n_classes
        X = self._documents(y, rng) if self.is_sparse else self._clouds(y, rng)
        return _cut(X, y, self.n_rows)

    def curved_rows(self, n_rows: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
        """Return rows whose features mix six causes, as those of a real table are related."""
        rng = np.random.default_rng(seed)
        a, b, c, d, e, f = causes = rng.standard_normal((6, n_rows))
        X = rng.standard_normal((n_rows, self.n_features))
        X *= 0.1
        X += causes.T @ np.random.default_rng(0).standard_normal((6, self.n_features))
        level = a * b + np.sin(2 * c) + np.abs(d) - np.tanh(e * f) + rng.standard_normal(n_rows)
        return X, np.digitize(level, np.linspace(-1.5, 3, self.n_classes + 1)[1:-1])

    def _clouds(self, y: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        shape = self.n_classes, self.n_features
        centres = normalize(np.random.default_rng(1).standard_normal(shape))
        distance = 2 + np.log10(self.n_classes)  # more classes need more room
        return distance * centres[y] + rng.standard_normal((len(y), self.n_features))

    def _documents(self, y: np.ndarray, rng: np.random.Generator) -> sparse.csr_matrix:
        rows = np.repeat(np.arange(len(y)), 30)
        ranks = (self.n_features ** rng.random(len(rows))).astype(int)  # Zipf's law
        is_topical = rng.random(len(rows)) < 0.15
        topic_starts = (y[rows] + 1) * self.n_features // (self.n_classes + 1)
        words = (ranks + is_topical * topic_starts) % self.n_features
        shape = len(y), self.n_features
        return normalize(sparse.csr_matrix((np.ones(len(rows)), (rows, words)), shape))
