"""The loop of `suggest`, several training files and `check`, on each kind of file."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from sklearn.datasets import dump_svmlight_file

from usvm import load

KINDS = np.tile([0, 1, 2], 20)  # the last is of no class
X = (np.random.default_rng(0).normal(size=(60, 3)) + 8 * np.eye(3)[KINDS]).round(3)
FEW = np.flatnonzero(KINDS < 2)[:10]
NAMES = np.array(["ant", "bee", "none"])
TOPICS = ["=cancel my order please", '-where is, my "parcel"', "tell me a joke about"]
TEXTS = [f"{TOPICS[kind]} {row * 7919:x} n{row}" for row, kind in enumerate(KINDS)]


def sheet_in(path="next.csv"):
    return pd.read_csv(path, dtype=str, keep_default_na=False)


def table():
    frame = pd.DataFrame(X, columns=list("abc")).assign(shade=np.array(["-dark", "light", "pale"])[KINDS])
    frame.insert(0, "case_id", 123456789012 + 7 * np.arange(60))
    frame.assign(kind=NAMES[KINDS]).iloc[FEW].to_csv("few.csv", index=False)
    frame.assign(seen="today").iloc[20:].to_csv("pile.csv", index=False, sep=";", decimal=",")
    return "few.csv", "pile.csv", lambda sheet: (sheet["case_id"].astype(int) - 123456789012) // 7


def no_header():
    pd.DataFrame(X).assign(y=NAMES[KINDS]).iloc[FEW].to_csv("few.csv", index=False, header=False)
    np.save("pile.npy", X[20:])
    return "few.csv --no-header", "pile.npy", lambda sheet: sheet["row"].astype(int) + 19


def libsvm():
    Path("few.svm").write_text(
        "".join(f"{NAMES[KINDS[i]]} 1:{X[i, 0]} 2:{X[i, 1]} 3:{X[i, 2]}\n" for i in FEW)
    )
    dump_svmlight_file(X[20:], np.zeros(40), "pile.svm", zero_based=False)
    return "few.svm", "pile.svm", lambda sheet: sheet["row"].astype(int) + 19


def texts():
    pd.DataFrame({"message": TEXTS, "label": NAMES[KINDS]}).iloc[FEW].to_csv("few.csv", index=False)
    Path("pile.txt").write_text("\n".join(TEXTS[20:]))
    return "few.csv", "pile.txt", lambda sheet: sheet["message"].str.rpartition(" n")[2].astype(int)


def folders(suffix):
    for row in [*FEW, *range(20, 60)]:
        path = Path(f"few/{NAMES[KINDS[row]]}" if row < 20 else "pile", f"{row}.{suffix}")
        path.parent.mkdir(parents=True, exist_ok=True)
        if suffix == "txt":
            path.write_text(TEXTS[row])
        else:
            Image.new("RGB", (4, 4), tuple((60 + 15 * X[row]).astype(int).tolist())).save(path)
    train = "few" if suffix == "txt" else "few --encoder pixels"
    return train, "pile", lambda sheet: sheet["file"].map(lambda name: int(Path(name).stem))


@pytest.mark.parametrize(
    "files", [table, no_header, libsvm, texts, lambda: folders("png"), lambda: folders("txt")]
)
def test_a_filled_sheet_is_a_training_file_and_its_rows_leave_the_pile(usvm, files):
    (train, pile, rows_of), sheets, asked = files(), "", []
    Path("work").mkdir()
    for name in "work/1.csv", "work/2.tsv":
        usvm(f"suggest {train} {sheets} --unlabelled {pile} -n 8 -o {name}")
        separator = "," if name.endswith("csv") else "\t"
        sheet = pd.read_csv(name, sep=separator, dtype=str, keep_default_na=False)
        rows, label = rows_of(sheet).to_numpy(), sheet.columns[-1]
        assert sheet.columns[-2] == "guess"
        assert set(sheet[label]) == {""}
        assert (sheet["guess"] == NAMES[KINDS[rows]])[KINDS[rows] < 2].all()
        sheet.assign(**{label: NAMES[KINDS[rows]]}).to_csv(name, sep=separator, index=False)
        sheets, asked = f"{sheets} {name} --universum-label none", [*asked, *rows]
    assert len(set(asked)) == 16
    printed = usvm(f"train {train} {sheets} -o model --json")
    assert json.loads(printed.out)["classes"] == ["ant", "bee"]
    assert f"{10 + np.sum(KINDS[asked] < 2)} labelled rows" in printed.err
    assert "guess" not in printed.err

    usvm(f"train {train} work/1.csv work/2.tsv -o model")
    assert load("model").classes_.tolist() == ["ant", "bee"]
    usvm(f"predict model {pile} -o answers.csv")
    assert (sheet_in("answers.csv")["label"] == NAMES[KINDS[20:]])[KINDS[20:] < 2].mean() > 0.9


def test_the_sheet_has_the_piles_cells_and_runs_no_formula(usvm):
    table()
    usvm("suggest few.csv --unlabelled pile.csv -n 40 -o next.csv")
    sheet, pile = sheet_in().sort_values("case_id"), pd.read_csv("pile.csv", sep=";", dtype=str)
    assert list(sheet) == [*pile, "picked", "guess", "kind"]
    assert "-dark" not in set(sheet["shade"])
    assert (
        sheet.iloc[:, :-3].map(lambda cell: cell.removeprefix("'")).to_numpy().tolist()
        == pile.to_numpy().tolist()
    )


@pytest.mark.parametrize("files", ["next.csv --label kind", "next.csv few.csv"])
def test_the_guess_is_no_feature_even_if_the_sheet_comes_first(usvm, files):
    table()
    usvm("suggest few.csv --unlabelled pile.csv -n 30 -o next.csv")
    sheet_in().assign(kind=lambda sheet: sheet["guess"], notes="").to_csv("next.csv", index=False)
    usvm(f"train {files} -o model")
    assert "guess" not in load("model").feature_names_in_
    assert (
        load("model").predict(pd.read_csv("few.csv").assign(seen="today")).tolist()
        == NAMES[KINDS[FEW]].tolist()
    )


def test_blank_labels_are_a_pile_and_compare_tests_only_the_random_rows_of_a_sheet(usvm):
    frame = pd.DataFrame(X, columns=list("abc")).assign(label=np.where(np.arange(60) < 30, NAMES[KINDS], ""))
    frame.to_csv("all.csv", index=False)
    usvm("suggest all.csv -n 9 -o next.csv")
    sheet = sheet_in()
    assert set(sheet["a"].astype(float)) <= set(X[30:, 0])
    sheet.assign(label=[*sheet["guess"][:8], ""]).to_csv("next.csv", index=False)
    printed = usvm("compare all.csv next.csv --unlabelled none --no-rivals --predictions p.csv")
    assert sheet["picked"].tolist() == ["useful"] * 6 + ["random"] * 3
    assert sorted(pd.read_csv("p.csv")["row"]) == [*range(1, 31), 67, 68]
    assert "usvm train all.csv next.csv" in printed.out


def test_several_files_give_the_model_of_one(usvm, rows):
    rows.table[:25].to_csv("one.csv", index=False)
    rows.table[25:].iloc[:, ::-1].to_csv("two.tsv", index=False, sep="\t")
    usvm("train one.csv two.tsv --groups site -o parts")
    usvm("train table.csv --groups site -o whole")
    assert np.array_equal(*(load(name).decision_function(rows.table) for name in ("parts", "whole")))
    for label, own in rows.table.groupby("label"):
        own.to_csv(f"{label[-2:]}.csv", index=False)
    assert json.loads(usvm("train no.csv es.csv -o model --json").out)["classes"] == ["=no", "[bold]yes"]
    rows.table.drop(columns="label").to_csv("new.csv", index=False)
    assert "new.csv: has no column 'label'" in usvm("train table.csv new.csv -o model", status=1).err
    assert "is one of the inputs" in usvm("train one.csv two.tsv -o two.tsv", status=1).err


def test_a_sheet_is_safe_from_a_rerun_and_may_have_notes_and_no_stranger(usvm):
    train, pile, _ = no_header()
    line = f"suggest {train} --unlabelled {pile} -n 4 -o next.csv"
    usvm(line)
    usvm(line)
    sheet_in().assign(label=["ant", "bee", "", "ant"], notes="sure").to_csv("next.csv", index=False)
    assert "could lose labels" in usvm(line, status=1).err
    assert "13 labelled rows" in usvm(f"train {train} next.csv --universum-label none -o model").err
    assert "Give the original training file too" in usvm("train next.csv -o model", status=1).err


@pytest.mark.parametrize(("guesses", "flags"), [(X[:, 0], ""), (NAMES[KINDS], "--keep guess")])
def test_a_feature_may_be_called_guess(usvm, guesses, flags):
    pd.DataFrame({"time": X[:, 1], "guess": guesses, "label": NAMES[KINDS]}).to_csv("own.csv", index=False)
    assert "sheet" not in usvm(f"train own.csv {flags} -C 1 -o model").err
    assert list(load("model").feature_names_in_) == ["time", "guess"]


def test_suggest_needs_a_pile(usvm):
    assert "--unlabelled" in usvm("suggest table.csv", status=1).err


def test_check_names_the_file_line_and_text_and_train_and_compare_point_to_it(usvm):
    frame = pd.DataFrame(
        {"ticket_id": [f"T{row}" for row in range(60)], "text": TEXTS, "label": NAMES[KINDS]}
    )
    frame[:40].to_csv("one.csv", index=False)
    frame[40:].to_csv("two.csv", index=False)
    assert "usvm check" not in usvm("train one.csv two.csv -o model").out
    frame.loc[45, "label"] = "bee"
    frame[40:].to_csv("two.csv", index=False)
    assert "two.csv:7" in usvm("check one.csv two.csv -o doubts.csv").out
    doubts = pd.read_csv("doubts.csv")
    assert len(doubts) == 60
    assert doubts.drop(columns=["doubt", "key"]).iloc[0].to_dict() == {
        "source": "labelled",
        "row": 6,
        "label": "bee",
        "guess": "ant",
        "file": "two.csv",
        "line": 7,
        "ticket_id": "T45",
        "text": f"'{TEXTS[45]}",
        "given": "bee",
    }
    assert (
        "line 7 of two.csv looks wrong. To list the doubtful labels, run 'usvm check'"
        in usvm("train one.csv two.csv -o model").out
    )
    Path("new.csv").write_text("text,label\nsomething quite new,ant\nand another thing,bee\n")
    assert "usvm check" in usvm("compare one.csv two.csv --test new.csv --no-rivals --report r.html").out
    assert "usvm check" in Path("r.html").read_text("utf-8")


def test_check_on_folders_with_a_universum(usvm):
    folders("png")
    usvm("check few --encoder pixels --universum pile -o doubts.csv")
    universum = pd.read_csv("doubts.csv").query("source == 'universum'")
    rows = universum["file"].map(lambda name: int(Path(name).stem))
    assert universum["file"].map(lambda name: Path(name).exists()).all()
    assert set(KINDS[rows[:20]]) == {0, 1}
