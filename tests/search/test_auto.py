"""What the auto search gives, and what it obeys."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
from scipy.optimize import minimize_scalar
from sklearn.datasets import load_wine
from sklearn.metrics import roc_auc_score

from tests.solver.samples import blobs
from usvm import UniversumSVC, UniversumSVCCV
from usvm.datasets import load_mnist_sample
from usvm.universum import RandomAveraging


@pytest.fixture(scope="module")
def digits():
    data = load_mnist_sample()
    X, y = data.X_train / 255, data.y_train
    return X[:400], y[:400], data.X_universum / 255, {"X_val": X[400:1400], "y_val": y[400:1400]}


def test_the_score_is_the_rescaled_log_loss_at_the_best_slope(digits):
    X, y, U, val = digits
    search = UniversumSVCCV(tol=1e-6).fit(X, y, X_universum=U[:100], **val)
    margins = np.where(val["y_val"] == 8, 1, -1) * search.decision_function(val["X_val"])
    doubt = 0.5 / (len(margins) + 1)

    def loss(slope):
        return np.mean(
            (1 - doubt) * np.logaddexp(0, -slope * margins) + doubt * np.logaddexp(0, slope * margins)
        )

    least = minimize_scalar(loss, bounds=(0, 100)).fun
    assert search.best_score_ == pytest.approx(1 - least / (2 * np.log(2)), abs=1e-6)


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


def test_it_climbs_far_from_its_start_unless_values_were_given():
    X = np.random.default_rng(0).random((800, 2))
    y = (4 * X).astype(int).sum(axis=1) % 2  # a chessboard needs a far narrower kernel than the default
    val = {"X_val": X[400:], "y_val": y[400:]}
    assert UniversumSVCCV().fit(X[:400], y[:400], **val).best_params_["gamma"] > 16
    fixed = UniversumSVCCV(gammas=[8, 16]).fit(X[:400], y[:400], **val)
    assert set(fixed.cv_results_["param_gamma"]) == {8, 16}


def test_of_several_hard_margins_it_takes_the_least_C(digits):
    X, y, _, val = digits
    assert (
        UniversumSVCCV(Cs=[100, 1e3, 1e4, 1e5, 1e6], loss="hinge").fit(X, y, **val).best_params_["C"] == 100
    )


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
    assert search.best_score_ >= search.cv_results_["mean_test_score"][search.svm_index_]


@pytest.mark.parametrize(("classes", "is_tried"), [(2, True), (3, False)])
def test_texts_of_many_classes_get_no_generated_rows(classes, is_tried):
    words, random = np.array([f"w{letter}x" for letter in "abcdefghijkl"]), np.random.default_rng(0)
    y = np.arange(36) % classes
    texts = [" ".join([*random.choice(words[4 * code :][:4], 2), *random.choice(words, 4)]) for code in y]
    search = UniversumSVCCV(universum="auto", preprocessor="auto", random_state=0).fit(texts, y)
    assert any(search.cv_results_["universum"]) == is_tried
    assert ("seldom helps" in search.choice_) != is_tried
    search.fit(texts, y, X_universum={"mine": RandomAveraging(30)})
    assert "mine" in search.cv_results_["universum"]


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


def test_it_chooses_whether_to_standardise(digits):
    wine = UniversumSVCCV(preprocessor="auto").fit(*load_wine(return_X_y=True))
    assert wine.cv_results_["scaled"][wine.best_index_]
    assert wine.cv_results_["mean_test_error"][wine.best_index_] < 0.04
    pixels = UniversumSVCCV(preprocessor="auto").fit(*digits[:2])
    assert not pixels.cv_results_["scaled"][pixels.best_index_]


def test_sparse_rows_stay_sparse():
    X, y, _ = blobs(60)
    search = UniversumSVCCV(preprocessor="auto").fit(sp.csr_matrix(X * [1e4, 1, 1e6]), y)
    assert search.best_estimator_[0].scale
    assert sp.issparse(search.best_estimator_[-1].support_vectors_)


@pytest.mark.parametrize(
    ("options", "losses"),
    [
        ({}, ("squared", "squared")),
        ({"loss": "hinge"}, ("hinge", "epsilon_insensitive")),
        ({"epsilons": [0.1]}, ("hinge", "epsilon_insensitive")),
        ({"loss": "squared", "epsilons": [0.1]}, ("squared", "epsilon_insensitive")),
        ({"loss": "hinge", "universum_loss": "squared"}, ("hinge", "squared")),
        ({"multi_class": "joint", "fit_intercept": False}, ("hinge", "epsilon_insensitive")),
        ({"search": "published"}, ("hinge", "epsilon_insensitive")),
    ],
)
def test_given_losses_are_obeyed(options, losses):
    X, y, U = blobs()
    results = UniversumSVCCV(cv=2, Cs=[1], **options).fit(X, y, X_universum=U).cv_results_
    assert set(zip(results["param_loss"], results["param_universum_loss"], strict=True)) == {losses}


@pytest.mark.parametrize(
    ("options", "kernels"),
    [
        ({}, {"rbf"}),
        ({"preprocessor": "auto"}, {"rbf", "adaptive"}),
        ({"preprocessor": "auto", "gammas": [1]}, {"rbf"}),
        ({"preprocessor": "auto", "search": "published"}, {"rbf"}),
    ],
)
def test_only_a_table_with_an_open_kernel_may_get_the_adaptive_one(options, kernels):
    search = UniversumSVCCV(cv=2, **options).fit(*blobs(apart=5)[:2])
    assert {params.get("kernel", "rbf") for params in search.cv_results_["params"]} == kernels


def test_few_wide_rows_get_generated_rows_unless_they_clearly_hurt(digits):
    X, y, _, val = digits
    search = UniversumSVCCV(universum="auto", random_state=0).fit(X[:40], y[:40])
    assert search.best_universum_ == "RandomAveraging + FeatureResampling"
    assert search.score(*val.values()) > 0.85


@pytest.mark.parametrize("fault", ["duplicates", "lone class", "constant column", "all constant"])
def test_awkward_tables_get_an_answer(fault):
    X, y, _ = blobs(40, apart=8)
    if fault == "duplicates":
        X, y = np.vstack([X, X[:9]]), np.append(y, y[:9])
    elif fault == "lone class":
        X[0], y[0] = 30, 2
    else:
        X[:, 2 if fault == "constant column" else slice(None)] = 7
    search = UniversumSVCCV(universum="auto", preprocessor="auto", random_state=0).fit(X, y)
    assert np.isfinite(search.predict_proba(X)).all()
    assert search.score(X, y) >= (0.5 if fault == "all constant" else 0.95)


def test_sorted_rows_are_shuffled_into_folds():
    X = np.linspace(0, 1, 200)[:, None]
    search = UniversumSVCCV().fit(X, (10 * X[:, 0]).astype(int) % 2)
    assert search.cv_results_["mean_test_error"][search.best_index_] < 0.15


@pytest.mark.parametrize("options", [{"loss": "hinge"}, {"cache_size": 0.01}, {"multi_class": "stacked"}])
def test_the_kinds_of_model_that_it_tries_suit_the_options(options):
    X, y, U = blobs(45, classes=3, apart=6)
    assert UniversumSVCCV(preprocessor="auto", cv=2, **options).fit(X, y, X_universum=U).score(X, y) > 0.95
