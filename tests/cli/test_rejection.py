"""``usvm train --reject-rate``, and what ``usvm predict`` makes of its models."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from tests.open_set.samples import clusters, strangers
from usvm import OpenSetClassifier, UniversumSVC, load


def table(X, labels):
    return pd.DataFrame(X, columns=list("abcde")).assign(label=labels)


def test_a_trained_model_rejects_as_the_estimator_does(usvm):
    X, y, U = clusters(2)
    groups, of_universum = np.arange(40) // 2, np.arange(40) // 4
    both = pd.concat(
        [table(X, np.where(y, "dog", "cat")).assign(site=groups), table(U, "fox").assign(site=of_universum)]
    )
    both.to_csv("pets.csv", index=False)
    new, labels = np.vstack([clusters(2, seed=1)[0], strangers(20)]), ["cat", "dog"] * 20 + ["eel"] * 20
    table(new, labels).to_csv("new.csv", index=False)
    flags = "--classes cat,dog --groups site --no-scale --reject-rate 0.1 --unknown none"
    result = json.loads(usvm(f"train pets.csv {flags} -o m --json").out)
    expected = OpenSetClassifier(UniversumSVC(), reject_rate=0.1)
    expected.fit(X, y, X_universum=U, groups=groups, groups_universum=of_universum)
    assert result["rejection"]["threshold"] == pytest.approx(expected.threshold_)
    assert result["rejection"]["n_universum"] == 40

    counts = json.loads(usvm("predict m new.csv -o out.csv --json").out)
    written = pd.read_csv("out.csv")
    assert_allclose(written["score"], expected.score_samples(new), atol=1e-5)
    assert np.array_equal(written.iloc[:, 0] == "none", expected.predict(new) == -1)
    assert 1 - counts["error"] == pytest.approx(np.mean(written.iloc[:, 0] == [*labels[:40], *["none"] * 20]))


def test_one_class(usvm):
    X, _, U = clusters(1, 40)
    table(X * [1000, 1, 1, 1, 1], "good").to_csv("good.csv", index=False)
    table((U + 4 * np.eye(5)[0]) * [1000, 1, 1, 1, 1], "bad").to_csv("bad.csv", index=False)
    assert "only decides" in usvm("train good.csv --universum bad.csv --reject-rate 0.1 -o m").out
    assert json.loads(usvm("train good.csv --reject-rate 0.1 -o m --json").out)["params"] is None
    assert np.mean(load("m").predict(pd.read_csv("bad.csv")) == "unknown") > 0.7


@pytest.mark.parametrize(("flag", "label"), [("", -2), ("--unknown 0", 0), ("--unknown 007", "007")])
def test_the_unknown_label_beside_numbers(usvm, flag, label):
    usvm(f"train train -C 1 --reject-rate 0.1 {flag} -o m")
    assert load("m").predict([[50, 50, 50]]).tolist() == [label]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--reject-rate 5", "--reject-rate must be a share between 0 and 1"),
        ("--reject-rate 0.1 --unknown +1", "also a class"),
        ("--reject-rate 0.1 --unknown ''", "blank"),
        ("--unknown other", "needs --reject-rate"),
    ],
)
def test_wrong_flags_are_named(usvm, flags, message):
    assert message in usvm(f"train train {flags} -o m", 1).err


def test_a_loaded_model_takes_a_new_threshold(usvm):
    X, y, _ = clusters(2)
    table(X, np.where(y, "dog", "cat")).to_csv("pets.csv", index=False)
    usvm("train pets.csv --reject-rate 0.1 -o m")
    model, new = load("m"), table(clusters(2, seed=1)[0], "cat")
    model.threshold_ = np.median(model.score_samples(new))
    assert np.mean(model.predict(new) == "unknown") == 0.5
    assert model.estimator_.threshold_ == model.threshold_
    usvm("train pets.csv -o plain")
    assert not hasattr(load("plain"), "threshold_")
