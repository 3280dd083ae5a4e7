"""Thresholds, probabilities and counts, against what new rows of the traffic really get over many draws."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest, norm
from sklearn.dummy import DummyClassifier

from usvm import OpenSetClassifier, UniversumSVCCV, compare, load, save
from usvm._cli import main
from usvm._learn.pile.counts import corrected_counts

CENTRES = 4 * np.eye(12)[:6]  # of three classes, and three kinds of strangers
NAMES = np.array(["ant", "bee", "cat", "other", "other", "other"])


def rows(size, seed, spread=1.0, strangers=0.0):
    random = np.random.default_rng(seed)
    kinds = np.arange(size) % 3 + 3 * (random.random(size) < strangers)
    return CENTRES[kinds] + spread * random.normal(size=(size, 12)), NAMES[kinds]


def fitted(seed, rate=0.1, spread=0.7, **others):
    """The labelled rows are tighter than the traffic, unless their spread is 1."""
    return OpenSetClassifier(DummyClassifier(), reject_rate=rate).fit(*rows(90, seed, spread), **others)


def lost_by(model):
    return np.mean(model.score_samples(rows(1500, 999)[0]) < model.threshold_)


def as_validation(X, y):
    return {"X_val": X, "y_val": y}


def test_validation_rows_set_the_rate_and_its_interval():
    assert lost_by(fitted(0)) > 0.3
    models = [fitted(seed, **as_validation(*rows(60, seed + 100, strangers=0.4))) for seed in range(40)]
    lost, (low, high) = (
        np.array(list(map(lost_by, models))),
        np.transpose([m.reject_interval_ for m in models]),
    )
    assert lost.mean() == pytest.approx(0.1, abs=0.03)
    assert np.mean((low <= lost) & (lost <= high)) >= 0.9
    assert np.mean(high - low) < np.ptp(binomtest(4, 36).proportion_ci())


def test_a_few_validation_rows_are_weighed_against_the_other_labels():
    models = [fitted(seed, spread=1, **as_validation(*rows(3, seed + 100))) for seed in range(20)]
    assert np.mean(list(map(lost_by, models))) == pytest.approx(0.1, abs=0.05)  # alone, they would give 0.25


def test_a_pile_shows_drift_and_the_interval_carries_the_doubt():
    def with_pile(spread):
        piles = (rows(500, seed + 100, strangers=0.4)[0] for seed in range(5))
        return [fitted(seed, spread=spread, X_unlabelled=pile) for seed, pile in enumerate(piles)]

    drifting, steady = with_pile(0.75), with_pile(1)
    without_pile = np.mean([lost_by(fitted(seed, spread=0.75)) for seed in range(5)])
    assert abs(np.mean(list(map(lost_by, drifting))) - 0.1) < (without_pile - 0.1) / 2
    assert np.mean(list(map(lost_by, steady))) == pytest.approx(0.1, abs=0.04)
    assert all(model.reject_interval_[0] < lost_by(model) < model.reject_interval_[1] for model in drifting)


@pytest.mark.parametrize("seed", range(3))
def test_the_order_of_the_rows_hardly_moves_the_threshold(seed):
    (X, y), pile = rows(15, seed, 1.3), rows(300, seed + 100, 1.3, strangers=0.4)[0]
    model = OpenSetClassifier(DummyClassifier(), reject_rate=0.1)
    lost = [lost_by(model.fit(X[::step], y[::step], X_unlabelled=pile[::step])) for step in (1, -1)]
    assert lost[0] == pytest.approx(lost[1], abs=0.01)


def test_validation_rows_may_be_trained_on_too():
    (X, y), lost = rows(90, 0, spread=0.7), []
    for seed in range(15):
        X_val, y_val = rows(60, seed + 100, strangers=0.4)
        known = y_val != "other"
        model = OpenSetClassifier(DummyClassifier(), reject_rate=0.1)
        both = np.vstack([X, X_val[known]]), np.append(y, y_val[known])
        lost.append(lost_by(model.fit(*both, X_universum=X_val[~known], X_val=X_val, y_val=y_val)))
    assert np.mean(lost) == pytest.approx(0.1, abs=0.04)


@pytest.mark.parametrize("strangers", [0.2, 0.85])
@pytest.mark.parametrize("has_pile", [False, True])
def test_auto_makes_nearly_the_fewest_mistakes(strangers, has_pile):
    (X, y), made, fewest = rows(3000, 999, 1.3, strangers), 0, 0
    for seed in range(6):
        pile, labels = rows(300, seed + 100, 1.3, strangers)
        model = fitted(
            seed, "auto", X_unlabelled=pile if has_pile else None, **as_validation(pile[:100], labels[:100])
        )
        scores = model.score_samples(X)
        thresholds = np.append(model.threshold_, np.quantile(scores, np.linspace(0, 1, 200)))
        mistakes = np.sum((scores < thresholds[:, None]) != (y == "other"), axis=1)
        made, fewest = made + mistakes[0], fewest + mistakes.min()
    assert made < 1.15 * fewest


def test_auto_needs_to_see_the_strangers_of_the_traffic():
    with pytest.raises(ValueError, match="Give a pile, or validation rows"):
        fitted(0, "auto", X_universum=rows(20, 1, strangers=1)[0])


@pytest.mark.parametrize("source", ["X_universum", "X_val"])
def test_the_trade_off_is_what_new_rows_get(source):
    X, y = rows(600, 1, 1.3, strangers=0.5)
    model = fitted(0, spread=1.3, **(as_validation(X, y) if source == "X_val" else {source: X[y == "other"]}))
    strangers = model.score_samples(rows(2000, 2, 1.3, strangers=1)[0])
    table = model.trade_off_
    assert model.threshold_ in table["threshold"].tolist()
    assert table["let_through"].tolist() == pytest.approx(
        [np.mean(strangers >= threshold) for threshold in table["threshold"]], abs=0.08
    )


def test_a_pile_alone_gives_no_figure_for_the_strangers():
    model = fitted(0, X_unlabelled=rows(600, 1, strangers=0.5)[0])
    table, new = model.trade_off_, model.score_samples(rows(2000, 2, strangers=0.5)[0])
    assert "let_through" not in table
    assert table["traffic_rejected"].tolist() == pytest.approx(
        [np.mean(new < threshold) for threshold in table["threshold"]], abs=0.06
    )


def test_the_share_of_new_rows_rejected_counts_every_repeat():
    pile = np.vstack([rows(300, 1, strangers=0)[0], np.repeat(rows(3, 2, strangers=1)[0] + 20, 100, axis=0)])
    model = fitted(0, X_unlabelled=pile)
    (share,) = model.trade_off_.query("threshold == @model.threshold_")["traffic_rejected"]
    assert share == pytest.approx(np.mean(model.predict(pile) == "unknown"), abs=0.08)


def test_counts_hold_the_truth_and_are_narrower_than_the_sample_alone():
    is_inside, widths = [], []
    for seed in range(12):
        pile, labels = rows(400, seed + 100, strangers=0.6)
        counts = fitted(seed, X_unlabelled=pile, **as_validation(pile[:60], labels[:60])).unlabelled_counts_
        assert counts.index.tolist() == ["ant", "bee", "cat", "unknown"]
        assert counts["estimate"].sum() == pytest.approx(400)
        truth, sample = (np.unique(own, return_counts=True)[1] for own in (labels, labels[:60]))
        is_inside += list((counts["low"] <= truth) & (truth <= counts["high"]))
        alone = [400 * np.ptp(binomtest(count, 60).proportion_ci(method="wilson")) for count in sample]
        widths += list((counts["high"] - counts["low"]) / alone)
    assert np.mean(is_inside) >= 0.9
    assert np.mean(widths) < 0.8


def test_validation_rows_without_their_strangers_give_no_counts():
    pile = rows(400, 1, strangers=0.6)[0]
    assert fitted(0, X_unlabelled=pile, **as_validation(*rows(40, 2))).unlabelled_counts_ is None
    counts = fitted(
        0, spread=1, X_unlabelled=rows(300, 1)[0], **as_validation(*rows(120, 2))
    ).unlabelled_counts_
    assert counts["estimate"].tolist() == pytest.approx([100, 100, 100, 0], abs=10)


def test_a_search_does_not_tune_on_a_handful_of_validation_rows():
    X, y = rows(60, 0, spread=2)
    alone, beside = (UniversumSVCCV().fit(X, y, **given) for given in ({}, as_validation(*rows(2, 1))))
    assert beside.best_params_ == alone.best_params_


@given(st.integers(0, 10**6), st.integers(1, 6), st.integers(0, 40))
def test_corrected_counts_add_up_and_lie_in_their_intervals(seed, n_classes, n_validation):
    random = np.random.default_rng(seed)
    answered = random.integers(0, 50, n_classes + 1).astype(float)
    estimates, low, high = corrected_counts(answered, *random.integers(0, n_classes + 1, (2, n_validation))).T
    assert estimates.sum() == pytest.approx(answered.sum())
    assert ((low >= 0) & (low <= estimates) & (estimates <= high) & (high <= answered.sum() + 1)).all()


def test_a_rare_class_loses_about_the_rate():
    def two_classes(sizes, seed):
        y = np.repeat([0, 1], sizes)
        return np.random.default_rng(seed).normal(size=(len(y), 12)) + 2 * np.eye(12)[y], y

    X, y = two_classes([1000, 1000], 999)
    models = (OpenSetClassifier(DummyClassifier(), reject_rate=0.1) for _ in range(10))
    with pytest.warns(UserWarning, match="too many rows of 1"):
        models = [model.fit(*two_classes([400, 25], seed)) for seed, model in enumerate(models)]
    assert np.mean([model.score_samples(X[y == 1]) < model.threshold_ for model in models]) < 0.17


def noisy(size, seed, spread):
    """Two classes 2 apart, so that the best accuracy is known."""
    y = np.arange(size) % 2
    return np.random.default_rng(seed).normal(size=(size, 2)) * spread + np.outer(2 * y, [1, 0]), y


def test_validation_rows_set_the_probabilities_and_the_sensitivity():
    (X, y), confidences, caught = noisy(4000, 999, 1.5), [], []
    for seed in range(12):
        search = UniversumSVCCV(kernel="linear", sensitivity=0.9, positive=1)
        search.fit(*noisy(100, seed, 0.5), **as_validation(*noisy(120, seed + 100, 1.5)))
        confidences.append(search.predict_proba(X).max(axis=1).mean())
        caught.append(search.predict(X[y == 1]).mean())
    assert np.mean(confidences) == pytest.approx(norm.cdf(1 / 1.5), abs=0.03)
    assert np.mean(caught) == pytest.approx(0.9, abs=0.03)


def test_a_model_for_auto_is_stored_with_its_rate(tmp_path):
    X, y = rows(100, 1, strangers=0.5)
    model = OpenSetClassifier(reject_rate="auto").fit(*rows(30, 0), X_val=X, y_val=y)
    save(model, tmp_path / "model")
    loaded = load(tmp_path / "model")
    assert (loaded.reject_rate, loaded.reject_rate_) == ("auto", model.reject_rate_)
    assert loaded.predict(X).tolist() == model.predict(X).tolist()


def test_compare_takes_auto_and_validation_strangers():
    (X_val, y_val), (X_test, y_test) = rows(90, 1, strangers=0.4), rows(600, 2, strangers=0.4)
    result = compare(
        *rows(45, 0, 0.7), X_val=X_val, y_val=y_val, X_test=X_test, y_test=y_test, reject_rate="auto"
    )
    low, high = result.rejection.interval
    assert low < 1 - result.rejection.without_universum.kept < high
    assert "fewest mistakes" in result.verdict


@pytest.fixture
def usvm(tmp_path, monkeypatch, capsys):
    """Runs a command beside few.csv, and pile.csv, whose `kind` is in truth.csv. Gives what it prints."""
    monkeypatch.chdir(tmp_path)
    for name, (X, y) in {"few": rows(90, 0, 0.6), "truth": rows(500, 1, strangers=0.4)}.items():
        pd.DataFrame(X.round(4)).add_prefix("x").assign(label=y).to_csv(f"{name}.csv", index=False)
    pd.read_csv("truth.csv").drop(columns="label").to_csv("pile.csv", index=False)

    def run(line):
        assert main(line.split()) == 0
        printed = capsys.readouterr().out
        return json.loads(printed) if "--json" in line else " ".join(printed.split())

    return run


def test_train_promises_no_interval_under_drift_and_its_counts_are_those_of_predict(usvm):
    line = "train few.csv --unlabelled pile.csv --reject-rate 0.1 -o model"
    printed, counts = usvm(line), usvm(f"{line} --json")["unlabelled"]["counts"]
    assert "interval" not in printed
    assert "50 random rows" in printed
    assert f"rejects {counts['unknown']['n_rows'] / 500:.0%} of the pile" in printed
    assert usvm("predict model pile.csv --json --top 1 -o answers.csv")["counts"] == counts
    answers = pd.read_csv("answers.csv")
    assert answers["label"].value_counts().to_dict() == {name: own["n_rows"] for name, own in counts.items()}
    assert set(answers["best"]) == {"ant", "bee", "cat"}


@pytest.mark.parametrize("rejection", ["", "--reject-rate 0.1"])
def test_the_random_rows_of_a_sheet_validate_and_are_trained_on(usvm, rejection):
    usvm("suggest few.csv --unlabelled pile.csv -n 150 -o next.csv")
    truth = pd.read_csv("truth.csv").replace({"other": "none"})
    sheet = pd.read_csv("next.csv").drop(columns="label").merge(truth)
    sheet.to_csv("next.csv", index=False)
    result = usvm(f"train few.csv next.csv --unlabelled pile.csv {rejection} -o model --json")
    assert result["n_support"] == 90 + np.sum(sheet["label"] != "none")
    for name, count in truth["label"].value_counts().drop("none").items():
        low, high = result["unlabelled"]["counts"][name]["interval"]
        assert low <= count <= high
    if rejection:
        assert result["rejection"]["basis"] == "validation"
        assert result["rejection"]["n_validation"] == len(
            sheet.query("picked == 'random' and label != 'none'")
        )
        low, high = result["rejection"]["interval"]
        assert low < np.mean(load("model").predict(rows(1500, 999)[0]) == "unknown") < high


def test_a_sheet_as_the_validation_file_gives_its_random_rows(usvm):
    usvm("suggest few.csv --unlabelled pile.csv -n 60 -o next.csv")
    truth = pd.read_csv("truth.csv").replace({"other": "none"})
    sheet = pd.read_csv("next.csv").drop(columns="label").merge(truth)
    sheet.to_csv("next.csv", index=False)
    n_known = len(sheet.query("picked == 'random' and label != 'none'"))
    for files in "--validation next.csv", "next.csv --validation next.csv", "next.csv --universum none":
        result = usvm(f"train few.csv {files} --reject-rate auto -o model --json")
        assert result["rejection"]["n_validation"] == n_known


def test_the_piles_rows_in_the_validation_rows_groups_are_counted(usvm):
    truth = pd.read_csv("truth.csv").assign(site=np.arange(500) // 10)
    pd.read_csv("few.csv").assign(site=100 + np.arange(90) // 3).to_csv("few.csv", index=False)
    truth.drop(columns="label").to_csv("pile.csv", index=False)
    truth[:350:5].to_csv("val.csv", index=False)
    files = "few.csv --groups site --unlabelled pile.csv --validation val.csv"
    low, high = usvm(f"train {files} --reject-rate 0.1 -o model --json")["unlabelled"]["counts"]["unknown"][
        "interval"
    ]
    assert low <= np.sum(truth["label"] == "other") <= high


def test_the_command_takes_a_validation_file_as_python_does(usvm):
    pd.read_csv("truth.csv")[:80].to_csv("val.csv", index=False)
    result = usvm(
        "train few.csv --unlabelled pile.csv --validation val.csv --reject-rate auto -o model --json"
    )
    few, validation = pd.read_csv("few.csv"), pd.read_csv("val.csv")
    model = OpenSetClassifier(reject_rate="auto", preprocessor="auto", random_state=0)
    y, y_val = few.pop("label"), validation.pop("label")
    model.fit(few, y, X_unlabelled=pd.read_csv("pile.csv"), X_val=validation, y_val=y_val)
    assert result["rejection"]["threshold"] == pytest.approx(model.threshold_)
    assert result["unlabelled"]["counts"]["ant"]["estimate"] == round(
        model.unlabelled_counts_["estimate"]["ant"]
    )
