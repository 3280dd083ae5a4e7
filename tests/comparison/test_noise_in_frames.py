"""A data frame's leaks are stopped as a file's are."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from tests.comparison.test_noise import noise, usvm, visits, with_code, with_label_text
from usvm import OpenSetClassifier, UniversumSVCCV, compare, load
from usvm.encoders import TablePreprocessor
from usvm.universum import RandomAveraging

pytestmark = [pytest.mark.usefixtures("_empty_folder"), pytest.mark.filterwarnings("ignore::UserWarning")]


@pytest.mark.parametrize("spell", [int, "P{}".format])
@pytest.mark.parametrize("leak", [visits, with_label_text])
def test_compare_stays_at_chance(leak, spell):
    X = leak(np.random.default_rng(0), spell=spell)
    y = X.pop("label")
    assert compare(X, y, estimator=UniversumSVCCV(), random_state=0).svm.test_error > 0.3


@pytest.mark.parametrize("rejects", [False, True])
@pytest.mark.parametrize("leak", [visits, with_label_text])
def test_the_model_is_the_commands(leak, rejects):
    X = leak(np.random.default_rng(0))
    X.to_csv("train.csv", index=False)
    usvm(f"train train.csv -o model --json {'--reject-rate 0.1' if rejects else ''}")
    model = UniversumSVCCV(preprocessor="auto", universum="auto", random_state=0)
    if rejects:
        model = OpenSetClassifier(preprocessor="auto", reject_rate=0.1, random_state=0)
    y = X.pop("label")
    assert_allclose(model.fit(X, y).decision_function(X), load("model").decision_function(X), atol=1e-6)


def test_a_copy_of_the_label_can_be_kept():
    X = with_label_text(np.random.default_rng(0))
    y = X.pop("label")
    assert UniversumSVCCV(preprocessor=TablePreprocessor(keep="label_text")).fit(X, y).best_score_ > 0.98


def test_the_headline_gives_the_error_without_a_code():
    X = with_code(np.random.default_rng(0), 0.02)
    y = X.pop("label")
    result = compare(X, y, estimator=UniversumSVCCV(), random_state=0)
    assert result.without_columns["names"] == ["code"]
    assert result.svm.test_error < 0.05 < 0.5 < result.without_columns["test_error"]


def test_averages_are_refused_beside_groups():
    X = noise(np.random.default_rng(0))
    y = X.pop("label")
    with pytest.raises(ValueError, match="holds averages"):
        UniversumSVCCV().fit(
            X, y, groups=np.arange(120) // 2, X_universum=RandomAveraging().generate(X, y, 0)
        )


@pytest.mark.parametrize("seed", range(5))
def test_crosses_of_coarse_categories_are_refused(seed):
    random = np.random.default_rng(seed)
    X = pd.DataFrame(random.choice(["red", "green", "blue"], size=(100, 20))).add_prefix("q")
    X.assign(label=random.permutation(["a", "b"] * 50)).to_csv("noise.csv", index=False)
    usvm("generate noise.csv -o crosses.csv --universum random-averaging:1000")
    with pytest.raises(ValueError, match="holds averages"):
        UniversumSVCCV(preprocessor="auto").fit(
            X, pd.read_csv("noise.csv")["label"], X_universum=pd.read_csv("crosses.csv")
        )
