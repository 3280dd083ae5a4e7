"""The command and Python see the same rows, the same model and the same decision."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn import preprocessing
from sklearn.pipeline import make_pipeline

from tests.open_set.samples import clusters
from tests.solver.samples import blobs
from usvm import ProjectionDisplay, UniversumSVC, UniversumSVCCV, compare, diagnose, load, save

TEXTS = [f"{topic} number {count}" for count in range(20) for topic in ("where is my card", "will it rain")]


def table(X, y=None, **columns):
    return pd.DataFrame(X).add_prefix("x").assign(**columns, **({} if y is None else {"label": y}))


def test_one_text_under_two_labels_is_pointed_at(usvm):
    rows = pd.DataFrame({"text": [*TEXTS, TEXTS[2].upper()], "label": [*["card", "rain"] * 20, "rain"]})
    rows.to_csv("texts.csv", index=False)
    for command in "train texts.csv -o m", "compare texts.csv --universum none":
        assert "'card' in line 4 but 'rain' in line 42" in usvm(command).err
    with pytest.raises(ValueError, match="Pass a list"):
        load("m").predict("one text")


@pytest.mark.parametrize("flags", ["", "--search published"])
def test_with_one_row_in_each_class_nothing_is_tuned(usvm, flags):
    table(np.eye(3), list("abc")).to_csv("three.csv", index=False)
    result = json.loads(usvm(f"train three.csv -o m --json {flags}").out)
    assert result["cv_error"] is None
    assert "tuned" not in result["origins"].values()
    assert "Cross-validation error" not in usvm(f"train three.csv -o m {flags}").out


def test_a_row_that_is_alone_in_its_class_is_never_named_rightly():
    X, y = np.random.default_rng(0).normal(size=(12, 30)), [0, 0, *range(1, 11)]
    assert UniversumSVCCV().fit(X, y).cv_results_["mean_test_error"].min() >= 10 / 12


def test_a_blank_group_is_no_group(usvm):
    X, y, U = blobs(60, 30)
    table(X[:40], y[:40], patient=np.arange(40) // 2).to_csv("a.csv", index=False)
    table(X[40:], y[40:], patient=["", *range(100, 119)]).to_csv("b.csv", index=False)
    table(U, patient="").to_csv("u.csv", index=False)
    flags = "--no-generated --search published -C 1 --gamma 0.3 --c-universum 1 --universum-loss squared"
    result = json.loads(
        usvm(f"compare a.csv --test b.csv --universum u.csv --groups patient {flags} --json").out
    )
    assert result["usvm"]["n_universum_support"] == 30


def test_the_search_of_a_comparison_keeps_the_users_cv():
    X, y, _ = blobs(200)
    search = compare(X, y, train_size=40, repeats=1, random_state=0).search
    assert search.cv == 5
    assert search.fit(X, y).best_score_ == UniversumSVCCV(**search.get_params()).fit(X, y).best_score_


def test_a_model_of_the_command_is_read_as_the_model_inside(usvm):
    X, y, U = blobs(60, 30)
    rows, others = table(X, y, site=["north", "north", "south"] * 20), table(U, site="north")
    rows.to_csv("rows.csv", index=False)
    usvm("train rows.csv -o m --universum none")
    model, features = load("m"), rows.drop(columns="label")
    found = diagnose(model, rows, y, others)
    inside = diagnose(model.estimator_, features, y, others)
    assert str(found) == str(inside)
    assert vars(found.universums["supplied rows"]) == pytest.approx(vars(inside.universums["supplied rows"]))
    assert found.inside_margin is None
    assert ProjectionDisplay.from_estimator(model, rows, y).loss == "squared"
    usvm("train rows.csv -o m --universum random-averaging -C 1")
    with pytest.raises(ValueError, match="trained with a Universum"):
        diagnose(load("m"), rows, y, others)


@pytest.mark.slow
def test_with_rejection_there_is_one_decision(usvm):
    X, y, U = clusters(2, 40, 300, width=30)
    table(X, y).to_csv("rows.csv", index=False)
    table(U - 2 * np.eye(30)[-1] + 4 * np.eye(30)[0]).to_csv("u.csv", index=False)
    result = json.loads(
        usvm("compare rows.csv --universum u.csv --reject-rate 0.1 --report r.html --json").out
    )
    assert (result["helped"], result["recommended"]) == (False, "usvm")
    assert "--universum u.csv" in result["train_command"]


def test_one_difference_has_one_interval(usvm, data_dir):
    flags = "--universum feature-resampling --no-rivals"
    printed = usvm(f"compare {(data_dir / 'tables/hepatitis.arff').resolve()} {flags}").out
    assert printed.count(re.search(r"changed the error by (\S+) percentage points", printed)[1]) == 1


@pytest.mark.slow
def test_words_gaps_and_texts_are_compared_as_by_the_command(usvm):
    X, y, _ = blobs(40)
    X[3, 0] = np.nan
    rows = table(X, y, site=["north", "north", "south", "east"] * 10, message=np.roll(TEXTS, 1))
    rows.to_csv("rows.csv", index=False)
    expected = json.loads(usvm("compare rows.csv --json").out)
    found = compare(rows.drop(columns="label"), y, random_state=0).to_dict()
    assert found["svm"] == expected["svm"]
    assert compare(TEXTS, ["card", "rain"] * 20, random_state=0).svm.test_error == 0


@pytest.mark.parametrize(
    "scaler",
    [
        preprocessing.StandardScaler(),
        preprocessing.StandardScaler(with_mean=False),
        preprocessing.MinMaxScaler((-1, 1), clip=True),
        preprocessing.MaxAbsScaler(),
        preprocessing.RobustScaler(),
        preprocessing.Normalizer("l1"),
    ],
    ids=repr,
)
def test_a_pipeline_with_a_scaler_is_stored(usvm, scaler):
    X, y, _ = blobs(40)
    rows = table(X * [1, 100, 0.01])
    model = make_pipeline(scaler, UniversumSVC()).fit(rows[:30], y[:30])
    save(model, "m")
    assert load("m")[0].get_params() == scaler.get_params()
    assert_array_equal(load("m").decision_function(rows), model.decision_function(rows))
    rows.iloc[:, ::-1].to_csv("new.csv", index=False)
    assert "Warning" not in usvm("predict m new.csv -o p.csv").err
    assert pd.read_csv("p.csv").decision.tolist() == pytest.approx(model.decision_function(rows))


@pytest.mark.parametrize("flag", ["--scoring f1", "--cv 3", "--positive 1"])
def test_a_flag_of_the_search_beside_a_cost_gets_a_note(usvm, flag):
    assert f"{flag.split()[0]} has no effect" in usvm(f"train train -o m -C 1 {flag}").err
    assert "has no effect" not in usvm(f"train train -o m -C 1 --search auto {flag}").err
