import numpy as np
import pandas as pd
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.base import clone
from sklearn.preprocessing import StandardScaler

from usvm._features.table import TablePreprocessor

TRAIN = pd.DataFrame({"colour": ["red", "blue", None, "red"], "size": [1, np.nan, 2, 7]})
NEW = pd.DataFrame({"colour": ["green", "blue"], "size": [np.nan, 1 / 3]})


def test_fills_and_encodes_from_the_training_rows():
    fitted = clone(TablePreprocessor()).fit(TRAIN)
    assert fitted.transform(TRAIN).tolist() == [[1, 0, 1], [2, 1, 0], [2, 0, 0], [7, 0, 1]]
    assert fitted.transform(NEW).tolist() == [[2, 0, 0], [1 / 3, 1, 0]]
    assert fitted.describe() == ["Encoded 1 text column one-hot, as 2 features."]
    assert fitted.describe_gaps(NEW) == [
        "'colour' has 'green', not seen in training and taken as no category.",
        "'size' has 1 missing value, taken as the training median, 2.",
    ]


def test_dense_scaling_is_standardisation():
    X = np.c_[np.random.default_rng(0).normal(5, 3, (7, 2)), np.full(7, 0.1)]
    expected = StandardScaler().fit(X).transform(X + 1)
    assert_allclose(TablePreprocessor(scale=True).fit(X).transform(X + 1), expected)


def test_sparse_stays_sparse_and_unchanged():
    X = sparse.csr_matrix([[4.0, 0, -1], [0, 0, 1]])
    assert TablePreprocessor(scale=True).fit_transform(X).toarray().tolist() == [[1, 0, -0.5], [0, 0, 0.5]]
    assert X[0, 0] == 4


def test_restore_undoes_transform():
    fitted = TablePreprocessor(scale=True).fit(TRAIN)
    table = fitted.restore(fitted.transform(TRAIN), list(TRAIN), np.random.default_rng(0))
    assert table["colour"].tolist() == ["red", "blue", "", "red"]
    assert_allclose(table["size"], [1, 2, 2, 7])
