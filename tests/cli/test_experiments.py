import json
import re
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import load_svmlight_file
from sklearn.svm import SVC

from usvm._cli.jobs import compare, fitting
from usvm.universum import RandomAveraging

GENERATED = "RandomAveraging + FeatureResampling"
FIXED = "-C 1 --gamma 0.5 --c-universum 0.1 --epsilon 0 --cv 2"


def test_compare_prints_json_and_writes_its_files(usvm, rows):
    printed = usvm(f"compare train --test test --universum u {FIXED} --json --report r.html --plot p.svg")
    result, reference = json.loads(printed.out), SVC(gamma=0.5).fit(rows.X, rows.y)
    assert result["svm"]["test_error"] == pytest.approx(1 - reference.score(rows.X_test, rows.y))
    assert result["svm"]["train_error"] == pytest.approx(1 - reference.score(rows.X, rows.y))
    assert {"train_error", "test_error", "n_support", "params"} <= result["usvm"].keys()
    assert "usvm compare train --test test" in re.sub("</?span>", "", Path("r.html").read_text())
    assert "<svg" in Path("p.svg").read_text()


@pytest.mark.parametrize(
    ("flags", "candidates"),
    [
        ("train", [GENERATED]),
        ("train --universum u", ["u", GENERATED, f"u + {GENERATED}"]),
        ("train --universum u --no-generated", ["u"]),
        ("train --universum u --universum UniformNoise:5", ["u", "UniformNoise:5"]),
        ("both --no-generated", ["rows in both"]),
    ],
)
def test_candidates(usvm, flags, candidates):
    Path("both").write_text(Path("train").read_text() + Path("u").read_text())
    result = json.loads(
        usvm(f"compare {flags} --validation test --train-size 30 --repeats 1 {FIXED} --json").out
    )
    assert result["settings"]["candidates"] == candidates


def test_draws_follow_the_flags_and_the_seed(usvm):
    line = f"compare table.csv --groups site --train-size 0.5 --val-size 8 --repeats 2 {FIXED} --json"
    first = usvm(line).out
    settings = json.loads(first)["settings"]
    assert [settings[key] for key in ("n_train", "n_val", "n_test", "n_draws", "grouped")] == [
        20,
        8,
        12,
        2,
        True,
    ]
    assert usvm(line).out == first != usvm(f"{line} --seed 1").out


def test_labels_are_never_markup(usvm):
    printed = usvm(f"compare table.csv --class-weight balanced {FIXED}")
    assert "[bold]yes" in printed.out
    assert "U-SVM" in printed.out


@pytest.mark.slow
def test_demo(usvm, monkeypatch):
    monkeypatch.setattr(compare, "DEMO_DRAWS", 1)
    printed = usvm("demo --json")
    assert "LeCun" in printed.err
    assert json.loads(printed.out)["settings"]["n_test"] == 1866
    assert "LeCun" in Path("usvm-demo.html").read_text()
    assert Path("usvm-demo.png").read_bytes().startswith(b"\x89PNG")


def test_diagnose_measures_the_plain_svm(usvm, rows):
    result = json.loads(usvm("diagnose train --universum u -C 1 --tol 1e-8 --json").out)
    values = SVC(tol=1e-8).fit(rows.X, rows.y).decision_function(rows.U)
    assert result["universums"]["u"]["mean"] == pytest.approx(values.mean(), abs=1e-5)
    assert set(result["ranking"]) == {"u", "RandomAveraging", "FeatureResampling"}
    assert "error rate on held-out rows" in usvm("diagnose table.csv --cv 2").out


@pytest.mark.parametrize("scale", ["", "--scale"])
def test_generate_writes_the_generators_rows(usvm, rows, scale):
    usvm(f"generate train -o made --universum random-averaging:7,weight=0.25 --seed 3 {scale}")
    made, labels = load_svmlight_file("made", zero_based=False)
    assert_allclose(made.toarray(), RandomAveraging(7, weight=0.25).generate(rows.X, rows.y, 3), atol=1e-12)
    assert set(labels) == {-2}


def test_generated_text_columns_read_back(usvm):
    Path("two.csv").write_text("n,colour,label\n0,red,a\n0,red,a\n10,blue,b\n10,blue,b\n")
    usvm("generate two.csv -o made.csv --universum RandomAveraging:30")
    made = pd.read_csv("made.csv")
    assert (set(made.n), set(made.colour)) == ({5}, {"red", "blue"})
    assert "not seen" not in usvm("train two.csv -o m -C 1 --universum made.csv").err
    assert ".csv or .tsv" in usvm("generate two.csv -o made.npy", 1).err


@pytest.mark.slow
def test_a_dask_scheduler_gives_the_serial_result(usvm, monkeypatch):
    distributed = pytest.importorskip("distributed")
    line = f"compare train --train-size 20 --repeats 2 {FIXED} --json"
    options = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(n_workers=1, threads_per_worker=2, processes=False, **options) as cluster:
        address = cluster.scheduler_address
        remote = json.loads(usvm(f"{line} --scheduler {address}").out)
        assert cluster.scheduler.n_tasks >= 2
    serial = json.loads(usvm(line).out)
    assert [remote[key] for key in ("svm", "usvm")] == [serial[key] for key in ("svm", "usvm")]
    monkeypatch.setattr(fitting, "CONNECT_SECONDS", 0.2)
    assert "No Dask scheduler answers" in usvm(f"{line} --scheduler {address}", 1).err
    monkeypatch.setitem(sys.modules, "distributed", None)
    assert "dask[distributed]" in usvm(f"{line} --scheduler {address}", 1).err


def test_penguins_work_as_they_are(usvm, data_dir):
    result = json.loads(
        usvm(f"compare {data_dir}/penguins.csv --train-size 0.5 --repeats 1 --cv 2 --json").out
    )
    assert np.max([result[side]["test_error"] for side in ("svm", "usvm")]) < 0.04


@pytest.mark.parametrize("noise", [0, 1e4])
def test_the_json_of_train_rebuilds_the_model(usvm, rows, noise):
    table = pd.DataFrame(rows.X, columns=list("abc")).assign(label=rows.y)
    table["c"] += noise * rows.X_test[::-1, 0].clip(-0.5, 0.5)
    table.to_csv("own.csv", index=False)
    result = json.loads(usvm("train own.csv --universum none -o tuned --json").out)
    flags = "--kernel {kernel} -C {C} --gamma {gamma} --loss {loss}".format(**result["params"])
    usvm(f"train own.csv {flags} {'--scale' if result['scaled'] else '--no-scale'} -o rebuilt")
    assert result["scaled"] or result["params"]["kernel"] == "adaptive" or not noise
    assert usvm("predict rebuilt own.csv").out == usvm("predict tuned own.csv").out


def test_validation_rows_of_a_training_group_are_not_scored(usvm, rows):
    table = pd.DataFrame(rows.X, columns=list("abc")).assign(site=np.arange(40) // 4)
    table["label"] = table["site"] % 2
    table[:22].to_csv("t.csv", index=False)
    table[22:].to_csv("v.csv", index=False)
    table[24:].to_csv("new.csv", index=False)
    result, expected = (
        json.loads(usvm(f"train t.csv --validation {name} --groups site -C 1 -o m --json").out)
        for name in ("v.csv", "new.csv")
    )
    assert result["validation_error"] == expected["validation_error"]
    assert "Left out 2 of the 18 validation rows" in " ".join(result["notes"])


@pytest.mark.parametrize(("sites", "kept"), [(np.arange(12) // 2 + 4, 4), (9, 0)])
def test_universum_rows_leave_with_the_validation_files_groups(usvm, rows, sites, kept):
    table = pd.DataFrame(rows.X, columns=list("abc")).assign(site=np.arange(40) // 4, label=rows.y)
    table[:24].to_csv("t.csv", index=False)
    table[24:].to_csv("v.csv", index=False)
    pd.DataFrame(rows.U, columns=list("abc")).assign(site=sites).to_csv("u.csv", index=False)
    line = "train t.csv --validation v.csv --universum u.csv --groups site -C 1 --universum-loss squared"
    result = json.loads(usvm(f"{line} -o m --json").out)
    assert result["n_universum_support"] == kept
    note = f"u.csv: left out {12 - kept} Universum rows from groups that are also in the validation file."
    assert note in result["notes"]
