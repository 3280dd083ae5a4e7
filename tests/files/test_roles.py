"""Each column's role, and each label's spelling."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from usvm import UniversumSVCCV, compare
from usvm._files.errors import FileError
from usvm._files.options import Options
from usvm._learn.task.files import read_task


@pytest.fixture
def table():
    X = np.random.default_rng(0).normal(size=(80, 4)).round(4)
    return pd.DataFrame(X, columns=list("abcd")).assign(label=np.repeat(["no", "yes"], 40))


@pytest.fixture
def read(write):
    def read(table, **options):
        task = read_task(write("a.csv", table.to_csv(index=False)), options=Options(**options))
        return task, " ".join(task.notes)

    return read


def test_a_counting_column_is_left_out_unless_it_is_kept(table, read):
    table.insert(2, "weight", range(301, 381))
    task, notes = read(table)
    assert task.schema.columns == list("abcd")
    assert "left out 'weight'" in notes
    assert "--keep" in notes
    assert task.train.origin.ids["weight"][:2].tolist() == ["301", "302"]
    task, notes = read(table, keep=["weight"])
    assert task.train.X[:, 2].tolist() == list(range(301, 381))
    assert "'weight'" not in notes


@pytest.mark.parametrize("dose", [np.arange(80) * 2.5, np.arange(80) * 10, np.arange(80) ** 2])
def test_a_sorted_or_unique_measurement_stays(table, read, dose):
    table["label"] = ["no", "yes"] * 40
    task, notes = read(table.assign(dose=dose))
    assert_array_equal(task.train.X[:, -1], dose)
    assert "kept 'dose'" in notes
    assert "--id" in notes
    assert read(table.assign(dose=dose), id=["dose"])[0].schema.ids == ["dose"]


@pytest.mark.parametrize("order", [np.sort, np.asarray, lambda numbers: -np.sort(-numbers)])
def test_row_numbers_with_gaps_are_left_out_in_any_order(table, read, order):
    table.insert(2, "ref", order(500 + np.random.default_rng(0).permutation(90)[:80]))
    task, notes = read(table)
    assert task.schema.columns == list("abcd")
    assert "left out 'ref'" in notes
    assert "ref" in read(table, keep=["ref"])[0].schema.columns
    X = table.drop(columns="label")
    with pytest.warns(UserWarning, match="left out 'ref'"):
        model = UniversumSVCCV(preprocessor="auto", random_state=0).fit(X, table["label"])
    assert_array_equal(model.decision_function(X.assign(ref=9000)), model.decision_function(X))


@pytest.mark.parametrize(
    "entry", [1000 + np.arange(80) ** 2, (np.datetime64("2024-01-01") + np.arange(80) // 4).astype(str)]
)
def test_classes_that_were_collected_in_turn_stop_at_a_serial_number_or_a_date(table, read, entry):
    table.insert(2, "entry", entry)
    with pytest.raises(FileError, match=r"'entry' predicts the label almost perfectly.*--drop.*--keep"):
        read(table)
    for job in UniversumSVCCV(preprocessor="auto").fit, compare:
        with pytest.raises(ValueError, match=r"'entry' predicts the label almost perfectly.*keep="):
            job(table.drop(columns="label"), table["label"])
    assert read(table, drop=["entry"])[0].schema.columns == list("abcd")
    assert "entry" in read(table, keep=["entry"])[0].schema.columns


def test_dates_that_can_be_read_in_two_ways_are_left_out_beside_a_text(table, read):
    table = table.assign(day=[f"{1 + row % 12:02}/03/2024" for row in range(80)])
    with pytest.raises(FileError, match="--date-format"):
        read(table)
    table = table.assign(text=[f"where is my order number {row}" for row in range(80)])
    task, notes = read(table)
    assert "day" not in task.schema.columns
    assert "--date-format" in notes
    assert "day" in read(table, date_format="%d/%m/%Y")[0].schema.columns
    with pytest.raises(FileError, match="--date-format"):
        read(table, keep=["day"])


def test_honest_columns_get_no_note(table, read):
    random = np.random.default_rng(1)
    table = table.assign(age=random.integers(20, 70, 80), colour=random.choice(["red", "blue"], 80))
    assert read(table, label="label")[1] == ""


@pytest.mark.parametrize("spell", [int, "P{}".format])
def test_a_column_with_one_label_for_each_patient_is_the_group(table, read, spell):
    table["patient"] = [spell(row // 5) for row in range(80)]
    task, notes = read(table)
    assert (task.roles["patient"], len(set(task.train.cases))) == ("group", 16)
    assert "--keep" in notes
    assert "patient" in read(table, keep=["patient"])[0].schema.columns
    assert "--groups" in read(table.rename(columns={"patient": "batch"}))[1]
    task, notes = read(table, groups="patient")
    assert (task.roles["patient"], len(set(task.train.group_names)), "--groups" in notes) == (
        "group",
        16,
        False,
    )


@pytest.mark.parametrize(("times", "role"), [(2, "group"), (20, "feature")])
def test_an_id_with_several_labels_is_the_group_unless_it_has_few_values(table, read, times, role):
    assert read(table.assign(shop_id=np.arange(80) % (80 // times)))[0].roles["shop_id"] == role


def test_a_copy_of_the_label_is_left_out(table, read):
    table["code"] = table.label.map(len)
    task, notes = read(table)
    assert task.schema.columns == list("abcd")
    assert "left out 'code', which is a copy of the label" in notes
    assert read(table, keep=["code"])[0].roles["code"] == "feature"
    assert read(table[["code", "label"]])[0].roles["code"] == "feature"


def test_one_of_several_answers_may_match_the_label_of_a_few_rows(table, read):
    task, notes = read(table.assign(first=table.label, second=["no", "yes"] * 40))
    assert task.roles["first"] == "category"
    assert "'first', but it predicts the label almost perfectly" in notes


def test_a_subject_in_title_case_is_text(table, read):
    table["subject"] = [f"Password Reset Request {row}" for row in range(80)]
    assert read(table)[0].roles["subject"] == "text"


def test_genotypes_are_not_merged(table, read):
    table["gene"] = ["AA", "Aa", "aa", "Aa"] * 20
    with pytest.raises(FileError, match=r"'AA', 'Aa', 'aa' in 'gene'.*--match-case"):
        read(table)
    assert read(table, match_case=True)[0].parser.categories == {4: ["AA", "Aa", "aa"]}
    assert read(table.assign(gene=["NO", "No", "no", "yes"] * 20))[0].parser.categories == {4: ["no", "yes"]}


def test_an_index_in_parquet_is_an_id(table, tmp_path):
    chosen = table[table.a > -0.5].rename_axis("row")
    chosen.to_parquet(tmp_path / "a.parquet")
    task = read_task(tmp_path / "a.parquet")
    assert_array_equal(task.train.X, chosen[list("abcd")])
    assert task.train.origin.ids["row"].tolist() == list(map(str, chosen.index))


@pytest.mark.parametrize(
    ("cell", "role"),
    [
        ("where is my card number {}", "text"),
        ("где моя карта номер {}", "text"),
        ("我的银行卡在哪里{}", "text"),
        ("Where Is My Card Number {}", "text"),
        ("Smith{}, Mr. John Paul", "id"),
        ("AB-{}", "id"),
        ("2024-01-02 10:{}:00 +0100", "id"),
    ],
)
def test_prose_is_text_and_names_are_ids(table, read, cell, role):
    table["more"] = list(map(cell.format, range(80)))
    assert read(table)[0].roles["more"] == role
    task, _ = read(table, text=["more"])
    assert (task.schema.encoded, task.train.X["more"].tolist()) == ({"more": "text"}, table["more"].tolist())


def test_numbers_among_many_codes_are_codes(table, read):
    table["ticket"] = [f"PC {row}" if row % 4 == 0 else 7 * row for row in range(80)]
    assert read(table)[0].roles["ticket"] == "id"


def test_a_table_of_ids_alone_says_what_to_do(table, read):
    with pytest.raises(FileError, match=r"no column that can serve.*--keep.*--text"):
        read(table[["label"]].assign(name=[f"s{row}" for row in range(80)]))


@pytest.mark.parametrize(
    "labels",
    [["1.1", "1.10"], ["007", "07"], ["12345678901234567890", "12345678901234567891"], ["0042", "5"]],
)
def test_codes_stay_as_typed(table, read, labels):
    table.insert(1, "kind", labels * 40)
    assert read(table.drop(columns="label"), label="kind")[0].train.y.tolist() == labels * 40
    assert read(table, categorical=["kind"])[0].train.X["kind"].tolist() == labels * 40


def test_a_sign_or_a_zero_fraction_makes_no_new_label(table, read):
    labels = ["+1", "1.0", "1.000000000000000000e+00", "-0"] * 20
    assert read(table.assign(label=labels))[0].train.y.tolist() == [1, 1, 1, 0] * 20


def test_a_class_that_looks_missing(table, read):
    table["label"] = ["NA", "EU", "None", "EU"] * 20
    with pytest.raises(FileError, match=r"'NA' may be a class or a missing value.*--classes"):
        read(table)
    assert read(table, classes=["EU", "None"])[0].schema.classes == ["EU", "None"]
    assert read(table, classes=["NA", "EU", "None"])[0].train.y.tolist() == table.label.tolist()


@pytest.mark.parametrize("order", [1, -1])
def test_true_is_one_in_another_file(write, order):
    spelt = [f"sick,label\n{yes},a\n{no},b\n{yes},a\n" for yes, no in [("TRUE", "FALSE"), (1, 0)][::order]]
    task = read_task(write("a.csv", spelt[0]), test=write("b.csv", spelt[1]))
    assert_array_equal(task.test.X, task.train.X)


def test_the_universum_and_the_test_file_keep_their_groups_labels_and_places(write):
    task = read_task(
        write("a.csv", "who,x,label\nann,1.5,a\nbo,2.5,Z\ncy,3.5,b\n,4.5,y\n"),
        test=write("b.csv", "who,x,label\ndi,1,new\ned,2,b\n"),
        universum=[write("c.csv", "x,who\n1,Ann\n"), write("d.csv", "x\n1\n")],
        options=Options(classes=["a", "b"], groups="who", rejecting=True),
    )
    assert (task.train.numbers.tolist(), task.train.group_names.tolist()) == ([0, 2], ["ann", "cy"])
    assert (task.universum.y.tolist(), task.universum.group_names.tolist()) == (["Z", "y"], ["bo", ""])
    with_groups, without = task.universum_files.values()
    assert (with_groups.group_names.tolist(), without.group_names) == (["ann"], None)
    assert (task.strangers.y.tolist(), task.test.numbers.tolist()) == (["new"], [1])


def test_real_tables(data_dir):
    glass = read_task(data_dir / "tables/glass.data")
    assert_array_equal(glass.train.X, np.loadtxt(data_dir / "tables/glass.data", delimiter=",")[:, 1:-1])
    assert "--id" in " ".join(read_task(data_dir / "tables/breast-cancer-wisconsin.data").notes)
    for name, shape, categories in ("hepatitis", (155, 19), 13), ("vote", (435, 16), 16):
        task = read_task(data_dir / f"tables/{name}.arff")
        assert (task.train.X.shape, len(task.parser.categories)) == (shape, categories)


def test_codes_match_by_value_unless_the_file_has_both(write):
    train, options = write("a.csv", "x,label\n1,007\n2,8\n"), Options(rejecting=True)
    task = read_task(train, test=write("b.csv", "x,label\n1,7\n2,8\n"), options=options)
    assert (task.test.y.tolist(), task.strangers) == (["007", "8"], None)
    task = read_task(train, test=write("b.csv", "x,label\n1,007\n2,07\n"), options=options)
    assert (task.test.y.tolist(), task.strangers.y.tolist()) == (["007"], ["07"])


def test_notes_of_one_kind_are_abridged(table, read):
    task, _ = read(table.assign(**{f"empty {j}": "" for j in range(30)}), label="label")
    assert len(task.notes) == 3
    assert task.notes[-1].endswith("left out 'empty 2', which is empty. There are 27 more such notes.")
