"""The rules against leaks and misreadings leave honest input alone."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.preprocessing import OneHotEncoder

from usvm import UniversumSVCCV, compare, load
from usvm._cli import main

pytestmark = pytest.mark.usefixtures("_empty_folder")


def trained(table, **saving):
    table.to_csv("rows.csv", index=False, **saving)
    assert main(["train", "rows.csv", "-o", "model.usvm"]) == 0
    return load("model.usvm")


@pytest.mark.parametrize(("name", "n_values", "noise"), [("product_id", 25, 0.12), ("store_id", 8, 0)])
def test_an_id_that_is_a_useful_category_stays_a_feature(name, n_values, noise):
    random = np.random.default_rng(0)
    codes = random.integers(n_values, size=540)
    labels = (codes + (random.random(540) < noise)) % 2
    table = pd.DataFrame({name: [f"p{code}" for code in codes], "price": random.random(540).round(2)})
    assert trained(table.assign(label=labels)[:140]).score(table[140:], labels[140:]) > 0.75


def test_equal_rows_do_not_chain_a_few_patients_into_one_group():
    random, patients = np.random.default_rng(0), np.arange(140) % 8
    table = pd.DataFrame({"patient_id": patients, "dose": random.random(140).round(2), "label": patients % 2})
    assert list(trained(table).feature_names_in_) == ["dose"]


def test_a_strong_category_of_a_small_table_is_no_copy_of_the_label():
    is_ill = np.arange(24) % 2
    table = pd.DataFrame({"test_result": np.array(["neg", "pos"])[is_ill], "age": np.arange(24) * 7 % 31})
    assert trained(table.assign(label=is_ill)).score(table, is_ill) == 1


def test_two_copies_of_the_label_do_not_hide_each_other():
    labels = np.arange(60) % 2
    words = np.array(["low", "high"])[labels]
    table = pd.DataFrame({"level": words, "grade": words, "size": np.sin(np.arange(60)), "label": labels})
    assert list(trained(table).feature_names_in_) == ["size"]


@pytest.mark.parametrize("seed", range(3))
def test_a_strong_column_is_used_beside_a_text_that_tells_nothing(seed):
    random, words = (
        np.random.default_rng(seed),
        ["order", "parcel", "refund", "account", "login", "please", "thanks", "help", "late"],
    )
    tiers = random.integers(2, size=360)
    labels = np.where(random.random(360) < 0.85, tiers, 1 - tiers)
    texts = [" ".join(random.choice(words, 8)) for _ in tiers]
    X = pd.DataFrame({"text": texts, "tier": np.array(["free", "pro"])[tiers]})
    assert UniversumSVCCV(preprocessor="auto").fit(X[:60], labels[:60]).score(X[60:], labels[60:]) > 0.7


def test_a_western_file_with_one_sign_is_not_taken_for_chinese():
    table = pd.DataFrame(
        {"form": ["µg tablet", "µm spray"] * 5, "size": np.sin(np.arange(10)), "label": [0, 1] * 5}
    )
    assert trained(table, encoding="cp1252").preprocessor_.categories_ == {0: ["μg tablet", "μm spray"]}


@pytest.mark.parametrize(
    ("labels", "n_classes"),
    [
        (["Y", "y", "N"], 2),
        (["Billing", "Billing#2", "Other"], 3),
        (["A", "B", "A+B"], 3),
        (["3+3", "3+4", "4+3"], 3),
    ],
)
def test_ordinary_labels_get_no_question(labels, n_classes):
    Path("rows.csv").write_text(
        "size,label\n" + "".join(f"{np.sin(row)},{labels[row % 3]}\n" for row in range(30))
    )
    assert main(["train", "rows.csv", "-o", "model.usvm"]) == 0
    assert len(load("model.usvm").classes_) == n_classes


@pytest.mark.parametrize("names", [["class_rank"], ["Year"], ["maths", "art", "music"]])
def test_ranks_are_no_row_numbers(names):
    random = np.random.default_rng(0)
    table = pd.DataFrame({name: random.permutation(60) + 1 for name in names}).assign(size=random.random(60))
    labels = (table[names[0]] > 30) ^ (random.random(60) < 0.1)
    assert list(trained(table.assign(label=labels)).feature_names_in_) == [*names, "size"]


def votes(size, seed):
    """Each member follows a party, but for a few votes."""
    random, parties = np.random.default_rng(seed), np.arange(size) % 2
    return (parties[:, None] ^ (random.random((size, 16)) < 0.1)) * 1.0, parties


def n_tested(X, y, X_test, y_test):
    estimator = UniversumSVCCV(search="published", Cs=[1], gammas=[1], ratios=[1], epsilons=[0], cv=2)
    return compare(X, y, X_test=X_test, y_test=y_test, estimator=estimator).settings["n_test"]


@pytest.mark.parametrize("form", [np.asarray, OneHotEncoder().fit_transform])
def test_members_who_vote_alike_are_no_copies(form):
    X, y = votes(300, 0)
    X = form(X)
    assert n_tested(X[:200], y[:200], X[200:], y[200:]) == 100
    with pytest.raises(ValueError, match="are duplicates"):
        n_tested(X[:200], y[:200], X[:100], y[:100])


def test_copies_are_told_from_replicates_on_a_grid():
    X = np.random.default_rng(0).permutation(np.indices([4] * 4).reshape(4, -1).T)
    y = X.sum(axis=1) > 6
    assert n_tested(X[:100], y[:100], X[50:150], y[50:150]) == 50
    assert n_tested(X, y, X[:100], y[:100]) == 100


@pytest.mark.filterwarnings("ignore:The model is no better", "error::RuntimeWarning")
def test_real_rows_of_related_categories_are_no_averages():
    for seed in range(12):
        random = np.random.default_rng(seed)
        kinds = random.integers(3, size=(8, 30))[random.integers(8, size=120)]
        X = pd.DataFrame(np.array(list("pqrs"))[np.where(random.random(kinds.shape) < 0.06, 3, kinds)])
        search = UniversumSVCCV(
            preprocessor="auto", search="published", Cs=[1], gammas=[1], ratios=[1], epsilons=[0], cv=2
        )
        search.fit(X[:20], np.arange(20) % 2, X_universum=X[20:])
