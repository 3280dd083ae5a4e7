"""The fitted model is the optimum that independent solvers find."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.svm import SVC, SVR

from tests.reference import audit, coefficients, feature_map, kernel_matrix, primal
from tests.solver.samples import blobs
from usvm import UniversumSVC

KERNELS = [
    {"kernel": "linear"},
    {"kernel": "rbf", "gamma": 0.4},
    {"kernel": "poly", "gamma": 0.5, "degree": 3, "coef0": 1.0},
]
LOSSES = [{"epsilon": 0.1}, {"epsilon": 0.0}, {"universum_loss": "squared"}]
kernels = pytest.mark.parametrize("kernel", KERNELS, ids=lambda kernel: kernel["kernel"])
losses = pytest.mark.parametrize("loss", LOSSES, ids=["insensitive", "absolute", "squared"])
intercepts = pytest.mark.parametrize("intercept", [True, False])


@kernels
@losses
@intercepts
@pytest.mark.parametrize("weighting", ["none", "samples", "classes", "balanced"])
def test_equals_a_generic_solver_given_the_primal(kernel, loss, intercept, weighting):
    X, y, U = blobs()
    y[:8] = 1
    weights = np.linspace(0.2, 3, 40) if weighting == "samples" else np.ones(40)
    class_weight, costs = {
        "classes": ({0: 3.0}, np.where(y, 1, 3)),
        "balanced": ("balanced", 20 / np.bincount(y)[y]),
    }.get(weighting, (None, weights))
    model = UniversumSVC(2, C_universum=0.7, fit_intercept=intercept, class_weight=class_weight, tol=1e-9)
    model.set_params(**kernel, **loss).fit(X, y, weights, X_universum=U)

    rows, squared = np.vstack([X, U]), "universum_loss" in loss
    phi = feature_map(kernel_matrix(rows, rows, **kernel))
    w, b, _ = primal(
        phi[:40], 2.0 * y - 1, 2 * costs, phi[40:], 0.7, model.epsilon, squared=squared, intercept=intercept
    )
    assert_allclose(model.decision_function(rows), phi @ w + b, atol=1e-5)


@pytest.mark.parametrize("kernel", [*KERNELS, {"gamma": "scale"}, {"gamma": "auto"}, {"kernel": "poly"}])
@pytest.mark.parametrize(("cost", "m"), [(0, 15), (1, 0)], ids=["no cost", "no rows"])
def test_without_a_universum_it_is_svc(kernel, cost, m):
    X, y, U = blobs(60, m)
    ours = UniversumSVC(C_universum=cost, tol=1e-9, **kernel).fit(X, y, X_universum=U)
    theirs = SVC(tol=1e-9, **kernel).fit(X, y)
    assert_allclose(ours.decision_function(X), theirs.decision_function(X), rtol=1e-5, atol=1e-5)
    assert ours.support_.tolist() == sorted(theirs.support_)
    assert ours.n_support_.tolist() == theirs.n_support_.tolist()
    assert len(ours.universum_support_) == 0


def test_equals_weighted_svr_on_a_larger_problem():
    X, y, U = blobs(400, 200, 8)
    signs, margins = np.r_[2 * y - 1, np.ones(200), -np.ones(200)], np.r_[np.ones(400), np.full(400, -0.05)]
    svr = SVR(epsilon=10, gamma=0.2, tol=1e-8)
    svr.fit(np.vstack([X, U, U]), signs * (margins + 10), np.r_[np.full(400, 3), np.full(400, 0.5)])
    model = UniversumSVC(3, C_universum=0.5, gamma=0.2, tol=1e-8).fit(X, y, X_universum=U)
    assert_allclose(model.decision_function(X), svr.predict(X), atol=1e-5)


@kernels
@intercepts
def test_a_warm_start_equals_a_cold_one(kernel, intercept):
    X, y, U = blobs()
    warm = UniversumSVC(warm_start=True, fit_intercept=intercept, tol=1e-9, **kernel)
    for labels, rows, step in [
        (y, U, {"C": 10, "C_universum": 5}),
        (y, U, {"C": 0.5, "C_universum": 0.2}),
        (y, U, {"universum_loss": "squared"}),
        (1 - y, U, {"universum_loss": "epsilon_insensitive", "epsilon": 0.3, "gamma": 0.1}),
        (y, U[:5], {}),
        (np.arange(40) % 3, U[:5], {}),
    ]:
        warm.set_params(**step).fit(X, labels, X_universum=rows)
        cold = UniversumSVC(**warm.get_params()).fit(X, labels, X_universum=rows)
        assert_allclose(warm.decision_function(X), cold.decision_function(X), atol=1e-5)
    assert warm.fit(X, labels, X_universum=rows).n_iter_.sum() == 0


@pytest.mark.parametrize("repeats", [1, 10], ids=["kernel", "weights"])
def test_an_intercept_that_is_not_unique_is_the_middle_of_its_interval(repeats):
    # Every row is inside the margin, w = 0.07, and b may lie anywhere in [-1 - 0·w, 1 - 5·w].
    X, y = np.tile([[0.0], [1], [3], [5]], (repeats, 1)), np.tile([0, 0, 1, 1], repeats)
    model = UniversumSVC(0.01 / repeats, kernel="linear", tol=1e-9).fit(X, y)
    assert_allclose([model.coef_.item(), model.intercept_.item()], [0.07, -0.175])


@kernels
@losses
@intercepts
def test_the_duality_gap_can_be_recomputed(kernel, loss, intercept):
    X, y, U = blobs()
    model = UniversumSVC(5, C_universum=2, fit_intercept=intercept, tol=0.3, **kernel, **loss)
    objective = audit(model.fit(X, y, X_universum=U), X, y, U)[1]
    rows, beta = np.vstack([X, U]), coefficients(model, 40, 15)[0]
    own = np.abs(beta[40:])
    penalty = own @ own / 8 if "universum_loss" in loss else model.epsilon * own.sum()
    dual = np.abs(beta[:40]).sum() - penalty - beta @ kernel_matrix(rows, rows, **kernel) @ beta / 2
    assert model.duality_gap_ == pytest.approx((objective - dual) / objective, abs=1e-9)


@given(
    seed=st.integers(0, 1000),
    n=st.integers(2, 60),
    m=st.integers(0, 20),
    C=st.floats(1e-3, 1e3),
    ratio=st.floats(1e-3, 10),
    epsilon=st.floats(0, 1.5),
    kernel=st.sampled_from(KERNELS),
    intercept=st.booleans(),
)
def test_order_and_label_names_do_not_change_the_optimum(seed, n, m, C, ratio, epsilon, kernel, intercept):
    X, y, U = blobs(n, m, seed=seed)
    model = UniversumSVC(
        C, C_universum=C * ratio, epsilon=epsilon, fit_intercept=intercept, tol=1e-7, **kernel
    )
    first, second = (
        audit(model.fit(rows, labels, X_universum=others), rows, labels, others)
        for rows, labels, others in [(X, y, U), (X[::-1], 1 - y[::-1], U[::-1])]
    )
    assert max(first[0], second[0]) <= 1e-7
    assert first[1] == pytest.approx(second[1], abs=1e-7 * C * (n + ratio * m))
