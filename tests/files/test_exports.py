"""Files as other programs export them, and columns that are written in their own ways."""

import json
import uuid

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from PIL import Image
from pyarrow import parquet

from usvm._features.table import TablePreprocessor
from usvm._features.units import numbers_in
from usvm._files.errors import FileError
from usvm._files.options import Options
from usvm._files.table import Table
from usvm._learn.task.files import read_task
from usvm._runtime.errors import InputError

RANDOM = np.random.default_rng(0)
TABLE = pd.DataFrame(
    {
        "size": RANDOM.normal(size=30).round(3),
        "town": ["köln", "bonn", "ulm"] * 10,
        "label": ["no", "yes"] * 15,
    }
)
DAYS = pd.Timestamp("2021-03-01") + pd.to_timedelta(RANDOM.permutation(400)[:30], "D")
TEXTS = [f"please call me about the order {n}" for n in range(400)]


def assert_is_the_table(task):
    assert task.train.X.to_dict("list") == TABLE.drop(columns="label").to_dict("list")
    assert task.train.y.tolist() == TABLE["label"].tolist()


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.json", TABLE.to_json(orient="records", indent=1)),
        ("a.json", TABLE.to_json(orient="records", lines=True)),
        ("a.jsonl", "\ufeff" + TABLE.to_json(orient="records", lines=True, force_ascii=False) + "\n\n"),
        ("a.txt", TABLE.to_json(orient="records", lines=True)),
        ("a.json", json.dumps({"version": 1, "data": TABLE.to_dict("records")})),
    ],
)
def test_json(write, name, content):
    assert_is_the_table(read_task(write(name, content)))


def test_json_with_nested_absent_and_long_values(write, pieces):
    records = [
        {"id": 2**62 + n, "user": {"age": n % 7}, "v": [n % 3, 0.5], "label": [n % 2]} for n in range(9)
    ]
    del records[2]["user"]
    task = read_task(write("a.json", json.dumps(records)), options=Options(id=["id"]))
    assert (task.schema.columns, task.schema.classes) == (["user.age", "v 1", "v 2"], [0, 1])
    assert task.train.origin.ids["id"][3] == str(2**62 + 3)
    ((X, _),) = pieces(write("b.jsonl", '{"v": [1, 2]}\n{"user": {"age": 4}}'), task)
    assert_allclose(X, [[np.nan, 1, 2], [4, np.nan, np.nan]])
    with pytest.raises(FileError, match=r"lacks 'user\.age'"):
        pieces(write("b.jsonl", '{"v": [1, 2]}'), task)


def test_fasttext_and_stata(write, tmp_path):
    task = read_task(
        write("a.train", "__label__b see you, Ann\n\n__label__a 3:4 is it\nno label\n"), unlabelled=[]
    )
    assert (task.train.X["text"].tolist(), task.train.y.tolist()) == (
        ["see you, Ann", "3:4 is it"],
        ["b", "a"],
    )
    assert len(task.pile) == 1
    TABLE.astype({"label": "category"}).to_stata(tmp_path / "a.dta", write_index=False, version=118)
    assert_is_the_table(read_task(tmp_path / "a.dta"))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.json", TABLE.to_json(), "orient='records'"),
        ("a.jsonl", '{"a": 1}\n{"a": 2,}\n', "line 2: is not valid JSON"),
        ("a.json", "[[1, 2]]", "record 1: is not a record"),
        ("a.json", "[" * 100_000, "cannot be read as JSON"),
        ("a.txt", "__label__a one\n__label__a __label__b two\n", "line 2: has several labels"),
        ("a.sav", b"$FL2\0\xff", "SPSS .* Export it"),
        ("a.yaml", "- a: 1\n  label: x\n", "YAML"),
        ("a.csv", "town,label\nKöln,a\n".encode() + b"caf\xe9,b\n", "line 3: is not UTF-8.*--encoding"),
        ("a.csv", b"town,label\ncaf\xe9,b\n" + "Köln,a\n".encode(), "line 2: is not UTF-8.*--encoding"),
        ("a.csv", "cost,label\n$1,a\n$2,b\n€3,a\n", "line 4: '€3' .* not a number in \\$"),
        ("a.arff", "@relation r\n@attribute a real\n@attribute c {x,y}\n@data\n1,x,{2}\n", "instance weight"),
    ],
    ids=range(11),
)
@pytest.mark.parametrize("in_pieces", [False, True])
def test_refusals_name_the_cause(write, monkeypatch, name, content, message, in_pieces):
    if in_pieces:
        monkeypatch.setattr("usvm._files.text.PIECE_CHARACTERS", 13)
        monkeypatch.setattr("usvm._files.text.PIECE_LINES", 0)
    with pytest.raises(FileError, match=message):
        read_task(write(name, content))


@pytest.mark.parametrize(
    "form",
    [
        "%Y-%m-%d",
        "%Y-%m-%dT%H:%M:%SZ",
        "%d/%m/%Y",
        "%m/%d/%Y %H:%M",
        "%d.%m.%Y",
        "%m/%d/%y",
        "%d-%b-%Y",
        "%B %d, %Y",
        "%m/%d/%Y %I:%M:%S %p",
        "%a %b %d %H:%M:%S +0000 %Y",
        "xlsx",
        "parquet",
        "dta",
    ],
)
def test_dates_are_seconds_since_1970(tmp_path, form):
    path, table = (
        tmp_path / f"a.{'csv' if '%' in form else form}",
        TABLE.assign(day=DAYS.where(np.arange(30) != 4)),
    )
    writers = {"xlsx": table.to_excel, "parquet": table.to_parquet, "dta": table.to_stata}
    writers.get(form, lambda path: table.to_csv(path, date_format=form, index=False))(path)
    expected = [np.nan if pd.isna(day) else day.timestamp() for day in table["day"]]
    assert_allclose(read_task(path).train.X["day"], expected)


@pytest.mark.parametrize(
    ("days", "form"),
    [
        (pd.date_range("2021-01-01", periods=30, freq="MS"), "%d/%m/%Y"),
        (pd.date_range("2024-03-01", periods=30), "%y-%m-%d"),
        (pd.date_range("2024-03-01", periods=30), "%y/%m/%d"),
    ],
)
def test_dates_that_could_be_read_two_ways_need_their_format(write, days, form):
    path = write("a.csv", TABLE.assign(day=days).to_csv(index=False, date_format=form))
    with pytest.raises(FileError, match=f"{form}.*--date-format"):
        read_task(path)
    task = read_task(path, options=Options(date_format=form))
    assert_allclose(task.train.X["day"], [day.timestamp() for day in days])
    with pytest.raises(InputError, match="not a date format"):
        read_task(path, options=Options(date_format="%Q"))


@pytest.mark.parametrize(
    ("first", "last", "form"),
    [
        ("1955-03-25", "2004-01-01", "%d/%m/%y"),
        ("1926-03-25", "2006-01-01", "%m/%d/%y"),
        ("1950-03-25", "1960-01-01", "%y-%m-%d"),
        ("2024-03-15", "2025-06-01", "%d-%m-%y"),
        ("2024-03-15", "2045-06-01", "%d.%m.%y"),
    ],
)
def test_years_of_two_digits(write, pieces, first, last, form):
    days = pd.date_range(first, last, periods=30).normalize()
    task = read_task(write("a.csv", TABLE.assign(day=days).to_csv(index=False, date_format=form)))
    assert_allclose(task.train.X["day"], [day.timestamp() for day in days])
    ((X, _),) = pieces(write("b.csv", f"size,town,day\n1,ulm,{days[0]:{form}}\n"), task)
    assert X["day"].tolist() == [days[0].timestamp()]


@pytest.mark.parametrize("form", ["%d/%m/%Y", "%m/%d/%Y", "%d %b %Y"])
def test_iso_dates_that_a_spreadsheet_has_saved_again(write, pieces, form):
    table = TABLE.assign(day=DAYS)
    task = read_task(write("a.csv", table.to_csv(index=False)))
    ((X, _),) = pieces(write("b.csv", table.to_csv(index=False, date_format=form)), task)
    assert_allclose(X["day"], [day.timestamp() for day in DAYS])
    with pytest.raises(FileError, match="'01/02/2021' in column 'day' is not a date"):
        pieces(write("b.csv", "size,town,day\n1,ulm,01/02/2021\n"), task)


def test_the_format_of_dates_in_python():
    days = pd.date_range("2021-01-01", periods=30, freq="MS")
    frame = pd.DataFrame({"day": days.strftime("%d/%m/%Y")})
    with pytest.raises(InputError, match=r"TablePreprocessor\(date_format="):
        TablePreprocessor().fit(frame)
    preprocessor = TablePreprocessor(date_format="%d/%m/%Y", scale=False).fit(frame)
    assert_allclose(preprocessor.transform(frame)[:, 0], [day.timestamp() for day in days])


def test_a_stored_format_with_no_century_reads_as_strptime_does():
    table = Table("a.csv", [1], ["day"]).fill([(0, ["25/03/55"])])
    assert numbers_in(table, 0, "%d/%m/%y").tolist() == [pd.Timestamp("2055-03-25").timestamp()]


@pytest.mark.parametrize(
    ("cells", "expected"), [(["52%", "7%"], [90, 120, 45]), ([0.52, 0.07], [0.9, 1.2, 45])]
)
def test_a_cell_that_excel_shows_in_percent(write, pieces, tmp_path, cells, expected):
    task = read_task(write("a.csv", TABLE.assign(town=cells[:1] * 15 + cells[1:] * 15).to_csv(index=False)))
    book = openpyxl.Workbook()
    sheet = book.create_sheet("Data")
    for row in [None, "size", "town"], [None, 1, 0.9], [None, 2, 1.2], [None, 3, 45]:
        sheet.append(row)
    sheet["C2"].number_format = "0%"
    sheet["C3"].number_format = "0.0%"
    sheet["C4"].number_format = '0"%"'
    book.save(tmp_path / "b.xlsx")
    assert np.asarray(pieces(tmp_path / "b.xlsx", task)[0][0])[:, 1].tolist() == expected


@pytest.mark.parametrize(
    ("cells", "separator", "numbers"),
    [
        (["$1,243.56", "-$2", "($3.50)"], ",", [1243.56, -2, -3.5]),
        (["$1,243", "$2", "$1,000,000"], ",", [1243, 2, 1e6]),
        (["$ 5.00", "$ -", "$ (3.50)"], ",", [5, 0, -3.5]),
        (["52%", "3.5 %", "0%"], ",", [52, 3.5, 0]),
        (["1.243,56 €", "2,00 €", "-3,50 €"], ";", [1243.56, 2, -3.5]),
    ],
)
def test_amounts_and_percentages(write, cells, separator, numbers):
    table = pd.DataFrame({"cost": cells * 2, "label": ["a", "b"] * 3})
    task = read_task(write("a.csv", table.to_csv(index=False, sep=separator)))
    assert task.train.X["cost"].tolist() == numbers * 2


@pytest.mark.parametrize("numbers", [{}, {"size": TABLE["size"]}])
def test_listed_images_with_a_column_for_each_class(tmp_path, numbers):
    names, labels = [f"{n}.png" for n in range(30)], np.array(list("ABCD"))[np.arange(30) % 4]
    for n, name in enumerate(names):
        Image.new("L", (2, 2), n).save(tmp_path / name)
    table = pd.DataFrame({"filename": names, **numbers}).join(pd.get_dummies(labels, dtype=int))
    table.to_csv(tmp_path / "a.csv", index=False)
    task = read_task(tmp_path / "a.csv", test=tmp_path / "a.csv")
    assert (task.schema.columns, task.schema.encoded) == (["filename", *numbers], {"filename": "image"})
    assert task.train.y.tolist() == task.test.y.tolist() == labels.tolist()


@pytest.mark.parametrize(
    "leak",
    [
        lambda y, noise: np.where(y == 2, 0, noise),
        lambda y, noise: np.where(y == 1, np.nan, noise),
        lambda y, noise: np.where(y < 2, "low", "high"),
        lambda y, noise: y + noise / 100,
        lambda y, noise: np.where(np.arange(len(y)) == 6, 3, y),
    ],
)
def test_a_column_that_all_but_gives_the_label_gets_a_note(write, leak):
    y, (noise, honest) = np.arange(200) % 4, np.random.default_rng(0).normal(size=(2, 200))
    table = pd.DataFrame({"honest": honest + y, "rare": honest > 2.3, "leak": leak(y, noise), "label": y})
    notes = read_task(write("a.csv", table.to_csv(index=False))).notes
    assert any("kept 'leak', but it predicts the label almost perfectly" in note for note in notes)


@pytest.mark.parametrize("labels", [["a;b", "b;a", "c"], ["a", "b", "a, b"], ["1", "2", "1|2"]])
def test_labels_that_are_lists_are_refused_unless_they_are_named_as_classes(write, labels):
    path = write("a.csv", TABLE.assign(label=labels * 10).to_csv(index=False))
    with pytest.raises(FileError, match=r"has several labels.*--classes"):
        read_task(path)
    assert read_task(path, options=Options(classes=labels)).schema.classes == sorted(labels)


@pytest.mark.parametrize(
    "labels", [["C#", "C++", "no, thanks"], ["no", "no, thanks", "yes"], ["[0,10)", "[10,20)", "[20,30]"]]
)
def test_labels_that_only_look_like_lists_are_classes(write, labels):
    path = write("a.csv", TABLE.assign(label=labels * 10).to_csv(index=False))
    assert read_task(path).schema.classes == labels


def test_parquet_is_read_as_it_declares(tmp_path):
    frame = pd.concat([TABLE[:15], TABLE[15:].reset_index(drop=True)])
    frame = frame.assign(zone=pd.Categorical([1, 2, 3] * 10), land=["NA", "DE", None] * 10, label=[0, 1] * 15)
    content = pa.table(frame).append_column("meta", pa.array([{"a": [n]} for n in range(30)]))
    content = content.append_column(
        "key", pa.array([uuid.UUID(int=2**127 + n).bytes for n in range(30)], pa.binary(16))
    )
    about = {"info": {"features": {"label": {"_type": "ClassLabel", "names": ["no", "yes"]}}}}
    content = content.replace_schema_metadata(content.schema.metadata | {b"huggingface": json.dumps(about)})
    parquet.write_table(content, tmp_path / "a.parquet")
    task = read_task(tmp_path / "a.parquet", options=Options(drop=["meta"], id=["key"]))
    assert task.schema.columns == ["size", "town", "zone", "land"]
    assert (task.parser.categories[2], task.parser.categories[3]) == (["1", "2", "3"], ["de", "na"])
    assert task.train.y.tolist() == TABLE["label"].tolist()
    assert len(set(task.train.origin.ids["key"])) == 30


def test_arff_and_orange_are_read_as_they_declare(write):
    head = "@relation r\n@attribute kind {NA,null}\n@attribute land {NA,EU}\n@attribute class real\n"
    task = read_task(write("a.dat", f"{head}@outputs kind\n@data\nNA,NA,1\nnull,EU,2\nNA,?,<null>\n"))
    assert (task.train.y.tolist(), task.train.X["land"].tolist()) == (
        ["NA", "null", "NA"],
        ["na", "eu", None],
    )
    rows = "".join(f"{'xy'[n % 2]}\t{n % 3}\t{TEXTS[n]}\tp{n}\t{n % 2}\n" for n in range(30))
    for header in (
        "cD#kind\tD#zone\tmS#body\tS#who\ti#label\n",
        "kind\tzone\tbody\twho\tlabel\nCategorical\tdiscrete\ttext\tstring\tnumeric\nclass\t\tmeta\t\tignore\n",
    ):
        roles = read_task(write("a.tab", header + rows)).roles
        assert roles == {"kind": "label", "zone": "category", "body": "text", "who": "id", "label": "dropped"}


@pytest.mark.parametrize("size", [3000, 10**6])
@pytest.mark.parametrize("spare", ["", "\t"])
def test_stray_quotation_marks_and_times_in_tab_separated_texts(write, monkeypatch, size, spare):
    monkeypatch.setattr("usvm._files.text.PIECE_CHARACTERS", size)
    monkeypatch.setattr("usvm._files.text.PIECE_LINES", 0)
    texts = [*TEXTS]
    texts[1], texts[20], texts[120] = "10:30 is fine for me", '"call me now', 'he said no"'
    lines = [f"{'ab'[n % 2]}\t{text}{spare * (n == 30)}\n" for n, text in enumerate(texts)]
    task = read_task(write("a.txt", "".join(lines) + "\n"))
    assert task.train.X.iloc[:, 0].tolist() == texts


@pytest.mark.parametrize(
    "table",
    [
        pd.DataFrame({"label": ["__label__no", "__label__yes"] * 15, "text": TEXTS[:30]}),
        pd.DataFrame(
            {"text": [f"{one}\n" * 70 + "and so on" for one in TEXTS[:30]], "label": TABLE["label"]}
        ),
        TABLE.rename(columns={"size": "S#no"}),
    ],
    ids=["fastText's labels", "texts of many lines", "a name as Orange's are"],
)
def test_a_csv_file_is_not_taken_for_another_format(write, table):
    task = read_task(write("a.csv", table.to_csv(index=False)))
    assert task.train.y.tolist() == table["label"].tolist()
    assert task.train.X.to_dict("list") == table.drop(columns="label").to_dict("list")


def test_one_hot_labels_as_pandas_writes_them(write):
    table = pd.concat([TABLE["size"], pd.get_dummies(TABLE["town"])], axis=1)
    assert read_task(write("a.csv", table.to_csv(index=False))).train.y.tolist() == TABLE["town"].tolist()


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["+13.2%", "-4%", "+1%"], [13.2, -4, 1]),
        (["01-May-1970", "01-Jan-1970", "02-Jan-1970"], [120 * 86400, 0, 86400]),
        (["0", "0", "4%"], [0, 0, 4]),
        (["24-Feb-22", "01-Jan-70", "02-Jan-70"], [1645660800, 0, 86400]),
    ],
)
def test_more_ways_to_write_a_number(write, cells, numbers):
    task = read_task(write("a.csv", TABLE.assign(town=cells * 10).to_csv(index=False)))
    assert_allclose(np.asarray(task.train.X)[:3, 1], numbers)


def test_euros_whose_point_may_mark_thousands_are_refused(write):
    with pytest.raises(FileError, match=r"'1\.320 €'.*--decimal"):
        read_task(write("a.csv", "price,label\n" + "1.320 €,no\n900 €,yes\n" * 10))


def test_hours_after_noon(write):
    times = DAYS + pd.Timedelta(hours=15)
    content = TABLE.assign(day=times).to_csv(index=False, date_format="%m/%d/%Y %I:%M %p")
    assert_allclose(read_task(write("a.csv", content)).train.X["day"], [one.timestamp() for one in times])


@pytest.mark.parametrize("name", ["a.jsonl", "a.parquet"])
def test_lists_of_different_lengths_are_left_out(tmp_path, name):
    table, path = TABLE.assign(tokens=[[7] * (n % 4) for n in range(30)]), tmp_path / name
    table.to_parquet(path) if name == "a.parquet" else table.to_json(path, orient="records", lines=True)
    assert_is_the_table(task := read_task(path))
    assert "left out 'tokens'" in " ".join(task.notes)


def test_stata_with_one_label_for_two_numbers(tmp_path):
    table = TABLE.assign(vote=[1, 8, 9] * 10, sex=[1, 2, 2] * 10)
    labels = {"vote": {1: "yes", 8: "unsure", 9: "unsure"}, "sex": {1: "f", 2: "m"}}
    table.to_stata(tmp_path / "a.dta", write_index=False, version=118, value_labels=labels)
    task = read_task(tmp_path / "a.dta")
    assert task.train.X["vote"].tolist() == table["vote"].tolist()
    assert task.train.X["sex"].tolist() == ["f", "m", "m"] * 10
    assert "--categorical" in " ".join(task.notes)


@pytest.mark.parametrize("label", [None, "insult"])
def test_further_labels_of_zeros_and_ones_beside_a_text_are_refused(write, label):
    flags = pd.DataFrame(
        np.random.default_rng(0).integers(2, size=(30, 3)), columns=["rude", "insult", "spam"]
    )
    path = write("a.csv", flags.assign(text=TEXTS[:30]).iloc[:, [3, 0, 1, 2]].to_csv(index=False))
    with pytest.raises(FileError, match=r"further labels.*--drop.*--keep"):
        read_task(path, options=Options(label=label))
    dropped = Options(label="spam", drop=["rude", "insult"])
    assert read_task(path, options=dropped).schema.columns == ["text"]
    answers = write("b.csv", flags.to_csv(index=False))
    assert "further labels" in " ".join(read_task(answers, options=Options(label=label)).notes)
    silenced = Options(label="spam", keep=["rude", "insult"])
    assert "further labels" not in " ".join(read_task(path, options=silenced).notes)


def test_later_files_of_a_model_with_a_column_for_each_class(write, pieces):
    table = TABLE[["size"]].join(pd.get_dummies(TABLE["town"], dtype=int))
    task = read_task(write("a.csv", table.to_csv(index=False)))
    for content, labels in [
        ("size,bonn,köln,ulm\n1,1,1,1\n2,0,0,1\n", [None, "ulm"]),
        ("size,label\n1,bonn\n2,ulm\n", ["bonn", "ulm"]),
    ]:
        ((X, y),) = pieces(write("b.csv", content), task)
        assert (X.tolist(), y.tolist()) == ([[1], [2]], labels)


def test_a_rare_label_beside_a_common_flag_is_no_class_of_two(write):
    rows = np.arange(400)
    table = pd.DataFrame({"age": rows % 37, "has_phone": 1 * (rows % 20 > 0), "fraud": 1 * (rows % 67 == 0)})
    task = read_task(write("a.csv", table.to_csv(index=False)))
    assert task.train.y.tolist() == table["fraud"].tolist()


@pytest.mark.parametrize("kind", ["Int64", "boolean"])
def test_one_hot_labels_beside_a_rare_flag_and_rows_with_none(write, kind):
    flags = pd.get_dummies(TABLE["town"][:20]).astype(kind)
    table = TABLE[["size"]].assign(blurry=1 * (np.arange(30) == 3)).join(flags)
    task = read_task(write("a.csv", table.to_csv(index=False)), unlabelled=[])
    assert (task.schema.columns, len(task.pile)) == (["size", "blurry"], 10)
    assert task.train.y.tolist() == TABLE["town"][:20].tolist()


def test_a_quoted_tab_before_an_empty_cell(write):
    table = pd.DataFrame({"text": ["good\tday", *TEXTS[:29]], "label": [None, *TABLE["label"][1:]]})
    task = read_task(write("a.tsv", table.to_csv(index=False, sep="\t")), unlabelled=[])
    assert task.pile.X["text"].tolist() == ["good\tday"]
