"""The kinds that `discover` finds, against those that the rows were made from."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.datasets import load_digits

from usvm import OpenSetClassifier, discover


def clusters(sizes, seed=0):
    kinds = np.repeat(np.arange(len(sizes)), sizes)
    return np.random.default_rng(seed).normal(size=(len(kinds), 10)) + 7 * np.eye(10)[kinds], kinds


def heads(found, kinds):
    """Each found kind's commonest true one, and the least share of its rows that this has."""
    shares = pd.crosstab(found["kind"], kinds[found["row"]], normalize="index")
    return shares.idxmax(axis=1).tolist(), shares.max(axis=1).min()


def test_it_finds_the_kinds_of_strangers_the_largest_first():
    (X, y), (pile, kinds) = clusters([5, 5]), clusters([90, 90, 30, 80, 55], seed=1)
    found = discover(X, y, pile, n=3, random_state=0)
    assert heads(found, kinds) == ([3, 4, 2], 1)
    assert set(found["nearest"]) <= {0, 1}
    assert found["words"].isna().all()
    first = pile[found.query("kind == 0")["row"]]
    distances = np.linalg.norm(first - first.mean(axis=0), axis=1)
    assert distances[:15].mean() < distances[-15:].mean()


@pytest.mark.parametrize("n", [1, 2, 3])
def test_asking_for_few_kinds_still_finds_some(n):
    X, y = load_digits(return_X_y=True)
    few = np.concatenate([np.flatnonzero(y == digit)[:5] for digit in range(8)])
    found = discover(X[few], y[few], X, n=n, preprocessor=None, random_state=0)
    assert 1 <= found["kind"].nunique() <= n


def test_the_strangers_come_before_a_class_whose_labelled_rows_are_tight():
    (X, y), (pile, kinds) = clusters([12, 12]), clusters([100, 100, 60, 50], seed=1)
    centres = 7 * np.eye(10)[y]
    found = discover(centres + 0.5 * (X - centres), y, pile, n=2, preprocessor=None, random_state=0)
    assert heads(found, kinds) == ([2, 3], 1)


def test_with_no_labels_it_finds_the_kinds_of_all_rows():
    pile, kinds = clusters([40, 90, 65, 25], seed=1)
    found = discover(None, None, pile, n=4, random_state=0)
    assert heads(found, kinds) == ([1, 2, 0, 3], 1)
    assert found["nearest"].isna().all()


def test_texts_get_their_words_and_names_serve_as_labelled_rows():
    random, topics = (
        np.random.default_rng(0),
        ["lost card wallet", "pay bill invoice", "rain weather forecast"],
    )
    kinds, filler = np.repeat([0, 1, 2], 60), [f"w{number}x" for number in "abcdefghijklmnopqrstuvwxyz"]
    pile = [
        " ".join([*random.permutation(topics[kind].split())[:2], *random.choice(filler, 3)]) for kind in kinds
    ]
    found = discover(["lost card", "pay bill"], ["card", "bill"], pile, n=1, random_state=0)
    assert heads(found, kinds)[0] == [2]
    assert len(set(found["words"][0].split(", ")) & set(topics[2].split())) >= 2


def test_answering_the_kinds_turns_more_strangers_away():
    X, y = load_digits(return_X_y=True)
    passing = []
    for seed in range(3):
        pile, test = np.split(np.random.default_rng(seed).permutation(len(y)), [1000])
        few = np.concatenate([pile[y[pile] == digit][:5] for digit in (1, 3, 5, 7)])
        found = discover(X[few], y[few], X[pile], n=20, preprocessor=None, random_state=0)
        typical = found.assign(row=pile[found["row"]]).groupby("kind").head(25)
        is_stranger = pd.Series(~np.isin(y[typical["row"]], y[few]), typical.index)
        marked = typical["row"][is_stranger.groupby(typical["kind"]).transform("mean") > 0.6]
        for universum in None, X[marked]:
            model = OpenSetClassifier(random_state=0).fit(
                X[few], y[few], X_unlabelled=X[pile], X_universum=universum
            )
            scores, is_known = model.score_samples(X[test]), np.isin(y[test], y[few])
            passing.append(np.mean(scores[~is_known] > np.quantile(scores[is_known], 0.1)))
    assert np.mean(passing[1::2]) < 0.7 * np.mean(passing[::2])


@settings(max_examples=15)
@given(st.integers(0, 1000), st.integers(12, 80), st.integers(1, 30), st.booleans())
def test_each_row_is_given_once_and_the_kinds_are_numbered_by_size(seed, size, n, has_labels):
    pile = np.random.default_rng(seed).normal(size=(size, 10))
    found = discover(
        *(clusters([3, 3]) if has_labels else (None, None)), np.vstack([pile, pile]), n=n, random_state=seed
    )
    sizes = found["kind"].value_counts().sort_index()
    assert found["row"].is_unique
    assert found["kind"].is_monotonic_increasing
    assert sizes.index.tolist() == list(range(len(sizes)))
    assert len(sizes) <= n
    assert sizes.is_monotonic_decreasing


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"n": 0}, "n must be"),
        ({"n": 500}, "At most 200"),
        ({"y": None}, "Give both X and y"),
        ({"X_unlabelled": np.eye(10)[:4]}, "too few"),
    ],
)
def test_wrong_arguments(arguments, message):
    X, y = clusters([5, 5])
    with pytest.raises(ValueError, match=message):
        discover(**{"X": X, "y": y, "X_unlabelled": clusters([20, 20], 1)[0]} | arguments)
