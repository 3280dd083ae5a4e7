"""The auto search past its limits on rows, which are lowered so that the tests are quick."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.metrics import make_scorer
from sklearn.svm import SVC, LinearSVC

from usvm import UniversumSVC, UniversumSVCCV
from usvm._learn.search import sizes


@pytest.fixture(autouse=True)
def _low_limits(monkeypatch):
    for name, value in (
        ("SEARCHED_ROWS", 150),
        ("MANY_ROWS", 300),
        ("MOST_LANDMARKS", 100),
        ("_FEWEST_LANDMARKS", 40),
    ):
        monkeypatch.setattr(sizes, name, value)


def fitted(X, y, **options):
    """The search on 600 rows, once its parameters have been seen to rebuild its model."""
    search = UniversumSVCCV(random_state=0, **options).fit(X[:600], y[:600])
    rebuilt = UniversumSVC(**search.best_params_).fit(X[:600], y[:600])
    assert_allclose(search.decision_function(X), rebuilt.decision_function(X), atol=1e-5)
    return search


def test_many_rows_are_searched_on_a_sample_and_learnt_on_landmarks():
    X = np.random.default_rng(0).random((1600, 2))
    y = (3 * X).astype(int).sum(axis=1) % 3
    search = fitted(X, y)
    assert "of the 600 rows, and the final model was trained on all" in search.choice_
    assert len(search.best_estimator_.support_) == 100
    assert search.score(X[600:], y[600:]) > SVC(C=100).fit(X[:300], y[:300]).score(X[600:], y[600:]) - 0.02


def test_many_wide_sparse_rows_get_a_linear_model():
    random, y = np.random.default_rng(0), np.arange(1200) % 12
    X = sp.csr_matrix(1.0 * (random.random((1200, 600)) < 0.02 + 0.1 * (np.arange(600) % 12 == y[:, None])))
    search = fitted(X, y)
    assert search.best_params_["kernel"] == "linear"
    assert search.score(X[600:], y[600:]) > LinearSVC().fit(X[:600], y[:600]).score(X[600:], y[600:]) - 0.03


def test_very_many_classes_are_tried_on_all_rows():
    random, y = np.random.default_rng(0), np.arange(1800) % 60
    X = 1.5 * random.normal(size=(60, 8))[y] + random.normal(size=(1800, 8))
    search, rival = fitted(X, y), LinearDiscriminantAnalysis().fit(X[:600], y[:600])
    accuracy = search.score(X[600:], y[600:])
    assert accuracy > rival.score(X[600:], y[600:]) - 0.02
    assert search.cv_results_["mean_test_error"][search.best_index_] == pytest.approx(1 - accuracy, abs=0.1)
    assert search.predict_proba(X[600:]).max(axis=1).mean() == pytest.approx(accuracy, abs=0.1)


@pytest.mark.parametrize(
    "scoring", [lambda model, X, y: model.score(X, y), make_scorer(lambda y, answers: np.mean(y == answers))]
)
def test_a_scorer_that_takes_no_weights_gets_a_sample_of_the_true_shares(scoring):
    X = np.random.default_rng(0).normal(size=(301, 2))
    assert UniversumSVCCV(scoring=scoring, cv=2, random_state=0).fit(X, X[:, 0] > 1.3).best_score_ > 0.9
