import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.exceptions import ConvergenceWarning

from tests.reference import kernel_matrix
from tests.universvm import original
from usvm import RampUniversumSVC, UniversumSVC
from usvm.universum import RandomAveraging

BASE = {"C": 2.0, "C_universum": 0.7, "epsilon": 0.1, "gamma": 0.3, "tol": 1e-9}
CAPPED = BASE | {"universum_cap": 0.4, "labelled_cap": 1.3}


def problem(seed=0, n=30, classes=2):
    """Clusters with some wrong labels, a Universum that holds class members, unlabelled rows and new rows."""
    rng = np.random.default_rng(seed)
    centres = 2.0 * np.eye(3)[:classes]

    def draw(size):
        return centres[np.arange(size) % classes] + 0.8 * rng.normal(size=(size, 3))

    y = np.arange(n) % classes
    y[:3] = (y[:3] + 1) % classes
    U = np.vstack([centres.mean(axis=0) + 0.5 * rng.normal(size=(10, 3)), draw(6)])
    return draw(n), y, U, draw(13), draw(10)


def objective(model, X, y, U, Z):
    vectors, beta = model.support_vectors_, model.dual_coef_[0]
    norm = beta @ kernel_matrix(vectors, vectors, model.kernel, model.gamma) @ beta
    f, g = model.decision_function(X), model.decision_function(U)
    total = 0.5 * norm + model.C * np.clip(1 - (2 * y - 1) * f, 0, model.labelled_cap).sum()
    total += model.C_universum * np.clip(np.abs(g) - model.epsilon, 0, model.universum_cap).sum()
    if len(Z):
        h = model.decision_function(Z)
        total += model.C * len(X) / len(Z) * np.clip([1 - h, 1 + h], 0, model.unlabelled_cap).sum()
    return total


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize(
    ("m", "u", "ours", "theirs"),
    [
        (16, 0, {"universum_cap": 0.4, "start": "convex"}, {"o": 1, "s": 0.6}),
        (0, 0, {"labelled_cap": 1.2}, {"o": 1, "V": 2, "s": -0.2}),
        (16, 0, {"universum_cap": 0.8, "labelled_cap": 0.8}, {"o": 1, "V": 2, "s": 0.2}),
        (0, 13, {}, {}),
        (0, 13, {"balance": None, "C_unlabelled": 0.5}, {"a": 0, "z": 0.5}),
        (16, 13, {"universum_cap": None, "unlabelled_cap": 1.3, "balance": 0.2}, {"S": -0.3, "w": 0.2}),
        (16, 13, {"universum_cap": None, "unlabelled_cap": 0.7}, {"S": 0.3}),
    ],
)
def test_equals_a_plain_concave_convex_loop(m, u, ours, theirs, intercept, kernel):
    X, y, U, Z, new = problem()
    U, Z = U[:m], Z[:u]
    model = RampUniversumSVC(kernel=kernel, fit_intercept=intercept, **BASE, **ours)
    model.fit(X, y, X_universum=U, X_unlabelled=Z)
    rows = np.vstack([X, U, Z])
    K = kernel_matrix(rows, rows, kernel, 0.3)
    beta, bias = original.fit(K, 2.0 * y - 1, m, u, c=2.0, C=0.7, G=0.1, b=intercept, **theirs)
    assert len(model.objective_history_) > 1
    assert_allclose(
        model.decision_function(new), kernel_matrix(new, rows, kernel, 0.3) @ beta + bias, atol=1e-5
    )


@given(
    seed=st.integers(0, 10**6),
    u=st.sampled_from([0, 13]),
    parameters=st.fixed_dictionaries(
        {
            "kernel": st.sampled_from(["rbf", "linear"]),
            "universum_cap": st.none() | st.floats(0.05, 3),
            "labelled_cap": st.none() | st.floats(0.5, 3),
            "unlabelled_cap": st.floats(0.3, 2),
            "start": st.sampled_from(["svm", "convex"]),
            "balance": st.sampled_from(["auto", None, 0.3]),
            "fit_intercept": st.booleans(),
        }
    ),
)
def test_the_history_never_rises_and_ends_at_the_objective(seed, u, parameters):
    X, y, U, Z, _ = problem(seed)
    model = RampUniversumSVC(**BASE, **parameters).fit(X, y, X_universum=U, X_unlabelled=Z[:u])
    assert (np.diff(model.objective_history_) <= 0).all()
    assert model.objective_history_[-1] == pytest.approx(objective(model, X, y, U, Z[:u]), rel=1e-7)


@pytest.mark.parametrize(("balance", "mean"), [("auto", 1 / 15), (-0.4, -0.4)])
def test_the_unlabelled_rows_keep_their_mean(balance, mean):
    X, y, _, Z, _ = problem()
    model = RampUniversumSVC(balance=balance, **BASE).fit(X, y, X_unlabelled=Z)
    assert model.decision_function(Z).mean() == pytest.approx(mean, abs=1e-7)


@pytest.mark.parametrize("classes", [2, 3])
def test_without_caps_it_is_the_convex_model(classes):
    X, y, U, _, new = problem(classes=classes)
    ramp = RampUniversumSVC(universum_cap=None, **BASE).fit(X, y, X_universum=U)
    convex = UniversumSVC(**BASE).fit(X, y, X_universum=U)
    assert_allclose(ramp.decision_function(new), convex.decision_function(new), atol=1e-7)
    assert len(ramp.objective_history_) == 1


def test_rows_of_no_cost_change_nothing():
    X, y, U, Z, new = problem()
    free = RampUniversumSVC(**CAPPED | {"C_universum": 0}, C_unlabelled=0).fit(
        X, y, X_universum=U, X_unlabelled=Z
    )
    assert_allclose(
        free.decision_function(new), RampUniversumSVC(**CAPPED).fit(X, y).decision_function(new), atol=1e-7
    )


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_sparse_and_precomputed_input(kernel):
    X, y, U, Z, new = problem()
    dense = RampUniversumSVC(kernel=kernel, **CAPPED).fit(X, y, X_universum=U, X_unlabelled=Z)
    rows = np.vstack([X, U, Z])
    for kind, form in [
        (kernel, sp.csr_matrix),
        ("precomputed", lambda A: kernel_matrix(A, rows, kernel, 0.3)),
    ]:
        model = RampUniversumSVC(kernel=kind, **CAPPED).fit(
            form(X), y, X_universum=form(U), X_unlabelled=form(Z)
        )
        assert_allclose(model.decision_function(form(new)), dense.decision_function(new), atol=1e-6)
    support = [X[dense.support_], U[dense.universum_support_], Z[dense.unlabelled_support_]]
    assert_allclose(dense.support_vectors_, np.vstack(support))


@pytest.mark.parametrize("generator", [None, RandomAveraging(12)])
def test_each_class_is_fitted_against_the_rest(generator):
    X, y, U, Z, new = problem(classes=3)
    model = RampUniversumSVC(universum=generator, random_state=3, **CAPPED)
    model.fit(X, y, X_universum=U, X_unlabelled=Z)
    total = 0
    for k in range(3):
        rows = np.vstack([U, generator.generate(X, y == k, random_state=3)]) if generator else U
        one = RampUniversumSVC(**CAPPED).fit(X, y == k, X_universum=rows, X_unlabelled=Z)
        assert_allclose(model.decision_function(new)[:, k], one.decision_function(new), atol=1e-6)
        total += one.objective_history_[-1]
    assert model.objective_history_[-1] == pytest.approx(total)


def test_a_weight_repeats_or_removes_a_row():
    X, y, U, Z, new = problem()
    weights, extra = np.arange(len(y)) % 3, {"X_universum": U, "X_unlabelled": Z}
    weighted = RampUniversumSVC(**CAPPED).fit(X, y, weights, **extra)
    repeated = RampUniversumSVC(**CAPPED).fit(X.repeat(weights, axis=0), y.repeat(weights), **extra)
    assert_allclose(weighted.decision_function(new), repeated.decision_function(new), atol=1e-6)
    assert weights[weighted.support_].all()


def test_running_out_of_rounds_warns():
    X, y, U, Z, _ = problem()
    with pytest.warns(ConvergenceWarning, match="max_rounds"):
        RampUniversumSVC(max_rounds=1, **CAPPED).fit(X, y, X_universum=U, X_unlabelled=Z)
