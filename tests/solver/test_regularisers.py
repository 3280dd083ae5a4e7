"""Section 3 of Weston et al. (2006): special Universums are known regularisers."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import block_diag
from sklearn.svm import SVC

from tests.reference import quadratic_program
from tests.solver.samples import blobs
from usvm import UniversumSVC
from usvm.universum import UnitVectors


def hinge_with_penalty(X, y, quadratic, absolute=0.0):
    """The v that minimises ½ vᵀ quadratic v + absolute ‖v‖₁ + the hinge losses of Xv."""
    (n, d), signs = X.shape, 2.0 * y - 1
    one, none, slack = np.eye(d), np.zeros((d, n)), -np.eye(n)
    A = np.block(
        [
            [-signs[:, None] * X, none.T, slack],
            [none.T, none.T, slack],
            [one, -one, none],
            [-one, -one, none],
        ]
    )
    P = block_diag(quadratic, np.zeros((d + n, d + n)))
    q, b = np.r_[np.zeros(d), np.full(d, absolute), np.ones(n)], np.r_[-np.ones(n), np.zeros(n + 2 * d)]
    return quadratic_program(P, q, A, b)[0][:d]


def linear(**parameters):
    return UniversumSVC(kernel="linear", tol=1e-9, **parameters)


def test_unit_vectors_with_the_squared_loss_are_the_l2_regulariser():
    X, y, _ = blobs(width=5)
    model = linear(C_universum=2, universum_loss="squared", fit_intercept=False)
    model.fit(X, y, X_universum=np.eye(5))
    assert_allclose(model.coef_[0], hinge_with_penalty(X, y, 5 * np.eye(5)), atol=1e-5)


def test_unit_vectors_with_the_absolute_loss_are_the_l1_regulariser():
    X, y, _ = blobs(width=8)
    model = linear(C_universum=6, epsilon=0, fit_intercept=False).fit(X, y, X_universum=np.eye(8))
    assert_allclose(model.coef_[0], hinge_with_penalty(X, y, np.eye(8), 6), atol=1e-5)
    assert 0 < np.count_nonzero(np.abs(model.coef_) > 1e-7) < 8


def test_a_centred_universum_penalises_by_its_covariance_and_the_intercept_too():
    X, y, U = blobs()
    U = (U - U.mean(axis=0)) @ [[2, 1, 0], [0, 0.1, 0], [1, 0, 1]]
    model = linear(C_universum=0.3, universum_loss="squared").fit(X, y, X_universum=U)
    quadratic = block_diag(np.eye(3), 0) + 2 * 0.3 * len(U) * block_diag(np.cov(U.T, bias=True), 1)
    expected = hinge_with_penalty(np.c_[X, np.ones(40)], y, quadratic)
    assert_allclose([*model.coef_[0], *model.intercept_], expected, atol=1e-5)


def test_with_a_polynomial_kernel_unit_vectors_penalise_unused_inputs():
    X = np.random.default_rng(0).integers(2, size=(30, 8)).astype(float)
    y, kernel = X[:, 0] != X[:, 1], {"kernel": "poly", "degree": 2, "gamma": 1.0, "coef0": 1.0}
    model = UniversumSVC(10, C_universum=100, epsilon=0, fit_intercept=False, tol=1e-9, **kernel)
    model.set_params(universum=UnitVectors(scale=1, both_signs=False)).fit(X, y, X_universum=np.zeros((1, 8)))
    # On binary inputs, f(eₖ) − f(0) is the coefficient of xₖ alone.
    probes = np.vstack([np.zeros(8), np.eye(8)[2:]])
    assert np.ptp(model.decision_function(probes)) == pytest.approx(0, abs=1e-6)
    assert np.ptp(SVC(C=10, **kernel).fit(X, y).decision_function(probes)) > 0.05
    assert model.score(X, y) > 0.95
