import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest, norm
from sklearn import metrics as reference

from tests.solver.samples import blobs
from usvm import UniversumSVCCV, compare
from usvm._compare.interval import Design, difference_interval, share_interval
from usvm._compare.metrics import Predictions, metrics

QUICK = UniversumSVCCV(search="published", Cs=[1], gammas=[0.3], ratios=[0.1], epsilons=[0.05], cv=2)


def design_of(n, draws=1, copies=1):
    rows = np.tile(np.arange(n), draws)
    return Design(np.repeat(np.arange(draws), n), rows, rows // copies, 0.0)


def predictions_of(truth, probabilities):
    labels = np.arange(probabilities.shape[1])
    positive = 1 if len(labels) == 2 else None
    answers = {"svm": probabilities.argmax(axis=1)}, {"svm": probabilities}
    return Predictions(labels, positive, design_of(len(truth)), truth, np.ones(len(truth)), *answers)


@pytest.mark.parametrize("positive", [None, "ill", "well"])
def test_the_metrics_are_scikit_learns_on_the_exported_predictions(positive):
    X, y, U = blobs(90)
    y = np.where(y > 0, "well", "ill")
    y[:20] = "ill"
    result = compare(X, y, X_universum=U, estimator=QUICK, positive=positive, repeats=2, random_state=0)
    table, positive = result.predictions(), positive or "well"
    (negative,) = {"ill", "well"} - {positive}
    assert (table.label == y[table.row]).all()
    assert (table.groupby("row").draw.nunique() == 2).all()
    assert (result.settings["positive"], result.chance_error) == (
        positive,
        pytest.approx(np.mean(y != "ill")),
    )
    for model in "svm", "usvm":
        found, said = getattr(result, model).metrics, table[f"{model}_label"]
        expected = {
            "sensitivity": reference.recall_score(table.label, said, pos_label=positive),
            "specificity": reference.recall_score(table.label, said, pos_label=negative),
            "balanced_accuracy": reference.balanced_accuracy_score(table.label, said),
            "roc_auc": reference.roc_auc_score(table.label == positive, table[f"{model}_probability"]),
        }
        assert {name: found[name] for name in expected} == pytest.approx(expected)
        assert all(
            found["intervals"][name][0] < found[name] < found["intervals"][name][1] for name in expected
        )
        assert found["confusion"] == reference.confusion_matrix(table.label, said).tolist()
        assert found["roc_auc"] > 0.5


@given(st.integers(0, 10**6), st.integers(3, 6))
def test_the_auc_of_many_classes_is_the_mean_against_the_rest(seed, n_classes):
    random, truth = np.random.default_rng(seed), np.arange(40) % n_classes
    scores = random.integers(1, 4, (40, n_classes)) + np.eye(n_classes)[truth]  # with many ties
    scores /= scores.sum(axis=1, keepdims=True)
    found = metrics(predictions_of(truth, scores), "svm")
    assert found["roc_auc"] == pytest.approx(reference.roc_auc_score(truth, scores, multi_class="ovr"))
    assert "sensitivity" not in found


def test_test_rows_of_one_class_give_no_auc():
    X, y, _ = blobs(60)
    result = compare(X[:40], y[:40], X_test=X[40:][y[40:] == 1], y_test=y[40:][y[40:] == 1], estimator=QUICK)
    assert result.svm.metrics["roc_auc"] is result.svm.metrics["specificity"] is None
    assert "Sensitivity" in str(result)


@pytest.mark.parametrize("hits", [0, 3, 150, 300])
@pytest.mark.parametrize(("draws", "copies"), [(1, 1), (4, 1), (1, 6)])
def test_a_share_has_wilsons_interval_however_often_its_rows_are_repeated(hits, draws, copies):
    values = np.tile(np.repeat(np.arange(300) < hits, copies), draws)
    influence = (values - values.mean()) / len(values)
    found = share_interval(design_of(300 * copies, draws, copies), values.mean(), influence)
    assert found == pytest.approx(binomtest(hits, 300).proportion_ci(method="wilson"), abs=5e-4)


def test_the_aucs_interval_covers_the_true_one():
    random, truth, covered = np.random.default_rng(0), (np.arange(80) < 25).astype(int), []
    for _ in range(300):
        p = norm.cdf(random.normal(size=80) + 1.5 * truth)
        low, high = metrics(predictions_of(truth, np.c_[1 - p, p]), "svm")["intervals"]["roc_auc"]
        covered.append(low <= norm.cdf(1.5 / np.sqrt(2)) <= high)
    assert 0.92 <= np.mean(covered) <= 0.99


@pytest.mark.parametrize("copies", [1, 8])
@pytest.mark.parametrize("draws", [1, 10])
def test_the_interval_covers_a_known_difference(draws, copies):
    """Two threshold rules on a Gaussian, which each draw shifts a little. All draws share the test rows."""
    random, covered = np.random.default_rng(0), []
    wobble, design = 0.1 * (draws > 1), design_of(200 * copies, draws, copies)
    spread = np.sqrt(1 + 0.1**2 + wobble**2)
    truth = norm.cdf(-1.3 / spread) - norm.cdf(-1 / spread)
    for _ in range(200):
        margins = np.repeat(random.normal(size=200), copies) + 0.1 * random.normal(size=200 * copies)
        shifts = wobble * random.normal(size=(2, draws, 1))
        first, second = 1.0 * (margins < shifts[0] - 1.3).ravel(), 1.0 * (margins < shifts[1] - 1).ravel()
        low, high = difference_interval(design, first - second, second)
        covered.append(low <= truth <= high)
    assert 0.92 <= np.mean(covered) < 1


def test_a_few_large_groups_of_unlike_rows_are_worth_more_than_a_few_rows():
    losses = 1.0 * (np.random.default_rng(0).random(2000) < 0.1)
    low, high = difference_interval(design_of(2000, copies=400), np.zeros(2000), losses)
    assert -0.01 < low < 0 < high < 0.01


def test_unequal_folds_give_the_error_of_the_confusion_matrix():
    random, sites = np.random.default_rng(0), np.repeat(np.arange(5), [100, 20, 20, 20, 20])
    y = random.integers(2, size=180)
    X = random.normal(size=(180, 3)) + 2 * (y * (sites > 0))[:, None]
    svm = compare(X, y, groups=sites, random_state=0).svm
    confusion = np.array(svm.metrics["confusion"])
    assert svm.test_error == pytest.approx(1 - confusion.trace() / 180)
    assert svm.class_errors["0"] == pytest.approx(1 - svm.metrics["specificity"])


def test_noise_does_not_beat_guessing_when_the_test_rows_have_other_class_shares():
    random, y, y_test = np.random.default_rng(0), np.repeat([0, 1], [31, 29]), np.repeat([0, 1], [25, 125])
    for seed in range(3):
        X, X_test = np.split(random.normal(size=(210, 200)), [60])
        assert "guessing." in compare(X, y, X_test=X_test, y_test=y_test, random_state=seed).verdict[:50]
