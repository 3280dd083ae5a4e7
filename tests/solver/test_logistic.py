"""The logistic loss against scikit-learn's logistic regression, and a generic minimiser of the primal."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from scipy.special import logsumexp
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression

from tests.reference import feature_map, kernel_matrix
from tests.solver.samples import blobs
from usvm import ProjectionDisplay, UniversumSVC


@settings(max_examples=15)
@given(st.integers(0, 999), st.integers(2, 4), st.booleans(), st.sampled_from([0.1, 10]))
def test_the_linear_kernel_is_logistic_regression(seed, classes, intercept, C):
    X, y, U = blobs(40, width=4, classes=classes, seed=seed)
    weights, shared = np.random.default_rng(seed).uniform(0.2, 3, 40), {"C": C, "fit_intercept": intercept}
    model = UniversumSVC(kernel="linear", loss="logistic", tol=1e-6, **shared).fit(X, y, weights)
    rival = LogisticRegression(solver="newton-cg", tol=1e-10, **shared).fit(X, y, weights)
    assert_allclose(model.decision_function(U), rival.decision_function(U), atol=1e-4)


def test_with_a_universum_it_minimises_the_primal():
    X, y, U = blobs(15, 6, classes=3)
    model = UniversumSVC(5, C_universum=0.7, gamma=0.3, loss="logistic", universum_loss="squared", tol=1e-8)
    rows = np.vstack([X, U])
    features = feature_map(kernel_matrix(rows, rows, gamma=0.3))

    def outputs(point):
        return features @ point[3:].reshape(-1, 3) + point[:3]

    def objective(point):
        own, others = np.split(outputs(point), [15])
        losses = logsumexp(own, axis=1) - own[np.arange(15), y]
        return point[3:] @ point[3:] / 2 + 5 * losses.sum() + 0.7 * np.sum(others**2)

    least = minimize(objective, np.zeros(3 * features.shape[1] + 3)).x
    assert_allclose(model.fit(X, y, X_universum=U).decision_function(rows), outputs(least), atol=1e-3)


def test_its_limits_are_named():
    X, y, U = blobs()
    with pytest.raises(ValueError, match="universum_loss 'squared'"):
        UniversumSVC(loss="logistic").fit(X, y, X_universum=U)
    with pytest.raises(ValueError, match="need a cache_size"):
        UniversumSVC(loss="logistic", cache_size=0.01).fit(X, y)
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        UniversumSVC(100, loss="logistic", max_iter=1).fit(X, y)


@pytest.mark.parametrize("options", [{"loss": "logistic"}, {"multi_class": "stacked"}])
def test_its_histograms_show_log_odds_and_no_margins(options):
    X, y, _ = blobs(classes=3)
    display = ProjectionDisplay.from_estimator(UniversumSVC(**options).fit(X, y), X, y)
    assert display.ax_[0].get_xlabel() == "Decision value (log odds)"
