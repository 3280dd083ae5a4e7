"""What `usvm compare` recommends and exports."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import dump_svmlight_file
from sklearn.metrics import recall_score, roc_auc_score

from usvm._cli.jobs import compare as job
from usvm._compare.plots import text

FIXED = "-C 1 --gamma 0.5 --c-universum 0.1 --epsilon 0 --cv 2"


def spy(monkeypatch, change=lambda result: result):
    """Collect the command's results, and let it go on with changed ones."""
    results, real = [], job.run_experiment

    def compare(*data, **options):
        results.append(real(*data, **options))
        return change(results[-1])

    monkeypatch.setattr(job, "run_experiment", compare)
    return results


@pytest.mark.parametrize(("interval", "model"), [((-0.2, -0.1), "usvm"), ((-0.2, 0.1), "svm")])
@pytest.mark.parametrize("flags", ["-C 2 --no-scale", "--search published --kernel linear --scale"])
def test_the_train_line_makes_the_recommended_model(usvm, rows, monkeypatch, flags, interval, model):
    spy(monkeypatch, lambda result: replace(result, interval=interval))
    Path("train").rename("my rows")
    dump_svmlight_file(rows.X_test + 0.1, rows.y, "new", zero_based=False)
    line = f"compare 'my rows' --validation test --test new --universum u --no-generated {flags} --json"
    result = json.loads(usvm(line).out)
    assert result["recommended"] == model
    trained = json.loads(usvm(result["train_command"].removeprefix("usvm ") + " --json").out)
    shared = trained["params"].keys() & result[model]["params"].keys()
    assert {name: trained["params"][name] for name in shared} == pytest.approx(
        {name: result[model]["params"][name] for name in shared}
    )
    scored = json.loads(usvm("predict model.usvm new --json").out)
    assert scored["error"] == pytest.approx(result[model]["test_error"])


def test_the_summary_opens_with_the_decision(usvm):
    lines = usvm(f"compare train --test test --universum u --no-generated {FIXED}").out.splitlines()
    assert lines[0].startswith("Use the plain SVM")
    assert "compared with 50.0% for always predicting" in lines[1]
    assert (
        lines[-1]
        == "  usvm train train --cv 2 -C 1.0 --gamma 0.5 --search auto --universum none -o model.usvm"
    )


def test_the_predictions_carry_the_rows_ids_and_give_the_metrics(usvm, rows):
    table = rows.table.assign(id=[f"00{n}" for n in range(40)])
    table.loc[3, "label"] = None
    table.to_csv("gap.csv", index=False)
    line = f"compare gap.csv --id id --universum none --positive =no {FIXED} --predictions p.csv --json"
    metrics = json.loads(usvm(line).out)["svm"]["metrics"]
    written = pd.read_csv("p.csv", dtype={"id": str})
    assert list(written) == [
        "row",
        "id",
        "draw",
        "label",
        "svm_label",
        "usvm_label",
        "svm_probability",
        "usvm_probability",
    ]
    assert written.row.tolist() == [n for n in range(1, 41) if n != 4]
    assert written.id.tolist() == table.id[written.row - 1].tolist()
    positive = written.label == "'=no"  # which no spreadsheet runs
    assert metrics["sensitivity"] == pytest.approx(recall_score(positive, written.svm_label == "'=no"))
    assert metrics["roc_auc"] == pytest.approx(roc_auc_score(positive, written.svm_probability))
    assert metrics["roc_auc"] > 0.7


def test_a_test_file_that_repeats_the_training_file_is_refused(usvm):
    printed = usvm(f"compare train --test train --universum none {FIXED} --json", 1)
    assert "All rows of train are duplicates" in printed.err


@pytest.mark.parametrize("source", ["all.csv --classes a,b", "two.csv --universum other.csv"])
def test_held_out_patients_universum_rows_are_not_trained_on(usvm, monkeypatch, source):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 3)).round(6), columns=list("xyz"))
    table = table.assign(patient=[f"p{n // 6}" for n in range(60)], label=list("abc") * 20)
    other = table[table.label == "c"]
    for name, part in (
        ("all", table),
        ("two", table.drop(other.index)),
        ("other", other.drop(columns="label")),
    ):
        part.to_csv(f"{name}.csv", index=False)
    results = spy(monkeypatch)
    flags = f"--groups patient --no-generated --no-scale --search published --universum-loss squared {FIXED}"
    usvm(f"compare {source} {flags} --predictions p.csv")
    support = results[0].search.best_estimator_
    support = (support[-1] if hasattr(support, "steps") else support).support_vectors_
    trained = other.patient[np.isin(other.x, support[:, 0])]
    tested = pd.read_csv(source.split()[0]).patient[pd.read_csv("p.csv").query("draw == 1").row - 1]
    assert len(trained) == 16
    assert not set(trained) & set(tested)


@pytest.mark.parametrize("test", ["", "--test test.csv"])
@pytest.mark.slow
def test_rejection_is_measured_and_stays_in_the_train_line(usvm, test):
    random, labels = np.random.default_rng(0), np.arange(200) % 5
    for name in "all.csv", "test.csv":
        table = pd.DataFrame(random.normal(size=(200, 5)) + 4 * np.eye(5)[labels]).add_prefix("x")
        table.assign(label=labels).to_csv(name, index=False)
    flags = "--classes 0,1 --reject-rate 0.1 --unknown other --no-generated -C 1 --gamma 0.1 --cv 2"
    result = json.loads(usvm(f"compare all.csv {test} {flags} --json --report r.html").out)
    assert result["rejection"]["with_universum"]["kept"] == pytest.approx(0.9, abs=0.1)
    assert result["rejection"]["n_unseen"] > 0
    assert sum(map(sum, result["svm"]["metrics"]["confusion"])) == 80
    assert "--reject-rate 0.1 --unknown other" in result["train_command"]
    assert "Rejection: answering “none of these”" in Path("r.html").read_text()
    assert "also a class" in usvm("compare all.csv --reject-rate 0.1 --unknown 1", 1).err


@pytest.mark.filterwarnings("error::UserWarning")
def test_a_plot_says_when_no_font_has_a_label(usvm, rows, monkeypatch):
    rows.table.assign(label=np.where(rows.y > 0, "病", "well")).to_csv("zh.csv", index=False)
    monkeypatch.setattr(text, "_installed", list)
    printed = usvm(f"compare zh.csv --universum none {FIXED} --plot p.png")
    assert "No installed font has the characters '病'" in printed.err
    assert "Warning" not in printed.err


def test_rivals_are_tested_unless_declined(usvm):
    result = json.loads(usvm(f"compare train --test test {FIXED} --json").out)
    assert list(result["rivals"]) == ["logistic_regression", "random_forest"]
    assert all(rival["test_error"] < 0.35 for rival in result["rivals"].values())
    without = json.loads(usvm(f"compare train --test test {FIXED} --json --no-rivals").out)
    assert without["rivals"] is None
    assert (without["svm"], without["train_command"]) == (result["svm"], result["train_command"])
