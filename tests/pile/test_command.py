"""The pile in `compare`, its report and the command."""

import json
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from tests.pile.test_learning import digits
from usvm import compare, load
from usvm._cli import main

SAMPLE = Path(__file__).parents[2] / "docs/tutorials/clinc150"
pytestmark = pytest.mark.usefixtures("_empty_folder")


def run(capsys, line):
    capsys.readouterr()
    assert main([*shlex.split(line), "--json"]) == 0
    return json.loads(capsys.readouterr().out)


@pytest.fixture
def _tables(_empty_folder):
    X, y, pile, _, X_test, y_test, strangers = digits(0, size=400)
    few, pile, test, strangers = (pd.DataFrame(rows).add_prefix("p") for rows in (X, pile, X_test, strangers))
    few.assign(label=y).to_csv("few.csv", index=False)
    pile.to_csv("pile.csv", index=False)
    pile[:150].to_csv("first.csv", index=False)
    pd.concat([few.assign(label=y.astype(str)), pile]).to_csv("all.csv", index=False)
    pd.concat([few.assign(label=y.astype(str)), pile[150:]]).to_csv("most.csv", index=False)
    pd.concat([test.assign(label=y_test), strangers.assign(label="none of them")]).to_csv(
        "test.csv", index=False
    )


@pytest.mark.usefixtures("_tables")
def test_blank_labels_and_files_are_one_pile(capsys):
    lines = "few.csv --unlabelled pile.csv", "all.csv", "most.csv --unlabelled first.csv"
    first, *others = (run(capsys, f"train {line} -o model.usvm") for line in lines)
    assert first["params"]["C_unlabelled"] > 0
    for other in others:
        assert other["unlabelled"]["n_rows"] == first["unlabelled"]["n_rows"]
        assert other["unlabelled"]["share"] == pytest.approx(first["unlabelled"]["share"], abs=0.01)
        assert other["params"] == first["params"]
        assert any("added to the pile" in note for note in other["notes"])
    without = run(capsys, "train all.csv --unlabelled none -o model.usvm")
    assert without["unlabelled"] is None
    assert without["params"] == run(capsys, "train few.csv -o model.usvm")["params"]
    assert run(capsys, "train all.csv -C 10 -o model.usvm")["params"]["C_unlabelled"] > 0


@pytest.mark.usefixtures("_tables")
@pytest.mark.slow
def test_compare_measures_the_pile_and_its_train_line_makes_that_model(capsys):
    result = run(capsys, "compare all.csv --test test.csv --reject-rate 0.1 --unknown no --predictions p.csv")
    alone = run(capsys, "compare few.csv --test test.csv --reject-rate 0.1")
    assert result["svm"]["test_error"] == alone["svm"]["test_error"]
    effect = result["unlabelled"]
    assert effect["difference"] == pytest.approx(result["usvm"]["test_error"] - alone["usvm"]["test_error"])
    assert effect["interval"][0] < effect["difference"] < effect["interval"][1] < 0
    assert result["recommended"] == "usvm"
    assert "strangers" in result["verdict"].split(".")[0]

    rejection, table, test = result["rejection"], pd.read_csv("p.csv"), pd.read_csv("test.csv")
    assert table["row"].tolist() == list(range(1, len(test) + 1))
    through = np.mean(table["usvm_label"][table["label"] == "none of them"] != "no")
    low, high = rejection["intervals"]["with_universum"]["let_through"]
    assert low <= through == pytest.approx(rejection["with_universum"]["let_through"])
    assert through < high
    run(capsys, result["train_command"].removeprefix("usvm "))
    assert np.mean(load("model.usvm").predict(test).astype(str) == table["usvm_label"]) > 0.9


@pytest.mark.usefixtures("_tables")
def test_strangers_in_a_test_file_point_to_the_flag(capsys):
    assert main(["compare", "few.csv", "--test", "test.csv"]) == 1
    assert "--reject-rate" in capsys.readouterr().err


@pytest.mark.usefixtures("_tables")
@pytest.mark.slow
def test_with_no_strangers_to_test_on_it_says_so(capsys):
    result = run(capsys, "compare all.csv --reject-rate 0.1 --report report.html")
    assert "no strangers to test on" in result["verdict"]
    assert "line " in Path("report.html").read_text("utf-8").partition("<h2>The pile")[2]


@pytest.mark.slow
def test_a_useless_pile_leaves_the_train_line(capsys):
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(size=(120, 3)), columns=list("abc"))
    table.assign(label=np.where(table.index < 60, np.where(table["a"] > 0, "yes", "no"), "")).to_csv(
        "t.csv", index=False
    )
    assert "--unlabelled none" in run(capsys, "compare t.csv")["train_command"]


@pytest.mark.slow
def test_the_report_shows_both_sides_and_both_kinds_of_mistake(capsys):
    export = pd.read_csv(SAMPLE / "export.csv")[:400]
    export.assign(text=export["text"] + " <b>").to_csv("export.csv", index=False)
    files = f"{SAMPLE}/few.csv --unlabelled export.csv --test {SAMPLE}/test.csv"
    run(capsys, f"compare {files} --reject-rate 0.1 --report report.html")
    page = Path("report.html").read_text("utf-8")
    for title in "look like your classes", "look like strangers", "were rejected", "were accepted":
        assert title in page
    assert page.partition("<h2>The pile")[2].count("&lt;b&gt;") == 24


def test_a_folder_of_images_is_a_pile(capsys):
    X, y, pile, is_known, *_ = digits(0, size=250)
    for number, (row, folder) in enumerate(
        zip([*X, *pile], [*(f"few/{one}" for one in y), *["pile"] * 250], strict=True)
    ):
        Path(folder).mkdir(parents=True, exist_ok=True)
        Image.fromarray((15 * row).reshape(8, 8).astype(np.uint8)).save(f"{folder}/{number}.png")
    result = run(capsys, "train few --unlabelled pile --reject-rate 0.1 -o model.usvm")
    assert result["unlabelled"]["share"] == pytest.approx(is_known.mean(), abs=0.2)
    assert result["unlabelled"]["n_rows"] == 250
    assert result["rejection"]["class_rates"].keys() == set(map(str, y))


def test_test_rows_in_the_pile_change_nothing():
    X, y, pile, _, X_test, y_test, _ = digits(1, size=300)
    results = (
        compare(X, y, X_unlabelled=rows, X_test=X_test, y_test=y_test, random_state=0)
        for rows in (pile, np.vstack([pile, X_test]))
    )
    assert len({result.usvm.test_error for result in results}) == 1
