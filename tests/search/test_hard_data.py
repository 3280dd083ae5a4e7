"""Data on which one RBF kernel, one class against the rest, or a fixed threshold goes badly wrong."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_wine, make_classification
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score, log_loss
from sklearn.svm import SVC

from usvm import UniversumSVC, UniversumSVCCV, compare, load, save


def rare(counts, seed, apart=2.0):
    y = np.repeat(np.arange(len(counts)), counts)
    return np.random.default_rng(seed).normal(size=(len(y), 4)) + apart * np.eye(4)[y] * (y[:, None] > 0), y


@pytest.mark.parametrize("preprocessor", [None, "auto"])
def test_ordered_classes(preprocessor):
    y, peak = np.arange(480) // 2 % 8, np.exp(-(np.linspace(-10, 10, 200) ** 2))
    X = (1 + y[:, None] / 2) * peak + np.random.default_rng(0).normal(0, 0.15, (480, 200))
    search = UniversumSVCCV(preprocessor=preprocessor).fit(X[:160], y[:160])
    assert search.score(X[160:], y[160:]) > 0.97


def test_the_linear_kernel_isolates_classes_between_others():
    y = np.arange(900) % 9
    X = np.column_stack(divmod(y, 3)) + np.random.default_rng(0).normal(0, 0.25, (900, 2))
    search, rival = (
        one.fit(X[:270], y[:270]) for one in (UniversumSVCCV(kernel="linear"), SVC(kernel="linear"))
    )
    assert search.score(X[270:], y[270:]) > rival.score(X[270:], y[270:]) - 0.02
    rebuilt = UniversumSVC(**search.best_params_).fit(X[:270], y[:270])
    assert_allclose(X @ rebuilt.coef_.T + rebuilt.intercept_, search.decision_function(X), atol=1e-6)


def test_skewed_columns():
    X, y = make_classification(1200, 10, n_informative=5, class_sep=1.5, random_state=0)
    X = np.exp(2 * X)
    models = UniversumSVCCV(preprocessor="auto"), RandomForestClassifier(random_state=0)
    search, forest = (model.fit(X[:200], y[:200]).score(X[200:], y[200:]) for model in models)
    assert search >= forest


@pytest.mark.parametrize("preprocessor", [None, "auto"])
def test_one_wild_cell(preprocessor):
    X, y = load_wine(return_X_y=True)
    clean = UniversumSVCCV(preprocessor=preprocessor).fit(X[::2], y[::2]).score(X[1::2], y[1::2])
    X[10, 3] = 1e9
    assert (
        UniversumSVCCV(preprocessor=preprocessor).fit(X[::2], y[::2]).score(X[1::2], y[1::2]) > clean - 0.04
    )


@pytest.mark.parametrize("counts", [(287, 13), (270, 15, 15)])
def test_the_threshold_follows_the_score(counts, tmp_path):
    (X, y), (X_test, y_test) = rare(counts, 0), rare([500] * len(counts), 1)
    search = UniversumSVCCV(scoring="balanced_accuracy").fit(X, y)
    rival = LogisticRegression(class_weight="balanced").fit(X, y)
    reached = balanced_accuracy_score(y_test, search.predict(X_test))
    assert reached > rival.score(X_test, y_test) - 0.06
    assert search.best_score_ == pytest.approx(reached, abs=0.12)
    assert "threshold was moved" in search.choice_
    # The probabilities still follow the classes' true shares.
    assert_allclose(search.predict_proba(X).mean(axis=0), np.array(counts) / 300, atol=0.03)
    save(search, tmp_path / "model")
    assert_array_equal(load(tmp_path / "model").predict(X_test), search.predict(X_test))


@pytest.mark.filterwarnings("ignore:The model is no better")
def test_a_rare_class_keeps_all_its_rows(monkeypatch):
    monkeypatch.setattr("usvm._learn.search.sizes.SEARCHED_ROWS", 300)
    (X, y), (X_test, y_test) = rare((1980, 20), 0, apart=3), rare((9900, 100), 1, apart=3)
    search, rival = (
        model.fit(X, y).predict_proba(X_test)
        for model in (UniversumSVCCV(random_state=0), LogisticRegression())
    )
    assert log_loss(y_test, search) < 2 * log_loss(y_test, rival)
    assert search[:, 1].mean() == pytest.approx(0.01, abs=0.005)


def test_a_tight_cluster_that_holds_most_rows():
    random = np.random.default_rng(0)
    X = random.normal(size=(1300, 3)) * np.where(is_idle := random.random((1300, 1)) < 0.8, 0.02, 5)
    y = np.where(is_idle[:, 0], 0, 1 + (X[:, 0] > 0))
    assert UniversumSVCCV().fit(X[:300], y[:300]).score(X[300:], y[300:]) > 0.95


def test_without_an_intercept_there_are_no_offsets():
    X, y = rare((100, 10, 10), 0)
    search = UniversumSVCCV(fit_intercept=False, scoring="balanced_accuracy").fit(X, y)
    assert not search.best_estimator_.intercept_.any()


def test_stacking_with_a_pile_and_a_class_of_one_row():
    X, y = rare((60, 60, 60, 21), 0, apart=5)
    labelled = np.r_[0:10, 60:70, 120:130, 180]
    search = UniversumSVCCV(multi_class="stacked")
    search.fit(X[labelled], y[labelled], X_unlabelled=np.delete(X, labelled, axis=0))
    assert search.score(X[:180], y[:180]) > 0.9


def linear_classes(seed):
    """Five classes that hyperplanes part, which suit the logistic loss."""
    random = np.random.default_rng(seed)
    X = random.normal(size=(2200, 10))
    return X, (X @ random.normal(size=(10, 5))).argmax(axis=1)


def test_a_wild_cell_does_not_spoil_the_later_trials():
    X, y = linear_classes(0)
    wild = X[:200].copy()
    wild[0, 0] = 1e4
    clean, spoilt = (UniversumSVCCV().fit(rows, y[:200]).score(X[200:], y[200:]) for rows in (X[:200], wild))
    assert spoilt > clean - 0.03


def test_each_universum_is_compared_with_the_svms_loss_and_the_users_ratio():
    X, y = linear_classes(0)
    search = UniversumSVCCV(ratios=[0.5])
    result = compare(
        X[:200], y[:200], X_universum=X[-40:], X_test=X[200:400], y_test=y[200:400], estimator=search
    )
    shown = result.evidence[0].shown_model.svm.parameters
    assert shown["loss"] == result.svm.params["loss"] == "logistic"
    assert shown["C_universum"] == 0.5 * shown["C"]
