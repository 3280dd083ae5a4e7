"""What `suggest` chooses, against random rows and against a Gaussian process that is refitted."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.datasets import load_digits
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVC

from usvm import OpenSetClassifier, suggest
from usvm._learn.labelling.suggestion import MEMBERS, NOISE, most_telling


def clusters(sizes, seed=0):
    """Rows about far centres, and the number of each one's centre."""
    kinds = np.repeat(np.arange(len(sizes)), sizes)
    return np.random.default_rng(seed).normal(size=(len(kinds), 8)) + 6 * np.eye(8)[kinds], kinds


@given(st.integers(0, 1000), st.integers(1, 5))
def test_each_pick_is_the_one_that_a_refit_finds_best(seed, known):
    random = np.random.default_rng(seed)
    kernel, worth = rbf_kernel(random.normal(size=(known + 12, 2))), random.random(12)
    chances = random.random(12)

    def variance(picks):
        seen = [*range(known), *(known + np.array(picks, int))]
        solved = np.linalg.solve(kernel[np.ix_(seen, seen)] + NOISE * np.eye(len(seen)), kernel[seen])
        return worth @ np.diag(kernel - kernel[:, seen] @ solved)[known:]

    expected = []
    for _ in range(5):
        power = 2 * (chances[expected].sum() < MEMBERS * (len(expected) - 1))
        gains = {row: variance(expected) - variance([*expected, row]) for row in {*range(11)} - {*expected}}
        expected.append(max(gains, key=lambda row: gains[row] * chances[row] ** power))
    assert most_telling(kernel.copy(), worth, chances, np.arange(12), 5, np.array([11])).tolist() == expected


def test_suggested_labels_teach_another_model_more_than_random_ones():
    X, y = load_digits(return_X_y=True)
    errors = []
    for seed in range(3):
        pile, test = np.split(np.random.default_rng(seed).permutation(len(y)), [800])
        few = np.concatenate([pile[y[pile] == digit][:3] for digit in range(10)])
        pile = pile[~np.isin(pile, few)]
        ways = pile[suggest(X[few], y[few], X[pile], n=30, random_state=seed)["row"]], pile[:30]
        models = [SVC(C=10).fit(X[np.r_[few, new]], y[np.r_[few, new]]) for new in ways]
        errors.append([1 - model.score(X[test], y[test]) for model in models])
    suggested, at_random = np.mean(errors, axis=0)
    assert suggested < 0.8 * at_random


@pytest.mark.parametrize("classes", [1, 3])
def test_a_frequent_kind_with_no_label_is_among_the_first(classes):
    (X, y), (pile, kinds) = clusters([5] * classes), clusters([100] * classes + [60], seed=1)
    chosen = suggest(X, y, pile, n=classes + 1, random_share=0)
    assert classes in kinds[chosen["row"]]
    known = chosen[kinds[chosen["row"]] < classes]
    assert known["guess"].tolist() == kinds[known["row"]].tolist()


def test_known_strangers_and_copies_are_not_asked_about_again():
    (X, y), (pile, kinds) = clusters([5, 5]), clusters([40, 40, 40], seed=1)
    strangers = pile[kinds == 2][:10]
    pile = np.vstack([pile, pile, X])
    with pytest.warns(UserWarning, match=r"Only 1\d\d distinct rows"):
        rows = suggest(X, y, pile, X_universum=strangers, n=500)["row"]
    assert rows.is_unique
    assert set(rows) <= {*range(80), *range(90, 120)}
    assert 2 not in kinds[suggest(X, y, pile, X_universum=strangers, n=6, random_share=0)["row"]]
    with pytest.raises(ValueError, match="nothing left to label"):
        suggest(X, y, X)


def test_each_group_gives_a_row_before_any_gives_two():
    (X, y), (pile, _) = clusters([5, 5]), clusters([30, 30], seed=1)
    groups = np.arange(60) // 10
    rows = suggest(X, y, pile, groups_unlabelled=groups, n=9, random_share=0)["row"]
    assert sorted(groups[rows[:6]]) == list(range(6))
    assert len(set(groups[rows[6:]])) == 3


def test_random_rows_are_drawn_in_proportion_to_their_copies():
    (X, y), (pile, kinds) = clusters([5, 5]), clusters([30, 30, 60], seed=1)
    pile, kinds = np.vstack([pile, np.repeat(pile[:1], 120, axis=0)]), np.append(kinds, [0] * 120)
    sheets = [suggest(X, y, pile, n=3, random_state=seed) for seed in range(120)]
    assert all(sheet["picked"].tolist() == ["useful", "useful", "random"] for sheet in sheets)
    drawn = np.array([sheet["row"].iloc[-1] for sheet in sheets])
    assert np.mean(drawn == 0) == pytest.approx(0.5, abs=0.15)
    assert np.mean(kinds[drawn] == 2) == pytest.approx(0.25, abs=0.12)


def test_useful_rows_are_of_the_classes_where_those_are_rare():
    X, y = load_digits(return_X_y=True)
    order = np.random.default_rng(0).permutation(len(y))
    few = np.concatenate([order[y[order] == digit][:5] for digit in (2, 7)])
    pile = order[~np.isin(order, few) & ((order % 3 > 0) | ~np.isin(y[order], [2, 7]))]
    assert np.isin(y[pile], [2, 7]).mean() < 0.16
    rows = suggest(X[few], y[few], X[pile], n=30, random_share=0)["row"]
    assert np.isin(y[pile[rows]], [2, 7]).mean() > 0.4


def test_tables_texts_and_sparse_rows():
    (X, y), (pile, kinds) = clusters([5, 5]), clusters([20, 20], seed=1)
    words = np.array(["red", "blue"])
    texts = np.array(["please cancel my order number", "where is the parcel with code"])
    forms = [
        lambda rows, _: sparse.csr_matrix(rows),
        lambda rows, kinds: pd.DataFrame(rows).mask(rows > 7.5).assign(c=words[kinds]).rename(columns=str),
        lambda rows, kinds: [f"{texts[kind]} {row[5]:.4f}" for row, kind in zip(rows, kinds, strict=True)],
    ]
    for form in forms:
        chosen = suggest(form(X, y), words[y], form(pile, kinds), n=4, random_state=0)
        assert np.sum(chosen["guess"] == words[kinds[chosen["row"]]]) >= 3


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"n": 0}, "n must be"),
        ({"random_share": 2}, "random_share must be"),
        ({"X_universum": {"a": np.eye(8)}}, "not a dict"),
        ({"preprocessor": "x"}, "auto"),
    ],
)
def test_wrong_arguments(arguments, message):
    with pytest.raises(ValueError, match=message):
        suggest(*clusters([5, 5]), clusters([9, 9], seed=1)[0], **arguments)


def test_a_few_marked_strangers_sort_their_kind_out_of_the_pile():
    X, y = load_digits(return_X_y=True)
    pile, test = np.split(np.random.default_rng(0).permutation(len(y)), [900])
    few, marked = (
        [row for digit in own for row in pile[y[pile] == digit][:4]] for own in ([1, 3, 5], [8, 9])
    )
    model = OpenSetClassifier(SVC(), reject_rate=0.1)
    scores = model.fit(X[few], y[few], X_universum=X[marked], X_unlabelled=X[pile]).score_samples(X[test])
    assert np.mean(scores[y[test] > 7] > np.quantile(scores[np.isin(y[test], [1, 3, 5])], 0.2)) < 0.1
