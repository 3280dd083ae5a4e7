"""The estimators inside scikit-learn's checks and meta-estimators."""

from typing import ClassVar

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import clone, config_context
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import StackingClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.model_selection import GridSearchCV, cross_validate
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_dataframe_column_names_consistency, check_estimator

from tests.solver.samples import blobs
from usvm import RampUniversumSVC, UniversumSVC, UniversumSVCCV, WithUniversum
from usvm.universum import UnitVectors

TIGHT = {"tol": 1e-9}


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.filterwarnings("ignore:.*max_iter was reached")  # one check sets max_iter=1000
@pytest.mark.parametrize(
    "estimator",
    [
        UniversumSVC(**TIGHT),
        UniversumSVC(kernel="linear", universum=UnitVectors(scale=1), **TIGHT),
        UniversumSVC(kernel="precomputed", **TIGHT),
        UniversumSVC(multi_class="joint", fit_intercept=False, **TIGHT),
        RampUniversumSVC(labelled_cap=2, **TIGHT),
        UniversumSVCCV(Cs=[1, 10], gammas=["scale"], cv=2, **TIGHT),
        WithUniversum(UniversumSVC(**TIGHT), None),
    ],
    ids=["rbf", "generator", "precomputed", "joint", "ramp", "search", "wrapper"],
)
def test_estimator_checks(estimator):
    results = check_estimator(estimator, on_fail=None)
    assert {one["check_name"]: one["exception"] for one in results if one["status"] == "failed"} == {}
    if getattr(estimator, "kernel", None) != "precomputed":
        check_dataframe_column_names_consistency(type(estimator).__name__, estimator)


class Witness(UniversumSVC):
    arrivals: ClassVar = []

    def fit(self, X, y, sample_weight=None, *, X_universum=None):
        self.arrivals.append((X, np.reshape(X_universum, (-1, X.shape[1]))))
        return super().fit(X, y, sample_weight, X_universum=X_universum)


@pytest.fixture(params=[60, 25], ids=["as long as X", "shorter"])
def data(request):
    """Afterwards, checks that each fit had standardised rows, and the whole Universum on the same scale."""
    X, y, U = blobs(60, request.param, classes=3)
    X[:, 2], U[:, 2] = 100 + 5 * (-1) ** (np.arange(60) // 3), 100 + 5 * np.arange(len(U))
    Witness.arrivals.clear()
    yield X, y, U
    assert Witness.arrivals
    for rows, arrived in Witness.arrivals:
        assert_allclose([rows.mean(axis=0), rows.std(axis=0)], [[0] * 3, [1] * 3], atol=1e-9)
        low, high = rows[:, 2].min(), rows[:, 2].max()
        assert_allclose((2 * arrived[:, 2] - low - high) / (high - low), np.arange(len(U)), atol=1e-9)


def searched(model, name="estimator__witness__C"):
    return GridSearchCV(model, {name: [1, 10]}, cv=2, error_score="raise")


@pytest.mark.parametrize(
    "outer",
    [
        clone,
        searched,
        OneVsRestClassifier,
        lambda model: CalibratedClassifierCV(model, cv=2),
        lambda model: StackingClassifier([("usvm", model)], cv=2),
    ],
    ids=["clone", "search", "one-versus-rest", "calibration", "stacking"],
)
@pytest.mark.parametrize("routing", [False, True])
def test_the_wrapper_delivers_the_universum_whole_and_transformed(data, outer, routing):
    X, y, U = data
    model = outer(WithUniversum(make_pipeline(StandardScaler(), Witness()), U))
    with config_context(enable_metadata_routing=routing):
        assert model.fit(X, y).predict(X).shape == y.shape
        cross_validate(model, X, y, cv=2, error_score="raise")


def test_the_wrapper_enters_nested_and_cached_pipelines(data, tmp_path):
    X, y, U = data
    inner = make_pipeline(StandardScaler(with_mean=False), Witness())
    model = WithUniversum(make_pipeline(StandardScaler(), "passthrough", inner, memory=str(tmp_path)), U)
    scaler = StandardScaler().fit(X)
    by_hand = UniversumSVC().fit(scaler.transform(X), y, X_universum=scaler.transform(U))
    expected = by_hand.decision_function(scaler.transform(X))
    assert_allclose(model.fit(X, y).decision_function(X), expected, atol=0.01)


def test_a_tuple_is_routed_and_transformed(data):
    X, y, U = data
    pipeline = Pipeline(
        [("scale", StandardScaler()), ("witness", Witness())], transform_input=["X_universum"]
    )
    with config_context(enable_metadata_routing=True):
        pipeline.fit(X, y, X_universum=U)
        search = searched(pipeline, "witness__C")
        cross_validate(search, X, y, cv=2, params={"X_universum": (U,)}, error_score="raise")


def test_a_tuple_survives_slicing_without_routing():
    X, y, U = blobs(40, 40)
    results = cross_validate(
        searched(UniversumSVC(), "C"), X, y, cv=2, params={"X_universum": (U,)}, return_estimator=True
    )
    assert [search.best_estimator_.n_universum_ for search in results["estimator"]] == [40, 40]


def test_a_tuple_may_hold_text():
    texts, U = ["red apple", "blue sky", "red cherry", "blue sea"], ["red sky", "blue cherry", "apple sea"]
    model = WithUniversum(make_pipeline(TfidfVectorizer(), UniversumSVC()), (U,)).fit(texts, [0, 1, 0, 1])
    assert model.estimator_[-1].n_universum_ == 3


def test_the_wrapper_passes_weights_and_validation_rows_on():
    X, y, U = blobs(60)
    weights, search = 1 + np.arange(40) % 3, UniversumSVCCV(search="published", Cs=[1, 10], gammas=[0.3])
    model = WithUniversum(make_pipeline(StandardScaler(), search), U)
    model.fit(X[:40], y[:40], weights, X_val=X[40:], y_val=y[40:])
    scale = StandardScaler().fit(X[:40]).transform
    search.fit(scale(X[:40]), y[:40], weights, X_universum=scale(U), X_val=scale(X[40:]), y_val=y[40:])
    assert_allclose(model.decision_function(X), search.decision_function(scale(X)))


@pytest.mark.parametrize("wrap", [lambda search: search, make_pipeline])
def test_the_wrapper_refuses_a_search_that_would_slice(wrap):
    X, y, U = blobs()
    with pytest.raises(ValueError, match="cannot wrap GridSearchCV"):
        WithUniversum(wrap(searched(UniversumSVC(), "C")), U).fit(X, y)
