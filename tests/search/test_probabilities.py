import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.special import expit

from tests.solver.samples import blobs
from usvm import UniversumSVC, UniversumSVCCV, load, save


@settings(max_examples=15)
@given(
    st.integers(0, 999), st.integers(2, 5), st.sampled_from([0.0, 1.0, 6.0]), st.sampled_from(["hinge", None])
)
def test_the_most_probable_class_is_the_predicted_one(seed, classes, apart, loss):
    X, y, _ = blobs(90, width=5, classes=classes, seed=seed, apart=apart)
    y[::3] = 0
    search = UniversumSVCCV(loss=loss, Cs=[10], gammas=[0.2]).fit(X, y)
    new = np.random.default_rng(seed).normal(size=(300, 5)) * 2
    probabilities = search.predict_proba(new)
    assert_allclose(probabilities.sum(axis=1), 1)
    assert (probabilities.argmax(axis=1) == search.predict(new)).all()


@pytest.mark.parametrize("class_weight", [None, "balanced"])
def test_on_noise_they_are_the_class_shares(class_weight):
    X = np.random.default_rng(0).normal(size=(700, 6))
    search = UniversumSVCCV(class_weight=class_weight).fit(X[:200], np.arange(200) % 5 == 0)
    shares = search.predict_proba(X[200:])[:, 1]
    assert shares.mean() == pytest.approx(0.2, abs=0.04)
    assert shares.std() < 0.1


def test_they_are_near_the_true_ones():
    random = np.random.default_rng(0)
    X = random.normal(size=(1500, 2))
    truth = expit(2 * X[:, 0] - 1)
    search = UniversumSVCCV().fit(X[:600], random.random(600) < truth[:600])
    assert np.abs(search.predict_proba(X[600:])[:, 1] - truth[600:]).mean() < 0.05


def test_a_stored_search_has_them_and_a_refit_loses_them(tmp_path):
    X, y, U = blobs(classes=3)
    search = UniversumSVCCV().fit(X, y, X_universum=U)
    save(search, tmp_path / "m")
    loaded = load(tmp_path / "m")
    assert type(loaded) is UniversumSVC
    assert (loaded.predict_proba(U) == search.predict_proba(U)).all()
    assert not hasattr(loaded.fit(X, y), "predict_proba")
