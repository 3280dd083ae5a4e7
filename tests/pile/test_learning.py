"""What a pile gives, and that it does no harm and leaks nothing."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.datasets import load_digits
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import usvm
from usvm import OpenSetClassifier, UniversumSVC, UniversumSVCCV
from usvm._learn.pile.sorting import Sorter
from usvm._learn.task.candidates import Candidates
from usvm._learn.task.examples import Examples
from usvm._learn.task.task import Task, pile_of
from usvm.encoders import TextEncoder

DIGITS, LABELS = load_digits(return_X_y=True)
pytestmark = [
    pytest.mark.filterwarnings("ignore:Too few labelled rows"),
    pytest.mark.usefixtures("_empty_folder"),
]


def digits(seed, classes=6, each=5, size=800):
    """Labelled rows, a pile, which of its rows are of the classes, test rows, their labels, and strangers."""
    random = np.random.default_rng(seed)
    order, known = random.permutation(len(LABELS)), random.permutation(10)[:classes]
    train = np.concatenate([order[LABELS[order] == label][:each] for label in known])
    pile, rest = np.split(order[~np.isin(order, train)], [size])
    test, strangers = rest[np.isin(LABELS[rest], known)], rest[~np.isin(LABELS[rest], known)]
    is_known = np.isin(LABELS[pile], known)
    return DIGITS[train], LABELS[train], DIGITS[pile], is_known, DIGITS[test], LABELS[test], DIGITS[strangers]


def measures(model, X_test, y_test, strangers):
    """The error, the strangers let through at 90% kept, and the real rate."""
    scores = model.score_samples(X_test)
    through = np.mean(model.score_samples(strangers) >= np.quantile(scores, 0.1))
    return 1 - model.estimator_.score(X_test, y_test), through, np.mean(scores < model.threshold_)


@pytest.mark.slow
def test_a_pile_cuts_errors_and_strangers_and_keeps_the_rate():
    plain, piled, misses = [], [], []
    for seed in range(8):
        X, y, pile, is_known, *test = digits(seed)
        model = OpenSetClassifier(reject_rate=0.1, random_state=0)
        plain.append(measures(clone(model).fit(X, y), *test))
        piled.append(measures(model.fit(X, y, X_unlabelled=pile), *test))
        misses.append(model.unlabelled_share_ - is_known.mean())
    plain, piled = np.mean(plain, axis=0), np.mean(piled, axis=0)
    assert (piled[:2] < 0.75 * plain[:2]).all()
    assert piled[2] == pytest.approx(0.1, abs=0.04)
    assert abs(np.mean(misses)) < 0.1


@pytest.mark.slow
def test_a_pile_helps_many_classes_that_suit_the_logistic_loss(data_dir):
    table = pd.read_csv(data_dir / "banking77.csv").sample(frac=1, random_state=0)
    table = table[table["label"].isin(sorted(set(table["label"]))[::2])]
    X, y = TextEncoder("pretrained").fit_transform(table["text"]), table["label"].to_numpy(str)
    place = table.groupby("label").cumcount().to_numpy()
    few, pile, test = place < 5, (place >= 5) & (place < 65), place >= 65
    search = UniversumSVCCV(random_state=0).fit(X[few], y[few], X_unlabelled=X[pile])
    assert search.svm_.loss == "logistic"
    assert search.score(X[test], y[test]) > search.svm_.score(X[test], y[test]) + 0.01


@pytest.mark.parametrize("kind", ["strangers", "known", "noise", "three rows"])
@pytest.mark.slow
def test_an_odd_pile_does_no_harm(kind):
    changes = []
    for seed in range(5):
        X, y, pile, is_known, *test = digits(seed, size=500)
        noise = np.random.default_rng(seed).uniform(0, 16, pile.shape)
        pile = {"strangers": pile[~is_known], "known": pile[is_known], "noise": noise}.get(kind, pile[:3])
        model = OpenSetClassifier(reject_rate=0.1, random_state=0)
        plain = measures(clone(model).fit(X, y), *test)
        changes.append(np.subtract(measures(model.fit(X, y, X_unlabelled=pile), *test), plain))
    assert (np.mean(changes, axis=0)[:2] < [0.01, 0.03]).all()


def test_a_misleading_pile_is_declined():
    """The classes are the sides of a plane, and the pile's clusters straddle it."""
    random = np.random.default_rng(0)
    X = random.normal(size=(200, 2))
    pile = np.repeat(random.normal(size=(6, 2)) * [0.1, 1.5], 100, axis=0) + random.normal(size=(600, 2)) * [
        2,
        0.01,
    ]
    search = UniversumSVCCV().fit(X, X[:, 0] > 0, X_unlabelled=pile)
    new = random.normal(size=(2000, 2))
    assert search.score(new, new[:, 0] > 0) >= search.svm_.score(new, new[:, 0] > 0) - 0.01
    assert ("did not improve" in search.choice_) == (search.best_params_["C_unlabelled"] == 0)
    assert 0 <= search.unlabelled_share_ <= 1


@settings(max_examples=6, derandomize=True, deadline=None)
@given(seed=st.integers(0, 1000), jitter=st.sampled_from([0, 0.01]), copies=st.integers(1, 3))
@pytest.mark.slow
def test_copies_of_labelled_rows_in_the_pile_leak_nothing(seed, jitter, copies):
    random = np.random.default_rng(seed)
    X, others, new = random.normal(size=(3, 150, 20))
    pile = np.vstack([others, *(X + jitter * random.normal(size=X.shape) for _ in range(copies))])
    model = OpenSetClassifier(reject_rate=0.1, random_state=0).fit(X, np.arange(150) % 2, X_unlabelled=pile)
    search = model.estimator_
    assert (search.cv_results_["mean_test_error"][search.cv_results_["step"] == 3] > 0.35).all()
    assert np.mean(model.predict(new) == model.unknown_) < 0.25


def test_pile_rows_leave_with_their_group():
    random = np.random.default_rng(0)
    people, groups = 2 * random.normal(size=(120, 20)), np.repeat(np.arange(60), 4)
    X, pile = (people[groups] + random.normal(size=(240, 20)) for _ in range(2))
    model = OpenSetClassifier(reject_rate=0.1, random_state=0)
    model.fit(X, groups % 2, groups=groups, X_unlabelled=pile, groups_unlabelled=groups)
    assert np.mean(model.predict(people[60 + groups] + random.normal(size=(240, 20))) == -1) < 0.25
    assert model.estimator_.cv_results_["mean_test_error"].min() > 0.3


@pytest.mark.parametrize(
    "parameters", [{}, {"loss": "hinge"}, {"kernel": "linear"}, {"class_weight": "balanced"}]
)
@pytest.mark.parametrize("classes", [2, 6])
def test_best_params_rebuild_the_model(parameters, classes):
    X, y, pile, is_known, X_test, y_test, _ = digits(1, classes, size=1000 // classes + 200)
    pile = np.vstack([pile[is_known], pile[~is_known][:60]])
    search = UniversumSVCCV(**parameters).fit(X, y, X_unlabelled=pile)
    rebuilt = UniversumSVC(**parameters | search.best_params_).fit(X, y, X_unlabelled=pile)
    assert_allclose(rebuilt.decision_function(X_test), search.decision_function(X_test), atol=0.01)
    assert search.score(X_test, y_test) > 0.8


def test_least_squares_on_a_pile_is_kernel_ridge_on_the_expected_targets():
    X, y, rows, *_ = digits(0, 2, size=200)
    parameters = {"C": 4, "C_unlabelled": 0.5, "gamma": 1e-3, "loss": "squared", "fit_intercept": False}
    model = UniversumSVC(**parameters).fit(X, y, X_unlabelled=rows)
    labelled = Task.of(Examples.labelled("X", X, y), Candidates()).labelled
    pile = Sorter(labelled, pile_of(rows[model.unlabelled_support_])).sort(labelled.numbers)
    targets = np.append(2 * labelled.codes - 1, pile.targets @ [-1, 1])
    costs = np.append(np.full(len(X), 4), np.full(len(pile.rows), 0.5))
    ridge = KernelRidge(0.5, kernel="rbf", gamma=1e-3).fit(np.vstack([X, pile.rows.X]), targets, costs)
    assert_allclose(model.decision_function(DIGITS), ridge.predict(DIGITS), atol=1e-6)


def test_the_form_of_the_rows_does_not_matter():
    X, y, pile, _, X_test, *_ = digits(2, size=300)
    names = [f"pixel {j}" for j in range(64)]
    expected = UniversumSVCCV().fit(X, y, X_unlabelled=pile).predict(X_test)
    for form in sparse.csr_matrix, np.ndarray.tolist:
        found = UniversumSVCCV().fit(form(X), y, X_unlabelled=form(pile)).predict(X_test)
        assert np.mean(found == expected) > 0.99
    X, pile, X_test = (pd.DataFrame(rows, columns=names) for rows in (X, pile, X_test))
    assert_array_equal(UniversumSVCCV().fit(X, y, X_unlabelled=pile[names[::-1]]).predict(X_test), expected)


@pytest.mark.parametrize(
    "estimator",
    [None, UniversumSVC(), LogisticRegression(), make_pipeline(StandardScaler(), UniversumSVCCV())],
    ids=["default", "svc", "foreign", "pipeline"],
)
def test_rejection_takes_a_pile_and_a_universum_around_any_estimator(estimator):
    X, y, pile, _, X_test, y_test, strangers = digits(3, size=400)
    model = OpenSetClassifier(estimator, reject_rate=0.1)
    model.fit(X / 16, y, X_unlabelled=pile / 16, X_universum=strangers[:100] / 16)
    assert model.score(X_test / 16, y_test) > 0.6
    # A threshold from 30 labelled rows varies widely, so the test rows set this one.
    threshold = np.quantile(model.score_samples(X_test / 16), 0.1)
    assert np.mean(model.score_samples(strangers[100:] / 16) < threshold) > 0.7
    assert np.mean(model.predict(strangers[100:] / 16) == -1) > 0.5


@pytest.mark.parametrize("classes", [1, 6])
def test_a_stored_model_answers_alike(classes):
    X, y, pile, _, X_test, _, strangers = digits(4, classes, each=15, size=500)
    model = OpenSetClassifier(preprocessor="auto", reject_rate=0.1).fit(X, y, X_unlabelled=pile)
    usvm.save(model, "model.usvm")
    loaded = usvm.load("model.usvm")
    assert_allclose(loaded.score_samples(DIGITS), model.score_samples(DIGITS), atol=1e-8)
    assert loaded.unlabelled_share_ == model.unlabelled_share_
    assert np.mean(loaded.predict(strangers) == -1) > 0.6 > np.mean(loaded.predict(X_test) == -1)


def test_repeated_rows_count_in_the_share():
    X, y, pile, is_known, *_ = digits(0, each=20)
    spam = np.repeat(pile[~is_known][:200], len(pile) // 200, axis=0)
    share = UniversumSVCCV().fit(X, y, X_unlabelled=np.vstack([pile, spam])).unlabelled_share_
    assert share == pytest.approx(is_known.mean() / 2, abs=0.12)


def test_copies_of_labelled_rows_count_in_the_share():
    X, y, pile, is_known, *_ = digits(0, each=20)
    share = (
        UniversumSVCCV()
        .fit(X, y, X_unlabelled=np.vstack([X, X + 0.01, pile[~is_known][:60]]))
        .unlabelled_share_
    )
    assert 0.8 <= share < 0.95


def test_the_labelled_rows_decide_what_a_column_holds():
    random = np.random.default_rng(0)
    X = pd.DataFrame({"size": random.normal(size=40), "ward": pd.Categorical([1, 2] * 20)})
    pile = pd.DataFrame({"size": random.normal(size=60), "ward": pd.Categorical([1, 2, 7] * 20)})
    model = OpenSetClassifier(preprocessor="auto").fit(X, ["a"] * 40, X_unlabelled=pile)
    assert len(model.preprocessor_.categories_[1]) == 3
    with pytest.raises(ValueError, match=r"X_unlabelled, row 60: .* in column 'size'"):
        model.fit(X, ["a"] * 40, X_unlabelled=pile.assign(size=[*pile["size"][1:], "n/a?"]))


def test_one_label_a_class_cannot_sort_a_pile():
    X, y, pile, *_ = digits(0, each=1, size=100)
    search = UniversumSVCCV().fit(X, y, X_unlabelled=pile)
    assert search.unlabelled_share_ is None
    assert "pile was not used" in search.choice_


def test_with_no_pile_or_only_copies_there_is_no_share():
    X, y, *_ = digits(0)
    for pile in None, X[:0], X:
        search = UniversumSVCCV().fit(X, y, X_unlabelled=pile)
        assert search.unlabelled_share_ is None
    assert "duplicates" in search.choice_


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"X_unlabelled": DIGITS[:, :9]}, "X_unlabelled has 9 features"),
        ({"X_unlabelled": DIGITS[:50] * np.nan}, "X_unlabelled"),
        ({"X_unlabelled": DIGITS[0]}, "X_unlabelled has one dimension"),
        ({"X_unlabelled": "export.csv"}, "takes rows"),
        ({"groups_unlabelled": [1]}, "not given"),
        ({"X_unlabelled": DIGITS[:2], "groups_unlabelled": [1]}, "1 entries for the 2 rows"),
        ({"X_unlabelled": DIGITS[:2], "groups_unlabelled": [1, 2]}, "needs groups"),
    ],
)
def test_mistakes_are_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        UniversumSVCCV().fit(*digits(0)[:2], **arguments)
