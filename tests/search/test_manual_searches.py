"""The published and grid searches against plain loops, and what every search promises of its result."""

import pickle
from itertools import product

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.metrics import get_scorer
from sklearn.model_selection import GridSearchCV, GroupKFold, StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR

from tests.reference import kernel_matrix
from tests.solver.samples import Recorder, blobs
from usvm import UniversumSVC, UniversumSVCCV, WithUniversum
from usvm.universum import RandomAveraging, UniformNoise

HINGE = {"kernel": "rbf", "loss": "hinge", "universum_loss": "epsilon_insensitive"}
SMALL = {"Cs": [0.3, 3], "gammas": [0.1, 1], "ratios": [0.05, 0.5], "epsilons": [0, 0.1], "tol": 1e-8}


def halves(n=60, **options):
    X, y, U = blobs(2 * n, **options)
    return X[:n], y[:n], U, {"X_val": X[n:], "y_val": y[n:]}


def by_svr(X, y, U, C, gamma, cost, epsilon):
    """The U-SVM as scikit-learn's weighted SVR."""
    sides = np.concatenate([2.0 * y - 1, np.ones(len(U)), -np.ones(len(U))])
    margins, weights = (np.repeat(pair, [len(y), 2 * len(U)]) for pair in ([1, -epsilon], [C, cost]))
    return SVR(epsilon=10, gamma=gamma, tol=1e-8).fit(np.vstack([X, U, U]), sides * (margins + 10), weights)


def test_published_is_the_manuals_procedure():
    X, y, U, val = halves(width=5)
    first = list(product([0.01, 0.1, 1, 10, 100, 1000], [2.0**k for k in range(-8, 5, 2)]))
    errors = [1 - SVC(C=C, gamma=g, tol=1e-8).fit(X, y).score(*val.values()) for C, g in first]
    C, gamma = first[np.argmin(errors)]
    second = list(product([0.01, 0.03, 0.1, 0.3, 1, 3, 10], [0, 0.02, 0.05, 0.1, 0.2]))
    fits = [by_svr(X, y, U, C, gamma, C * ratio, epsilon) for ratio, epsilon in second]
    later = [np.mean((fit.predict(val["X_val"]) > 0) != val["y_val"]) for fit in fits]
    ratio, epsilon = second[np.argmin(later)]

    search = UniversumSVCCV(search="published", tol=1e-8).fit(X, y, X_universum=U, **val)
    assert_allclose(search.cv_results_["mean_test_error"], errors + later, atol=1e-12)
    assert (
        search.best_params_ == {"C": C, "gamma": gamma, "C_universum": C * ratio, "epsilon": epsilon} | HINGE
    )
    assert (search.svm_.C, search.svm_.gamma, search.svm_.n_universum_) == (C, gamma, 0)
    assert_allclose(search.decision_function(X), fits[np.argmin(later)].predict(X), atol=1e-4)


def test_the_first_entry_wins_a_tie():
    X, y, U, val = halves(apart=30)
    grids = {"Cs": [5, 1], "gammas": [0.02, 0.01], "ratios": [0.02, 0.01], "epsilons": [0.2, 0.1]}
    search = UniversumSVCCV(search="published", **grids).fit(X, y, X_universum=U, **val)
    assert not search.cv_results_["mean_test_error"].any()
    assert search.best_params_ == {"C": 5, "gamma": 0.02, "C_universum": 0.1, "epsilon": 0.2} | HINGE


@pytest.mark.parametrize(
    ("classes", "scoring", "model"),
    [
        (2, None, {}),
        (2, "roc_auc", {"universum_loss": "squared"}),
        (2, "balanced_accuracy", {"class_weight": {0: 1, 1: 3}}),
        (3, None, {}),
        (3, "f1_macro", {"multi_class": "joint", "fit_intercept": False}),
    ],
)
def test_grid_scores_equal_scikit_learns(classes, scoring, model):
    X, y, U = blobs(45, classes=classes)
    X, U, cv = X * [1, 30, 0.1], U * [1, 30, 0.1], StratifiedKFold(3)
    search = UniversumSVCCV(
        search="grid", preprocessor=StandardScaler(), cv=cv, scoring=scoring, **SMALL, **model
    ).fit(X, y, X_universum=U)
    grid = [
        {f"estimator__universumsvc__{name}": [value] for name, value in params.items()}
        for params in search.cv_results_["params"]
    ]
    wrapped = WithUniversum(make_pipeline(StandardScaler(), UniversumSVC(tol=1e-8, **model)), U)
    plain = GridSearchCV(wrapped, grid, cv=cv, scoring=scoring, refit=False).fit(X, y).cv_results_
    assert len(grid) == 4 + (8 if "universum_loss" in model else 16)
    assert_allclose(search.cv_results_["mean_test_score"], plain["mean_test_score"], atol=1e-9)
    assert search.best_score_ == pytest.approx(plain["mean_test_score"][4:].max())


@settings(max_examples=20)
@given(
    st.sampled_from(["auto", "published", "grid"]),
    st.sampled_from(["rbf", "linear", "poly"]),
    st.sampled_from([None, RandomAveraging(10)]),
    st.booleans(),
    st.booleans(),
    st.integers(0, 1000),
)
def test_best_estimator_is_what_best_params_describe(name, kernel, generator, validated, sparse, seed):
    X, y, U, val = halves(30, seed=seed)
    shared = {
        "kernel": kernel,
        "random_state": seed,
        "tol": 1e-8,
        "coef0": seed % 2,
        "fit_intercept": seed % 3 > 0,
    }
    shared["class_weight"] = "balanced" if seed % 5 else {1: 3}
    search = UniversumSVCCV(search=name, universum=generator, degrees=[2], cv=2, **SMALL | shared)
    search.fit(sp.csr_matrix(X) if sparse else X, y, X_universum=U, **(val if validated else {}))
    fresh = UniversumSVC(**search.best_params_, tol=1e-8).fit(X, y, X_universum=U)
    assert_allclose(search.decision_function(U), fresh.decision_function(U), atol=1e-5)
    assert search.cv_results_["params"][search.best_index_] == search.best_params_
    assert (pickle.loads(pickle.dumps(search)).decision_function(U) == search.decision_function(U)).all()


def test_generators_see_only_a_splits_training_rows_and_groups_stay_whole():
    X, y, _ = blobs(48)
    groups, recorder = np.arange(48) // 6, Recorder()
    for cv in (4, GroupKFold(4)):
        recorder.seen.clear()
        UniversumSVCCV(search="published", universum=recorder, cv=cv, **SMALL).fit(X, y, groups=groups)
        assert [len(rows) for rows, _ in recorder.seen] == [36] * 4 + [48]
        for rows, _ in recorder.seen:
            assert set(np.bincount(groups[np.isin(X[:, 0], rows[:, 0])])) <= {0, 6}


def test_a_weight_of_two_repeats_a_row():
    X, y, U, val = halves(30)
    weights = np.arange(30) % 3
    weighted = UniversumSVCCV(**SMALL).fit(X, y, weights, X_universum=U, **val)
    repeated = UniversumSVCCV(**SMALL).fit(X.repeat(weights, 0), y.repeat(weights), X_universum=U, **val)
    assert_allclose(*(one.cv_results_["mean_test_score"] for one in (weighted, repeated)), atol=1e-5)


def test_class_weight_weighs_the_error():
    X, y, U, val = halves()
    search = UniversumSVCCV(search="published", class_weight={0: 1, 1: 4}, **SMALL)
    search.fit(X, y, X_universum=U, **val)
    costs = np.where(val["y_val"], 4, 1)
    assert search.best_score_ == pytest.approx(
        get_scorer("accuracy")(search, *val.values(), sample_weight=costs)
    )


def test_named_candidates_are_alternatives():
    X, y, U, val = halves()
    search = UniversumSVCCV(search="published", universum={"noise": UniformNoise(9)}, random_state=0, **SMALL)
    results = search.fit(X, y, X_universum={"near": U, "far": U + 9}, **val).cv_results_
    assert list(dict.fromkeys(results["universum"])) == ["", "near", "far", "noise"]
    for name, rows in {"near": U, "far": U + 9}.items():
        alone = UniversumSVCCV(search="published", **SMALL).fit(X, y, X_universum=rows, **val).cv_results_
        assert_allclose(
            results["mean_test_score"][results["universum"] == name], alone["mean_test_score"][4:]
        )
    assert search.best_universum_ == results["universum"][4 + results["mean_test_score"][4:].argmax()]


def test_precomputed_and_callable_kernels_equal_the_built_in_one():
    X, y, U, val = halves()
    rows, options = np.vstack([X, U]), SMALL | {"search": "published", "gammas": [1]}
    expected = UniversumSVCCV(**options).fit(X, y, X_universum=U, **val)
    called = UniversumSVCCV(kernel=kernel_matrix, **options).fit(X, y, X_universum=U, **val)
    K, K_universum, K_val = (kernel_matrix(part, rows) for part in (X, U, val["X_val"]))
    given = UniversumSVCCV(kernel="precomputed", **options)
    given.fit(K, y, X_universum=K_universum, X_val=K_val, y_val=val["y_val"])
    assert_allclose(called.decision_function(X), expected.decision_function(X), atol=1e-6)
    assert_allclose(given.decision_function(K), expected.decision_function(X), atol=1e-6)


@pytest.mark.parametrize(
    ("options", "arguments", "message"),
    [
        ({"search": "random"}, {}, "search must be one of"),
        ({"Cs": []}, {}, "Cs must be"),
        ({"ratios": [-1]}, {}, "ratios must be"),
        ({"cv": 1}, {}, "at least 2 folds"),
        ({"scoring": ["accuracy"]}, {}, "scoring must be"),
        ({"kernel": "precomputed"}, {}, "cannot split the columns of a precomputed"),
        ({"universum": "automatic"}, {}, "universum must be a generator"),
        ({}, {"X_val": np.zeros((2, 3))}, "Give both X_val and y_val"),
        ({}, {"X_val": np.zeros((2, 3)), "y_val": [0, 7]}, r"labels that are not in y: \[7\]"),
        ({}, {"X_val": np.zeros((2, 4)), "y_val": [0, 1]}, "X_val has 4 features"),
        ({}, {"X_universum": {"wide": np.zeros((2, 4))}}, "'wide' has 4 features"),
    ],
)
def test_errors_name_their_cause(options, arguments, message):
    X, y, _ = blobs()
    with pytest.raises(ValueError, match=message):
        UniversumSVCCV(**options).fit(X, y, **arguments)
