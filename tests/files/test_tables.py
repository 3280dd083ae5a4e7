import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from usvm._features.table import TablePreprocessor
from usvm._files.errors import FileError
from usvm._files.options import Options
from usvm._learn.task.files import read_task

CLEAN = "a,b,kind\n1.5,2000,café\n-3,4,tea\n5,6.25,café\n7,8,tea\n"
X, Y = [[1.5, 2000], [-3, 4], [5, 6.25], [7, 8]], ["café", "tea", "café", "tea"]


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        f"\ufeff{CLEAN}".encode("utf-32-be"),
        CLEAN.replace("\n", "\r\n").encode("cp1252"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", "  "),
        CLEAN.replace(",", " , "),
        "Drinks by weight\n" + CLEAN.replace(",", ", "),
        "Drinks by weight\n" + CLEAN.replace(",", "\t"),
        CLEAN.replace("\n", ",\n\n,,\n"),
        CLEAN.replace(",", ";").replace(".", ",").replace("2000", "2.000"),
        CLEAN.replace("2000", '"2,000"'),
        "Drinks, 2024\n\n" + CLEAN,
        "Drinks,,\nby weight,,\n" + CLEAN,
        CLEAN.partition("\n")[2],
        CLEAN.replace("8,tea", "8,TEA "),
        "".join(f"{i or ''},{line}\n" for i, line in enumerate(CLEAN.splitlines())),
    ],
)
def test_spellings_of_one_table(write, content):
    task = read_task(write("a.csv", content))
    assert (task.train.X.tolist(), task.train.y.tolist()) == (X, Y)


def test_the_first_accent_may_come_late(write):
    task = read_task(write("a.csv", ("a,label\n" + f"1.{'0' * 999},x\n" * 2200 + "2,é\n").encode("cp1252")))
    assert task.schema.classes == ["x", "é"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.replace("6.25", "6.2s"), "line 4: '6.2s' in column 'b'"),
        (CLEAN.replace("6.25", "inf"), "line 4: 'inf'"),
        (CLEAN.replace("-3,", ""), "line 3: has 2 cells"),
        (CLEAN.replace("-3,", "-3,0,"), "line 3: has 4 cells"),
        (CLEAN.replace("4,tea", '4,"tea'), "line 3: a quotation mark"),
        ("kind,a\nx,1\ny,2\nx,3\nTotal,6\n", "line 5: is a row of totals"),
        ("a,label\n1 mm,x\n2 mm,y\n", "'1 mm' in column"),
        ("a;label\n1,234;x\n2,500;y\n", "line 2: .*--decimal"),
        ("a,b\n0.1,0.2\n0.3,0.4\n0.5,0.6\n", "--label"),
        ("a,label\n", "no rows"),
    ],
)
def test_messages_name_the_cause(write, content, message):
    with pytest.raises(FileError, match=message):
        read_task(write("a.csv", content))


def test_decimal_option_settles_ambiguity(write):
    path = write("a.csv", "a;label\n1,234;x\n2,500;y\n")
    assert read_task(path, options=Options(decimal=",")).train.X.ravel().tolist() == [1.234, 2.5]
    assert read_task(path, options=Options(decimal=".")).train.X.ravel().tolist() == [1234, 2500]


def test_workbook_and_parquet(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Read me"])
    sheet = book.create_sheet("Data")
    for row in [
        ["Drinks"],
        [],
        [None, "a", "b", "kind"],
        *([None, *x, y] for x, y in zip(X, Y, strict=True)),
    ]:
        sheet.append(row)
    book.save(tmp_path / "a.xlsx")
    frame = pd.DataFrame(X, columns=["a", "b"], index=[7, 3, 9, 1]).assign(kind=pd.Categorical(Y))
    frame.to_parquet(tmp_path / "a.parquet")
    for name in "a.xlsx", "a.xlsx:data", "a.parquet":
        task = read_task(tmp_path / name, options=Options(label="Kind"))
        assert (task.train.X.tolist(), task.train.y.tolist()) == (X, Y)


@pytest.mark.parametrize("label", ["first", "1", "-3"])
def test_label_by_name_or_position(write, label):
    task = read_task(write("a.csv", "first,a,label\n1,5,0\n2,6,1\n"), options=Options(label=label))
    assert (task.train.y.tolist(), task.schema.columns) == ([1, 2], ["a", "label"])


def test_files_match_by_name_and_by_label(write):
    task = read_task(
        write("a.csv", "a,b,label\n1,2,+1\n3,4,-1\n5,6,1.0\n7,8,0\n9,9,\n"),
        test=write("b.csv", "Label,extra,B ,A\n1,0,20,10\n0,0,0,0\n-1.0,0,40,30\n"),
        universum=[
            write("named.csv", "b,a\n2,1\n"),
            write("bare.csv", "1,2\n"),
            write("sparse", "-2 1:1 2:2\n"),
        ],
        options=Options(universum_label="0"),
    )
    assert (task.train.y.tolist(), task.universum.X.tolist()) == ([1, -1, 1], [[7, 8]])
    assert (task.test.X.tolist(), task.test.y.tolist()) == ([[10, 20], [30, 40]], [1, -1])
    assert [rows.X.tolist() for rows in task.universum_files.values()] == [[[1, 2]]] * 3
    for said in "1 row with no label, the first on line 6", "left out 'extra'", "left out 1 row labelled '0'":
        assert said in " ".join(task.notes)


def test_classes_and_the_default_universum(write):
    path = write("a", "5 1:1\n8 1:2\n3 1:3\n-2 1:4\n")
    assert read_task(path).universum.X.data.tolist() == [4]
    task = read_task(path, options=Options(classes=["5", "8"]))
    assert (task.train.y.tolist(), task.universum.X.data.tolist()) == ([5, 8], [3, 4])
    assert read_task(write("b", "2 1:1\n-2 1:2\n")).train.y.tolist() == [2, -2]
    with pytest.raises(FileError, match="no row labelled '9'"):
        read_task(path, options=Options(classes=["5", "9"]))
    with pytest.raises(FileError, match="line 2: the label '7'"):
        read_task(path, test=write("c", "5 1:1\n7 1:1\n"))


def test_match_case_and_signs_as_labels(write):
    path = write("a.csv", "x,label\n1,a\n2,A\n3,-\n4,a\n")
    assert read_task(path).train.y.tolist() == ["a", "a", "-", "a"]
    assert read_task(path, options=Options(match_case=True)).train.y.tolist() == ["a", "A", "-", "a"]


def test_identifiers_are_left_out_aloud(write):
    rows = "".join(f"{i},person {i},{i % 3},{'RG'[i // 2 % 2]},{i},{i % 2}\n" for i in range(30))
    path = write("a.csv", "id,name,zone,colour,size,label\n" + rows)
    task = read_task(path, options=Options(categorical=["zone"], drop=["size"]))
    assert task.schema.columns == task.schema.verbatim == ["zone", "colour"]
    assert sum("left out" in note for note in task.notes) == 2


def test_batches_follow_the_schema(write, pieces):
    task = read_task(write("a.csv", "n,colour,label\n1,red,x\nNA,blue,y\n3,red,x\n"))
    ((X, labels),) = pieces(write("b.csv", "colour,n,label\nRED,5,X\n,6,\n7,,z\n"), task)
    expected = pd.DataFrame({"n": [5, 6, np.nan], "colour": pd.Series(["red", None, "7"], dtype=object)})
    pd.testing.assert_frame_equal(X, expected, check_names=False)
    assert labels.tolist() == ["X", None, "z"]


def test_a_gap_that_nothing_can_fill_is_refused(write, pieces):
    train, gappy = write("a.csv", CLEAN), write("b.csv", "a,b\n1,2\n3,\n")
    with pytest.raises(FileError, match="line 3: column 'b' is empty"):
        pieces(gappy, read_task(train))
    assert isinstance(read_task(train, universum=[gappy]).train.X, pd.DataFrame)


@given(
    st.lists(st.sampled_from([*'01,;\n\t". -x\r', "label", "NA", "\n1,2,a", "\n3,4,b", "1e999"])).map("".join)
)
def test_any_text_is_read_or_refused(tmp_path_factory, text):
    path = tmp_path_factory.getbasetemp() / "fuzz.csv"
    path.write_bytes(text.encode())
    try:
        task = read_task(path)
    except FileError:
        return
    assert len(task.train.X) == len(task.train.y)


def test_penguins(data_dir):
    task = read_task(data_dir / "penguins.csv")
    assert np.unique(task.train.y, return_counts=True)[1].tolist() == [152, 68, 124]
    assert task.train.X.isna().sum().tolist() == [0, 2, 2, 2, 2, 11, 0]
    assert TablePreprocessor(scale=True).fit_transform(task.train.X).shape == (344, 10)


@pytest.mark.parametrize("content", ["0,1,2,kind\n5,3,2,a\n1,1,1,b", "400,450,500,kind\n5,3,2,0\n1,1,1,1"])
def test_columns_named_by_numbers(write, content):
    assert read_task(write("a.csv", content)).train.X.tolist() == [[5, 3, 2], [1, 1, 1]]
