"""Rows that a pipeline hands on beside X are transformed, or refused."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import config_context
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Normalizer, normalize

from usvm import OpenSetClassifier, RampUniversumSVC, UniversumSVC, UniversumSVCCV, WithUniversum, load, save

y = np.arange(30) % 2
X = np.random.default_rng(0).normal(size=(30, 3)) + 4 * np.eye(3)[y]
OTHERS = np.random.default_rng(1).normal(size=(25, 3)) + 3


@pytest.mark.parametrize("name", ["X_universum", "X_unlabelled"])
@pytest.mark.parametrize("kind", [OpenSetClassifier, RampUniversumSVC, UniversumSVC, UniversumSVCCV])
@pytest.mark.filterwarnings("ignore")
def test_routed_rows_are_transformed_or_refused(kind, name):
    expected = kind(random_state=0).fit(normalize(X), y, **{name: normalize(OTHERS)})
    with config_context(enable_metadata_routing=True):
        pipeline = make_pipeline(Normalizer(), kind(random_state=0).set_fit_request(**{name: True}))
        with pytest.raises(ValueError, match=f"transforms X but not {name}.*transform_input"):
            pipeline.fit(X, y, **{name: OTHERS})
        pipeline.set_params(transform_input=[name]).fit(X, y, **{name: OTHERS})
    assert_allclose(pipeline.decision_function(X), expected.decision_function(normalize(X)))


def test_rows_by_step_by_alias_or_through_a_search_are_refused():
    with pytest.raises(ValueError, match="but not X_universum"):
        make_pipeline(Normalizer(), UniversumSVC()).fit(X, y, universumsvc__X_universum=OTHERS)
    with config_context(enable_metadata_routing=True):
        with pytest.raises(ValueError, match="but not U"):
            make_pipeline(Normalizer(), UniversumSVC().set_fit_request(X_universum="U")).fit(X, y, U=OTHERS)
        with pytest.raises(ValueError, match="but not X_universum"):
            make_pipeline(Normalizer(), GridSearchCV(UniversumSVC(), {})).fit(X, y, X_universum=OTHERS)


@pytest.mark.parametrize("around", [lambda pipeline: pipeline, OpenSetClassifier])
@pytest.mark.parametrize(
    "last",
    [
        WithUniversum(UniversumSVC(), OTHERS),
        GridSearchCV(WithUniversum(UniversumSVC(), OTHERS), {}),
        OpenSetClassifier(WithUniversum(UniversumSVC(), OTHERS)),
        UniversumSVCCV(universum={"others": OTHERS}),
    ],
)
def test_rows_that_an_estimator_holds_behind_a_transformer_are_refused(last, around):
    with pytest.raises(ValueError, match="whole pipeline inside WithUniversum"):
        around(make_pipeline(Normalizer(), last)).fit(X, y)


@pytest.mark.parametrize("kind", [OpenSetClassifier, UniversumSVC])
def test_a_loaded_pipeline_is_fitted_again_with_a_universum(kind, tmp_path):
    save(
        make_pipeline(Normalizer(), kind(UniversumSVC()) if kind is OpenSetClassifier else kind()).fit(X, y),
        tmp_path / "model",
    )
    refitted = load(tmp_path / "model").fit(X, y, X_universum=OTHERS)
    expected = UniversumSVC().fit(normalize(X), y, X_universum=normalize(OTHERS))
    assert_allclose(refitted.decision_function(X), expected.decision_function(normalize(X)))


def test_a_pipeline_with_no_transformer_hands_them_on():
    pipeline = make_pipeline("passthrough", UniversumSVC()).fit(X, y, universumsvc__X_universum=OTHERS)
    assert pipeline[-1].n_universum_ == len(OTHERS)
