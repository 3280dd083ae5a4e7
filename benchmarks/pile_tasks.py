"""Tasks with a pile: a few labels a class, and unlabelled rows of unequal classes mixed with strangers.

The lists were fixed before the methods were designed, and those were designed on the `DESIGN` lists alone.
"""

import os
import zipfile
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from PIL import Image
from scipy import sparse
from sklearn.datasets import load_digits
from sklearn.feature_extraction.text import TfidfTransformer

from benchmarks.common import mnist
from benchmarks.texts import STRANGER, collection
from usvm.datasets import load_emnist
from usvm.encoders import ImageEncoder, TextEncoder

STRANGERS = 0.4  # of a pile
UNEVEN = 4  # the largest class in a pile, over the smallest
TEST_ROWS = 600  # of the classes, and as many strangers, at most
FEWEST_ROWS = 20  # of a class; the rows of a smaller one are strangers


@cache
def source(name):
    """Rows and labels. The words after the first name a part of the data, and an encoder."""
    folder, (data, *how) = Path(os.environ["USVM_DATA"]), name.split()
    if data == "raw":
        return collection(*how)
    if data == "mnist":
        return mnist().X_test / 255, mnist().y_test
    if data == "digits":
        return load_digits(return_X_y=True)
    if data == "emnist":
        emnist = load_emnist()
        kept = getattr(np.char, f"is{how[0]}")(emnist.classes[emnist.y])
        return emnist.X[kept] / 255, emnist.y[kept]
    if data == "shapes":
        table = pd.read_csv(folder / "tables/letterdata.csv")
        table = table[table.letter.between(*how)]
        return table.iloc[:, 1:].to_numpy(float), table.letter.to_numpy(str)
    if data == "isolet":
        arrays = np.load(folder / "isolet.npz")
        return arrays["X"].astype(float), arrays["y"].ravel()
    if data == "cifar10":
        with zipfile.ZipFile(folder / "cifar10.zip") as archive:
            files = sorted(archive.namelist())
            images = [Image.open(archive.open(one)).convert("RGB") for one in files]
        labels = np.array([one.split("/")[0] for one in files])
        return ImageEncoder("pretrained").fit_transform(images).astype(float), labels
    if data == "newsgroups20":
        X, y = sparse.load_npz(folder / f"{data}.npz"), np.load(folder / f"{data}.npz")["y"]
        kept = y % 2 == int(how[0])
        return TfidfTransformer(sublinear_tf=True).fit_transform(X[kept]), y[kept]
    if data == "rcv1":  # the stories with one topic among those that have no subtopics and 150 such stories
        X, arrays = sparse.load_npz(folder / "rcv1.npz"), np.load(folder / "rcv1.npz")
        topics = list(arrays["topics"])
        is_leaf = [not one.endswith("CAT") and sum(t.startswith(one) for t in topics) == 1 for one in topics]
        Y = arrays["Y"][:, is_leaf]
        y, single = Y.argmax(axis=1), Y.sum(axis=1) == 1
        kept = single & (np.bincount(y[single], minlength=Y.shape[1])[y] >= 150)
        return X[kept].astype(float), y[kept]
    table = pd.read_csv(folder / f"{data}.csv").query("label != 'oos'")
    if how[1:]:
        table = table[table.label.isin(sorted(set(table.label))[int(how[1]) :: 2])]
    return TextEncoder(how[0]).fit_transform(list(table.text)).astype(float), table.label.to_numpy(str)


class Draw(NamedTuple):
    X: Any
    y: Any
    pile: Any
    is_known: Any  # of each row of the pile
    X_test: Any  # in the shares that the classes have in the pile
    y_test: Any
    strangers: Any  # of the pile's kinds, but none of its rows
    y_pile: Any


@dataclass(frozen=True)
class Task:
    source: str
    classes: int
    pile: int  # rows, or fewer where a class runs out

    def draw(self, seed, each=5):
        X, y = source(self.source)
        random = np.random.default_rng(seed)
        labels, sizes = np.unique(y, return_counts=True)
        labels = labels[(sizes >= FEWEST_ROWS) & (labels.astype(str) != STRANGER)]
        known, order = random.permutation(labels)[: self.classes], random.permutation(len(y))
        members = [order[y[order] == label] for label in known]
        shares = np.geomspace(1, UNEVEN, self.classes)
        shares /= shares.sum()
        n_known = (1 - STRANGERS) * self.pile
        piled, tested = [], []
        for rows, share in zip(members, shares, strict=True):
            rest = rows[each:][: round(share * (n_known + TEST_ROWS))]
            cut = min(round(share * n_known), len(rest) * 4 // 5)
            piled.append(rest[:cut])
            tested.append(rest[cut:])
        train = np.concatenate([rows[:each] for rows in members])
        piled, tested = np.concatenate(piled), np.concatenate(tested)
        others = order[~np.isin(y[order], known)]
        cut = min(round(len(piled) * STRANGERS / (1 - STRANGERS)), len(others) * 4 // 5)
        pile = random.permutation(np.append(piled, others[:cut]))
        strangers = others[cut:][:TEST_ROWS]
        is_known = np.isin(y[pile], known)
        return Draw(X[train], y[train], X[pile], is_known, X[tested], y[tested], X[strangers], y[pile])


DESIGN = {
    "MNIST digits, 6": Task("mnist", 6, 2500),
    "MNIST digits, 2": Task("mnist", 2, 1800),
    "scikit-learn's digits, 6": Task("digits", 6, 1300),
    "EMNIST small letters, 10": Task("emnist lower", 10, 2500),
    "Letter shapes A to L, 6": Task("shapes A L", 6, 2500),
    "CLINC150, even intents, MiniLM, 20": Task("clinc150 pretrained 0", 20, 2500),
    "CLINC150, even intents, TF-IDF, 20": Task("clinc150 tfidf 0", 20, 2500),
    "20 Newsgroups, even groups, 5": Task("newsgroups20 0", 5, 2500),
}
REPORTED = {
    "EMNIST capitals, 10": Task("emnist upper", 10, 2500),
    "EMNIST digits, 6": Task("emnist digit", 6, 2200),
    "CIFAR-10, DINOv2, 6": Task("cifar10", 6, 1100),
    "ISOLET speech, 15": Task("isolet", 15, 1100),
    "Letter shapes M to Z, 8": Task("shapes M Z", 8, 3000),
    "BANKING77, MiniLM, 20": Task("banking77 pretrained", 20, 2500),
    "BANKING77, TF-IDF, 20": Task("banking77 tfidf", 20, 2500),
    "CLINC150, odd intents, MiniLM, 30": Task("clinc150 pretrained 1", 30, 3000),
    "CLINC150, odd intents, TF-IDF, 30": Task("clinc150 tfidf 1", 30, 3000),
    "20 Newsgroups, odd groups, 5": Task("newsgroups20 1", 5, 2500),
    "RCV1 news, 8": Task("rcv1", 8, 2500),
}
DESIGN_TEXTS = {
    "CLINC150, even intents, 20": Task("raw requests clinc150 0", 20, 2000),
    "A mattress shop's chatbot, 12": Task("raw chatbot sofmattress", 12, 600),
    "20 Newsgroups, even groups, 5": Task("raw posts", 5, 1200),
    "Programs' messages in Ukrainian, 6": Task("raw messages uk", 6, 2000),
}
REPORTED_TEXTS = {
    "BANKING77, 20": Task("raw requests banking77", 20, 2000),
    "CLINC150, odd intents, 30": Task("raw requests clinc150 1", 30, 2000),
    "A health shop's chatbot, 12": Task("raw chatbot curekart", 12, 1000),
    "Reuters stories, long, 6": Task("raw reuters", 6, 800),
    "Programs' messages in Japanese, 6": Task("raw messages ja", 6, 2000),
    "Aphorisms in Russian, 6": Task("raw aphorisms", 6, 2000),
}
