"""The command, Python and the export make the same of the same table."""

import io
import json
import pickle
import runpy
from collections import Counter
from contextlib import chdir, redirect_stdout
from decimal import Decimal
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from usvm import OpenSetClassifier, UniversumSVC, UniversumSVCCV, compare, load, save
from usvm._cli import main
from usvm._features.tfidf import Tfidf
from usvm._learn.pile import sorting
from usvm._learn.prepare import prepare
from usvm._learn.task.examples import Examples
from usvm._learn.task.task import Task, pile_of
from usvm.encoders import TablePreprocessor, TextEncoder

pytestmark = [pytest.mark.usefixtures("_empty_folder"), pytest.mark.filterwarnings("ignore::UserWarning")]

FILLERS = ["please", "today", "again", "we", "you", "now", "still", "soon", "the", "my"]


def usvm(line):
    assert main(line.split()) == 0


def number(signal, random):
    return (signal + random.normal(size=len(signal))).round(3)


def with_gaps(cells, random, mark=""):
    return np.where(random.random(len(cells)) < 0.15, mark, np.asarray(cells, dtype=object))


def days(signal, random, form):
    offsets = pd.to_timedelta((40 * number(signal, random)).round(), unit="D")
    return (pd.Timestamp("2024-06-15") + offsets).strftime(form)


def colours(signal, random):
    names = np.array(["red", "green", "blue"])[number(signal, random).round().astype(int) % 3]
    return [random.choice([name, name.title(), f"{name} "]) for name in names]


def texts(signal, random):
    topics = np.array(["refund", "delivery", "password", "weather"])[signal.astype(int) // 2]
    return [" ".join([topic, *random.choice(FILLERS, 4)]) for topic in topics]


# For each kind of column, its cells from a signal that differs by 2 between the classes.
KINDS = {
    "number": number,
    "large": lambda signal, random: 1000 * number(signal, random).round(1),
    "gaps": lambda signal, random: with_gaps(number(signal, random), random),
    "queried": lambda signal, random: with_gaps(number(signal, random), random, "?"),
    "colour": lambda signal, random: with_gaps(colours(signal, random), random),
    "flag": lambda signal, random: number(signal, random) > 1,
    "day": lambda signal, random: days(signal, random, "%Y-%m-%d"),
    "british": lambda signal, random: with_gaps(days(signal, random, "%d/%m/%Y"), random),
    "dollars": lambda signal, random: [f"${900 * abs(value):,.2f}" for value in number(signal, random)],
    "share": lambda signal, random: [f"{value:.2f}%" for value in number(signal, random)],
    "message": texts,
}


def write_table(path, kinds, classes, random, is_labelled=False):
    table = pd.DataFrame({kind: KINDS[kind](2.0 * classes, random) for kind in kinds})
    table.insert(0, "id", [f"{path[0]}{row}" for row in range(len(table))])
    if is_labelled:
        table["label"] = np.array(["ant", "bee", "cat"])[classes]
    table.to_csv(path, index=False)
    return pd.read_csv(path, float_precision="round_trip")


def check_one_path(kinds, n_classes, has_pile, rejects, seed):
    random, kinds = np.random.default_rng(seed), sorted(kinds)
    X = write_table("train.csv", kinds, np.arange(48) % n_classes, random, is_labelled=True)
    new = write_table("new.csv", kinds, np.arange(30) % 4, random)
    pile = write_table("pile.csv", kinds, np.arange(60) % 4, random) if has_pile else None
    flags = ["--unlabelled pile.csv" if has_pile else "", "--reject-rate 0.1" if rejects else ""]
    usvm(f"train train.csv -o command.usvm {' '.join(flags)}")
    usvm("predict command.usvm new.csv --probabilities -o command.csv")
    expected = pd.read_csv("command.csv", float_precision="round_trip")

    model = UniversumSVCCV(preprocessor="auto", universum="auto", random_state=0)
    if rejects:
        model = OpenSetClassifier(preprocessor="auto", reject_rate=0.1, random_state=0)
    y = X.pop("label")
    model.fit(X, y, X_unlabelled=pile)
    save(model, "python.usvm")
    assert_same_arrays(np.load("command.usvm"), np.load("python.usvm"))
    for estimator in model, load("command.usvm"), load("python.usvm"):
        assert_array_equal(estimator.predict(new), expected["label"])
        assert_allclose(estimator.predict_proba(new), expected.filter(like="probability"), atol=1e-8)
        decisions = estimator.decision_function(new).reshape(len(new), -1)
        assert_allclose(decisions, expected.filter(like="decision"), atol=1e-8)
        if rejects:
            assert_allclose(estimator.score_samples(new), expected["score"], atol=1e-8)
    usvm("predict python.usvm new.csv --probabilities -o python.csv")
    pd.testing.assert_frame_equal(pd.read_csv("python.csv"), expected, atol=1e-8)

    for name in "command", "python":
        usvm(f"export {name}.usvm -o {name}")
        found = run_script(name, "new.csv")
        assert_array_equal(found["label"], expected["label"])
        probabilities = pd.DataFrame(list(found["probabilities"]))
        assert_allclose(probabilities, expected.filter(like="probability"), atol=1e-6)
        if rejects:
            assert_allclose(found["score"], expected["score"], atol=1e-4)


def assert_same_arrays(command, python):
    """Those of the SVM and of rejection."""
    names = [name for name in command if name.startswith(("model/svm/expansion", "model/rejector"))]
    assert names
    for name in names:
        assert_allclose(python[name], command[name], rtol=1e-6, atol=1e-8, err_msg=name)


def run_script(folder, path):
    printed = io.StringIO()
    with mock.patch("sys.argv", ["predict.py", path]), redirect_stdout(printed):
        runpy.run_path(str(Path(folder, "predict.py").resolve()), run_name="__main__")
    return pd.DataFrame(map(json.loads, printed.getvalue().splitlines()))


TASKS = {
    "kinds": st.sets(st.sampled_from(list(KINDS)), min_size=1, max_size=5),
    "n_classes": st.integers(2, 3),
    "has_pile": st.booleans(),
    "rejects": st.booleans(),
    "seed": st.integers(0, 1000),
}


def in_new_folder(**task):
    with TemporaryDirectory() as folder, chdir(folder):
        check_one_path(**task)


@settings(max_examples=2)
@given(**TASKS)
@example(kinds=set(KINDS), n_classes=2, has_pile=True, rejects=True, seed=0)
@example(kinds=set(KINDS) - {"message"}, n_classes=3, has_pile=False, rejects=False, seed=0)
def test_a_few_tables(kinds, n_classes, has_pile, rejects, seed):
    in_new_folder(kinds=kinds, n_classes=n_classes, has_pile=has_pile, rejects=rejects, seed=seed)


@pytest.mark.slow
@settings(max_examples=60)
@given(**TASKS)
def test_many_tables(kinds, n_classes, has_pile, rejects, seed):
    in_new_folder(kinds=kinds, n_classes=n_classes, has_pile=has_pile, rejects=rejects, seed=seed)


@pytest.mark.slow
def test_the_first_command_encodes_each_row_once_and_builds_one_graph():
    folder = Path(__file__).parents[1] / "docs/tutorials/clinc150"
    with (
        mock.patch.object(Tfidf, "fit", wraps=Tfidf.fit) as fit,
        mock.patch.object(Tfidf, "encode", autospec=True, side_effect=Tfidf.encode) as encode,
        mock.patch.object(sorting, "likeness", wraps=sorting.likeness) as likeness,
    ):
        files = [str(folder / "few.csv"), "--unlabelled", str(folder / "export.csv")]
        assert main(["train", *files, "--reject-rate", "0.1", "-o", "model.usvm"]) == 0
    rows = pd.concat([pd.read_csv(folder / name)["text"] for name in ("few.csv", "export.csv")])
    names = pd.read_csv(folder / "few.csv")["label"].drop_duplicates().str.replace("_", " ")
    encoded = Counter(text for call in encode.call_args_list for text in call.args[1])
    assert encoded == Counter([*rows, *names])
    assert (fit.call_count, likeness.call_count) == (1, 1)


def test_a_text_beside_a_number_is_encoded_once():
    random, y = np.random.default_rng(0), np.arange(40) % 2
    X = pd.DataFrame({"message": texts(2.0 * y, random), "size": random.normal(size=40)})
    with mock.patch.object(Tfidf, "encode", autospec=True, side_effect=Tfidf.encode) as encode:
        TablePreprocessor().fit_transform(X)
    assert encode.call_count == 1


def test_a_frame_of_a_text_and_a_number():
    random, y = np.random.default_rng(0), np.arange(120) % 2
    X = pd.DataFrame({"note": texts(2.0 * y, random), "size": random.normal(size=120)})
    assert UniversumSVCCV(preprocessor="auto").fit(X[:60], y[:60]).score(X[60:], y[60:]) == 1


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["1.5", "?", "2.5", "7"], [1.5, 2.5, 2.5, 7]),
        (["6.095,69 €", "2,50 €", "1.200 €", "-3,00 €"], [6095.69, 2.5, 1200, -3]),
        (["60,96%", "0,5%", "7%", "100%"], [60.96, 0.5, 7, 100]),
    ],
)
def test_numbers_that_are_written_as_text(cells, numbers):
    for X in pd.DataFrame({"value": cells}), np.array(cells)[:, None], [[cell] for cell in cells]:
        assert TablePreprocessor(scale=False).fit_transform(X).ravel().tolist() == numbers


@pytest.fixture(params=["command", "python", "stored"])
def trained(request):
    """Train on one column whose first cell is of the class 1, and whose others are of 0."""

    def trained(cells):
        X, y = pd.DataFrame({"value": cells * 10}), [1, *[0] * (len(cells) - 1)] * 10
        if request.param == "command":
            X.assign(label=y).to_csv("train.csv", index=False)
            usvm("train train.csv -o model")
            model = load("model")
        else:
            model = UniversumSVCCV(preprocessor="auto").fit(X, y)
        if request.param == "stored":
            save(model, "model")
            model = load("model")
        return lambda *new: model.predict(pd.DataFrame({"value": new})).tolist()

    return trained


def test_a_category_matches_in_any_spelling(trained):
    assert trained(["red", "blue", "green"])("Red", "red ", "BLUE") == [1, 1, 0]


def test_a_date_of_another_form_is_refused(trained):
    predict = trained(["20/10/2024", "13/01/2024", "14/02/2024"])
    assert predict("20/10/2024", "2024-10-20", pd.Timestamp("2024-01-13")) == [1, 1, 0]
    for cell in "20.10.2024", 20241020:
        with pytest.raises(ValueError, match=f"row 1: '{cell}' in column 'value' is not a date"):
            predict(cell)


def test_a_fraction_in_a_column_of_percentages_is_refused(trained):
    predict = trained(["90%", "52%", "0.5%"])
    assert predict("90%", "0.9%") == [1, 0]
    with pytest.warns(UserWarning, match="without %"):
        assert predict(90, 0.9) == [1, 0]
    with pytest.raises(ValueError, match=r"may be 0\.9% or 90%"):
        predict(0.9)


@pytest.mark.parametrize("files", ["f.txt more.csv", "more.csv f.txt"])
def test_fasttext_beside_a_table(files):
    Path("f.txt").write_text("__label__card my card is lost\n__label__rain will it rain\n")
    Path("more.csv").write_text("text,label\nI lost the card,card\nbook a table for two,food\n")
    usvm(f"train {files} -C 10 -o model")
    assert load("model").predict(["lost card", "rain", "a table"]).tolist() == ["card", "rain", "food"]


@pytest.mark.parametrize("flags", ["", "--reject-rate 0.1"])
def test_a_model_of_the_command_is_refitted_with_a_universum(flags):
    random, kinds = np.random.default_rng(0), ["colour", "gaps", "share", "british"]
    write_table("train.csv", kinds, np.arange(40) % 2, random, is_labelled=True)
    X = write_table("more.csv", kinds, np.arange(60) % 2, random, is_labelled=True)
    U = write_table("universum.csv", kinds, np.full(20, 3), random)
    usvm(f"train train.csv -C 1 --universum universum.csv -o model {flags}")
    usvm(f"train more.csv -C 1 --universum universum.csv -o twin {flags}")
    refitted, twin = load("model").fit(X, X["label"], X_universum=U), load("twin")
    assert_allclose(refitted.decision_function(X), twin.decision_function(X), atol=1e-8)
    assert not np.allclose(load("model").fit(X, X["label"]).decision_function(X), twin.decision_function(X))


def test_generated_dates_and_percentages_read_back():
    kinds, random = ["british", "share"], np.random.default_rng(0)
    write_table("train.csv", kinds, np.arange(40) % 2, random, is_labelled=True)
    usvm("generate train.csv -o made.csv")
    usvm("train train.csv -C 1 --universum made.csv -o model")
    made = pd.read_csv("made.csv")
    assert pd.to_datetime(made["british"]).between("2024-01-01", "2025-06-01").all()


def test_the_arguments_do_what_the_flags_do():
    random, y = np.random.default_rng(0), np.arange(40) % 2
    X = pd.DataFrame(
        {
            "leak": y,
            "zone": random.integers(3, size=40),
            "case": random.permutation(40),
            "dose": np.arange(40),
            "Title": [f"Word{label} Other{row}" for row, label in enumerate(y)],
            "grade": random.choice(["a", "A"], 40),
        }
    )
    X.assign(label=y).to_csv("train.csv", index=False)
    flags = "--drop leak --categorical zone --id case --keep dose --text Title --match-case --no-scale"
    usvm(f"train train.csv {flags} --keep zone --keep grade -C 1 -o model")
    columns = {"drop": ["leak"], "categorical": "zone", "id": [2], "keep": ["dose"], "text": ["Title"]}
    preprocessor = eval(repr(TablePreprocessor(**columns, match_case=True, scale=False))).fit(X)
    assert list(preprocessor.roles_.values()) == [
        "left out",
        "category",
        "left out",
        "number",
        "text",
        "category",
    ]
    expected = load("model").preprocessor_.transform(X.drop(columns=["leak", "case"]))
    for rows in X, X.drop(columns="case").iloc[:, ::-1]:
        found = preprocessor.transform(rows).toarray()
        found[:, 6:] *= expected[:, 6:].max() / found[:, 6:].max()  # the command chooses the text's weight
        assert_allclose(found, expected.toarray())
    with pytest.raises(ValueError, match="drop names 'absent', but X has the columns 'leak'"):
        clone(preprocessor).set_params(drop=["absent"]).fit(X)


def test_ids_are_left_out_of_a_frame_but_not_of_an_array():
    X = pd.DataFrame({"row": np.arange(8), "size": np.arange(8) ** 2})
    with pytest.warns(UserWarning, match=r"left out 'row'.*TablePreprocessor\(keep="):
        assert TablePreprocessor().fit_transform(X).shape == (8, 1)
    assert TablePreprocessor().fit_transform(X.to_numpy()).shape == (8, 2)


def test_roles_are_settled_on_all_labelled_rows():
    """In a draw of 6 rows the codes are all different, as ids are."""
    y = np.arange(120) % 2
    X = pd.DataFrame({"code": [f"c{row % 20}" for row in range(120)], "size": y + np.sin(np.arange(120))})
    fit, seen = TablePreprocessor.fit_transform, []

    def recorded(self, *arguments):
        rows = fit(self, *arguments)
        seen.append(self.roles_["code"])
        return rows

    with mock.patch.object(TablePreprocessor, "fit_transform", recorded):
        compare(X, y, train_size=6, repeats=3, random_state=0)
    assert set(seen) == {"category"}


@pytest.mark.parametrize("kind", [Decimal, np.float32, float])
def test_numbers_of_any_type_keep_their_value_beside_decimal_commas(kind):
    table = pd.DataFrame(
        {"kg": np.array([kind("1.234"), kind("5.678")], object), "price": ["80,50 €", "1.200,00 €"]}
    )
    assert_allclose(TablePreprocessor(scale=False).fit_transform(table), [[1.234, 80.5], [5.678, 1200]], 1e-6)


def test_thousands_marks_are_read_beside_fractions():
    table = pd.DataFrame({"kg": [1.5, 2.25], "sales": ["9,029", "1,500"]})
    assert TablePreprocessor(scale=False).fit_transform(table).tolist() == [[1.5, 9029], [2.25, 1500]]


@pytest.mark.parametrize("levels", [["2", "4", "more"], ["1", "2", "3", "4+"], ["2 weeks", "1 month"]])
def test_a_word_that_recurs_among_a_few_numbers_is_a_category(levels):
    fitted = TablePreprocessor().fit(pd.DataFrame({"size": levels * 5}))
    assert fitted.categories_ == {0: sorted(levels)}


def test_the_category_type_gets_the_roles_that_a_parquet_file_does():
    requests = pd.read_csv(Path(__file__).parents[1] / "docs/tutorials/clinc150/few.csv")
    table = requests.assign(code=np.arange(len(requests)) % 3)[["text", "code"]].astype("category")
    assert TablePreprocessor().fit(table).roles_ == {"text": "text", "code": "category"}


def test_durations_are_seconds_in_files_and_frames(tmp_path):
    seconds = np.random.default_rng(0).permutation(40) * 7
    table = pd.DataFrame({"wait": pd.to_timedelta(seconds, "s"), "label": seconds > 140})
    with chdir(tmp_path):
        table.astype({"wait": "m8[ns]"}).to_parquet("ns.parquet")
        table.astype({"wait": "m8[us]"}).to_parquet("us.parquet")
        usvm("train ns.parquet -o model")
        usvm("predict model us.parquet -o answers.csv")
        assert np.mean(pd.read_csv("answers.csv")["label"] == table["label"]) > 0.9
        model = load("model")
        assert_allclose(model.decision_function(table), model.decision_function(seconds[:, None]))


def test_fasttext_comes_before_a_table_with_other_names(tmp_path):
    with chdir(tmp_path):
        Path("first.txt").write_text("__label__a my card is lost\n__label__b show the balance\n" * 3)
        Path("more.csv").write_text("sentence,intent\nI lost the card today,a\nwhat is my balance now,b\n")
        usvm("train first.txt more.csv --label intent --text sentence -o model")
        assert load("model").predict(["lost card", "the balance"]).tolist() == ["a", "b"]


def test_the_features_have_names():
    table = pd.DataFrame({3: [1, np.nan, 4] * 5, 1: ["red", "blue", "red"] * 5, 0: [2.5, 1, 0] * 5})
    pipeline = make_pipeline(TablePreprocessor(drop=[0], scale=False)).set_output(transform="pandas")
    assert pipeline.fit_transform(table).iloc[1].to_dict() == {
        "column 1": 2.5,
        "column 1 is blank": 1,
        "column 2=blue": 1,
        "column 2=red": 0,
    }


def test_a_worker_gets_the_encoded_rows_and_the_graph():
    requests = pd.read_csv(Path(__file__).parents[1] / "docs/tutorials/clinc150/train.csv")
    task = Task.of(
        Examples.labelled("X", requests.text[:60], requests.label[:60]), pile=pile_of(requests.text[60:])
    )
    prepared = prepare(task, "auto")
    share = prepared.sorter(prepared.encoding()).share
    with mock.patch.object(Tfidf, "encode") as encode, mock.patch.object(sorting, "likeness") as likeness:
        sent = pickle.loads(pickle.dumps(prepared))
        assert sent.sorter(sent.encoding()).share == share
        assert sent.encoding()(sent.task.pile).X.shape[0] == len(prepared.task.pile)
    assert not encode.called
    assert not likeness.called


@pytest.mark.parametrize("class_weight", ["balanced", {2: 1e4}])
def test_a_class_of_light_rows_is_not_lost(class_weight):
    y = np.arange(60) % 3
    X = np.random.default_rng(0).normal(size=(60, 3)) + 4 * np.eye(3)[y]
    model = UniversumSVC(class_weight=class_weight, multi_class="stacked").fit(
        X, y, np.where(y == 2, 1e-4, 1)
    )
    assert model.score(X, y) > 0.95


def test_a_preprocessor_of_the_users_is_fitted_to_light_rows_too():
    y, is_rare = np.arange(60) % 2, np.arange(60) % 9 == 0
    X = pd.DataFrame({"kind": np.where(is_rare, "rare", "usual"), "size": y + np.sin(np.arange(60)) / 4})
    preprocessor = make_column_transformer((OneHotEncoder(), ["kind"]), remainder="passthrough")
    assert UniversumSVCCV(preprocessor=preprocessor).fit(X, y, np.where(is_rare, 0.01, 1)).score(X, y) > 0.9


def test_a_frozen_encoder_takes_a_pile():
    requests = pd.read_csv(Path(__file__).parents[1] / "docs/tutorials/clinc150/few.csv").sort_values(
        "label"
    )[:20]
    search = UniversumSVCCV(preprocessor=FrozenEstimator(TextEncoder().fit(requests.text)))
    search.fit(
        requests.text, requests.label, X_unlabelled=["what is the time", "play a song", "book a table"]
    )
    assert search.score(requests.text, requests.label) == 1


def test_a_pile_that_a_table_declines_is_sorted_once():
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.normal(size=(200, 4)), columns=list("abcd"))
    y = np.where(X.a * X.b > 0, "even", "odd")
    pile = pd.DataFrame(random.normal(3, 3, size=(600, 4)), columns=X.columns)
    with mock.patch.object(sorting, "likeness", wraps=sorting.likeness) as likeness:
        model = OpenSetClassifier(preprocessor="auto", random_state=0).fit(X, y, X_unlabelled=pile)
    assert model.estimator_.best_params_["C_unlabelled"] == 0
    assert likeness.call_count == 1
    assert np.mean(model.predict(pile) == model.unknown_) > 0.8
