"""Ordinary tables as data frames, with their categories and gaps, and seeded draws from them."""

import io
import re

import numpy as np
import pandas as pd
from scipy.io import arff
from sklearn import datasets

from benchmarks.common import shared

SIZES = 80, 400  # training rows; a table keeps at least a quarter of its rows for the test
TEST_ROWS = 2000  # at most

# The adaptive kernel and the auto search were designed on the first list. The split was fixed beforehand:
# tables that the docs had already reported on stayed so, and the others of tables/ alternate by name.
DESIGN = [
    "anneal",
    "autos",
    "car",
    "colic",
    "ecoli",
    "hepatitis",
    "kr.vs.kp",
    "sonar",
    "heart_scale",
    "a1a",
    "iris",
]
REPORTED = [
    "arrhythmia",
    "balance.scale",
    "cmc",
    "credit.g",
    "glass",
    "hypothyroid",
    "page.blocks",
    "soybean",
    "wine",
    "penguins",
    "vote",
    "breast_cancer",
    "breast-cancer-wisconsin",
    "digits",
    "svmguide1",
    "letterdata",
]
_CSV = {  # each one's file, whether it has a header, its label's column, and a column of ids
    "sonar": ("tables/sonar.csv", None, 60, []),
    "glass": ("tables/glass.data", None, 10, [0]),
    "breast-cancer-wisconsin": ("tables/breast-cancer-wisconsin.data", None, 10, [0]),
    "letterdata": ("tables/letterdata.csv", 0, "letter", []),
    "penguins": ("penguins.csv", 0, "species", []),
}


def table(name):
    """A frame of numbers and words, and each row's class as a number."""
    if hasattr(datasets, f"load_{name}"):
        X, y = getattr(datasets, f"load_{name}")(return_X_y=True)
    elif name in _CSV:
        path, header, label, ids = _CSV[name]
        X = pd.read_csv(shared(path), header=header, na_values="?").drop(columns=ids)
        y = X.pop(label)
    elif shared(name).exists():
        X, y = datasets.load_svmlight_file(shared(name))
        X = X.toarray()
    else:
        text = re.sub(", +", ",", shared(f"tables/{name}.arff").read_text())
        X = pd.DataFrame(arff.loadarff(io.StringIO(text))[0])
        X = X.apply(lambda cells: cells if cells.dtype == float else cells.str.decode("ascii"))
        X, y = X.iloc[:, :-1].mask(X == "?"), X.iloc[:, -1]
    return pd.DataFrame(X).rename(columns=str), pd.factorize(y)[0]


def draw(X, y, size, seed):
    """Random rows to train on, and of the others those of the same classes to test on."""
    train, test = np.split(np.random.default_rng(seed).permutation(len(y)), [min(size, 3 * len(y) // 4)])
    test = test[np.isin(y[test], y[train])][:TEST_ROWS]
    return (X.iloc[train], y[train]), (X.iloc[test], y[test])
