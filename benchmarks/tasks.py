"""Two-class tasks with a real Universum where the data has one, and seeded draws from them."""

import os
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from sklearn.datasets import load_breast_cancer, load_svmlight_file
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.preprocessing import StandardScaler, normalize

from benchmarks.common import mnist
from usvm.datasets import load_emnist, load_newsgroups, load_rcv1, make_hypercube

TEST_ROWS = 4000  # at most


@cache
def reuters():
    """C15 against the rest of CCAT, and M14 as the Universum."""
    data = load_rcv1()
    ccat, c15, m14 = (data.Y[:, list(data.topics).index(topic)] > 0 for topic in ("CCAT", "C15", "M14"))
    X = data.X.astype(np.float64)
    return X[ccat], np.where(c15[ccat], 1.0, -1.0), X[m14 & ~ccat]


@cache
def labelled_rows(source):
    """All rows of a source, of unit length, and their labels as text."""
    if source == "digits":
        return normalize(mnist().X_train.astype(np.float32)), mnist().y_train.astype(str)
    if source == "letters":
        data = load_emnist()
        return normalize(data.X.astype(np.float32)), data.classes[data.y]
    data = load_newsgroups()
    return TfidfTransformer(sublinear_tf=True).fit_transform(data.X), data.groups[data.y]


@dataclass(frozen=True)
class Task:
    source: str
    classes: tuple
    size: int  # training rows, and as many for validation

    @property
    def name(self):
        return " ".join([self.source, " v ".join(self.classes)]).strip()

    def rows(self):
        """X, y, and the real Universum or None."""
        if self.source == "RCV1":
            return reuters()
        if self.source == "breast cancer":
            return *load_breast_cancer(return_X_y=True), None
        if self.source == "hypercube":
            return *make_hypercube(6000, random_state=self.size), None
        if not self.classes:
            X, y = load_svmlight_file(Path(os.environ["USVM_DATA"], self.source))
            return X.toarray(), y, None
        X, y = labelled_rows(self.source)
        wanted = np.isin(y, self.classes)
        return X[wanted], y[wanted], X[~wanted]

    @property
    def preprocessor(self):
        return None if self.classes or self.source == "RCV1" else StandardScaler()

    def draws(self, seeds, pool_size=10_000):
        """For each seed: (X, y) for training, validation and test, and the Universum in a random order."""
        X, y, U = self.rows()
        for seed in seeds:
            random = np.random.default_rng(seed)
            train, val, test = np.split(random.permutation(len(y)), [self.size, 2 * self.size])
            pool = None if U is None else U[random.permutation(U.shape[0])[:pool_size]]
            yield *((X[rows], y[rows]) for rows in (train, val, test[:TEST_ROWS])), pool


# The auto search and the diagnosis's thresholds were designed on these tasks alone.
DESIGN = [
    Task("digits", ("5", "8"), 200),
    Task("digits", ("2", "3"), 100),
    Task("digits", ("5", "6"), 300),
    Task("letters", ("u", "v"), 100),
    Task("letters", ("O", "Q"), 100),
    Task("newsgroups", ("comp.os.ms-windows.misc", "comp.sys.mac.hardware"), 200),
    Task("newsgroups", ("sci.med", "sci.space"), 100),
    Task("heart_scale", (), 80),
]
REPORTED = [
    Task("digits", ("4", "9"), 200),
    Task("digits", ("3", "5"), 200),
    Task("digits", ("7", "9"), 500),
    Task("digits", ("3", "8"), 100),
    Task("letters", ("a", "b"), 100),
    Task("letters", ("h", "n"), 100),
    Task("letters", ("D", "O"), 100),
    Task("RCV1", (), 100),
    Task("newsgroups", ("rec.autos", "rec.motorcycles"), 200),
    Task("newsgroups", ("rec.sport.baseball", "rec.sport.hockey"), 100),
    Task("breast cancer", (), 100),
    Task("svmguide1", (), 200),
]
