"""What `usvm predict` writes, and texts and images from training to prediction."""

import io
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from PIL import Image

from usvm import OpenSetClassifier, UniversumSVC, load, save

FOOD = [f"{verb} me some {dish}, please" for verb in ("cook", "order") for dish in ("soup", "rice", "pasta")]
RAIN = [f"will it {verb} {when}" for verb in ("rain", "snow") for when in ("today", "soon", "at night")]
NEW, TRUTH = ["cook, quickly, some rice", '"will it snow', "order soup"], ["food", "weather", "food"]


def written(printed):
    return pd.read_csv(io.StringIO(printed.out), dtype=str, keep_default_na=False)


def test_the_account_comes_first_and_leaves_json_alone(usvm):
    printed = usvm("train table.csv -o m -C 1 --groups site --json")
    assert printed.err.splitlines()[:6] == [
        "table.csv: 40 labelled rows, 2 features, 2 classes (20 of '=no', 20 of '[bold]yes').",
        "  Label: 'label'",
        "  Numbers: 'size'",
        "  Categories: 'colour'",
        "  Groups: 'site'",
        "  Ids: 'id'",
    ]
    assert json.loads(printed.out)["model"] == "m"


@pytest.mark.parametrize(
    ("flags", "scaled"), [("", True), ("--no-scale", False), ("--gamma 0.3", False), ("-C 1", False)]
)
def test_the_search_chooses_to_scale_away_a_loud_column(usvm, rows, flags, scaled):
    noise = 30_000 * np.random.default_rng(0).normal(size=40)
    np.savez("loud.npz", X=np.c_[rows.X, noise], y=rows.y)
    usvm(f"train loud.npz -o m --universum none {flags}")
    assert bool(getattr(load("m").preprocessor_, "scale", False)) == scaled


def test_ids_and_labels_are_written_as_typed(usvm, rows):
    ids = ["=cmd()", *(f"00{row}" for row in range(39))]
    table = pd.DataFrame({"x": rows.y + rows.X[:, 0] / 9, "tube": ids, "z": 0, "label": ["007", "07"] * 20})
    table.to_csv("t.csv", index=False)
    usvm("train t.csv -o m -C 9 --id tube")
    result = written(usvm("predict m t.csv --id z"))
    assert list(result) == ["label", "decision", "tube", "z"]
    assert (result.label.tolist(), result.tube.tolist()) == (table.label.tolist(), ["'=cmd()", *ids[1:]])
    table.drop(columns="tube").to_csv("t.csv", index=False)
    assert "has no id column 'tube'" in usvm("predict m t.csv").err


def test_probabilities_come_from_a_search(usvm, rows):
    usvm("train train -o m -C 1")
    assert "Train it again" in usvm("predict m test --probabilities", 1).err
    assert not hasattr(load("m"), "predict_proba")
    usvm("train table.csv -o m --id id --universum none")
    result = written(usvm("predict m table.csv --probabilities"))
    assert list(result) == ["label", "decision", "probability =no", "probability [bold]yes", "id"]
    model, chances = load("m"), result.iloc[:, 2:4].astype(float)
    assert_allclose(chances, model.predict_proba(rows.table))
    assert_allclose(chances.sum(axis=1), 1)
    assert model.classes_[chances.to_numpy().argmax(axis=1)].tolist() == model.predict(rows.table).tolist()


def test_a_row_of_no_class_is_right_if_it_is_turned_away(usvm, rows):
    model = OpenSetClassifier(UniversumSVC(), reject_rate=0.1).fit(rows.X, rows.y)
    save(model, "m")
    X, y = np.r_[rows.X_test, rows.U + 9], np.r_[rows.y, [5] * 12]
    np.savez("new.npz", X=X, y=y)
    result = written(usvm("predict m new.npz")).astype(float)
    assert list(result) == ["label", "decision", "score"]
    assert result.label.tolist() == model.predict(X).tolist()
    assert_allclose(result.score, model.score_samples(X))
    counts = json.loads(usvm("predict m new.npz --json").out)
    assert (counts["n_scored"], counts["error"]) == (52, pytest.approx(1 - model.score(X, y)))


@pytest.mark.slow
def test_output_is_appended_and_is_utf8(usvm, rows):
    np.savez("a.npz", X=rows.X, y=np.where(rows.y > 0, "猫", "é"))
    usvm("train a.npz -o m -C 1")
    for output in [], ["-o", "/dev/stdout"]:
        Path("log").write_text("before\n")
        with open("log", "a") as log:
            command = [sys.executable, "-m", "usvm", "predict", "m", "a.npz", *output]
            subprocess.run(command, stdout=log, env=os.environ | {"PYTHONIOENCODING": "ascii"}, check=True)
        lines = Path("log").read_text(encoding="utf-8").splitlines()
        assert (lines[0], len(lines)) == ("before", 42)
        assert {line.split(",")[0] for line in lines[2:]} == {'"猫"', '"é"'}


@pytest.mark.parametrize("source", ["texts.csv", "texts"])
def test_texts(usvm, source):
    labels = ["food"] * 6 + ["weather"] * 6
    pd.DataFrame({"text": FOOD + RAIN, "label": labels}).to_csv("texts.csv", index=False)
    for number, (text, label) in enumerate(zip(FOOD + RAIN, labels, strict=True)):
        Path("texts", label).mkdir(parents=True, exist_ok=True)
        Path("texts", label, f"{number}.txt").write_text(text)
    Path("other.txt").write_text("play a song, now\n\nwake me at 7:30\n")
    assert "Free text: 'text'" in usvm(f"train {source} -o m -C 9 --universum other.txt").err
    assert load("m").estimator_[-1].n_universum_ == 2
    Path("lines.txt").write_text("\n".join(NEW))
    Path("headed.txt").write_text("\n".join(["text", *NEW]))
    pd.DataFrame({"text": NEW}).to_csv("one.csv", index=False)
    pd.DataFrame({"id": [7, 8, 9], "query": NEW}).to_csv("other.csv", index=False)
    for data in "lines.txt", "headed.txt", "one.csv", "other.csv --text query":
        assert written(usvm(f"predict m {data}")).label.tolist() == TRUTH
    for X in NEW, pd.Series(NEW), pd.DataFrame({"text": NEW}):
        assert load("m").predict(X).tolist() == TRUTH
    assert "cannot be written as texts or images" in usvm(f"generate {source} -o made.csv", 1).err


def test_text_beside_numbers_takes_a_plain_file(usvm):
    table = pd.DataFrame({"hour": [3, 9] * 6, "asked": FOOD + RAIN, "label": ["food"] * 6 + ["weather"] * 6})
    table.to_csv("t.csv", index=False)
    Path("lines.txt").write_text("\n".join(NEW))
    usvm("train t.csv -o m -C 9 --universum lines.txt")
    printed = usvm("predict m lines.txt")
    assert written(printed).label.tolist() == TRUTH
    assert not printed.err


def test_images(usvm):
    files = [
        f"{kind}/{number}.{suffix}"
        for kind in ("NA", "light")
        for number, suffix in enumerate(["png", "JPG"])
    ]
    for name, shade in zip([*files, "a.png", "b.bmp"], [10, 30, 220, 240, 250, 0], strict=True):
        path = Path("photos" if "/" in name else "flat", name)
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.new("L", (8, 8 + shade // 50), shade).save(path)
    Path("photos/NA/.DS_Store").write_text("")
    Path("photos/notes.txt").write_text("")
    assert "--encoder pixels" in usvm("train photos -o m", 1).err  # their sizes differ
    notes = usvm("train photos -o m -C 9 --universum flat --encoder pixels").err
    assert "skipped 1 file of another type: 'notes.txt'" in notes
    printed = usvm("predict m photos")
    assert (written(printed).file.tolist(), "Accuracy 100" in printed.err) == (files, True)
    assert written(usvm("predict m flat")).drop(columns="decision").to_numpy().tolist() == [
        ["light", "a.png"],
        ["NA", "b.bmp"],
    ]
    assert written(usvm("predict m flat/b.bmp")).label.tolist() == ["NA"]
    assert load("m").predict(["flat/a.png", Path("flat/b.bmp")]).tolist() == ["light", "NA"]
    assert "subfolder" in usvm("train flat -o m", 1).err
    assert "holds only images" in usvm("train train -o m --universum flat", 1).err
    Path("flat/a.png").write_text("no image")
    assert "a.png" in usvm("train photos -o m --universum flat --encoder pixels", 1).err.splitlines()[-1]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "low", "high"), [("glass.data", 0.15, 0.4), ("breast-cancer-wisconsin.data", 0.02, 0.05)]
)
def test_numbered_rows_neither_leak_nor_drown_the_features(usvm, data_dir, name, low, high):
    result = json.loads(usvm(f"compare {data_dir}/tables/{name} --json").out)
    assert low < result["svm"]["test_error"] < high
