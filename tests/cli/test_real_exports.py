"""Exports as help desks and clinics write them, through several commands in a row."""

import json
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tests.cli.test_export_loop import KINDS, NAMES, TEXTS
from tests.cli.test_labelling import folders, sheet_in
from usvm import UniversumSVCCV, load
from usvm._cli.lines import TrainLine

DAYS = pd.date_range("2024-01-01", periods=210)[np.random.default_rng(0).permutation(210)]


def tickets():
    bodies = [f"Hello team,\n{text}\n\nThanks,\nAnn" for text in TEXTS]
    subjects = np.array(["Need some help", "A question", "Urgent", "Hello there"] * 53)[:210]
    subjects = [f"{subject} {'abcdefg'[row % 7]}" for row, subject in enumerate(subjects)]
    return pd.DataFrame({"created": DAYS, "subject": subjects, "body": bodies})


def test_bodies_of_several_lines_are_one_row_each_without_a_training_file(usvm):
    tickets().drop(columns="subject").to_csv("export.csv", index=False)
    Path("names.txt").write_text("lost_card\npay bill\n")
    usvm("train --class-names names.txt --unlabelled export.csv -o model")
    usvm("predict model export.csv -o answers.csv")
    assert np.mean((sheet_in("answers.csv")["label"] == NAMES[KINDS])[KINDS < 2]) > 0.85


def test_the_subject_of_a_message_is_no_group(usvm):
    table = tickets().assign(label=NAMES[KINDS])
    table.assign(subject=np.random.default_rng(0).permutation(table["subject"])).to_csv(
        "few.csv", index=False
    )
    assert "Groups" not in usvm("train few.csv -C 1 -o model").err
    people = [f"Ann {first}{second}" for first in "BCDEFG" for second in "aeiouyr"]
    table.assign(subject=people * 5).to_csv("few.csv", index=False)  # each has one label
    assert "Groups: 'subject'" in usvm("train few.csv -C 1 -o model").err


def test_an_id_that_repeats_only_across_files_groups_them(usvm):
    random = np.random.default_rng(0)
    people = pd.DataFrame(random.normal(size=(50, 6))).add_prefix("x")
    people = people.assign(customer_id=7 * np.arange(50) + 100, label=random.choice(["stay", "go"], 50))
    visits = pd.concat([people] * 4)
    visits.iloc[:, :6] += 0.15 * random.normal(size=(200, 6))
    visits[:50].to_csv("few.csv", index=False)
    visits[50:].to_csv("more.csv", index=False)
    assert json.loads(usvm("train few.csv more.csv --universum none -o model --json").out)["cv_error"] > 0.25


@pytest.mark.parametrize(
    ("name", "title", "form"),
    [
        ("export.csv", "", {"sep": "|"}),
        ("export.csv", "", {"sep": "|", "quoting": 1}),
        ("export.csv", "Export of March\n", {}),
        ("export.txt", "", {"sep": "\t"}),
    ],
)
@pytest.mark.parametrize("body", ["{}", "Hi\n{}\nAnn\n"])
def test_a_pile_alone_is_read_as_a_table_in_any_dialect(usvm, name, title, form, body):
    table = pd.DataFrame({"id": range(210), "body": list(map(body.format, TEXTS))})
    Path(name).write_text(title + table.to_csv(index=False, **form))
    usvm(f"discover --unlabelled {name} -o kinds.csv")
    assert set(sheet_in("kinds.csv")["body"].str.strip()) <= set(table["body"].str.strip())


def test_the_automatic_rate_is_the_rate_of_its_threshold(usvm):
    table = pd.DataFrame({"text": TEXTS, "label": NAMES[KINDS]})[KINDS < 2]
    table[:30].to_csv("few.csv", index=False)
    table[30:][["text"]].to_csv("export.csv", index=False)  # with no strangers
    line = "train few.csv --unlabelled export.csv --reject-rate auto -o model --json"
    rate, model = json.loads(usvm(line).out)["rejection"]["reject_rate"], load("model")
    assert model.predict(TEXTS).tolist() == model.predict(TEXTS, reject_rate=rate).tolist()


@pytest.mark.parametrize("name", ["Patient No.", "Patient #", "patient_nbr", "MRN", "client_code"])
def test_a_patients_visits_are_held_out_together(usvm, name):
    random, patients = np.random.default_rng(0), np.repeat(np.arange(50), 4)
    X = random.normal(size=(50, 6))[patients] + 0.15 * random.normal(size=(200, 6))
    y = (random.integers(2, size=50)[patients] + (random.random(200) < 0.1)) % 2
    pd.DataFrame(X).add_prefix("x").assign(**{name: patients + 1001}, label=y).to_csv("v.csv", index=False)
    assert json.loads(usvm("train v.csv --universum none -o model --json").out)["cv_error"] > 0.3


@pytest.mark.parametrize("flags", ["", "--drop size"])
@pytest.mark.parametrize(
    "cells", [DAYS[:40], [f"${3 * row % 17}.50" for row in range(40)]], ids=["date", "money"]
)
def test_a_correction_applies_beside_dates_and_amounts_and_under_other_roles(usvm, cells, flags):
    sizes, weights = np.random.default_rng(0).normal(size=(2, 40)).round(3)
    table = pd.DataFrame({"when": cells, "size": sizes, "weight": weights, "label": ["ant", "bee"] * 20})
    table.to_csv("few.csv", index=False)
    usvm("check few.csv -o doubts.csv")
    doubts = sheet_in("doubts.csv")
    doubts.loc[doubts.index[doubts["label"] == "ant"][0], "label"] = "bee"
    doubts.to_csv("doubts.csv", index=False)
    assert "(19 of 'ant', 21 of 'bee')" in usvm(f"train few.csv doubts.csv {flags} -C 1 -o model").err


@pytest.mark.parametrize("flags", ["", "--reject-rate 0.1"])
def test_a_loaded_model_scores_true_and_false_as_the_command_does(usvm, flags):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(80, 3))).add_prefix("x")
    table.assign(label=table.x0 + table.x1 > 0).to_parquet("churn.parquet")
    usvm(f"train churn.parquet {flags} -o model")
    error = json.loads(usvm("predict model churn.parquet --json").out)["error"]
    assert load("model").score(table, table.x0 + table.x1 > 0) == pytest.approx(1 - error)
    assert error < 0.3


def test_subfolders_that_name_no_class_are_not_taken_for_strangers(usvm):
    folders("png")
    usvm("train few --encoder pixels --reject-rate 0.2 -o model")
    Path("few/ant").rename(Path("few/january"))
    assert json.loads(usvm("predict model few --json").out)["n_scored"] > 0
    Path("few/bee").rename(Path("few/february"))
    assert json.loads(usvm("predict model few --json").out)["n_scored"] == 0


def test_the_recommended_line_without_a_pile_has_the_rate_that_the_pile_chose(usvm):
    words = {
        "train": ["train"],
        "reject_rate": ["--reject-rate", "auto"],
        "unlabelled": ["--unlabelled", "u"],
    }
    line = TrainLine(words).text(with_universum=False, has_pile=True, reject_rate=0.2)
    result = json.loads(usvm(f"{shlex.join(shlex.split(line)[1:])} --json").out)
    assert result["rejection"]["reject_rate"] == 0.2


@pytest.mark.parametrize("blank", [None, np.nan, pd.NA])
def test_blank_labels_in_python_are_named(blank):
    with pytest.raises(ValueError, match=r"labels have 2 missing values.*X_unlabelled"):
        UniversumSVCCV().fit(np.eye(6), ["ant", "bee", "ant", "bee", blank, blank])


@pytest.mark.parametrize("backend", ["pyarrow", "numpy_nullable"])
def test_nullable_columns_and_labels_keep_their_values(backend):
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(40, 2)), columns=["a", "b"]).assign(
        c=["x", "y"] * 20
    )
    y = (X["a"] > 0) + 2**60
    search = UniversumSVCCV(preprocessor="auto")
    expected = search.fit(X, y).predict(X).tolist()
    X, y = (part.convert_dtypes(dtype_backend=backend) for part in (X, y))
    assert search.fit(X, y).predict(X).tolist() == expected


@pytest.mark.parametrize("start", ["Web form | ", "Text, please: "])
def test_a_column_of_texts_is_not_cut_at_a_bar_or_a_quoted_comma(usvm, start):
    pd.DataFrame({"text": TEXTS, "label": NAMES[KINDS]}).to_csv("few.csv", index=False)
    texts = [start + text for text in TEXTS[:30]]
    pd.DataFrame({"message": texts}).to_csv("new.csv", index=False)
    usvm("train few.csv -o model")
    usvm("predict model new.csv --top 1 -o answers.csv")
    assert sheet_in("answers.csv").iloc[:, -1].tolist() == texts


def test_row_numbers_that_restart_in_each_file_are_no_groups(usvm):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(80, 3))).add_prefix("x")
    for name, part in ("few.csv", table[:40]), ("more.csv", table[40:]):
        part.assign(label=part.x0 > 0).reset_index(drop=True).to_csv(name)
    assert "Groups" not in usvm("train few.csv more.csv -C 1 -o model").err
