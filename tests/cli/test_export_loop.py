"""From an unread export to sorted results: names alone, `discover`, corrections and folders."""

import json
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from tests.cli.test_labelling import KINDS as FEW_KINDS
from tests.cli.test_labelling import NAMES as FEW_NAMES
from tests.cli.test_labelling import folders, libsvm, no_header, sheet_in, table, texts
from usvm import UniversumSVCCV, load
from usvm._features.tfidf import Tfidf

NAMES = np.array(["lost_card", "pay bill", "none"])
TOPICS = "lost card stolen wallet", "pay bill invoice due", "rain weather forecast sunny"
KINDS = np.tile([0, 1, 2], 70)
_random = np.random.default_rng(0)
_FILLER = [f"w{letter}x" for letter in "abcdefghijklmnopqrstuvwxyz"]
TEXTS = [
    " ".join([*_random.permutation(TOPICS[kind].split())[:2], *_random.choice(_FILLER, 3)]) for kind in KINDS
]
EVERY_FORM = [table, no_header, libsvm, texts, lambda: folders("png"), lambda: folders("txt")]


def one_column():
    pd.DataFrame({"utterance": TEXTS}).to_csv("export.csv", index=False)
    return "export.csv"


def several_columns():
    columns = {
        "ticket_id": [f"T{row}" for row in range(len(TEXTS))],
        "body": TEXTS,
        "label": "",
        "minutes": KINDS % 1,
    }
    pd.DataFrame(columns).to_csv("export.csv", index=False, sep=";")
    return "export.csv"


def lines():
    Path("export.txt").write_text("\n".join(TEXTS))
    return "export.txt"


def files():
    Path("export").mkdir()
    for row, text in enumerate(TEXTS):
        Path(f"export/{row:03}.txt").write_text(text)
    return "export"


def fill(name):
    sheet = sheet_in(name)
    column = next(name for name in ("utterance", "body", "text", "excerpt") if name in sheet)
    sheet.assign(label=NAMES[KINDS[list(map(TEXTS.index, sheet[column]))]]).to_csv(name, index=False)


@pytest.mark.parametrize("export", [one_column, several_columns, lines, files])
def test_names_alone_sort_an_export_and_a_sheet_brings_rejection(usvm, export):
    pile = export()
    Path("names.csv").write_text("category\nlost_card\npay bill\n")
    given = f"--class-names names.csv --unlabelled {pile}"
    assert json.loads(usvm(f"train {given} -o model --json").out)["unlabelled"]["share"] is None
    usvm(f"predict model {pile} --top 1 -o answers.csv")
    # A third of the rows have neither word of their class's name.
    assert (sheet_in("answers.csv")["label"] == NAMES[KINDS])[KINDS < 2].mean() > 0.95

    with mock.patch.object(Tfidf, "fit") as fit:
        refusal = usvm(f"train {given} --reject-rate 0.1 -o model", status=1).err
    assert not fit.called
    usvm(refusal.rpartition(": usvm ")[2].replace("next.html", "next.csv"))
    fill("next.csv")
    usvm(f"train next.csv {given} --reject-rate auto --unknown none -o model")
    usvm(f"predict model {pile} -o answers.csv")
    assert np.mean(sheet_in("answers.csv")["label"] == NAMES[KINDS]) > 0.85


@pytest.mark.parametrize("delimiter", ",;")
@pytest.mark.parametrize("header", ["text", "utterance"])
def test_a_column_of_texts_may_hold_either_delimiter(usvm, delimiter, header):
    texts = ["lost card, or stolen", "pay bill; due today", 'pay "the" bill', *TEXTS]
    pd.DataFrame({header: texts}).to_csv("export.csv", index=False, sep=delimiter)
    Path("names.txt").write_text("lost_card\npay bill\n")
    usvm("train --class-names names.txt --unlabelled export.csv -o model")
    usvm("predict model export.csv --top 1 -o answers.csv")
    assert sheet_in("answers.csv")[header].tolist() == texts


@pytest.mark.parametrize(
    "content",
    [
        "id|text\n1|lost card, help\n2|pay my bill\n3|stolen wallet\n",
        'Tickets\nid,text\n1,"Hi\nlost card\nBye"\n2,"Hi\npay my bill\nBye"\n3,"Hi\nstolen wallet\nBye"\n',
    ],
)
def test_a_table_whose_lines_mostly_lack_a_comma_is_still_a_table(usvm, content):
    pd.DataFrame({"text": TEXTS}).to_csv("export.csv", index=False)
    Path("names.txt").write_text("lost_card\npay bill\n")
    usvm("train --class-names names.txt --unlabelled export.csv -o model")
    Path("new.csv").write_text(content)
    usvm("predict model new.csv --top 1 -o answers.csv")
    assert sheet_in("answers.csv")["id"].astype(int).tolist() == [1, 2, 3]


def test_names_alone_in_python_and_with_validation_rows(usvm):
    search = UniversumSVCCV(preprocessor="auto").fit(["lost card", "pay bill"], NAMES[:2], X_unlabelled=TEXTS)
    assert search.predict(["stolen wallet", "invoice due"]).tolist() == NAMES[:2].tolist()
    Path("names.txt").write_text("k7\tlost card\nq2\tpay bill\n")
    pd.DataFrame({"text": TEXTS, "label": np.array(["k7", "q2", "other"])[KINDS]})[:45].to_csv(
        "val.csv", index=False
    )
    given = f"--class-names names.txt --unlabelled {lines()} --validation val.csv"
    usvm(f"train {given} --reject-rate auto -o model")
    assert np.mean(load("model").predict(TEXTS) == np.array(["k7", "q2", "unknown"])[KINDS]) > 0.9


def test_a_name_with_no_labelled_row_is_one_more_class(usvm):
    pd.DataFrame({"text": TEXTS, "label": NAMES[KINDS]}).query("label != 'none'")[:10].to_csv(
        "few.csv", index=False
    )
    Path("names.txt").write_text("lost card\nrain weather\n")
    assert (
        "adds to the classes: 'rain weather'"
        in usvm(f"train few.csv --class-names names.txt --unlabelled {lines()} -o model").err
    )
    Path("names.txt").write_text("lost card\npay bil\n")
    assert (
        "a misspelling of 'pay bill'"
        in usvm("train few.csv --class-names names.txt --unlabelled export.txt -o other", status=1).err
    )
    assert load("model").predict(["rain forecast", "stolen wallet"]).tolist() == [
        "rain weather",
        "lost_card",
    ]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("train -o model", "Give either TRAIN"),
        ("train --class-names names.txt -o model", "Give either TRAIN"),
        ("discover", "rows) or --unlabelled"),
        ("train --class-names names.txt --unlabelled table.csv -o model", "must be texts"),
        ("train --class-names codes.txt --unlabelled export.txt -o model", "no words to learn '1', '2'"),
        ("discover table.csv", "no unlabelled rows to cluster"),
        ("suggest table.csv --unlabelled table.csv -o sheets/", "it is a folder"),
    ],
)
def test_what_is_missing_is_named(usvm, line, message):
    lines()
    Path("names.txt").write_text("lost card\npay bill\n")
    Path("codes.txt").write_text("1\n2\n")
    assert message in usvm(line, status=1).err


@pytest.mark.parametrize("export", [one_column, several_columns, lines, files])
def test_the_kinds_of_an_export_with_no_labels_become_its_classes(usvm, export):
    pile = export()
    printed = usvm(f"discover --unlabelled {pile} -n 6 -o kinds.csv").out
    assert all(any(word in printed for word in topic.split()) for topic in TOPICS)
    assert list(sheet_in("kinds.csv"))[-4:] == ["kind", "picked", "guess", "label"]
    fill("kinds.csv")
    usvm(f"train kinds.csv --unlabelled {pile} -o model")
    assert load("model").predict(["stolen wallet", "invoice due"]).tolist() == NAMES[:2].tolist()
    assert "kind" not in getattr(load("model"), "feature_names_in_", ())


@pytest.mark.parametrize("form", EVERY_FORM)
def test_a_sheet_of_kinds_is_a_training_file(usvm, form):
    train, pile, rows_of = form()
    usvm(f"discover {train} --unlabelled {pile} -n 1 -o kinds.csv")
    sheet = sheet_in("kinds.csv")
    assert np.mean(FEW_KINDS[rows_of(sheet)] == 2) > 0.7
    sheet.assign(**{sheet.columns[-1]: "none"}).to_csv("kinds.csv", index=False)
    result = json.loads(usvm(f"train {train} kinds.csv --reject-rate 0.1 -o model --json").out)
    assert (result["classes"], result["rejection"]["n_universum"]) == (["ant", "bee"], len(sheet))


@pytest.mark.parametrize("form", EVERY_FORM)
def test_corrections_replace_the_labels_that_they_correct(usvm, form):
    train = form()[0]
    usvm(f"check {train} -o doubts.csv")
    doubts = sheet_in("doubts.csv")
    ants = doubts.index[doubts["label"] == "ant"]
    doubts.loc[ants[:3], "label"] = ["bee", "=new", "none"]
    doubts[::-1].to_csv("doubts.csv", index=False)
    printed = usvm(f"train {train} doubts.csv -C 1 -o model --json")
    assert "9 labelled rows" in printed.err
    assert "(1 of '=new', 2 of 'ant', 6 of 'bee')" in printed.err
    assert "replaced 3 labels" in printed.err


def test_corrections_follow_a_row_that_has_moved_and_refuse_one_that_has_changed(usvm):
    frame = pd.DataFrame({"text": TEXTS, "label": NAMES[KINDS]}).query("label != 'none'")[:20]
    frame.assign(label=["pay bill", *frame["label"][1:]]).to_csv("few.csv", index=False)
    pd.DataFrame({"text": [TEXTS[2], TEXTS[5], TEXTS[90]]}).to_csv("others.csv", index=False)
    usvm("check few.csv --universum others.csv -o doubts.csv")
    doubts = sheet_in("doubts.csv")
    doubts.loc[doubts["text"].isin([TEXTS[0], TEXTS[90]]), "label"] = "lost_card"
    doubts.to_csv("doubts.csv", index=False)
    pd.read_csv("few.csv")[::-1].to_csv("few.csv", index=False)
    line = "train few.csv doubts.csv --universum others.csv --reject-rate 0.1 -o model --json"
    printed = usvm(line)
    assert "(11 of 'lost_card', 10 of 'pay bill')" in printed.err
    assert json.loads(printed.out)["rejection"]["n_universum"] == 2
    pd.read_csv("few.csv")[:-1].to_csv("few.csv", index=False)
    assert "corrects a row that is in none of the other files" in usvm(line, status=1).err
    assert "List it after those" in usvm("train doubts.csv -o model", status=1).err


def test_a_correction_finds_an_image_by_its_content_and_a_later_check_keeps_it(usvm):
    folders("png")
    Path("more/ant").mkdir(parents=True)
    Image.new("RGB", (4, 4), (200, 60, 61)).save("more/ant/0.png")
    usvm("check few more --encoder pixels -o first.csv")
    doubts = sheet_in("first.csv")
    doubts.assign(label=doubts["label"].mask(doubts["file"] == "more/ant/0.png", "bee")).to_csv(
        "first.csv", index=False
    )
    usvm("check few more first.csv --encoder pixels -o second.csv")
    assert "(5 of 'ant', 6 of 'bee')" in usvm("train few more second.csv --encoder pixels -o model").err


def test_a_correction_to_a_sheet_holds_whichever_file_leads(usvm):
    Path("names.txt").write_text("Topic name\nlost_card\npay bill\n")
    given = f"--class-names names.txt --unlabelled {one_column()}"
    usvm(f"suggest {given} -n 30 -o next.csv")
    fill("next.csv")
    usvm("check next.csv -o doubts.csv")
    doubts = sheet_in("doubts.csv")
    doubts.assign(label=["new", *doubts["label"][1:]]).to_csv("doubts.csv", index=False)
    result = json.loads(usvm(f"train next.csv doubts.csv {given} -o model --json").out)
    assert result["classes"] == ["lost_card", "new", "pay bill"]


def test_a_stranger_among_corrections_joins_the_universum_of_a_libsvm_file(usvm):
    Path("all").write_text(Path("train").read_text() + Path("u").read_text())
    usvm("check all -o doubts.csv")
    doubts = sheet_in("doubts.csv")
    doubts.loc[doubts["label"].eq("1").idxmax(), "label"] = "none"
    doubts.to_csv("doubts.csv", index=False)
    assert json.loads(usvm("train all doubts.csv -o model --json").out)["classes"] == [-1, 1]


def test_the_columns_of_a_sheet_and_of_the_names_may_be_in_any_order(usvm):
    Path("names.csv").write_text("description,name\nstolen wallet,lost_card\ninvoice due,pay bill\n")
    given = f"--class-names names.csv --unlabelled {one_column()}"
    usvm(f"suggest {given} -n 45 -o next.csv")
    fill("next.csv")
    sheet_in().iloc[:, ::-1].to_csv("next.csv", index=False)
    result = json.loads(usvm(f"train next.csv {given} --reject-rate 0.1 -o model --json").out)
    assert (result["classes"], result["rejection"]["basis"]) == (["lost_card", "pay bill"], "validation")


def test_a_page_is_not_saved_over_anyones_labels(usvm):
    usvm("check table.csv -o table.html")
    assert "<code>table-2.csv</code>" in Path("table.html").read_text("utf-8")


def test_discover_names_a_row_that_floods_the_pile(usvm):
    Path("export.txt").write_text("\n".join([*TEXTS, *["talk to an agent"] * 900]))
    assert "900 times: talk to an agent" in usvm("discover --unlabelled export.txt").out


def contents(folder):
    return {
        path.relative_to(folder).as_posix(): path.read_bytes()
        for path in Path(folder).rglob("*")
        if path.is_file()
    }


def test_predict_copies_files_into_a_subfolder_for_each_answer(usvm):
    folders("png")
    usvm("train few --encoder pixels --reject-rate 0.1 -o model")
    before = contents("pile")
    usvm("predict model pile -o answers.csv")
    usvm("predict model pile -o sorted/")
    answers = sheet_in("answers.csv")
    assert set(answers["label"]) == {*FEW_NAMES[:2], "unknown"}
    assert contents("sorted") == {
        f"{label}/{name}": before[name] for label, name in answers[["label", "file"]].to_numpy()
    }
    assert contents("pile") == before

    moved = next(Path("sorted/ant").iterdir())
    moved.rename(Path("sorted/bee", moved.name))
    kept = next(Path("sorted/ant").iterdir())
    Image.new("RGB", (4, 4)).save(kept)
    edited = contents("sorted")
    assert "Copied 1 file" in usvm("predict model pile -o sorted").err
    assert contents("sorted") == edited | {f"ant/{kept.stem} (2).png": before[kept.name]}
    assert "must not be inside" in usvm("predict model pile -o pile/sorted/", status=1).err
    assert "only if the input is a folder" in usvm("predict model table.csv -o other/", status=1).err
    assert "cannot be written as HTML" in usvm("predict model pile -o answers.html", status=1).err


def test_no_name_of_a_class_leads_out_of_the_folder(usvm, tmp_path):
    names = np.array(["../up", "/tmp/x", "..", "a/b", "a_b", "CON"])
    labels = names[np.arange(len(TEXTS)) % 6]
    pd.DataFrame({"text": TEXTS, "label": labels}).to_csv("few.csv", index=False)
    usvm("train few.csv -C 1000 -o model")
    files()
    before = set(tmp_path.iterdir())
    usvm("predict model export -o out/sorted/")
    assert set(tmp_path.iterdir()) - before == {tmp_path / "out"}
    assert [path.name for path in Path("out").iterdir()] == ["sorted"]
    assert sorted(path.name for path in Path("out/sorted").iterdir()) == sorted(
        ["_._up", "_tmp_x", "__", "a_b", "a_b_", "_CON"]
    )
    assert len(contents("out")) == len(TEXTS)


def test_a_sensitivity_needs_more_than_the_name_of_its_class(usvm):
    pd.DataFrame({"text": TEXTS}).to_csv("export.csv", index=False)
    pd.DataFrame({"text": np.array(TEXTS)[KINDS == 0][:12], "label": NAMES[0]}).to_csv("few.csv", index=False)
    Path("names.txt").write_text("lost_card\npay_bill\n")
    flags = "--class-names names.txt --unlabelled export.csv --sensitivity 0.9 --positive pay_bill"
    assert "held-out rows of the positive class" in usvm(f"train few.csv {flags} -o model", status=1).err
