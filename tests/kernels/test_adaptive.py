"""The adaptive kernel against its formula in docs/mathematics.md, and models on it against scikit-learn's."""

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.optimize import approx_fprime
from scipy.spatial.distance import cdist
from scipy.stats import rankdata, zscore
from sklearn.kernel_ridge import KernelRidge
from sklearn.svm import SVC

from tests.solver.samples import blobs
from usvm import UniversumSVC, UniversumSVCCV, load, save
from usvm._solver.kernels import absolute_gaps
from usvm._solver.optimisers.column_weights import PENALTY, RIDGE, gradient


def table(seed, classes=2):
    """A normal, a skewed, a tied, a two-valued and a constant column."""
    X, y, U = blobs(40, 10, width=5, classes=classes, seed=seed)
    rows = np.vstack([X, U])
    rows[:, 1], rows[:, 2], rows[:, 3], rows[:, 4] = np.exp(rows[:, 1]), rows[:, 2].round(), rows[:, 3] > 0, 7
    return rows[:40], y, rows[40:]


def by_the_formula(X, U, weights, gamma):
    """Between all rows of X and U."""
    rows, numbers, K = np.vstack([X, U]), X[:, :3], 0
    scores = np.column_stack([(rows[:, :3] - numbers.mean(axis=0)) / numbers.std(axis=0), rows[:, 3]])
    scores /= np.sqrt(1 + (scores / 4) ** 2)
    ranks = [np.interp(rows[:, j], np.sort(X[:, j]), np.sort(zscore(rankdata(X[:, j])))) for j in range(3)]
    ranks = np.column_stack(ranks)
    for w in np.ones(4), weights[:4]:
        flag = w[3] * (scores[:, 3, None] - scores[:, 3]) ** 2
        for d in cdist(scores, scores, "sqeuclidean", w=w), cdist(ranks, ranks, "cityblock", w=w[:3]) + flag:
            K += np.exp(-gamma * d / d[: len(X), : len(X)].mean()) / 4
    return K


@settings(max_examples=10)
@given(st.integers(0, 999), st.sampled_from([0.3, 2.0]), st.booleans())
def test_models_equal_scikit_learns_on_the_formula(seed, gamma, sparse):
    X, y, U = table(seed)
    given = sp.csr_matrix(X) if sparse else X
    hinge = UniversumSVC(3, kernel="adaptive", gamma=gamma, tol=1e-8).fit(given, y)
    K = by_the_formula(X, U, hinge.expansion_.kernel.metric.weights, gamma)
    svc = SVC(C=3, kernel="precomputed", tol=1e-8).fit(K[:40, :40], y)
    assert_allclose(hinge.decision_function(U), svc.decision_function(K[40:, :40]), atol=1e-4)

    squared = hinge.set_params(loss="squared", universum_loss="squared", C_universum=0.5, fit_intercept=False)
    squared.fit(given, y, X_universum=U)
    ridge = KernelRidge(0.5, kernel="precomputed").fit(K, [*2 * y - 1, *[0] * 10], [3] * 40 + [0.5] * 10)
    assert_allclose(squared.decision_function(U), ridge.predict(K[40:]), atol=1e-6)


def test_the_compiled_loop_of_large_jobs_gives_the_same_bits(monkeypatch):
    X, y, U = table(0)
    answers = []
    for subtraction in absolute_gaps._with_numpy, absolute_gaps._compiled():
        monkeypatch.setattr("usvm._solver.kernels.metric.subtraction_for", lambda _, own=subtraction: own)
        answers.append(UniversumSVC(kernel="adaptive", loss="squared").fit(X, y).decision_function(U))
    assert np.array_equal(*answers)


@pytest.mark.parametrize("classes", [2, 3])
def test_the_weights_follow_the_slope_of_the_likelihood(classes):
    X, y, _ = blobs(30, width=4, classes=classes)
    targets = np.eye(classes)[y] - 1 / classes

    def objective(logs):
        d = cdist(X, X, "sqeuclidean", w=np.exp(logs))
        covariance = np.exp(-d / d.mean()) + 1 + RIDGE * np.eye(30)
        fit = np.sum(targets * np.linalg.solve(covariance, targets))
        likelihood = -(classes - 1) / 2 * (30 * np.log(fit) + np.linalg.slogdet(covariance)[1])
        return likelihood - PENALTY * np.sum((logs - logs.mean()) ** 2)

    logs = np.array([0.3, -0.2, 0.1, 0.5])
    assert_allclose(gradient(X, targets, logs), approx_fprime(logs, objective, 1e-7), atol=1e-4)


@pytest.mark.parametrize(
    "options",
    [{}, {"loss": "logistic", "universum_loss": "squared"}, {"multi_class": "joint", "fit_intercept": False}],
)
def test_units_do_not_matter_and_the_stored_model_is_the_same(options, tmp_path):
    X, y, U = table(0, classes=3)
    model, scale = UniversumSVC(kernel="adaptive", tol=1e-8, **options), [1e6, 1e-3, 2, 50, 1]
    expected = model.fit(X, y, X_universum=U).decision_function(U)
    save(model.fit(X * scale + 5, y, X_universum=U * scale + 5), tmp_path / "model")
    assert_allclose(load(tmp_path / "model").decision_function(U * scale + 5), expected, atol=1e-5)


def test_held_out_figures_equal_real_refits():
    X, y, _ = table(1)
    splits = [(np.arange(20), np.arange(20, 40)), (np.arange(20, 40), np.arange(20))]
    search = UniversumSVCCV(kernel="adaptive", cv=splits, scoring="neg_mean_absolute_error").fit(X, y)
    model = UniversumSVC(**search.best_params_)
    errors = [1 - model.fit(X[train], y[train]).score(X[held], y[held]) for train, held in splits]
    assert -search.best_score_ == pytest.approx(np.mean(errors))


@pytest.mark.filterwarnings("ignore:The model is no better")
def test_noise_looks_like_noise_although_the_weights_see_the_labels():
    errors, confidences = [], []
    for seed in range(6):
        X, new = np.random.default_rng(seed).normal(size=(2, 60, 40))
        search = UniversumSVCCV(kernel="adaptive").fit(X, np.arange(60) % 2)
        errors.append(search.cv_results_["mean_test_error"][search.best_index_])
        confidences.append(search.predict_proba(new).max(axis=1).mean())
    assert np.mean(errors) > 0.42
    assert np.mean(confidences) < 0.6


def test_wide_sparse_rows_are_refused():
    with pytest.raises(ValueError, match="is for tables"):
        UniversumSVC(kernel="adaptive").fit(sp.eye(4, 10**6, format="csr"), [0, 1, 0, 1])
