"""Piles as exports really are: flooded, one-sided, large, or with a wild cell."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from scipy import sparse
from sklearn.base import clone
from sklearn.feature_extraction.text import TfidfTransformer

from tests.pile.test_learning import DIGITS, LABELS, digits, measures
from usvm import OpenSetClassifier, UniversumSVC, UniversumSVCCV, suggest
from usvm._learn.pile import graph
from usvm._solver.kernels.distances import centred
from usvm.encoders import TablePreprocessor

pytestmark = pytest.mark.filterwarnings("ignore:Too few labelled rows")
TOPICS = {
    "card": "card lost stolen pin blocked replace expired chip",
    "loan": "loan rate borrow repay interest mortgage term credit",
    "other": "weather rain pizza music football holiday flight recipe",
}
FILLERS = [
    "please",
    "my",
    "the",
    "help",
    "with",
    "about",
    "need",
    "a",
    "how",
    "can",
    "want",
    "what",
    "today",
    "now",
]


def messages(topics, seed):
    random = np.random.default_rng(seed)
    return [
        " ".join(random.permutation([*random.choice(TOPICS[topic].split(), 3), *random.choice(FILLERS, 4)]))
        for topic in topics
    ]


Y = ["card", "loan"] * 5
X, PILE, NEW = messages(Y, 0), messages(list(TOPICS) * 50, 1), messages(list(TOPICS) * 20, 2)
TICKETS = [f"Your ticket #{743156 + 17 * number} has been received" for number in range(800)]
GREETINGS = [
    f"Dear {''.join(name)}, your order has shipped"
    for name in np.random.default_rng(0).choice(list("abcdefgh"), (300, 7))
]


def scores_with(pile):
    model = OpenSetClassifier(preprocessor="auto", random_state=0).fit(X, Y, X_unlabelled=pile)
    return model.score_samples(NEW)


@pytest.mark.parametrize(
    "flood", [["thanks"] * 60_000, ["Thanks!", "thanks", "THANKS "] * 300, TICKETS, GREETINGS], ids=range(4)
)
def test_a_flood_counts_once(flood):
    assert_allclose(scores_with(PILE + flood), scores_with([*PILE, flood[0]]), atol=1e-6)


def test_a_flood_counts_once_beside_other_columns():
    def table(texts):
        return pd.DataFrame({"text": texts, "wait": np.random.default_rng(0).normal(size=len(texts))})

    chosen = suggest(table(X), Y, table(PILE + ["thanks a lot"] * 500), n=len(PILE) // 2)
    assert np.sum(chosen["row"] >= len(PILE)) <= 1


@pytest.mark.parametrize("note", ["sent in by post", "sample {} sent in by post"])
def test_a_note_that_recurs_does_not_make_rows_the_same(note):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(110, 3)), columns=list("abc"))
    table["note"] = list(map(note.format, range(110)))
    chosen = suggest(table[:10], Y, table[10:], n=80, preprocessor=TablePreprocessor(text=["note"]))
    assert len(chosen) == 80


def test_one_caption_does_not_make_images_the_same(tmp_path):
    paths = [str(tmp_path / f"{number}.png") for number in range(30)]
    for path, digit in zip(paths, DIGITS, strict=False):
        Image.fromarray(np.uint8(255 * digit / DIGITS.max()).reshape(8, 8)).save(path)
    table = pd.DataFrame({"scan": paths, "caption": X + ["no caption was given"] * 20})
    chosen = suggest(table[:10], Y, table[10:], n=15, preprocessor=TablePreprocessor(text=["caption"]))
    assert len(chosen) == 15


def test_a_pile_of_blank_texts_is_said_to_be_unused():
    search = UniversumSVCCV(preprocessor="auto").fit(X, Y, X_unlabelled=["", " ", None])
    assert "its 3 rows are all blank" in search.choice_


def test_suggestions_pass_over_a_template_and_an_empty_text():
    pile = ["", " ", *TICKETS, *PILE]
    chosen = [pile[row] for row in suggest(X, Y, pile, n=100)["row"]]
    assert sum(text in TICKETS for text in chosen) <= 1
    assert all(map(str.strip, chosen))


@pytest.mark.parametrize("wild", [99_999, 1e30])
def test_one_wild_cell_changes_little(wild):
    random = np.random.default_rng(0)
    y = np.arange(400) % 2
    rows = random.normal(size=(400, 4)) * [1, 1, 1, 100] + 4 * y[:, None] * [1, 1, 0, 0]
    strangers, pile = rows[300:] + np.array([0, 0, 12, 0]), rows[40:300].copy()
    pile[7, 2] = wild
    model = OpenSetClassifier(preprocessor="auto", random_state=0).fit(rows[:40], y[:40], X_unlabelled=pile)
    assert np.mean(model.predict(strangers) == -1) > 0.95
    assert model.score(rows[300:], y[300:]) > 0.8


@pytest.mark.slow
def test_a_pile_that_is_mostly_of_one_class_does_no_harm():
    changes = []
    for seed in range(10):
        X, y, _, _, *test = digits(seed, classes=4, size=0)
        is_piled = np.random.default_rng(seed).random(len(LABELS)) < np.where(y[0] == LABELS, 0.8, 0.02)
        model = OpenSetClassifier(reject_rate=0.1, random_state=0)
        plain = measures(clone(model).fit(X, y), *test)
        changes.append(np.subtract(measures(model.fit(X, y, X_unlabelled=DIGITS[is_piled]), *test), plain))
    assert (np.mean(changes, axis=0)[:2] < [0.01, 0.04]).all()


@pytest.mark.parametrize("classes", [2, 4])
def test_held_out_values_with_a_pile_are_those_of_refits(classes):
    """A class weight of 1 changes no model, but makes the search refit on each fold."""
    X, y, pile, *_ = digits(0, classes, size=200)
    rows = {"groups": np.arange(len(y)) % 5, "groups_unlabelled": np.arange(200) % 9}
    found = [
        UniversumSVCCV(class_weight=weight, loss="squared", Cs=[10])
        .fit(X, y, X_unlabelled=pile, **rows)
        .cv_results_
        for weight in (None, dict.fromkeys(y, 1.0))
    ]
    direct, refitted = (results["mean_test_score"][results["step"] == 3] for results in found)
    assert direct == pytest.approx(refitted, abs=1e-6)


@settings(max_examples=10)
@given(seed=st.integers(0, 1000), size=st.integers(3, 200), width=st.integers(1, 5))
def test_the_graph_kernel_is_the_inverse_of_its_formula(seed, size, width):
    rows, first = np.random.default_rng(seed).normal(size=(size, width)), min(size, 40)
    weights = graph.edge_weights(centred(rows)).toarray()
    roots = np.sqrt(weights.sum(axis=1))
    kernel = np.linalg.inv(np.eye(size) - 0.99 * weights / np.outer(roots, roots))
    kernel = (kernel - 90 * np.outer(roots, roots) / (roots @ roots))[:first, :first]
    found = graph.likeness(rows, first)[:first]
    assert_allclose(found, kernel / np.sqrt(np.outer(kernel.diagonal(), kernel.diagonal())), atol=0.05)
    assert np.linalg.eigvalsh(found).min() > 0


@pytest.mark.slow
def test_a_pile_of_fifty_thousand_rows_is_sorted_whole():
    """Two close spirals. So many rows find their neighbours cell by cell."""
    random = np.random.default_rng(0)

    def spirals(turns):
        y = np.arange(len(turns)) % 2
        angles = 2 * np.pi * turns + np.pi * y
        rows = turns[:, None] * np.column_stack([np.cos(angles), np.sin(angles)])
        return rows + 0.03 * random.normal(size=rows.shape), y

    (X, y), (pile, truth) = spirals(np.linspace(1, 2, 200)), spirals(random.uniform(1, 2, 50_000))
    model = UniversumSVC(C=10, gamma=5, loss="squared", C_unlabelled=1).fit(X, y, X_unlabelled=pile)
    assert model.unlabelled_support_.max() > 45_000
    assert_array_equal(model.predict(pile[:2000]), truth[:2000])


@pytest.mark.slow
def test_unequal_labels_do_not_make_an_even_pile_seem_one_sided(data_dir):
    X = TfidfTransformer(sublinear_tf=True).fit_transform(sparse.load_npz(data_dir / "newsgroups20.npz"))
    y = np.load(data_dir / "newsgroups20.npz")["y"]
    members = [np.random.default_rng(0).permutation(np.flatnonzero(y == group)) for group in (6, 8, 10, 14)]
    few = np.concatenate([rows[:size] for rows, size in zip(members, (5, 6, 8, 14), strict=True)])
    pile, test = (
        np.concatenate([rows[part] for rows in members]) for part in (slice(20, 400), slice(400, 550))
    )
    search = UniversumSVCCV().fit(X[few], y[few], X_unlabelled=X[pile])
    assert search.score(X[test], y[test]) > search.svm_.score(X[test], y[test]) + 0.1
