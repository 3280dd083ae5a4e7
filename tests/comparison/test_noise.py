"""Noise with shuffled labels stays at chance, whatever leaks into it."""

import io
import json
from contextlib import chdir, redirect_stderr, redirect_stdout
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from sklearn.datasets import load_breast_cancer

from usvm import UniversumSVC, UniversumSVCCV, compare
from usvm._cli import main
from usvm.universum import FeatureResampling, MeanOfClosest, RandomAveraging

pytestmark = [pytest.mark.usefixtures("_empty_folder"), pytest.mark.filterwarnings("ignore::UserWarning")]

QUICK = "--no-rivals --no-generated --json"
NAMES = np.array(["ant", "bee", "cat"])


def usvm(line):
    """Its JSON, or None if it fails; and what it told the user."""
    with redirect_stdout(io.StringIO()) as out, redirect_stderr(io.StringIO()) as err:
        status = main(line.split())
    return None if status else json.loads(out.getvalue() or "{}"), " ".join(err.getvalue().split())


def noise(random, n_classes=2, size=120, width=12):
    table = pd.DataFrame(random.normal(size=(size, width)).round(3)).add_prefix("x")
    return table.assign(label=NAMES[random.permutation(size) % n_classes])


def visits(random, n_classes=2, spell="P{}".format, times=4):
    """Each patient has one label, and measurements that differ little between visits."""
    patients = noise(random, n_classes, 60).assign(patient_id=[spell(7 * row) for row in range(60)])
    table = patients.iloc[random.permutation(60 * times) % 60].reset_index(drop=True)
    table.iloc[:, :12] += 0.2 * random.normal(size=(len(table), 12))
    return table


def with_label_text(random, n_classes=2, spell="kind {}".format):
    table = noise(random, n_classes)
    return table.assign(label_text=list(map(spell, np.searchsorted(NAMES, table["label"]))))


def with_code(random, slips):
    table, code = noise(random, size=150, width=4), random.permutation(150) % 10
    classes = (code + (np.arange(150) < slips * 150)) % 3
    return table.assign(code=[f"c{value}" for value in code], label=NAMES[classes])


def check_chance(leak, n_classes, spell, seed):
    random, flags = np.random.default_rng(seed), ""
    table = noise(random, n_classes, width=30)
    if leak == "id":
        table = visits(random, n_classes, spell, times=2 + seed % 4)
    elif leak == "label":
        table = with_label_text(random, n_classes, spell)
    elif leak == "test":
        pd.concat([table, noise(random, n_classes, width=30)]).to_csv("test.csv", index=False)
        flags = "--test test.csv"
    elif leak == "test ids":
        table = visits(random, n_classes, spell)
        new = visits(random, n_classes, lambda number: spell(number + 1), times=2)
        pd.concat([table[150:], new]).to_csv("test.csv", index=False)
        table, flags = table[:150], "--test test.csv"
    table.to_csv("train.csv", index=False)
    if leak == "averages":
        generator = ["random-averaging", "mean-of-closest", "random-averaging:300,weight=0.3"][seed % 3]
        usvm(f"generate train.csv --universum {generator} -o made.csv")
        flags = "--universum made.csv"
    result, told = usvm(f"compare train.csv {flags} {QUICK}")
    if leak == "averages":
        assert result is None
        assert "--universum random-averaging" in told
    else:
        assert min(result["svm"]["test_error"], result["usvm"]["test_error"]) > 0.6 * (1 - 1 / n_classes)


@pytest.mark.parametrize("leak", ["id", "label", "test", "test ids", "averages"])
def test_each_leak(leak):
    check_chance(leak, 2, "P{}".format, 0)


@pytest.mark.slow
@pytest.mark.parametrize("leak", ["id", "label", "test", "test ids", "averages"])
@settings(max_examples=8)
@given(st.integers(2, 3), st.sampled_from([int, "P{}".format, "{}@mail.org".format]), st.integers(0, 1000))
def test_noise_stays_at_chance_or_is_refused(leak, n_classes, spell, seed):
    with TemporaryDirectory() as folder, chdir(folder):
        check_chance(leak, n_classes, spell, seed)


def test_a_copy_of_the_label_can_be_kept():
    with_label_text(np.random.default_rng(0)).to_csv("train.csv", index=False)
    assert usvm(f"compare train.csv --keep label_text {QUICK}")[0]["svm"]["test_error"] < 0.02


@pytest.mark.parametrize("slips", [0, 0.02])
def test_the_headline_gives_the_error_without_a_code_that_gives_the_classes(slips):
    with_code(np.random.default_rng(0), slips).to_csv("train.csv", index=False)
    result, dropped = (usvm(f"compare train.csv {flag} {QUICK}")[0] for flag in ("", "--drop code"))
    without = result["without_columns"]
    assert result["svm"]["test_error"] < 0.05
    assert without["test_error"] == pytest.approx(dropped["svm"]["test_error"], abs=0.05)
    assert f"{without['test_error']:.1%} without" in result["verdict"]
    assert "--drop" in result["verdict"]
    assert dropped["without_columns"] is None


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize(
    "write", [lambda day: f"{np.datetime64('2024-01-01') + day}", "${}.50".format], ids=["date", "amount"]
)
def test_the_headline_gives_the_error_without_a_date_or_an_amount_that_parts_the_classes(write):
    table = noise(np.random.default_rng(0), width=4)
    ranks = table["label"].rank(method="first").astype(int)
    table.assign(entry=list(map(write, ranks))).to_csv("train.csv", index=False)
    result = usvm(f"compare train.csv {QUICK}")[0]
    assert result["without_columns"]["names"] == ["entry"]
    assert result["svm"]["test_error"] < 0.1 < 0.3 < result["without_columns"]["test_error"]


@pytest.mark.parametrize("kinds", ["gaps", "categories", "both"])
def test_train_refuses_averages_where_it_holds_rows_out(kinds):
    random = np.random.default_rng(0)
    table = noise(random, size=60, width=0 if kinds == "categories" else 10)
    table.iloc[:, :-1] = table.iloc[:, :-1].mask(random.random(table.iloc[:, :-1].shape) < 0.1)
    for j in range({"gaps": 0, "categories": 30, "both": 3}[kinds]):
        table[f"c{j}"] = random.choice(list("pqrs"), 60)
    table.to_csv("train.csv", index=False)
    usvm("generate train.csv -o made.csv")
    assert "--universum random-averaging" in usvm("train train.csv --universum made.csv -o model --json")[1]
    assert usvm("train train.csv --universum made.csv -C 1 -o model --json")[0]


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
@pytest.mark.parametrize("generator", [RandomAveraging(), MeanOfClosest(200)])
def test_averages_are_refused_in_python(form, generator):
    X, y = form(np.random.default_rng(0).integers(2, size=(60, 40)) * 1.0), np.arange(60) % 2
    U = generator.generate(X, y, random_state=0)
    for fit in UniversumSVCCV().fit, compare:
        with pytest.raises(ValueError, match=r"universum=RandomAveraging\(\)"):
            fit(X, y, X_universum=U)
    UniversumSVC().fit(X, y, X_universum=U)
    UniversumSVCCV().fit(X, y, X_universum=FeatureResampling(60).generate(X, y, random_state=0))


@pytest.mark.parametrize("decimals", [2, 3, 4])
@pytest.mark.parametrize("width", [8, 30, 200])
def test_rounded_averages_are_refused(width, decimals):
    noise(np.random.default_rng(0), width=width).to_csv("train.csv", index=False)
    usvm("generate train.csv -o made.csv")
    (pd.read_csv("made.csv").round(decimals)).to_csv("rounded.csv", index=False)
    assert "--universum random-averaging" in usvm(f"compare train.csv --universum rounded.csv {QUICK}")[1]


def test_averages_that_are_rounded_to_half_their_spread_are_refused():
    X, y = np.random.default_rng(0).normal(scale=0.02, size=(120, 30)), np.arange(120) % 2
    with pytest.raises(ValueError, match="holds averages"):
        compare(X, y, X_universum=RandomAveraging().generate(X, y, random_state=0).round(2))


def test_rounded_averages_of_distant_classes_in_uneven_columns_are_refused():
    X, y = load_breast_cancer(return_X_y=True)
    with pytest.raises(ValueError, match="holds averages"):
        UniversumSVCCV().fit(X, y, X_universum=RandomAveraging().generate(X, y, random_state=0).round(2))


@pytest.mark.parametrize("decimals", [0, 1, 2])
@pytest.mark.parametrize("width", [2, 3, 4, 8])
def test_real_rows_between_the_classes_of_a_narrow_table_are_no_averages(width, decimals):
    random, y = np.random.default_rng(0), np.arange(100) % 2
    for distance in 0, 3, 20:
        X = (random.normal(size=(100, width)) + distance * (2 * y - 1)[:, None]).round(decimals)
        U = random.normal(size=(60, width)).round(decimals)
        UniversumSVCCV(search="published", Cs=[1], gammas=[1], ratios=[1], epsilons=[0], cv=2).fit(
            X, y, X_universum=U
        )


def test_real_rows_between_the_classes_of_a_coarse_grid_are_no_averages():
    X = np.random.default_rng(0).integers(5, size=(400, 4))
    sides = np.sign(X[:, :2].sum(axis=1) - X[:, 2:].sum(axis=1))
    assert UniversumSVCCV().fit(X[sides != 0], sides[sides != 0], X_universum=X[sides == 0]).best_score_ > 0.9


def test_test_rows_that_coincide_in_a_few_coarse_columns_are_scored():
    X = np.random.default_rng(0).integers(3, size=(200, 2))
    y = X.sum(axis=1) > 2
    result = compare(X[:120], y[:120], X_test=X[120:], y_test=y[120:], estimator=UniversumSVCCV())
    assert result.settings["n_test"] == 80
