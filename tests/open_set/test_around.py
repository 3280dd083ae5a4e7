"""OpenSetClassifier around, and inside, scikit-learn's own machinery."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import config_context
from sklearn.calibration import CalibratedClassifierCV
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_val_score, cross_validate
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from tests.open_set.samples import clusters, strangers
from usvm import OpenSetClassifier, UniversumSVC, UniversumSVCCV, WithUniversum, compare
from usvm.encoders import TextEncoder

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
X, y, U = clusters(others=60)  # as long as X, so that scikit-learn would slice it
NEW = np.vstack([clusters(seed=1)[0], strangers(20)])


def scores(estimator, **arguments):
    return OpenSetClassifier(estimator, random_state=0).fit(X, y, **arguments).score_samples(NEW)


@pytest.mark.parametrize(
    "estimator",
    [
        UniversumSVCCV(universum={"u": U}),
        FrozenEstimator(UniversumSVCCV(universum={"u": U}).fit(X, y)),
        GridSearchCV(WithUniversum(UniversumSVC(), U), {"estimator__C": [1]}),
    ],
)
def test_rejection_uses_the_rows_that_the_estimator_holds(estimator):
    assert_allclose(scores(estimator), scores(LogisticRegression(), X_universum=U))


def test_so_does_a_comparison():
    result = compare(X, y, estimator=UniversumSVCCV(universum={"u": U}), reject_rate=0.1, random_state=0)
    assert result.rejection.with_universum.let_through < 0.1


@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize("scaled", [False, True])
def test_the_whole_universum_reaches_an_svm_inside_a_search_or_a_calibrator(scaled, routing):
    svm = make_pipeline(StandardScaler(), UniversumSVC()) if scaled else UniversumSVC()
    expected = WithUniversum(svm, U).fit(X, y).decision_function(NEW)
    with config_context(enable_metadata_routing=routing):
        search = GridSearchCV(svm, {"universumsvc__C" if scaled else "C": [1]}, error_score="raise")
        assert_allclose(OpenSetClassifier(search).fit(X, y, X_universum=U).decision_function(NEW), expected)
        calibrator = OpenSetClassifier(CalibratedClassifierCV(svm, cv=2)).fit(X, y, X_universum=U).estimator_
    for fold in calibrator.calibrated_classifiers_:
        assert (fold.estimator[-1] if scaled else fold.estimator).n_universum_ == len(U)


def test_a_universum_that_cannot_get_through_is_announced():
    with pytest.warns(UserWarning, match="OneVsRestClassifier cannot pass it on"):
        scores(OneVsRestClassifier(UniversumSVC()), X_universum=U)
    with pytest.raises(ValueError, match="whole pipeline inside WithUniversum"):
        scores(make_pipeline(StandardScaler(), UniversumSVCCV(universum={"u": U})))


@pytest.mark.parametrize("routing", [False, True])
def test_groups_reach_a_search_that_splits_by_them(routing):
    groups, grid = np.arange(60) // 6, {"C": [1]}
    with config_context(enable_metadata_routing=routing):
        model = OpenSetClassifier(GridSearchCV(UniversumSVC(), grid, cv=GroupKFold(3))).fit(
            X, y, groups=groups
        )
        scores(GridSearchCV(UniversumSVC(), grid), groups=groups)
    expected = cross_val_score(UniversumSVC(), X, y, groups=groups, cv=GroupKFold(3)).mean()
    assert model.estimator_.best_score_ == pytest.approx(expected)


def test_frozen_parts():
    scaler = StandardScaler().fit(X[:20])
    svm = UniversumSVC().fit(scaler.transform(X), y)
    expected = OpenSetClassifier(FrozenEstimator(svm)).fit(
        scaler.transform(X), y, X_universum=scaler.transform(U)
    )
    frozen = FrozenEstimator(scaler)
    for model in (
        OpenSetClassifier(make_pipeline(frozen, FrozenEstimator(svm))),
        OpenSetClassifier(UniversumSVC(), preprocessor=frozen),
        OpenSetClassifier(preprocessor=frozen),
    ):
        assert_allclose(
            model.fit(X, y, X_universum=U).score_samples(NEW), expected.score_samples(scaler.transform(NEW))
        )
        assert model.threshold_ == pytest.approx(expected.threshold_, abs=0.05)
    assert UniversumSVCCV(preprocessor=frozen).fit(X, y).svm_[0].mean_ is scaler.mean_


def test_the_universum_is_routed():
    with config_context(enable_metadata_routing=True):
        model = OpenSetClassifier(UniversumSVC())
        found = cross_validate(model, X, y, cv=2, params={"X_universum": (U,)}, return_estimator=True)
    assert [one.estimator_.n_universum_ for one in found["estimator"]] == [len(U)] * 2


def test_texts_when_scikit_learn_is_set_to_give_data_frames():
    texts = [f"{topic} {count}" for count in range(20) for topic in ("my card", "rain today", "play a song")]
    models = (
        OpenSetClassifier(preprocessor=TextEncoder(), random_state=0),
        make_pipeline(TextEncoder(), UniversumSVC()),
    )
    for model in models:
        expected = model.fit(texts, y).decision_function(texts)
        with config_context(transform_output="pandas"):
            assert_allclose(model.fit(texts, y).decision_function(texts), expected)
