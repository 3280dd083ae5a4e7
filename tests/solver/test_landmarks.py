"""Least squares on landmarks against ridge regression on scikit-learn's Nyström features."""

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import Ridge

from tests.estimators.test_squared import targets_of
from tests.solver.samples import blobs
from usvm import UniversumSVC, load, save

SQUARED = {"loss": "squared", "universum_loss": "squared"}


@settings(max_examples=15)
@given(st.integers(0, 999), st.integers(2, 4), st.booleans(), st.booleans())
def test_it_is_ridge_regression_in_the_span_of_its_landmarks(seed, classes, intercept, sparse):
    X, y, U = blobs(300, 30, width=4, classes=classes, seed=seed)
    weights = np.random.default_rng(seed).uniform(0.2, 3, 300)
    model = UniversumSVC(2, C_universum=0.4, gamma=0.3, n_landmarks=20, fit_intercept=intercept, **SQUARED)
    model.fit(sp.csr_matrix(X) if sparse else X, y, weights, X_universum=U)
    landmarks = np.vstack([X[model.support_], U[model.universum_support_]])
    assert len(landmarks) == 20
    features = Nystroem(gamma=0.3, n_components=20).fit(landmarks).transform
    ridge = Ridge(0.5, fit_intercept=intercept)
    ridge.fit(features(np.vstack([X, U])), targets_of(y, 30), np.append(2 * weights, [0.4] * 30))
    assert_allclose(model.decision_function(X + 0.1), ridge.predict(features(X + 0.1)), atol=1e-5)


@pytest.mark.parametrize("kernel", ["linear", "poly", "adaptive"])
def test_enough_landmarks_give_the_exact_model_and_are_stored(kernel, tmp_path):
    X, y, U = blobs(40, classes=3)
    X, y = np.tile(X, (2, 1)), np.tile(y, 2)  # so that all but a few rows hold every distinct one
    exact = UniversumSVC(kernel=kernel, **SQUARED).fit(X, y)
    save(UniversumSVC(kernel=kernel, n_landmarks=79, **SQUARED).fit(X, y), tmp_path / "model")
    assert_allclose(load(tmp_path / "model").decision_function(U), exact.decision_function(U), atol=1e-5)


def test_landmarks_need_least_squares():
    X, y, U = blobs()
    with pytest.raises(ValueError, match="needs loss 'squared'"):
        UniversumSVC(n_landmarks=5).fit(X, y)
    with pytest.raises(ValueError, match="needs universum_loss 'squared'"):
        UniversumSVC(loss="squared", n_landmarks=5).fit(X, y, X_universum=U)
