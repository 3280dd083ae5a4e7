"""Repeated rows leak nothing, whatever they hold, and rows that are merely close are left alone."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from scipy import sparse
from sklearn import datasets
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import normalize

from usvm import OpenSetClassifier, UniversumSVCCV, compare
from usvm._learn.task import near
from usvm.encoders import TextEncoder

CASES, NEW = 60, 200
# Narrow enough to recall a row from its copy, which is all there is to learn.
RECALLING = UniversumSVCCV(Cs=[100], cv=2)


def numbers(random, cases, is_near, _):
    values = random.normal(size=(cases.max() + 1, random.integers(2, 12)))[cases]
    return pd.DataFrame(values + is_near * 1e-3 * random.normal(size=values.shape)).add_prefix("x")


def number(random, cases, *_):
    return pd.DataFrame({"dose": random.normal(size=cases.max() + 1)[cases]})


def flag(random, cases, *_):
    return pd.DataFrame({"flag": random.integers(2, size=cases.max() + 1)[cases]})


def channel(random, cases, is_near, _):
    """Beside near repeats it changes from copy to copy."""
    drawn = random.choice(["web", "app"], len(cases))
    return pd.DataFrame({"channel": drawn if is_near else drawn[cases]})


def log(random, cases, *_):
    """The same measurements, logged at another time and place."""
    logged = {"time": random.random(len(cases)), "site": random.choice(["north", "south"], len(cases))}
    return pd.DataFrame(random.normal(size=(cases.max() + 1, 5))[cases]).add_prefix("x").assign(**logged)


def texts(random, cases, is_near, _):
    words = ["".join(random.choice(list("abcdefghijklmnop"), 5)) for _ in range(300)]
    written = [" ".join(random.choice(words, 8)) for _ in range(cases.max() + 1)]
    changes = [
        str,
        str.capitalize,
        "{}.".format,
        " {}".format,
        "{} please".format,
        lambda text: "z" + text[1:],
    ]
    return pd.DataFrame({"text": [changes[is_near * random.integers(6)](written[case]) for case in cases]})


def images(random, cases, is_near, folder):
    pixels = random.integers(10, 245, size=(cases.max() + 1, 8, 8))
    paths = [str(folder / f"{row}.png") for row in range(len(cases))]
    for case, path in zip(cases, paths, strict=True):
        Image.fromarray((pixels[case] + is_near * random.integers(-5, 6, (8, 8))).astype(np.uint8)).save(path)
    return pd.DataFrame({"image": paths})


CONTENTS = [
    [numbers],
    [log],
    [texts],
    [images],
    [number, flag],
    [texts, channel],
    [texts, numbers],
    [images, flag, texts],
]


@pytest.mark.parametrize(
    ("makers", "is_near"),
    [(makers, False) for makers in CONTENTS]
    + [(makers, True) for makers in CONTENTS if {texts, images} & {*makers}],
    ids=lambda value: (
        "+".join(make.__name__ for make in value) if isinstance(value, list) else f"near={value}"
    ),
)
@settings(max_examples=2)
@given(seed=st.integers(0, 10**6))
@pytest.mark.slow
def test_repeated_noise_stays_at_chance_and_rejection_at_its_rate(makers, is_near, seed, tmp_path_factory):
    random = np.random.default_rng(seed)
    repeated = random.permutation(np.repeat(np.arange(CASES), random.integers(2, 5, CASES)))
    cases = np.append(repeated, CASES + np.arange(NEW))
    folder = tmp_path_factory.mktemp("images")
    rows = pd.concat([make(random, cases, is_near, folder) for make in makers], axis=1)
    X, new, y = (
        rows[: len(repeated)],
        rows[len(repeated) :],
        random.permutation(np.arange(CASES) % 2)[repeated],
    )
    result = compare(X, y, estimator=RECALLING, random_state=seed)
    assert result.svm.test_error > 0.28  # three standard errors from chance
    assert "labelled rows are duplicates" in result.notes[0]
    model = OpenSetClassifier(LogisticRegression(), reject_rate=0.1, preprocessor=result.search.preprocessor)
    assert np.mean(model.fit(X, y).predict(new) == -1) < 0.28  # four standard errors from the rate


@pytest.mark.parametrize("change", [str.capitalize, lambda text: text.replace(" ", "  "), "{}.".format])
@pytest.mark.parametrize("place", ["inside", "before", "scikit-learn's"])
@pytest.mark.slow
def test_requests_that_are_written_again_do_not_raise_the_threshold(change, place):
    requests = pd.read_csv("docs/tutorials/clinc150/test.csv").query("label != 'oos'")
    requests = requests[requests.label.isin(requests.label.value_counts().index[:20])].sample(
        frac=1, random_state=0
    )
    known, new = requests[:200], requests[200:]
    model = OpenSetClassifier(LogisticRegression(), reject_rate=0.05)
    if place == "before":
        model = make_pipeline(TextEncoder(), model)
    else:
        model.set_params(preprocessor=TextEncoder() if place == "inside" else TfidfVectorizer())
    model.fit([*known.text, *map(change, known.text)], [*known.label] * 2)
    assert np.mean(model.predict(new.text.tolist()) == "unknown") < 0.15


@pytest.mark.parametrize("form", [np.asarray, np.ndarray.tolist, sparse.csr_matrix, pd.DataFrame])
def test_copies_are_found_in_any_container(form):
    X = np.tile(np.random.default_rng(0).normal(size=(50, 4)), (4, 1))
    notes = compare(form(X), np.arange(200) % 2, estimator=RECALLING, random_state=0).notes
    assert notes[0].startswith("150 of the 200")


def test_near_copies_are_found_among_more_rows_than_are_measured_against_each_other(monkeypatch):
    monkeypatch.setattr(near, "_CELL", 150)
    random = np.random.default_rng(0)
    X = normalize(np.tile(random.normal(size=(300, 100)), (2, 1)) + 0.02 * random.normal(size=(600, 100)))
    tested = compare(X, np.arange(600) % 2, estimator=RECALLING, random_state=0).predictions().draw.to_numpy()
    assert np.array_equal(tested[:300], tested[300:])


HONEST = {
    "a line": lambda random: random.normal(size=(300, 1)),
    "a plane": lambda random: random.normal(size=(300, 2)),
    "a curve": lambda random: np.sin(random.random((300, 1)) * np.arange(1, 30)),
    "a walk": lambda random: random.normal(size=(300, 5)).cumsum(axis=0),
    "tight clusters": lambda random: (
        50 * random.normal(size=(6, 5))[np.arange(300) % 6] + random.normal(size=(300, 5))
    ),
    "one coarse column": lambda random: random.integers(3, size=(300, 1)),
    "coarse columns": lambda random: random.integers(3, size=(300, 4)),
    "age and sex": lambda random: np.column_stack(
        [random.integers(18, 80, 300), random.integers(2, size=300)]
    ),
    "flags and a number": lambda random: np.column_stack(
        [random.integers(2, size=(300, 4)), random.random(300)]
    ),
    "flags and an amount": lambda random: np.column_stack(
        [random.integers(3, size=(300, 3)), random.lognormal(3, 2, 300)]
    ),
    "rounded measurements": lambda random: (30 * random.normal(size=(300, 4))).round(),
    "a replicated grid": lambda _: np.tile(np.indices((2, 5, 10)).reshape(3, -1).T, (3, 1)),
    "a grid": lambda _: np.indices((2, 3, 5, 10)).reshape(4, -1).T,
    "digits": lambda random: random.permutation(datasets.load_digits().data)[:300],
    "tumours": lambda random: random.permutation(datasets.load_breast_cancer().data)[:300],
}


@pytest.mark.parametrize("name", HONEST)
@settings(max_examples=5)
@given(seed=st.integers(0, 10**6))
@pytest.mark.slow
def test_honest_rows_are_split_as_scikit_learn_splits_them(name, seed):
    X, y = HONEST[name](np.random.default_rng(seed)), np.arange(300) % 2
    one = {"Cs": [1], "gammas": ["scale"], "loss": "squared", "scoring": "roc_auc"}
    ours, theirs = (UniversumSVCCV(cv=cv, **one).fit(X, y) for cv in (3, StratifiedKFold(3)))
    assert ours.best_score_ == theirs.best_score_


def test_coarse_rows_that_are_all_written_three_times_are_copies():
    random = np.random.default_rng(0)
    X = np.tile(np.column_stack([random.integers(18, 80, 60), random.integers(2, size=60)]), (3, 1))
    assert "are duplicates" in compare(X, np.arange(180) % 2, estimator=RECALLING, random_state=0).notes[0]


def test_a_text_that_recurs_often_beside_measurements_is_a_category():
    random = np.random.default_rng(0)
    X = texts(random, random.integers(30, size=300), False, None).join(
        pd.DataFrame(random.normal(size=(300, 4))).add_prefix("x")
    )
    assert compare(X, X.x0 > 0, estimator=RECALLING, random_state=0).notes == []


def test_small_classes_that_lie_far_apart_are_no_copies():
    random, y = np.random.default_rng(0), np.arange(200) % 40
    result = compare(
        random.normal(size=(40, 10))[y] + 0.01 * random.normal(size=(200, 10)), y, estimator=RECALLING
    )
    assert (result.svm.test_error, result.notes) == (0, [])


@pytest.mark.parametrize("width", [2, 10, 200])
def test_many_tight_clusters_are_no_copies(width):
    random, clusters = np.random.default_rng(0), np.arange(480) % 40
    X, y = (
        10 * random.normal(size=(40, width))[clusters] + 0.1 * random.normal(size=(480, width)),
        clusters % 2,
    )
    search = UniversumSVCCV().fit(X[:240], y[:240])
    assert search.best_score_ > 0.95
    assert search.score(X[240:], y[240:]) == 1


def test_near_copies_among_the_test_rows_are_counted():
    random, y = np.random.default_rng(0), np.arange(80) % 2
    X = texts(random, np.arange(100), False, None)
    X, X_test = X[:80], pd.concat([X[:20] + " please", X[80:]])
    notes = compare(X, y, X_test=X_test, y_test=y[:40], estimator=RECALLING).notes
    assert [note.partition(".")[0] for note in notes] == [
        "Left out 20 of the 40 test rows, because they are duplicates of training or validation rows"
    ]


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
def test_the_levels_of_a_wide_one_hot_column_are_no_copies(form):
    random = np.random.default_rng(1)
    levels = random.integers(120, size=1200)
    X = form(np.column_stack([np.eye(120)[levels], 0.3 * random.random((1200, 2))]))
    assert UniversumSVCCV().fit(X, levels % 2).best_score_ > 0.95


def test_one_coarse_column_in_large_units_makes_no_copies_of_wide_rows():
    random = np.random.default_rng(1)
    X, y = (
        np.column_stack([1000 * random.integers(60, size=600), random.normal(size=(600, 120))]),
        np.arange(600) % 2,
    )
    assert not any(
        "duplicate" in note.lower() for note in compare(X, y, estimator=RECALLING, repeats=1).notes
    )
