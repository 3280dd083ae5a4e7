"""Beside texts, a class's name is one more training row."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from PIL import Image
from sklearn.kernel_ridge import KernelRidge

from usvm import OpenSetClassifier, UniversumSVCCV, compare, load
from usvm._cli import main
from usvm.encoders import ImageEncoder, TextEncoder

pytestmark = [
    pytest.mark.usefixtures("_empty_folder"),
    pytest.mark.filterwarnings("ignore:Too few labelled rows"),
]
EXAMPLES = {
    "lost_card": ["my card is gone", "where did my card go", "someone took the card", "card not in wallet"],
    "PayBill": ["the bill is due", "settle my water bill", "an old bill came", "sort this bill out"],
    "open-account": ["a new account please", "get me an account", "account for my son", "one more account"],
}
X, Y = [text for texts in EXAMPLES.values() for text in texts], np.repeat(list(EXAMPLES), 4)
BY_NAME = ["lost", "pay", "open"]  # no example has these words
CODES = np.repeat(["k7", "q2", "z9"], 4)
DESCRIBED = {"k7": "lost plastic", "q2": "pay invoices", "z9": "open savings"}


def search(**parameters):
    return UniversumSVCCV(preprocessor="auto", random_state=0, **parameters)


@pytest.mark.parametrize("estimator", [search(), search(loss="hinge"), search(search="published")])
def test_the_words_of_a_name_find_its_class(estimator):
    assert estimator.fit(X, Y).predict(BY_NAME).tolist() == list(EXAMPLES)
    assert estimator.best_estimator_[-1].support_.max() < len(X)


def test_names_are_rows_of_the_fit_and_are_never_held_out():
    parameters = {
        "Cs": [10],
        "gammas": [0.5],
        "loss": "squared",
        "fit_intercept": False,
        "scoring": "accuracy",
    }
    fitted = UniversumSVCCV(preprocessor=TextEncoder(), cv=2, **parameters).fit(X[:8], Y[:8])
    encoder = TextEncoder().fit(X[:8])
    rows, signs = encoder.transform([*X[:8], "lost card", "pay bill"]), [1] * 4 + [-1] * 4 + [1, -1]
    ridge = KernelRidge(0.05, kernel="rbf", gamma=0.5).fit(rows, signs)
    assert_allclose(fitted.decision_function(X), ridge.predict(encoder.transform(X)), atol=1e-8)
    assert fitted.best_estimator_[-1].n_support_.tolist() == [4, 4]


@pytest.mark.parametrize("labels", [CODES, np.repeat([1, 2, 3], 4)])
def test_names_that_mean_nothing_change_nothing(labels):
    with_names, without = (search(class_names=flag).fit(X, labels) for flag in (True, False))
    assert_allclose(with_names.decision_function(BY_NAME), without.decision_function(BY_NAME))


def test_descriptions_serve_rejection_too_and_beside_other_columns():
    def table(texts):
        return pd.DataFrame({"text": texts, "wait": np.random.default_rng(0).normal(size=len(texts))})

    pile = table([f"{text} {ending}" for text in X for ending in ("thanks", "now", "sir")])
    models = [
        OpenSetClassifier(preprocessor="auto", class_names=names).fit(table(X), CODES, X_unlabelled=pile)
        for names in (DESCRIBED, False)
    ]
    new = table(list(DESCRIBED.values()))
    assert models[0].predict(new).tolist() == list(DESCRIBED)
    assert (models[0].score_samples(new) > models[1].score_samples(new)).all()


def test_names_leak_nothing_on_shuffled_labels():
    random = np.random.default_rng(0)
    words = ["lost", "card", "pay", "bill", "my", "the", "please", "help", "now", "today"]
    texts = [" ".join(random.choice(words, 6)) for _ in range(120)]
    result = compare(texts, random.choice(["lost_card", "pay_bill"], 120), rivals=False, random_state=0)
    assert result.svm.test_error > 0.35


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("names.csv", "name,description\nk7,lost plastic\nq2,pay invoices\nz9,open savings\n"),
        ("names.csv", '\ufeffK7;"lost plastic"\r\nq2;pay invoices\r\n\r\nz9 ;open savings\r\n'),
        ("names.txt", "k7\tlost, plastic\nq2\tpay invoices\nz9\topen savings"),
    ],
)
def test_the_command_reads_descriptions(name, content):
    pd.DataFrame({"text": X, "label": CODES}).to_csv("few.csv", index=False)
    Path(name).write_bytes(content.encode())
    assert main(["train", "few.csv", "--class-names", name, "-o", "model"]) == 0
    assert load("model").predict(BY_NAME).tolist() == list(DESCRIBED)


def test_the_command_turns_names_off_and_names_a_mistake(capsys):
    pd.DataFrame({"text": X, "label": Y}).to_csv("few.csv", index=False)
    Path("names.txt").write_text("Lost card\npay bill\n")
    for flag, is_used in ("none", False), ("names.txt", True):
        assert main(["train", "few.csv", "--class-names", flag, "-o", "model"]) == 0
        assert ("name or description" in capsys.readouterr().out) == is_used
    Path("names.txt").write_text("lost card\nclose account\n")
    assert main(["train", "few.csv", "--class-names", "names.txt", "-o", "model"]) == 1
    assert "'close account', but the classes are" in capsys.readouterr().err


def test_a_described_class_may_have_no_weight():
    fitted = search(class_names=DESCRIBED, class_weight={"z9": 0}).fit(X, CODES)
    assert fitted.predict(BY_NAME[:2]).tolist() == ["k7", "q2"]


def test_a_description_serves_a_lone_class():
    described, plain = (
        OpenSetClassifier(preprocessor="auto", class_names=names).fit(X[:4], CODES[:4])
        for names in ({"k7": "lost plastic"}, False)
    )
    assert described.predict(["lost plastic"]).tolist() == ["k7"]
    assert described.score_samples(["lost plastic"]) > plain.score_samples(["lost plastic"])


def test_the_command_passes_over_a_heading_and_the_labels_of_the_universum():
    pd.DataFrame({"text": X, "topic": CODES}).to_csv("few.csv", index=False)
    pd.DataFrame(DESCRIBED.items(), columns=["topic", "meaning"]).to_csv("names.csv", index=False)
    flags = ["--label", "topic", "--classes", "k7,q2", "--class-names", "names.csv"]
    assert main(["train", "few.csv", *flags, "-o", "model"]) == 0
    assert load("model").predict(BY_NAME[:2]).tolist() == ["k7", "q2"]


def test_mistakes_are_named():
    images = [Image.new("L", (4, 4), 20 * shade) for shade in range(12)]
    with pytest.raises(ValueError, match="needs raw texts, and no images"):
        UniversumSVCCV(preprocessor=ImageEncoder(), class_names=DESCRIBED).fit(images, CODES)
    with pytest.raises(ValueError, match="'k8', but the classes are"):
        search(class_names={"k8": "words"}).fit(X, CODES)
    with pytest.raises(ValueError, match="needs raw texts"):
        search(class_names={"k7": "words"}).fit(np.eye(12), CODES)
    with pytest.raises(ValueError, match="class_names must be"):
        search(class_names=["k7"]).fit(X, CODES)
