"""What an output may replace, and what it may hold."""

import os
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from tests.cli.test_labelling import KINDS, NAMES, X, folders, sheet_in, table
from usvm import UniversumSVCCV, export_onnx, load, save

SUGGEST = "suggest few.csv --unlabelled pile.csv -n 4 -o next.csv"


def fill_in(how):
    filled = sheet_in().assign(kind=["ant", "bee", "", "ant"])
    if how == "without the guess":
        filled.drop(columns="guess").to_csv("next.csv", index=False)
    elif how == "in the guess":
        sheet_in().assign(guess="wasp").to_csv("next.csv", index=False)
    else:
        Path("next.csv").write_text(filled.to_csv(index=False).rstrip() + ",not sure\n")


@pytest.mark.parametrize("how", ["without the guess", "in the guess", "with a remark"])
def test_no_command_replaces_a_filled_sheet(usvm, how):
    table()
    usvm("train few.csv -C 1 -o model")
    usvm(SUGGEST)
    fill_in(how)
    before = Path("next.csv").read_bytes()
    for line in (
        SUGGEST,
        "predict model pile.csv -o next.csv",
        "check few.csv -o next.csv",
        "train few.csv -o next.csv",
        "compare few.csv --predictions next.csv",
        "compare few.csv --report next.csv",
    ):
        assert "could lose labels" in usvm(line, status=1).err
    assert Path("next.csv").read_bytes() == before


def test_a_rerun_replaces_untouched_output_an_empty_file_and_any_model(usvm):
    table()
    Path("answers.csv").touch()
    usvm("train few.csv -C 1 -o first")
    shutil.copyfile("first", "model")
    for flag in "--seed 1", "--seed 2":
        usvm(f"train few.csv -C 1 {flag} -o model")
        usvm(f"{SUGGEST} {flag}")
        usvm("predict model pile.csv -o answers.csv")
    Path("answers.csv").rename("moved.csv")
    usvm("predict model few.csv -o moved.csv")


def test_an_edit_that_keeps_the_size_and_the_time_is_noticed(usvm):
    table()
    usvm(SUGGEST)
    status = os.stat("next.csv")
    Path("next.csv").write_bytes(Path("next.csv").read_bytes().replace(b"today", b"TODAY"))
    os.utime("next.csv", ns=(status.st_atime_ns, status.st_mtime_ns))
    usvm(SUGGEST, status=1)


def test_a_plot_does_not_replace_a_training_image(usvm):
    folders("png")
    assert "could lose labels" in usvm("compare few --plot few/ant/0.png", status=1).err
    with Image.open("few/ant/0.png") as image:
        assert image.size == (4, 4)


def test_an_export_replaces_a_copy_of_an_export_but_no_edited_script(usvm):
    usvm("train train -C 1 -o model")
    usvm("export model -o first")
    shutil.copytree("first", "out", copy_function=shutil.copyfile)
    usvm("export model -o out")
    edited = Path("out/predict.py").read_text("utf-8") + "print('mine')\n"
    Path("out/predict.py").write_text(edited, "utf-8")
    assert "edited" in usvm("export model -o out", status=1).err
    assert Path("out/predict.py").read_text("utf-8") == edited
    Path("out/predict.py").rename("out/mine.py")
    usvm("export model -o out")


def holds_addresses(path):
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            content = b"".join(map(archive.read, archive.namelist()))
    else:
        content = Path(path).read_bytes()
    return any("hospital".encode(form) in content for form in ("utf-8", "utf-32-le"))


def test_ids_are_stored_only_on_request(usvm):
    frame = pd.DataFrame(X, columns=list("abc")).assign(patient_id=[f"p{n}@hospital.org" for n in range(60)])
    frame.assign(label=NAMES[KINDS]).to_csv("patients.csv", index=False)
    usvm("train patients.csv -o command")
    save(UniversumSVCCV(preprocessor="auto").fit(frame, KINDS), "python")
    for model in "command", "python":
        export_onnx(load(model), "out")
        assert not holds_addresses(model)
        assert not holds_addresses("out/model.onnx")
    usvm("train patients.csv --id patient_id -o named")
    usvm("export named -o out")
    assert holds_addresses("named")
    assert not holds_addresses("out/model.onnx")


@pytest.mark.parametrize("command", ["suggest few.csv --unlabelled pile.csv -n 4", "check few.csv"])
def test_a_sheet_beyond_ascii_has_a_byte_order_mark_and_reads_back(usvm, command):
    texts = [f"{('отмените мой заказ номер', 'где моя посылка с кодом')[n % 2]} {n * 37}" for n in range(30)]
    labels = np.array(["отмена", "посылка"])[np.arange(30) % 2]
    pd.DataFrame({"text": texts, "label": labels})[:10].to_csv("few.csv", index=False)
    pd.DataFrame({"text": texts})[10:].to_csv("pile.csv", index=False)
    usvm(f"{command} -o next.csv")
    assert Path("next.csv").read_bytes().startswith(b'\xef\xbb\xbf"')
    sheet = sheet_in()
    assert set(sheet["text"]) <= set(texts)
    if command.startswith("suggest"):
        sheet.assign(label=sheet["guess"]).to_csv("next.csv", index=False, encoding="utf-8-sig")
        assert "14 labelled rows" in usvm("train few.csv next.csv -C 1 -o model").err
