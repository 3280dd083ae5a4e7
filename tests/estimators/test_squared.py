"""`loss="squared"` against kernel ridge regression and against a generic minimiser of the primal."""

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from sklearn.exceptions import ConvergenceWarning
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import Ridge
from sklearn.metrics.pairwise import rbf_kernel

from tests.solver.samples import blobs
from usvm import UniversumSVC, load, save
from usvm.universum import RandomAveraging


def targets_of(y, m):
    count = y.max() + 1
    targets = np.where(y[:, None] == np.arange(count), 1, -1 / (count - 1))
    return np.squeeze(np.vstack([targets, np.zeros((m, count))])[:, 1 if count == 2 else slice(None)])


@settings(max_examples=25)
@given(
    st.integers(0, 999),
    st.sampled_from(["rbf", "linear", "poly"]),
    st.integers(2, 4),
    st.booleans(),
    st.booleans(),
)
def test_both_losses_squared_are_kernel_ridge(seed, kernel, classes, sparse, fits_in_cache):
    X, y, U = blobs(30, 10, width=4, classes=classes, seed=seed)
    weights, shared = (
        np.random.default_rng(seed).uniform(0.2, 3, 30),
        {"kernel": kernel, "gamma": 0.3, "coef0": 1},
    )
    model = UniversumSVC(
        2, C_universum=0.4, loss="squared", universum_loss="squared", fit_intercept=False, **shared
    )
    model.set_params(tol=1e-8, cache_size=100 if fits_in_cache else 0.01)
    model.fit(sp.csr_matrix(X) if sparse else X, y, weights, X_universum=U)
    ridge = KernelRidge(0.5, **shared).fit(
        np.vstack([X, U]), targets_of(y, 10), np.append(2 * weights, [0.4] * 10)
    )
    assert_allclose(model.decision_function(X + 0.1), ridge.predict(X + 0.1), atol=1e-6)
    assert model.duality_gap_ < 1e-8


def test_the_intercept_is_not_penalised():
    X, y, U = blobs(50, classes=3)
    model = UniversumSVC(kernel="linear", loss="squared", universum_loss="squared", class_weight={0: 4})
    model.fit(X + 100, y, X_universum=U + 100)
    costs = np.append(np.where(y == 0, 4, 1), [0.1] * len(U))
    ridge = Ridge(0.5).fit(np.vstack([X, U]) + 100, targets_of(y, len(U)), costs)
    assert_allclose(model.coef_, ridge.coef_, atol=1e-9)
    assert_allclose(model.intercept_, ridge.intercept_, atol=1e-7)


def test_with_the_insensitive_universum_it_minimises_the_primal():
    X, y, U = blobs(20, 6)
    model = UniversumSVC(kernel="linear", loss="squared", C_universum=2, epsilon=0.1, tol=1e-9)
    model.fit(X, y, X_universum=U)

    def objective(v):  # w, b, and a slack for each Universum row
        return v[:3] @ v[:3] / 2 + np.sum((1 - (2 * y - 1) * (X @ v[:3] + v[3])) ** 2) + 2 * v[4:].sum()

    def room(v):
        return np.concatenate([v[4:], v[4:] + 0.1 - (U @ v[:3] + v[3]), v[4:] + 0.1 + (U @ v[:3] + v[3])])

    found = minimize(objective, np.ones(10), constraints={"type": "ineq", "fun": room}, tol=1e-13).x
    assert_allclose(np.append(model.coef_, model.intercept_), found[:4], atol=1e-5)


def test_given_kernels_equal_the_built_in_one():
    X, y, U = blobs()
    options, rows = {"loss": "squared", "universum_loss": "squared"}, np.vstack([X, U])
    expected = UniversumSVC(gamma=1 / 3, **options).fit(X, y, X_universum=U).decision_function(X)
    called = UniversumSVC(kernel=rbf_kernel, **options).fit(X, y, X_universum=U)
    matrix = UniversumSVC(kernel="precomputed", **options).fit(
        rbf_kernel(X, rows), y, X_universum=rbf_kernel(U, rows)
    )
    assert_allclose(called.decision_function(X), expected, atol=1e-9)
    assert_allclose(matrix.decision_function(rbf_kernel(X, rows)), expected, atol=1e-9)


def test_all_classes_share_generated_rows_and_the_model_is_stored(tmp_path):
    X, y, _ = blobs(classes=3)
    model = UniversumSVC(loss="squared", universum_loss="squared", universum=RandomAveraging(12)).fit(X, y)
    assert model.n_universum_ == 12
    assert_allclose(model.decision_function(X).sum(axis=1), 0, atol=1e-9)
    save(model, tmp_path / "m")
    assert load(tmp_path / "m").loss == "squared"
    assert (load(tmp_path / "m").decision_function(X) == model.decision_function(X)).all()


def test_a_singular_system_is_an_error_or_a_warning():
    X, y, _ = blobs()
    with pytest.raises((ValueError, ConvergenceWarning), match="lower"):
        UniversumSVC(1e20, loss="squared").fit(np.vstack([X, X]), np.append(y, 1 - y))


def test_the_joint_model_has_no_squared_loss():
    with pytest.raises(ValueError, match="no squared loss"):
        UniversumSVC(loss="squared", multi_class="joint").fit(*blobs()[:2])
