"""What `check_labels` finds, against labels that were flipped and against logistic regression."""

import numpy as np
import pytest
from sklearn.datasets import load_digits, load_wine
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict

from usvm import check_labels


def flipped(y, count):
    random, noisy = np.random.default_rng(0), y.copy()
    rows = random.permutation(len(y))[:count]
    noisy[rows] = (y[rows] + random.integers(1, y.max() + 1, count)) % (y.max() + 1)
    return noisy, rows


def test_flipped_labels_come_first_at_least_as_often_as_by_logistic_regression():
    X, y = (part[:400] for part in load_digits(return_X_y=True))
    noisy, rows = flipped(y, 40)
    table = check_labels(X, noisy)
    own = cross_val_predict(LogisticRegression(), X / 16, noisy, method="predict_proba")[range(400), noisy]
    assert table["row"][:40].isin(rows).sum() >= max(np.isin(own.argsort()[:40], rows).sum(), 36)
    assert list(table) == ["source", "row", "label", "guess", "doubt"]
    assert sorted(table["row"]) == list(range(400))
    assert table["label"].tolist() == noisy[table["row"]].tolist()
    assert np.mean(table["guess"][:40] == y[table["row"][:40]]) > 0.9
    assert table["doubt"].is_monotonic_decreasing
    assert table["doubt"].between(0, 1).all()
    assert table["doubt"].sum() == pytest.approx(40, abs=8)  # a doubt is a chance


def test_clean_labels_raise_no_doubt_and_noise_a_warning():
    X, y = load_wine(return_X_y=True)
    assert check_labels(X, y)["doubt"].max() < 0.5
    with pytest.warns(UserWarning, match="no better than"):
        assert check_labels(X, np.random.default_rng(0).permutation(y))["doubt"].max() < 0.5


@pytest.mark.parametrize("by_groups", [False, True])
def test_a_wrong_label_does_not_vouch_for_its_copies_or_its_group(by_groups):
    X, y = load_wine(return_X_y=True)
    noisy, rows = flipped(y, 4)
    X, groups = X.repeat(3, axis=0), np.arange(len(y)).repeat(3)
    X = X * np.random.default_rng(0).normal(1, 0.02 * by_groups, X.shape)
    table = check_labels(X, noisy.repeat(3), groups=groups if by_groups else None)
    assert set(groups[table["row"][:12]]) == set(rows)


def test_rows_of_a_class_are_found_in_the_universum():
    X, y = load_digits(return_X_y=True)
    known, others = np.flatnonzero(y < 3), np.flatnonzero(y > 3)[:200]
    planted = known[200::40]
    table = check_labels(X[known[:200]], y[known[:200]], X_universum=X[np.r_[planted, others]])
    universum = table[table["source"] == "universum"]
    assert len(universum) == len(planted) + 200
    assert universum["label"].isna().all()
    top = universum.head(len(planted)).query("row < @planted.size")
    assert len(top) >= len(planted) - 2
    assert top["guess"].tolist() == y[planted[top["row"]]].tolist()


def test_every_row_is_checked_where_the_search_takes_a_sample(monkeypatch):
    monkeypatch.setattr("usvm._learn.search.sizes.SEARCHED_ROWS", 60)
    X, y = load_wine(return_X_y=True)
    noisy, rows = flipped(y, 6)
    table = check_labels(X, noisy, random_state=0)
    assert len(table) == len(y)
    assert table["row"][:6].isin(rows).sum() >= 5


def test_lone_rows_cannot_be_checked():
    with pytest.raises(ValueError, match="no class has two independent rows"):
        check_labels(np.eye(3), ["a", "b", "c"])


def test_a_universums_groups_need_those_of_the_labelled_rows():
    X, y = load_wine(return_X_y=True)
    with pytest.raises(ValueError, match="groups_universum also needs groups"):
        check_labels(X[y < 2], y[y < 2], X_universum=X[y == 2], groups_universum=np.arange(48) // 2)
