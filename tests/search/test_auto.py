"""Each clause of the auto rule in docs/search.md."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import norm
from sklearn.metrics import roc_auc_score

from tests.solver.samples import blobs
from usvm import UniversumSVC, UniversumSVCCV
from usvm.datasets import load_mnist_sample


@pytest.fixture(scope="module")
def digits():
    data = load_mnist_sample()
    X, y = data.X_train / 255, data.y_train
    return X[:400], y[:400], data.X_universum / 255, {"X_val": X[400:1400], "y_val": y[400:1400]}


def test_the_score_is_the_smooth_accuracy(digits):
    X, y, U, val = digits
    search = UniversumSVCCV(tol=1e-6).fit(X, y, X_universum=U[:100], **val)
    margins = np.where(val["y_val"] == 8, 1, -1) * search.decision_function(val["X_val"])
    assert search.best_score_ == pytest.approx(1 - norm.cdf(-2 * margins / margins.std()).mean(), abs=1e-6)


def test_it_follows_scoring(digits):
    X, y, U, val = digits
    search = UniversumSVCCV(scoring="roc_auc", tol=1e-6).fit(X, y, X_universum=U[:100], **val)
    area = roc_auc_score(val["y_val"], search.decision_function(val["X_val"]))
    assert search.best_score_ == pytest.approx(area) == search.cv_results_["mean_test_score"].max()


@pytest.mark.parametrize(("kernel", "factor"), [("rbf", 2.0**10), ("linear", 1000.0), ("poly", 2.0**-10)])
def test_the_units_of_the_features_do_not_matter(kernel, factor):
    X, y, U = blobs(60)
    one, other = (
        UniversumSVCCV(kernel=kernel, cv=2, tol=1e-6).fit(X * k, y, X_universum=U * k) for k in (1, factor)
    )
    assert_allclose(one.decision_function(X), other.decision_function(X * factor), atol=1e-4)


def test_a_grid_widens_past_its_edge_unless_it_was_given():
    X = np.random.default_rng(0).random((800, 2))
    y = (4 * X).astype(int).sum(axis=1) % 2  # a chessboard needs a narrower kernel than the grid has
    val = {"X_val": X[400:], "y_val": y[400:]}
    assert UniversumSVCCV().fit(X[:400], y[:400], **val).best_params_["gamma"] > 16
    fixed = UniversumSVCCV(gammas=[8, 16]).fit(X[:400], y[:400], **val)
    assert set(fixed.cv_results_["param_gamma"]) == {8, 16}


def test_of_several_hard_margins_it_takes_the_least_C(digits):
    X, y, _, val = digits
    assert UniversumSVCCV(Cs=[100, 1e3, 1e4, 1e5, 1e6]).fit(X, y, **val).best_params_["C"] == 100


def test_it_keeps_the_plain_svm_when_the_universum_hurts():
    X, y, _ = blobs(200, apart=4)
    search = UniversumSVCCV(kernel="linear", ratios=[1, 3]).fit(X, y, X_universum=X[y == 1] + 0.01)
    assert search.best_universum_ is None
    assert search.best_params_["C_universum"] == 0
    assert search.best_estimator_ is search.svm_
    assert search.choice_.startswith("Kept the plain SVM")


def test_universum_auto_tries_supplied_and_generated_rows_and_their_union(digits):
    X, y, U, val = digits
    search = UniversumSVCCV(universum="auto", random_state=0).fit(X, y, X_universum=U[:200], **val)
    generated = "RandomAveraging + FeatureResampling"
    assert set(search.cv_results_["universum"]) == {
        "",
        "supplied rows",
        generated,
        f"supplied rows + {generated}",
    }
    assert repr(search.best_universum_) in search.choice_
    assert search.score(*val.values()) > search.svm_.score(*val.values())


def test_it_takes_the_useful_part_of_a_large_pool(digits):
    X, y, U, val = digits
    pool = np.vstack([U, np.random.default_rng(0).random((5000, 784))])
    search = UniversumSVCCV(random_state=0, tol=1e-6).fit(X, y, X_universum=pool, **val)
    taken = search.universum_rows_["supplied rows"]
    assert len(set(taken)) == 1500
    assert np.mean(taken < len(U)) > 2 * len(U) / len(pool)
    assert f"1,500 of the {len(pool):,} rows" in search.choice_
    fresh = UniversumSVC(**search.best_params_, tol=1e-6).fit(X, y, X_universum=pool[taken])
    assert_allclose(search.decision_function(U), fresh.decision_function(U), atol=1e-4)
