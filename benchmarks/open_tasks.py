"""Tasks for "none of these": known classes, a Universum of other classes, and classes that are never seen.

The score was designed on other tasks, which docs/methods/rejection.md lists.
"""

import os
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.common import mnist
from usvm.datasets import load_emnist
from usvm.encoders import TextEncoder

UNIVERSUM_ROWS, TEST_ROWS = 400, 600  # at most; the second of each kind


@cache
def source(name):
    folder = Path(os.environ["USVM_DATA"])
    if name == "digits":
        return mnist().X_test / 255, mnist().y_test
    if name == "capitals":
        data = load_emnist()
        capital = np.char.isupper(data.classes[data.y])
        return data.X[capital] / 255, data.y[capital]
    if name == "shapes":
        table = pd.read_csv(folder / "tables/letterdata.csv").query("letter >= 'M'")
        return table.iloc[:, 1:].to_numpy(float), table.letter.to_numpy(str)
    if name == "speech":
        data = np.load(folder / "isolet.npz")
        return data["X"].astype(float), data["y"].ravel()
    table = pd.read_csv(folder / f"{name}.csv")
    if name == "clinc150":
        table = table[table.label.isin(sorted(set(table.label) - {"oos"})[1::2])]
    return table.text.to_numpy(object), table.label.to_numpy(str)


@dataclass(frozen=True)
class Task:
    source: str
    classes: int
    each: int  # labelled rows in a class

    @property
    def preprocessor(self):
        return TextEncoder() if self.source in ("banking77", "clinc150") else None

    def draw(self, seed):
        """X, y, the Universum, and test rows: known, of the Universum's classes, and of the other classes."""
        X, y = source(self.source)
        random = np.random.default_rng(seed)
        labels, order = random.permutation(np.unique(y)), random.permutation(len(y))
        known, (seen, unseen) = labels[: self.classes], np.array_split(labels[self.classes :], 2)
        members = [order[y[order] == label] for label in known]
        train = np.concatenate([rows[: self.each] for rows in members])
        test = np.concatenate([rows[self.each :][: TEST_ROWS // self.classes] for rows in members])
        others, new = order[np.isin(y[order], seen)], order[np.isin(y[order], unseen)]
        size = min(UNIVERSUM_ROWS, 2 * len(others) // 3)
        tests = test, others[size:][:TEST_ROWS], new[:TEST_ROWS]
        return X[train], y[train], X[others[:size]], [X[rows] for rows in tests]


TASKS = {
    "MNIST digits, 1 × 60": Task("digits", 1, 60),
    "MNIST digits, 2 × 30": Task("digits", 2, 30),
    "MNIST digits, 4 × 15": Task("digits", 4, 15),
    "EMNIST capitals, 4 × 15": Task("capitals", 4, 15),
    "EMNIST capitals, 10 × 20": Task("capitals", 10, 20),
    "Letter shapes M to Z, 4 × 15": Task("shapes", 4, 15),
    "ISOLET speech, 4 × 15": Task("speech", 4, 15),
    "ISOLET speech, 10 × 15": Task("speech", 10, 15),
    "BANKING77 text, 25 × 10": Task("banking77", 25, 10),
    "CLINC150 text, 25 × 10": Task("clinc150", 25, 10),
}
