"""Two laws of prediction, and the decisions of training that they rest on.

There is one answer for each data row, in order. And a row's answer depends neither on the other rows of its
batch, nor on whether it came through Python or the command.
"""

import io
import json
import warnings
from contextlib import chdir, redirect_stdout
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from tests.export.test_export import assert_agrees, run_alone
from usvm import UniversumSVCCV, compare, export_onnx, load, save
from usvm._cli import main
from usvm.encoders import TablePreprocessor

RANDOM, SIZE = np.random.default_rng(0), 40
WORDS = ["", "yes", "cancel it, please", 'say "no"\nand go', "10:30 will do", '"open', "Größe 7", "a\tb c"]
TABLE = pd.DataFrame(
    {
        "size": np.where(RANDOM.random(SIZE) < 0.2, np.nan, RANDOM.choice([8.5, 1.25, 1500, 2, 0], SIZE)),
        "zone": pd.array(RANDOM.choice([1, 2, 3, None], SIZE), "Int64"),
        "colour": RANDOM.choice(["Red", "dark, blue", "None", None], SIZE),
        "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(RANDOM.integers(500, size=SIZE), "D"),
        "text": RANDOM.choice(WORDS, SIZE),
    }
)
LABELS = RANDOM.choice(["a", "b"], SIZE)
# The columns, how they are written, and the flags of training.
KINDS = {
    "table": (
        list(TABLE),
        {},
        ["--categorical", "zone", "--text", "text", *(f"--keep={name}" for name in list(TABLE)[:4])],
    ),
    "german": (
        list(TABLE)[:4],
        {"sep": ";", "decimal": ",", "date_format": "%d.%m.%Y", "float_format": "%.3f"},
        [],
    ),
    "headerless": (["size", "zone", "day", "colour"], {"header": False}, ["--no-header"]),
    "texts": (["text"], {}, ["--text", "text"]),
}


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    with chdir(folder := tmp_path_factory.mktemp("models")):
        for name, (columns, form, flags) in KINDS.items():
            TABLE[columns].assign(label=LABELS).to_csv("train.csv", index=False, **form)
            assert main(["train", "train.csv", *flags, "-C", "1", "-o", name]) == 0
    return folder


def by_command(model, path):
    with redirect_stdout(io.StringIO()) as printed:
        assert main(["predict", str(model), str(path)]) == 0
    return pd.read_csv(io.StringIO(printed.getvalue()))["decision"]


@pytest.mark.parametrize("kind", KINDS)
@given(
    st.lists(st.integers(0, SIZE - 1), min_size=1, max_size=25),
    st.sampled_from(["csv", "tsv", "jsonl", "parquet"]),
)
@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
def test_each_row_gets_its_own_answer_in_any_batch(models, kind, chosen, extension):
    (columns, form, _), path = KINDS[kind], Path(f"new.{extension}")
    whole, model = TABLE[columns], load(models / kind)
    batch = whole.iloc[chosen]
    if extension == "parquet":
        batch.to_parquet(path)
    elif extension == "jsonl":
        batch.to_json(path, orient="records", lines=True, date_format="iso")
    else:
        batch.to_csv(path, index=False, **form | ({"sep": "\t"} if extension == "tsv" else {}))
    with warnings.catch_warnings(action="ignore"):
        expected = model.decision_function(whole)[chosen]
        assert_allclose(model.decision_function(batch), expected, atol=1e-9)
    assert_allclose(by_command(models / kind, path), expected, atol=1e-9)


@pytest.mark.parametrize(
    "content", ["message\nyes\n\nno way\n", 'text\nyes\n""\n"no way"\n\n', "Comment\nyes\n\nno way"]
)
@pytest.mark.parametrize("in_pieces", [False, True])
def test_a_file_of_one_column_has_a_row_on_each_line(models, request, content, in_pieces):
    if in_pieces:
        request.getfixturevalue("small_pieces")
    Path("new.csv").write_text(content)
    assert_allclose(
        by_command(models / "texts", "new.csv"),
        load(models / "texts").decision_function(["yes", "", "no way"]),
    )


def test_what_training_settled_holds(usvm, rows):
    np.savetxt("bare.csv", np.c_[rows.X, rows.X[:, :2], rows.y], delimiter=",")
    usvm("train bare.csv --no-header -C 1 -o model")
    Path("new.csv").write_text("0,1,2,3,4\n1,1,1,1,1\n")
    assert_allclose(by_command("model", "new.csv"), load("model").decision_function([range(5), [1] * 5]))

    frame = pd.DataFrame(
        {"cost": 5000 + 3000 * rows.y, "町": np.where(rows.X[:, 0] > 0, "東", "西"), "label": rows.y}
    )
    frame.to_csv("local.csv", index=False, sep=";", encoding="shift_jis")
    usvm("train local.csv --decimal , --encoding shift_jis -C 1 -o model")
    Path("new.csv").write_text("cost;町\n8.500;東\n", "shift_jis")
    assert_allclose(by_command("model", "new.csv"), load("model").decision_function([[8500, "東"]]))


def test_a_category_that_pandas_reads_as_a_gap_gets_a_warning(models):
    TABLE.to_csv("new.csv", index=False)
    with pytest.warns(
        UserWarning, match="'colour' has missing values, which may be the category 'none'.*keep_default_na"
    ):
        load(models / "table").predict(pd.read_csv("new.csv"))


def test_many_columns_with_gaps_get_one_note(usvm):
    frame = pd.DataFrame(RANDOM.normal(size=(30, 8))).add_prefix("x").mask(np.eye(30, 8, dtype=bool))
    frame.assign(label=[0, 1] * 15).to_csv("gaps.csv", index=False)
    assert usvm("train gaps.csv -C 1 -o model").err.count("missing") == 1


def test_dates_and_amounts_reach_the_export(usvm):
    frame = pd.DataFrame(
        {"day": TABLE["day"].dt.strftime("%d/%m/%Y"), "cost": [f"${997 * n:,}" for n in range(SIZE)]}
    )
    frame.assign(label=TABLE["day"] > "2020-09-01").to_csv("train.csv", index=False)
    usvm("train train.csv -o model")
    usvm("export model -o out --check train.csv")
    assert load("model").score(frame, (TABLE["day"] > "2020-09-01").map(str)) > 0.9
    assert_agrees(run_alone("", "train.csv"), load("model"), frame)


def test_frames_in_python_are_matched_by_name_and_value():
    codes = np.arange(3000) % 3
    X = pd.DataFrame(
        {"noise": RANDOM.normal(size=3000), "code": pd.Categorical(codes), "other": pd.Categorical(codes * 0)}
    )
    model = UniversumSVCCV(preprocessor=TablePreprocessor(keep="code")).fit(X[:60], codes[:60])
    X.loc[0, "code"] = np.nan
    for batch in X, X[:200], X.astype({"code": float}), pa.table(X[["other", "code", "noise"]]):
        assert (model.predict(batch) == codes[: len(batch)])[1:].all()


@pytest.mark.parametrize("form", [lambda days: days, lambda days: days.dt.strftime("%Y-%m-%d")])
def test_dates_in_python_are_numbers(form):
    X, search = pd.DataFrame({"day": form(TABLE["day"]), "size": RANDOM.normal(size=SIZE)}), UniversumSVCCV()
    assert compare(X, TABLE["day"] > "2020-09-01", estimator=search, random_state=0).svm.test_error <= 0.1


WRITTEN = pd.DataFrame(
    {
        "day": TABLE["day"].dt.strftime("%d/%m/%Y"),
        "share": [f"{n * 7 % SIZE}%" for n in range(SIZE)],
        "cost": [f"${997 * (n * 11 % SIZE):,}" for n in range(SIZE)],
    }
)


def test_dates_and_amounts_of_a_model_from_python(usvm):
    seconds = [day.timestamp() for day in TABLE["day"]]
    plain = pd.DataFrame(
        {"day": seconds, "share": np.arange(SIZE) * 7 % SIZE, "cost": 997 * (np.arange(SIZE) * 11 % SIZE)}
    )
    preprocessor = TablePreprocessor(keep=["share"])  # without its mark it looks like row numbers
    model, twin = (
        UniversumSVCCV(preprocessor=preprocessor, random_state=0).fit(X, plain["share"] > 15)
        for X in (WRITTEN, plain)
    )
    expected = twin.decision_function(plain)
    assert_allclose([model.decision_function(WRITTEN[n : n + 1])[0] for n in range(SIZE)], expected)
    save(model, "model")
    WRITTEN.to_csv("new.csv", index=False)
    assert_allclose(by_command("model", "new.csv"), expected, atol=1e-5)
    export_onnx(load("model"), "out", X=WRITTEN)
    assert_agrees(run_alone("", "new.csv"), model, WRITTEN)
    with pytest.raises(ValueError, match="row 1: 'free' in column 'cost'"):
        model.decision_function(WRITTEN.assign(cost="free"))


@pytest.mark.parametrize("unit", ["ns", "us", "s"])
def test_an_array_of_dates_is_as_its_frame(unit):
    X = TABLE[["day"]]
    model = UniversumSVCCV(preprocessor="auto").fit(X, X["day"] > "2020-09-01")
    assert_allclose(model.decision_function(X.to_numpy(f"M8[{unit}]")), model.decision_function(X))


def test_null_and_absent_keys_of_nested_records(usvm):
    records = [
        {"user": {"age": n % 9, "plan": "xy"[n % 2]}, "order": {"sum": n % 5}, "label": n % 2}
        for n in range(20)
    ]
    records[3]["user"] = None
    del records[4]["user"]["plan"]
    Path("train.json").write_text(json.dumps(records))
    usvm("train train.json -C 1 -o model")
    expected, model = by_command("model", "train.json"), load("model")
    assert_allclose([model.decision_function(pd.DataFrame([one]))[0] for one in records], expected, atol=1e-5)
    Path("one.json").write_text(json.dumps({key: records[0][key] for key in ("user", "order")}))
    assert_allclose(by_command("model", "one.json"), expected[:1])


def test_amounts_among_words_are_categories_only_if_named_so():
    X = WRITTEN.assign(share=["5%", "10%", "20%", "none"] * 10)
    y = X["share"] == "none"
    with pytest.raises(ValueError, match=r"'none' in column 'share'.*TablePreprocessor\(categorical="):
        UniversumSVCCV(preprocessor="auto").fit(X, y)
    assert UniversumSVCCV(preprocessor=TablePreprocessor(categorical="share")).fit(X, y).score(X, y) == 1


@pytest.mark.parametrize("codes", [["2.14.10", "3.1.12", "3.13.11"], ["4010-01", "5200-01", "4010-02"]])
def test_versions_and_accounts_are_categories_in_python(codes):
    X = pd.DataFrame({"code": codes * 10})
    model = UniversumSVCCV(preprocessor="auto", kernel="linear").fit(X, X["code"] == codes[2])
    assert model.best_estimator_[0].categories_ == {0: sorted(codes)}


def test_dates_that_are_named_as_categories_stay_so(usvm):
    days = ["2020-01-01", "2020-01-02", "2020-01-03", "2020-01-04"]
    pd.DataFrame({"day": days * 10, "label": [0, 1] * 20}).to_csv("train.csv", index=False)
    usvm("train train.csv --categorical day --kernel linear -C 1 -o model")
    assert load("model").predict(pd.DataFrame({"day": days})).tolist() == [0, 1, 0, 1]


def test_nested_records_in_a_data_frame(usvm):
    numbers = np.random.default_rng(0).normal(size=(SIZE, 3)).round(3)
    frame = pd.DataFrame(
        [
            {"user": {"age": a, "town": "xy"[int(b > 0)]}, "v": [b, c], "label": int(a > c)}
            for a, b, c in numbers
        ]
    )
    frame.to_json("train.jsonl", orient="records", lines=True)
    usvm("train train.jsonl -C 1 -o model")
    for X in pd.read_json("train.jsonl", lines=True), pa.table(frame):
        assert_allclose(load("model").decision_function(X), by_command("model", "train.jsonl"), atol=1e-5)


def test_the_decimal_mark_of_training_holds_for_its_delimiter_alone(usvm, models):
    model, rest = load(models / "german"), "2;Red;01.02.2020"
    Path("new.csv").write_text(f"size;zone;colour;day\n8.500;{rest}\n")
    Path("plain.csv").write_text(f"size;zone;colour;day\n8.500;{rest}\n".replace(";", ","))
    for name, size in ("new.csv", 8500), ("plain.csv", 8.5):
        row = pd.DataFrame({"size": [size], "zone": 2, "colour": "Red", "day": "2020-02-01"})
        assert_allclose(by_command(models / "german", name), model.decision_function(row))
    Path("new.csv").write_text(f"size;zone;colour;day\n8.500;{rest}\n1.25;{rest}\n")
    assert main(["predict", str(models / "german"), "new.csv"]) == 1


def test_plain_utf8_is_not_garbled_by_the_encoding_of_training(usvm):
    frame = pd.DataFrame({"town": ["Омск", "Тула"] * 10, "label": [0, 1] * 10})
    frame.to_csv("train.csv", index=False, encoding="cp1251")
    frame.to_csv("new.csv", index=False)
    usvm("train train.csv --encoding cp1251 -C 1 -o model")
    assert_allclose(by_command("model", "new.csv"), by_command("model", "train.csv"))


def test_a_stata_code_with_no_value_label_changes_no_other_row(usvm):
    frame, labels = (
        pd.DataFrame({"v": [0, 1, 2] * 10, "label": [0, 1, 0] * 10}),
        {"v": dict(enumerate("acb"))},
    )
    frame.to_stata("train.dta", write_index=False, value_labels=labels)
    frame.replace({"v": {2: 9}}).to_stata("new.dta", write_index=False, value_labels=labels)
    usvm("train train.dta -C 1 -o model")
    assert_allclose(by_command("model", "new.dta")[:2], by_command("model", "train.dta")[:2])


@pytest.mark.parametrize("name", ["new.json", "new.jsonl"])
def test_one_record_with_a_list_of_records_is_one_row(models, name):
    Path(name).write_text('{"text": "yes", "entities": [{"text": "a"}, {"text": "b"}]}')
    assert_allclose(by_command(models / "texts", name), load(models / "texts").decision_function(["yes"]))


def test_a_table_under_a_title_with_no_header_can_be_predicted(usvm):
    Path("train.csv").write_text("# exported 2024\n" + "0.1,0,no\n0.9,1,yes\n" * 10)
    usvm("train train.csv -C 1 -o model")
    assert len(by_command("model", "train.csv")) == 20
