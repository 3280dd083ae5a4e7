"""One table, in the shapes and formats that programs give it."""

import io

import numpy as np
import openpyxl
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from openpyxl.chart import BarChart
from scipy import sparse
from scipy.io import savemat

from usvm._files import limits
from usvm._files.errors import FileError
from usvm._files.options import Options
from usvm._learn.task.files import read_task

X, Y = np.random.default_rng(0).normal(size=(12, 4)).round(4), ["sick", "well"] * 6
TABLE = pd.DataFrame(X, columns=list("abcd")).assign(label=Y)
ROWS = TABLE.to_csv(index=False, header=False)
SAMPLES = TABLE.set_axis([f"s{row}" for row in range(12)])
TURNED = Options(examples_in="columns")


def check(task, columns=tuple("abcd")):
    assert_array_equal(task.train.X, X)
    assert (task.train.y.tolist(), task.schema.columns) == (Y, list(columns))


@pytest.mark.parametrize("names", ["450.5,451.0,451.5,452.0", "4000,3998,3996,3994", "age≥65,✓,✗,µ"])
@pytest.mark.parametrize("label", ["label", "variety"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_headers(write, names, label, encoding):
    train = write("a.csv", f"{names},{label}\n{ROWS}".encode(encoding))
    task = read_task(train, universum=[write("b.csv", f"{names}\n1,2,3,4\n")])
    check(task, names.split(","))
    assert [rows.X.tolist() for rows in task.universum_files.values()] == [[[1, 2, 3, 4]]]


@pytest.mark.parametrize("names", ["€,Größe,“c”,–", "ÿ,é,ß,½"])
def test_windows_1252(write, names):
    check(read_task(write("a.csv", f"{names},label\n{ROWS}".encode("cp1252"))), names.split(","))


def test_flags_settle_the_first_row(write):
    path = write("a.csv", "0,1,2,3,4\n" + ROWS.replace("sick", "4").replace("well", "5"))
    assert "--no-header" in " ".join(read_task(path).notes)
    assert read_task(path, options=Options(header=False)).train.X[0].tolist() == [0, 1, 2, 3]
    path = write("b.csv", "7,3,9,5,sick\n" + ROWS)
    assert "--header" in " ".join(read_task(path).notes)
    check(read_task(path, options=Options(header=True)), "7395")


@pytest.mark.parametrize("separator", [" ", "\t", ","])
def test_rs_row_names(write, separator):
    task = read_task(write("a.txt", SAMPLES.to_csv(sep=separator, index_label=False, quoting=2)))
    check(task)
    assert task.train.origin.ids["column 1"][0] == "s0"


@pytest.mark.parametrize(
    "header", ["a b c d label", "Measured on the second of May, by the usual method\na b c d label"]
)
def test_numpys_header(write, header):
    text = io.StringIO()
    np.savetxt(text, np.c_[X, [0, 1] * 6], header=header)
    task = read_task(write("a.txt", text.getvalue()))
    assert (task.train.X.tolist(), task.train.y.tolist(), task.schema.columns) == (
        X.tolist(),
        [0, 1] * 6,
        list("abcd"),
    )


def test_tabs_for_alignment(write):
    text = TABLE.to_csv(index=False, sep="\t")
    check(read_task(write("a.txt", text.replace("\tsick", "\t\tsick", 2))))


@pytest.mark.parametrize("order", [["label", *"abcd"], [*"abcd", "label"]])
@pytest.mark.parametrize("form", ["csv", "R", "no names", "xlsx", "parquet"])
def test_examples_in_columns(tmp_path, order, form):
    turned, path = SAMPLES[order].T, tmp_path / f"a.{form if form in ('xlsx', 'parquet') else 'csv'}"
    if form == "xlsx":
        turned.to_excel(path)
    elif form == "parquet":
        turned.astype(str).to_parquet(path)
    else:
        turned.to_csv(path, index_label=form != "R" and "gene", header=form != "no names")
    check(read_task(path, options=TURNED))
    with pytest.raises(FileError, match="--examples-in columns"):
        read_task(path)


def test_numpy_examples_in_columns(tmp_path):
    np.savez(tmp_path / "a.npz", X=X.T, y=Y)
    assert_array_equal(read_task(tmp_path / "a.npz", options=TURNED).train.X, X)
    with pytest.raises(FileError, match="--examples-in columns"):
        read_task(tmp_path / "a.npz")


def test_arff_types(write, monkeypatch):
    head = "%\n@RELATION r\n@attribute 'a dose' real\n@attribute zone {1,2}\n@attribute class {a,'b c'}\n"
    for data in "0.5,2,a\n?,1,'b c'\n", "{0 0.5, 1 2}\n{0 ?, 2 'b c'}\n":
        task = read_task(write("a.arff", f"{head}@data\n{data}"))
        assert task.train.X.fillna(-1).to_dict("list") == {"a dose": [0.5, -1], "zone": ["2", "1"]}
        assert task.train.y.tolist() == ["a", "b c"]
    with pytest.raises(FileError, match=r"a\.arff, line 8: '3'"):
        read_task(write("a.arff", f"{head}@data\n0.5,2,a\n1,3,a\n"))
    monkeypatch.setattr(limits, "MAX_BYTES", 2000)
    with pytest.raises(FileError, match="limit"):
        read_task(write("a.arff", f"{head}@data\n" + "{}\n" * 100))


@pytest.mark.parametrize("types", ["d\tc\td\ts\tc", "x y\tcontinuous\t1 2\tstring\tcontinuous"])
def test_oranges_types_and_flags(write, types):
    rows = "x\t0.5\t2\tann\t1\ny\t1.5\t1\tbo\t2\nx\t2.5\t2\tcy\t3\n"
    task = read_task(
        write("a.tab", f"kind\tdose\tzone\twho\tlabel\n{types}\nclass\t\t\tmeta\tignore\n{rows}")
    )
    assert list(task.roles.values()) == ["label", "feature", "category", "id", "dropped"]
    assert task.train.X.dose.tolist() == [0.5, 1.5, 2.5]
    text = f"Title\n\na\tb\tc\td\tlabel\nc\tc\tc\tc\td\n\n{ROWS.replace(',', chr(9))}"
    check(read_task(write("no-flags.tab", text)))
    check(read_task(write("plain.tab", TABLE.to_csv(index=False, sep="\t"))))


def test_repeated_names_are_both_kept(write):
    task = read_task(write("a.csv", "TP53,TP53,c,tp53,label\n" + ROWS))
    check(task, ["TP53", "TP53.1", "c", "tp53.2"])
    assert "repeated column names" in task.notes[0]


def test_a_wide_table(write):
    wide = np.random.default_rng(0).integers(9, size=(4, 20_000))
    lines = [[f"GENE{j:08}" for j in range(20_000)], *wide.astype(str)]
    text = "".join(
        ",".join([*line, label]) + "\n" for line, label in zip(lines, ["label", *"abab"], strict=True)
    )
    assert_array_equal(read_task(write("a.csv", text)).train.X, wide)


def test_a_workbook_gives_its_visible_data(tmp_path):
    book = openpyxl.Workbook()
    for row in np.ones((50, 9)).tolist():
        book.active.append(row)
    book.active.sheet_state = "hidden"
    book.create_chartsheet("Chart").add_chart(BarChart())
    sheet = book.create_sheet("Data")
    for row in [["Left", None, "Right", None, "label"], list("abcd"), *TABLE.to_numpy().tolist()]:
        sheet.append(row)
    for cells in "A1:B1", "C1:D1", "E1:E2":
        sheet.merge_cells(cells)
    book.active = sheet
    book.save(tmp_path / "a.xlsx")
    task = read_task(tmp_path / "a.xlsx")
    check(task)
    assert task.schema.label == "label"


def test_lists_in_parquet_and_sparse_labels_in_matlab(tmp_path):
    pd.DataFrame({"v": X.tolist(), "label": Y}).to_parquet(tmp_path / "a.parquet")
    check(read_task(tmp_path / "a.parquet"), ["v 1", "v 2", "v 3", "v 4"])
    TABLE.assign(v=[[1], [1, 2]] * 6).to_parquet(tmp_path / "b.parquet")
    check(task := read_task(tmp_path / "b.parquet"))
    assert "left out 'v', which holds records, bytes or lists of different lengths" in task.notes[0]
    savemat(tmp_path / "a.mat", {"X": X, "y": sparse.csc_matrix([[0.0], [1.0]] * 6)})
    assert read_task(tmp_path / "a.mat").train.y.tolist() == [0, 1] * 6


@pytest.mark.parametrize("size", [20, 300, 10**6])
def test_pieces_of_any_size_give_the_same_rows_and_lines(write, monkeypatch, small_pieces, size):
    monkeypatch.setattr("usvm._files.text.PIECE_CHARACTERS", size + 150)
    texts = [f'say "no", {row}\nand then go on' if row % 5 == 4 else f"say no {row}" for row in range(12)]
    text = TABLE.assign(text=texts).to_csv(index=False) + "\n,,,,,\n"
    task = read_task(write("a.csv", text))
    assert (task.train.X.text.tolist(), task.train.X.iloc[:, :4].to_numpy().tolist()) == (texts, X.tolist())
    with pytest.raises(FileError, match="line 18: 'x' in column 'b'"):
        read_task(write("a.csv", text + "1,x,1,1,sick,more\n"))


def test_quotation_marks_in_unquoted_tsv(write):
    texts = ["see you soon", '"call me now', "is it on", 'he said "no"', "win a prize", "on my way"]
    task = read_task(write("sms", "".join(f"{kind}\t{text}\n" for kind, text in zip(Y, texts, strict=False))))
    assert task.train.X.iloc[:, 0].tolist() == texts


@pytest.mark.parametrize("row", [0, 299])
def test_a_long_cell_is_read(write, row):
    texts = [f"say no, {number}" for number in range(300)]
    texts[row] = "and so, on " * 14_000 + "it goes"
    task = read_task(write("a.csv", pd.DataFrame({"text": texts, "label": Y * 25}).to_csv(index=False)))
    assert task.train.X["text"].tolist() == texts


def test_a_long_line_is_refused(write, monkeypatch):
    late = "a,label\n" + "1,x\n2,y\n" * 150
    monkeypatch.setattr(limits, "MAX_LINE", 2000)
    with pytest.raises(FileError, match="line 302: is over the limit"):
        read_task(write("a.csv", f"{late}3,{'z' * 9000}\n4,x\n"))


def test_arff_quoting_dates_and_comments(write):
    head = "@relation r\n@attribute text string\n@attribute day date 'yyyy-MM-dd'\n@attribute class {a, b}\n"
    rows = "'it\\'s 5%, {or}\\nso' , 2020-01-01, a % first\n\n% none\n\"café noir\",'2020-01-02',b\n"
    task = read_task(write("a.arff", f"{head}@data\n{rows}"), options=Options(text=["text"]))
    assert task.train.X.to_numpy().tolist() == [
        ["it's 5%, {or}\nso", 1577836800],
        ["café noir", 1577923200],
    ]
    with pytest.raises(FileError, match="line 10: has 2 values, not 3"):
        read_task(write("a.arff", f"{head}@data\n{rows}x,a\n"))


def test_keels_arff_under_another_extension(write):
    head = (
        "".join(f"@attribute {name} real[-9.0, 9.0]\n" for name in "abcd") + "@attribute label{sick, well}\n"
    )
    check(read_task(write("a.dat", f"@relation r\n{head}@inputs a, b, c, d\n@outputs label\n@data\n{ROWS}")))


@pytest.mark.parametrize(
    ("texts", "encoding"),
    [
        (["Где мой заказ?", "Её карта не работает", "верните деньги"], "cp1251"),
        (["注文はどこですか", "ありがとうございます"], "shift_jis"),
        *(([name, "tea"], "cp1252") for name in ("café", "£5", "naïve", "Tromsø", "20 °C", "dose (µg/L)")),
    ],
)
def test_the_encoding_is_found(write, texts, encoding):
    content = "text,label\n" + "".join(f"{text},{number}\n" for number, text in enumerate(texts))
    task = read_task(write("a.csv", content.encode(encoding)), options=Options(text=["text"]))
    assert task.train.X["text"].tolist() == texts


@pytest.mark.parametrize(("name", "encoding"), [("値、", "shift_jis"), ("Åre", "mac_roman")])
def test_a_named_encoding_holds(write, name, encoding):
    path = write("a.csv", f"{name},b,c,d,label\n{ROWS}".encode(encoding))
    check(read_task(path, options=Options(encoding=encoding)), [name, *"bcd"])
