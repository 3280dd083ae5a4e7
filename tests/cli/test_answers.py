"""What `predict` adds on request, and what `train` and `compare` say of a rare class."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from sklearn.base import clone
from sklearn.decomposition import PCA
from sklearn.metrics import precision_recall_fscore_support
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

from usvm import OpenSetClassifier, UniversumSVCCV, explain, load, save


def write_table(name, size, seed, kinds=("ant", "bee", "cat"), shares=None):
    """Only `length` and `home` tell the kinds apart."""
    random = np.random.default_rng(seed)
    codes = random.choice(len(kinds), size, p=shares)
    frame = pd.DataFrame(random.normal(size=(size, 3)).round(3), columns=["age", "length", "width"])
    frame["length"] += 2.5 * codes
    frame["home"] = np.where((codes == 2) & (random.random(size) < 0.9), "house", "field")
    frame["label"] = np.array(kinds)[codes]
    frame.insert(0, "animal_id", [f"A{seed}-{row}" for row in range(size)])
    frame.to_csv(name, index=False)
    return frame


@pytest.fixture
def animals(usvm):
    write_table("animals.csv", 120, 0)
    usvm("train animals.csv --reject-rate 0.1 --universum none --kernel rbf -o model")
    return write_table("new.csv", 200, 1, ("ant", "bee", "cat", "dog", "elk"))


def test_another_rate_is_that_of_a_retrained_model(usvm, animals):
    usvm("train animals.csv --reject-rate 0.3 --universum none --kernel rbf -o strict")
    retrained = usvm("predict strict new.csv").out
    assert (
        usvm("predict model new.csv --reject-rate 0.3").out == retrained != usvm("predict model new.csv").out
    )
    in_python = load("model").predict(animals, reject_rate=0.3)
    assert in_python.tolist() == load("strict").predict(animals).tolist()
    assert "too few labelled rows" in usvm("predict model new.csv --reject-rate 0.001").err
    assert "a share between 0 and 1" in usvm("predict model new.csv --reject-rate 5", status=1).err


def test_top_gives_the_models_probabilities_in_order_and_the_ids(usvm, animals):
    usvm("predict model new.csv --top 2 -o top.csv")
    top, model = pd.read_csv("top.csv"), load("model")
    probabilities = model.predict_proba(animals)
    assert list(top) == ["label", "best", "confidence", "label 2", "confidence 2", "score", "animal_id"]
    assert top["label"].tolist() == model.predict(animals).tolist()
    assert "unknown" in set(top["label"])
    assert top[["confidence 2", "confidence"]].to_numpy() == pytest.approx(np.sort(probabilities)[:, 1:])
    assert top["label 2"].tolist() == model.classes_[probabilities.argsort()[:, 1]].tolist()
    assert "label 4" not in usvm("predict model new.csv --top 9").out


def test_routing_and_rejection_are_scored_apart(usvm, animals):
    found, model = json.loads(usvm("predict model new.csv --json").out), load("model")
    answers, truth = model.predict(animals), animals["label"].to_numpy(str)
    is_known, is_kept = np.isin(truth, model.classes_), answers != "unknown"
    best = model.classes_[model.decision_function(animals).argmax(axis=1)]
    precision, recall, _, sizes = precision_recall_fscore_support(truth, answers, labels=model.classes_)
    assert pd.DataFrame(found["classes"]).to_numpy() == pytest.approx(np.array([sizes, precision, recall]))
    assert found["routing"]["accuracy"] == pytest.approx(np.mean((best == truth)[is_known]))
    assert found["routing"]["accuracy_of_kept"] == pytest.approx(np.mean((best == truth)[is_known & is_kept]))
    assert found["rejection"]["kept"] == pytest.approx(is_kept[is_known].mean())
    assert found["rejection"]["let_through"] == pytest.approx(is_kept[~is_known].mean())
    assert 1 - found["error"] == pytest.approx(model.score(animals, truth))
    printed = usvm("predict model new.csv -o out.csv").out
    assert all(
        word in printed
        for word in ("Classification:", "Rejection:", f"{precision[0]:.1%}", f"{recall[2]:.1%}")
    )


def test_explain_names_the_nearest_row_of_the_class_and_the_telling_columns(usvm, animals):
    usvm("train animals.csv --id animal_id --reject-rate 0.1 -o model")
    usvm("predict model new.csv --explain -o why.csv")
    why, train, encode = (
        pd.read_csv("why.csv"),
        pd.read_csv("animals.csv"),
        load("model").preprocessor_.transform,
    )
    features, kept = ["age", "length", "width", "home"], why["label"] != "unknown"
    distances = cdist(encode(animals[features]), encode(train[features]))
    distances[why["label"].to_numpy()[:, None] != train["label"].to_numpy()] = np.inf
    assert why["nearest"][kept].tolist() == train["animal_id"][distances[kept].argmin(axis=1)].tolist()
    first = why["because"].str.partition(";")[0]
    assert first[why["label"] == "ant"].eq("length").mean() > 0.9
    assert first[animals["label"] == "elk"].eq("length").mean() > 0.9  # why it was turned away


@pytest.mark.parametrize("flags", ["--kernel adaptive", "-C 0.01", "--kernel linear --loss squared"])
def test_the_nearest_row_to_a_training_row_is_its_own_line(usvm, flags):
    frame = write_table("animals.csv", 60, 0).drop(columns="animal_id")
    frame.loc[3, "label"] = None
    frame.to_csv("animals.csv", index=False)
    usvm(f"train animals.csv {flags} --unlabelled none -o model")
    usvm("predict model animals.csv --explain -o why.csv")
    why = pd.read_csv("why.csv")
    assert (why["nearest"] == np.arange(2, 62))[why["label"] == frame["label"]].mean() > 0.9


def test_texts_are_copied_on_request_and_never_stored(usvm):
    texts = [f"{start} item{row}" for row in range(12) for start in ("cancel my order", "where is my parcel")]
    pd.DataFrame({"text": texts, "size": np.arange(24) % 5, "label": ["a", "b"] * 12}).to_csv(
        "t.csv", index=False
    )
    usvm("train t.csv -o model --keep size")
    assert b"parcel" not in Path("model").read_bytes()
    usvm("predict model t.csv --top 1 --explain -o why.csv")
    why = pd.read_csv("why.csv")
    assert list(why) == ["label", "best", "confidence", "nearest", "because", "text"]
    assert why["text"].tolist() == texts
    assert why["because"].str.startswith("text").all()


def test_a_wide_table_is_explained_by_its_telling_columns(usvm):
    X, y = np.random.default_rng(0).normal(size=(40, 300)), np.arange(40) % 2
    X[:, 250] += 30 * y
    pd.DataFrame(X).add_prefix("gene").assign(label=y).to_csv("genes.csv", index=False)
    usvm("train genes.csv --no-scale --universum none -o model")
    usvm("predict model genes.csv --explain -o why.csv")
    assert set(pd.read_csv("why.csv")["because"]) == {"gene250"}


def test_a_model_that_lacks_what_a_flag_needs_says_to_retrain(usvm, rows):
    save(UniversumSVCCV().fit(rows.X, rows.y), "model")
    for model in ["model", *(Path(__file__).parents[1] / "open_set/format2").glob("*.usvm")]:
        assert "Retrain" in usvm(f"predict {model} test --reject-rate 0.1", status=1).err


def test_python_explains_a_model_as_the_command_does(usvm, animals):
    usvm("predict model new.csv --explain -o why.csv")
    why = pd.read_csv("why.csv", dtype=str, keep_default_na=False)[["label", "nearest", "because"]]
    assert explain(load("model"), animals).to_numpy().tolist() == why.to_numpy().tolist()


def test_explain_asks_for_a_table_when_given_one_bare_row():
    X = np.arange(12.0).reshape(6, 2)
    with pytest.raises(ValueError, match="one row for each case"):
        explain(UniversumSVCCV().fit(X, [0, 0, 0, 1, 1, 1]), X[0])


@pytest.mark.parametrize("is_stored", [False, True])
@pytest.mark.parametrize(
    "model", [UniversumSVCCV(preprocessor="auto", kernel="rbf"), OpenSetClassifier(preprocessor="auto")]
)
def test_a_model_from_python_names_the_nearest_row_by_its_position(model, is_stored, tmp_path):
    X = write_table(tmp_path / "animals.csv", 90, 0).set_index("animal_id")
    y = X.pop("label")
    model = clone(model).set_params(random_state=0).fit(X, y)
    if is_stored:
        save(model, tmp_path / "model")
        model = load(tmp_path / "model")
    why = explain(model, X)
    assert why["label"].tolist() == model.predict(X).tolist()
    assert (why["nearest"] == np.arange(90))[why["label"] == y].mean() > 0.9
    assert why["because"][y == "ant"].str.startswith("length").mean() > 0.8


def test_no_column_is_named_behind_a_transformer_that_mixes_them():
    X = np.random.default_rng(0).normal(size=(40, 3))
    model = make_pipeline(PCA(), UniversumSVCCV()).fit(X, X[:, 2] > 0)
    assert list(explain(model, X)) == ["label", "nearest"]
    with pytest.raises(ValueError, match="own classifiers"):
        explain(SVC().fit(X, X[:, 2] > 0), X)


def test_a_rare_class_that_is_missed_is_named_with_the_flag_that_catches_it(usvm):
    for name, size, seed in ("rare.csv", 400, 0), ("new.csv", 3000, 1):
        frame = write_table(name, size, seed, ("well", "ill"), [0.88, 0.12])
        frame.assign(length=frame["length"] - 1.3 * (frame["label"] == "ill")).to_csv(name, index=False)
    flags = "rare.csv --universum none --kernel rbf"
    for line in f"train {flags} -o model", f"compare {flags} --no-rivals":
        assert "--sensitivity 0.9 --positive 'ill'" in usvm(line).out
    flags += " --sensitivity 0.9 --positive ill"
    assert json.loads(usvm(f"train {flags} -o model --json").out)["sensitivity"]["positive"] == "ill"
    recall = json.loads(usvm("predict model new.csv --json").out)["classes"]["ill"]["recall"]
    assert recall == pytest.approx(0.9, abs=0.07)
    usvm("predict model new.csv --top 2 -o top.csv")
    top = pd.read_csv("top.csv")
    assert (top["label"] != top["label 2"]).all()
    assert top["confidence"][top["label"] == "ill"].min() < 0.5
    assert "--search auto" in usvm(f"train {flags} -C 1 -o model", status=1).err


@pytest.mark.parametrize("kinds", [("$a", "b$"), ("ant", "bee", "cat")])
@pytest.mark.slow
def test_figures_for_a_paper(usvm, kinds):
    write_table("animals.csv", 60, 0, kinds)
    result = json.loads(usvm("compare animals.csv --universum none --figures out/paper --json").out)
    folder = Path("out/paper")
    pdfs = [(folder / f"{name}.pdf").read_bytes() for name in ("roc", "precision-recall", "calibration")]
    assert all(pdf.startswith(b"%PDF") and b"/Type3" not in pdf for pdf in pdfs)
    table = pd.read_csv(folder / "table.csv").set_index(["model", "measure"])
    expected = [result["svm"]["test_error"], *result["svm"]["metrics"]["intervals"]["test_error"]]
    assert table.loc["SVM", "test_error"].tolist() == pytest.approx(expected)
    assert table["value"]["random forest", "test_error"] == pytest.approx(
        result["rivals"]["random_forest"]["test_error"]
    )
    assert "cannot be created as a folder" in usvm("compare animals.csv --figures animals.csv", status=1).err
