import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from usvm import UniversumSVC, load, save
from usvm._features.table import scalings_of
from usvm._runtime.errors import InputError
from usvm.encoders import TablePreprocessor, TextEncoder

TRAIN = pd.DataFrame({"colour": ["red", "blue", None, "red"], "size": [1, np.nan, 2, 7]})
NEW = pd.DataFrame({"colour": ["green", "blue"], "size": [np.nan, 1 / 3]})


def test_fills_and_encodes_from_the_training_rows():
    fitted = clone(TablePreprocessor(scale=False)).fit(TRAIN)
    assert fitted.transform(TRAIN).tolist() == [[1, 0, 1], [2, 1, 0], [2, 0, 0], [7, 0, 1]]
    assert fitted.transform(NEW).tolist() == [[2, 0, 0], [1 / 3, 1, 0]]
    assert fitted.describe() == ["Encoded 1 categorical column as 2 one-hot features."]
    assert fitted.columns_.describe_gaps(NEW) == [
        "'colour' has 'green', not seen in training and treated as no category.",
        "'size' has 1 missing value, treated as the training median, 2.",
    ]


@parametrize_with_checks([TablePreprocessor()])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_dense_scaling_is_standardisation():
    X = np.c_[np.random.default_rng(0).normal(5, 3, (7, 2)), np.full(7, 0.1)]
    expected = StandardScaler().fit(X).transform(X + 1)
    assert_allclose(TablePreprocessor(scale=True).fit(X).transform(X + 1), expected)


def test_sparse_stays_sparse_and_unchanged():
    X = sparse.csr_matrix([[4.0, 0, -1], [0, 0, 1]])
    assert TablePreprocessor(scale=True).fit_transform(X).toarray().tolist() == [[1, 0, -0.5], [0, 0, 0.5]]
    assert X[0, 0] == 4


def undone(fitted, rows):
    return fitted.columns_.parser.frame(fitted.columns_.undo(rows, np.random.default_rng(0)))


def test_restore_undoes_transform():
    fitted = TablePreprocessor(scale=True).fit(TRAIN)
    table = undone(fitted, fitted.transform(TRAIN))
    assert table["colour"].tolist() == ["red", "blue", "", "red"]
    assert_allclose(table["size"], [1, 2, 2, 7])


@given(st.lists(st.tuples(*[st.sampled_from(["a", "b", "none", "é"])] * 2), min_size=2, max_size=9))
def test_categories_are_scikit_learns_one_hot(rows):
    train, new = pd.DataFrame(rows[1:]), pd.DataFrame(rows)
    expected = OneHotEncoder(handle_unknown="ignore").fit(train).transform(new).toarray()
    for X in new, new.to_numpy(), rows:
        assert_array_equal(TablePreprocessor(keep=[0, 1]).fit(train).transform(X), expected)


@pytest.mark.parametrize("scale", [False, True])
def test_a_ticked_column_is_the_same_as_ones_and_zeros(scale):
    ticks = np.array([[1], [np.nan], [1], [1], [np.nan]])
    expected = TablePreprocessor(scale=scale).fit_transform(np.nan_to_num(ticks))
    assert_array_equal(TablePreprocessor(scale=scale).fit_transform(ticks), expected)


def test_a_column_that_is_often_blank_keeps_its_blanks():
    months = np.r_[np.arange(9), [np.nan] * 6][:, None]
    assert TablePreprocessor(scale=False).fit(months).transform([[4], [np.nan]]).tolist() == [[4, 0], [4, 1]]


def peak_bytes(function):
    tracemalloc.start()
    try:
        return function(), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_many_categories_cost_what_their_values_cost():
    table = pd.DataFrame({"code": [f"c{i:05}" for i in range(20_000)], "size": np.arange(20_000.0)})
    fitted = TablePreprocessor(scale=True, keep=["code", "size"])
    rows, peak = peak_bytes(lambda: fitted.fit_transform(table))
    assert peak < 20e6
    assert (rows[:, 1:] != sparse.eye(20_000)).nnz == 0
    restored = undone(fitted, rows[:3])
    assert restored["code"].tolist() == table["code"][:3].tolist()


def test_high_indices_cost_what_their_values_cost():
    def wide(values, columns):
        return sparse.csr_matrix((values, columns, [0, 2, 3]), (2, 90_000_000))

    fitted = TablePreprocessor(scale=True)
    _, peak = peak_bytes(lambda: fitted.fit(wide([4.0, -1, 1], [7, 89_999_990, 89_999_990])))
    assert peak < 1e6
    assert fitted.transform(wide([2.0, 3, 5], [7, 89_999_990, 89_999_999])).data.tolist() == [0.5, 1.5, 5]


def notes(n, random):
    """A table in which the note tells one thing and the amount, in thousands, tells another."""
    topic, large = random.integers(2, size=(2, n))
    filler = random.choice(["the", "a", "please", "today", "again", "we", "you"], (n, 3))
    text = [" ".join([["refund", "delivery"][one], *words]) for one, words in zip(topic, filler, strict=True)]
    amount = 1000 * (random.normal(size=n) + 6 * large)
    return pd.DataFrame(
        {"amount": amount, "note": text, "shop": random.choice(["x", "y"], n)}
    ), 2 * topic + large


@pytest.mark.parametrize("scale", [False, True])
def test_neither_text_nor_numbers_drown_the_other(scale, tmp_path):
    random = np.random.default_rng(0)
    (X, y), (X_test, y_test) = notes(80, random), notes(100, random)
    model = make_pipeline(TablePreprocessor(scale=scale), UniversumSVC(C=10)).fit(X, y)
    variances = model[0].transform(X).toarray().var(axis=0)
    assert variances[:3].sum() == pytest.approx(variances[3:].sum())
    save(model, tmp_path / "model.usvm")
    assert load(tmp_path / "model.usvm").score(X_test, y_test) > 0.95


def test_encoded_columns_are_never_standardised():
    X = pd.DataFrame({"note": ["one thing", "another", None]})
    table = TablePreprocessor(text="note")
    assert (table.fit_transform(X) != TextEncoder().fit_transform(X)).nnz == 0
    assert [form.scale for form in scalings_of(table, X)] == [False]
    assert [form.scale for form in scalings_of(table, X.assign(size=1))] == [True]


@pytest.mark.parametrize(
    ("X", "message"),
    [
        ([1, 2], "two dimensions"),
        ([[1, 2], [3]], "differ in length"),
        (np.empty((0, 2)), "at least one row"),
        ([[np.inf]], "infinity"),
        ([[1j]], "complex"),
        (sparse.csr_matrix([[np.nan]]), "NaN"),
    ],
)
def test_bad_training_rows(X, message):
    with pytest.raises(InputError, match=message):
        TablePreprocessor(scale=False).fit(X)


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (NEW[["size"]], "has 1 features"),
        (NEW.set_axis(["shade", "size"], axis=1), "feature names"),
        ([["red", "big"]], "'big'"),
    ],
)
def test_bad_new_rows(X, message):
    with pytest.raises(InputError, match=message):
        TablePreprocessor(scale=False).fit(TRAIN).transform(X)
