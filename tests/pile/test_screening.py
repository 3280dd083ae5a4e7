"""Rows of the classes in a Universum, and classes that one threshold would wrong."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.preprocessing import StandardScaler

import usvm
from tests.pile.test_learning import DIGITS, LABELS, digits, measures
from usvm import OpenSetClassifier, UniversumSVC, UniversumSVCCV
from usvm.datasets import load_mnist_sample
from usvm.encoders import TextEncoder

MODEL = OpenSetClassifier(reject_rate=0.1, random_state=0)
pytestmark = pytest.mark.usefixtures("_empty_folder")


def test_an_export_given_as_the_universum_is_noticed_and_does_no_harm():
    X, y, export, _, *test = digits(0, each=10)
    with pytest.warns(UserWarning, match=r"About [567]\d% of the Universum .* --unlabelled"):
        model = clone(MODEL).fit(X, y, X_universum=export)
    assert measures(model, *test)[1] <= measures(clone(MODEL).fit(X, y), *test)[1]
    search = UniversumSVCCV().fit(X, y, X_universum=export)
    assert "--unlabelled" in search.choice_
    assert search.score(*test[:2]) > search.svm_.score(*test[:2]) - 0.01


def test_rows_of_one_class_in_the_universum_are_named_and_left_out():
    order = np.random.default_rng(0).permutation(len(LABELS))
    train = np.concatenate([order[LABELS[order] == label][:20] for label in range(5)])
    hidden, new = np.split(order[LABELS[order] == 3][20:], [44])
    with pytest.warns(UserWarning, match=r"About \d% .* the class '3'\."):
        model = clone(MODEL).fit(
            DIGITS[train], LABELS[train], X_universum=DIGITS[[*np.flatnonzero(LABELS > 4), *hidden]]
        )
    assert np.mean(model.predict(DIGITS[new]) == -1) < 0.25


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("each", [5, 10, 50])
def test_a_clean_universum_is_left_alone(each):
    for seed in range(3):
        X, y, pile, is_known, *_ = digits(seed, each=each)
        rows = clone(MODEL).fit(X, y, X_universum=pile[~is_known]).rejector_.rows
        assert len(rows) == len(X) + np.sum(~is_known)


def test_a_lifted_class_beside_one_that_a_fold_lacks():
    random, y = np.random.default_rng(0), np.repeat(list("abc"), [1, 150, 15])
    X = random.normal(size=(166, 10)) * np.where(y == "c", 4, 1)[:, None] + 9 * (y == "c")[:, None]
    with pytest.warns(UserWarning, match="only one row"), pytest.warns(UserWarning, match="many rows of 'c'"):
        model = OpenSetClassifier(UniversumSVC(), preprocessor=StandardScaler()).fit(X, y)
    assert np.mean(model.predict(4 * random.normal(size=(200, 10)) + 9) == "c") > 0.5


@pytest.mark.slow
def test_a_rare_class_loses_not_much_more_than_was_asked():
    data, lost = load_mnist_sample(), []
    fives, eights = (np.flatnonzero(data.y_train == digit) for digit in (5, 8))
    for start in range(0, 125, 25):
        rows = np.append(fives[:500], eights[start : start + 25])
        with pytest.warns(UserWarning, match="many rows of 8,"):
            model = OpenSetClassifier(UniversumSVC()).fit(data.X_train[rows], data.y_train[rows])
        turned_away = model.predict(data.X_test) == -1
        lost.append([turned_away[data.y_test == digit].mean() for digit in (5, 8)])
    assert (np.mean(lost, axis=0) < [0.08, 0.15]).all()
    usvm.save(model, "model.usvm")
    assert_allclose(usvm.load("model.usvm").score_samples(data.X_test), model.score_samples(data.X_test))


@pytest.mark.parametrize("seed", range(3))
def test_two_rows_a_class_do_not_condemn_a_clean_universum(seed):
    folder = Path(__file__).parents[2] / "docs/tutorials/clinc150"
    few = pd.read_csv(folder / "train.csv").sample(frac=1, random_state=seed).groupby("label").head(2)
    model = OpenSetClassifier(UniversumSVC(loss="squared"), preprocessor=TextEncoder())
    model.fit(few["text"], few["label"], X_universum=pd.read_csv(folder / "others.csv")["text"][:100])
    assert model.rejector_.rows.shape[0] >= 30 + 100
