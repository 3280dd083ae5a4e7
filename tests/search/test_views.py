"""Columns beside a text or an image count only where they help."""

from collections import Counter

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from usvm import OpenSetClassifier, UniversumSVCCV, load, save
from usvm._cli import main
from usvm._features.items import Items
from usvm.encoders import TablePreprocessor

TOPICS = {
    "billing": ["invoice", "charge", "refund", "payment", "price"],
    "login": ["password", "account", "locked", "sign", "reset"],
    "shipping": ["parcel", "courier", "late", "address", "tracking"],
}
FILLER = ["please", "help", "my", "the", "today", "again", "with", "about", "thanks", "need", "why", "still"]


def tickets(size, seed, month=3):
    """Only the text tells the label."""
    random = np.random.default_rng(seed)
    labels = np.resize(list(TOPICS), size)
    words = [[*random.choice(TOPICS[label], 2), *random.choice(FILLER, 5)] for label in labels]
    notes = np.where(np.arange(size) % 25 == 7, "ask the team lead about this one", "")
    columns = {
        "created": [f"2024-{month:02}-{day:02}" for day in random.integers(1, 29, size)],
        "text": [" ".join(random.permutation(own)) for own in words],
        "lead_time": random.lognormal(size=size),
        "annotator": random.choice(["ann", "bob", "eve"], size),
        "notes": notes,
    }
    return pd.DataFrame(columns), labels


def with_amount(size, seed):
    """The label tells the topic, and whether the amount is large."""
    X, topics = tickets(size, seed)
    random = np.random.default_rng(seed + 100)
    is_large = random.random(size) < 0.5
    X["amount"] = 1000 * (random.normal(size=size) + 8 * is_large)
    return X, np.char.add(topics, np.where(is_large, " large", " small"))


def used(preprocessor):
    return [name for name, role in preprocessor.roles_.items() if role != "left out"]


def search(**settings):
    return UniversumSVCCV(**{"preprocessor": "auto", "random_state": 0} | settings)


@pytest.mark.parametrize("settings", [{}, {"search": "published", "Cs": [10], "gammas": [0.5]}])
def test_useless_columns_change_nothing(settings, tmp_path):
    (X, y), (later, _) = tickets(45, 0), tickets(60, 1, month=12)
    model = search(**settings).fit(X, y)
    assert "does not use 'created'" in model.choice_
    expected = search(**settings).fit(X[["text"]], y).decision_function(later[["text"]])
    save(model, tmp_path / "model.usvm")
    for fitted in model, load(tmp_path / "model.usvm"):
        for rows in later, later[["text"]], later["text"].tolist():
            assert_allclose(fitted.decision_function(rows), expected, atol=1e-8)


def test_one_useful_column_is_found_among_useless_ones():
    (X, y), (X_test, y_test) = with_amount(90, 0), with_amount(200, 1)
    model = search().fit(X, y)
    assert used(model.best_estimator_[0]) == ["text", "amount"]
    assert model.score(X_test[["amount", "text"]], y_test) > 0.95
    with pytest.raises(ValueError, match=r"lacks 'amount'.*drop"):
        model.predict(X_test[["text"]])


def test_a_column_that_is_named_in_keep_is_used():
    model = search(preprocessor=TablePreprocessor(keep="lead_time")).fit(*tickets(45, 0))
    assert used(model.best_estimator_[0]) == ["text", "lead_time"]


def test_a_second_text_of_noise_is_left_out():
    X, y = tickets(45, 0)
    X = pd.DataFrame({"other": np.roll(tickets(45, 5)[0]["text"].sample(frac=1, random_state=0), 1)}).join(X)
    assert used(search().fit(X, y).best_estimator_[0]) == ["text"]


def test_one_class_takes_the_text_alone():
    X, y = tickets(90, 0)
    model = OpenSetClassifier(preprocessor="auto", reject_rate=0.1).fit(X[y == "login"], y[y == "login"])
    assert used(model.preprocessor_) == ["text"]


def test_each_text_is_encoded_once(monkeypatch):
    times, transform = Counter(), Items.transform
    monkeypatch.setattr(Items, "transform", lambda items, X: times.update(X) or transform(items, X))
    (X, y), (pile, _), (others, _) = with_amount(90, 0), with_amount(60, 1), with_amount(20, 2)
    X, pile, others = (rows.drop(columns="notes") for rows in (X, pile, others))
    OpenSetClassifier(preprocessor="auto", reject_rate=0.1).fit(X, y, X_unlabelled=pile, X_universum=others)
    assert set(times.values()) == {1}
    assert times.keys() >= {*X["text"], *pile["text"], *others["text"]}


@pytest.mark.parametrize("flags", ["", "-C 10", "--reject-rate 0.1"])
def test_the_command_answers_a_raw_file_as_without_the_columns(flags, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (X, y), (later, _) = tickets(45, 0), tickets(60, 1, month=12)
    X.assign(label=y).to_csv("all.csv", index=False)
    X[["text"]].assign(label=y).to_csv("text.csv", index=False)
    later.to_csv("later.csv", index=False)
    later[["text"]].to_csv("raw.csv", index=False)
    for name in "all", "text":
        assert main(f"train {name}.csv -o {name}.usvm {flags}".split()) == 0
    assert "does not use 'created', 'lead_time', 'annotator', 'notes'" in capsys.readouterr().err
    answers = []
    for number, files in enumerate(["text.usvm raw.csv", "all.usvm raw.csv", "all.usvm later.csv"]):
        assert main(f"predict {files} -o {number}.csv".split()) == 0
        answers.append(pd.read_csv(f"{number}.csv"))
    for own in answers[1:]:
        pd.testing.assert_frame_equal(own, answers[0], atol=1e-6)
    assert (load("all.usvm").fit(X, y).predict(later) == answers[0]["label"]).all()


@pytest.mark.parametrize("raw", ["raw.csv", "renamed.csv", "raw.txt"])
@pytest.mark.usefixtures("_empty_folder")
def test_a_file_may_lack_a_column_unless_it_is_needed(raw, capsys):
    texts = tickets(30, 1)[0]["text"]
    texts.to_csv("raw.csv", index=False)
    texts.rename("message").to_csv("renamed.csv", index=False)
    texts.to_csv("raw.txt", index=False, header=False)
    for name, (X, y) in {"useless": tickets(45, 0), "useful": with_amount(90, 0)}.items():
        X.assign(label=y).to_csv(f"{name}.csv", index=False)
    assert main(f"train useless.csv -C 10 --unlabelled {raw} -o model.usvm".split()) == 0
    assert main(f"predict model.usvm {raw}".split()) == 0
    assert main(["train", "useful.csv", "-C", "10", "-o", "model.usvm"]) == 0
    capsys.readouterr()
    for line in f"predict model.usvm {raw}", f"train useful.csv -C 10 --unlabelled {raw} -o other.usvm":
        assert main(line.split()) != 0
        message = " ".join(capsys.readouterr().err.split())
        assert "lacks 'amount'." in message
        assert "--drop 'amount'" in message


def test_an_image_keeps_its_useful_column_in_the_export(tmp_path, monkeypatch):
    pytest.importorskip("onnxruntime")
    image = pytest.importorskip("PIL.Image")
    monkeypatch.chdir(tmp_path)
    random = np.random.default_rng(0)
    is_bright, is_large = random.integers(2, size=(2, 60))
    for number, bright in enumerate(is_bright):
        image.fromarray((random.integers(80, size=(8, 8)) + 150 * bright).astype("u1")).save(f"{number}.png")
    columns = {
        "noise": random.normal(size=60),
        "photo": [f"{number}.png" for number in range(60)],
        "shop": random.choice(["x", "y"], 60),
        "size": random.normal(size=60) + 8 * is_large,
        "label": 2 * is_bright + is_large,
    }
    table = pd.DataFrame(columns)
    table.to_csv("train.csv", index=False)
    table[["size", "photo"]].to_csv("raw.csv", index=False)
    assert main(["train", "train.csv", "-o", "model.usvm"]) == 0
    assert main(["export", "model.usvm", "-o", "exported", "--check", "raw.csv"]) == 0
    assert (load("model.usvm").predict(table[["size", "photo"]]) == table["label"]).all()
