"""Open-set models in the model file."""

import json
import zipfile
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler, StandardScaler

import usvm
from tests.open_set.samples import clusters, strangers
from usvm import OpenSetClassifier, UniversumSVC, WithUniversum
from usvm.encoders import ImageEncoder, TablePreprocessor, TextEncoder

FIXTURES = Path(__file__).parent / "format2"
X, y, U = clusters(each=10, others=10)
NEW = np.vstack([X[:3], U[:2], strangers(2)])


TEXTS = ["my card 12", "rain today", "play a song 3", "who is it", "zebra", ""]


def fit(name):
    """The models of the fixtures, which must never be written anew: they stand for users' files."""
    model = OpenSetClassifier(UniversumSVC(), reject_rate=0.1, random_state=0)
    if name == "dense":
        return model.set_params(unknown="other").fit(X, y, X_universum=U)
    if name == "sparse":
        return model.fit(sparse.csr_array(X), np.array(["a", "b", "c"])[y], X_universum=U)
    if name == "text":
        texts = [
            f"{topic} {count}" for count in range(10) for topic in ("my card", "rain today", "play a song")
        ]
        return model.set_params(preprocessor=TextEncoder()).fit(
            texts, y, X_universum=["who is it", "go away"]
        )
    if name == "scaled":
        return model.set_params(estimator=None, preprocessor="auto").fit(X, y, X_universum=U)
    return model.set_params(preprocessor="auto").fit(X[y == 0], y[y == 0], X_universum=U)


NAMES = "dense", "sparse", "scaled", "one-class", "text"


@pytest.mark.parametrize("name", NAMES)
def test_a_saved_model_answers_the_same(name, tmp_path):
    model = fit(name)
    usvm.save(model, tmp_path / "model.usvm")
    loaded = usvm.load(tmp_path / "model.usvm")
    new = TEXTS if name == "text" else NEW
    assert_array_equal(loaded.score_samples(new), model.score_samples(new))
    assert loaded.predict(new).tolist() == model.predict(new).tolist()
    for attribute in ("threshold_", "unknown_", "reject_interval_", "reject_rate", "n_features_in_"):
        assert getattr(loaded, attribute, None) == getattr(model, attribute, None)
    for method in ("decision_function", "predict_proba"):
        assert hasattr(loaded, method) == hasattr(model, method)
    if name != "text":
        assert loaded.fit(X, y, X_universum=U).predict(4 * np.eye(3, 5)).tolist() == [0, 1, 2]


@pytest.mark.parametrize("name", NAMES)
def test_stored_fixtures_still_answer_the_same(name):
    expected = json.loads((FIXTURES / "expected.json").read_text())[name]
    model = usvm.load(FIXTURES / f"{name}.usvm")
    assert model.predict(expected["rows"]).tolist() == expected["labels"]
    assert_allclose(model.score_samples(expected["rows"]), expected["scores"], atol=1e-10)


def test_a_wrapped_model_is_saved(tmp_path):
    wrapped = WithUniversum(OpenSetClassifier(UniversumSVC()), U).fit(X, y)
    usvm.save(wrapped, tmp_path / "model.usvm")
    assert_array_equal(usvm.load(tmp_path / "model.usvm").predict(NEW), wrapped.predict(NEW))


@pytest.mark.parametrize(
    "damage",
    [{"gamma": -1}, {"centre": 7}, {"threshold": "low"}, {"unknown": 1}, {"width": 4}, {"n_features": 9}],
    ids=lambda damage: next(iter(damage)),
)
def test_a_damaged_model_is_refused(damage, tmp_path):
    with zipfile.ZipFile(FIXTURES / "dense.usvm") as good, zipfile.ZipFile(tmp_path / "bad", "w") as bad:
        for name in good.namelist():
            content = good.read(name)
            bad.writestr(name, json.dumps(json.loads(content) | damage) if name == "model.json" else content)
    with pytest.raises(ValueError, match="damaged"):
        usvm.load(tmp_path / "bad")


def test_a_large_class_with_validation_rows_among_its_own_loads(tmp_path):
    X, y, _ = clusters(1, 2100)
    model = OpenSetClassifier(random_state=0).fit(X, y, X_val=X[::10], y_val=y[::10])
    assert_array_equal(stored(model, tmp_path).score_samples(NEW), model.score_samples(NEW))


def stored(model, tmp_path):
    usvm.save(model, tmp_path / "model.usvm")
    return usvm.load(tmp_path / "model.usvm")


@pytest.mark.parametrize("form", [np.array, list])
def test_a_model_of_images_given_as_arrays_loads(form, tmp_path):
    images = form(np.random.default_rng(0).integers(255, size=(30, 8, 6), dtype="u1"))
    model = OpenSetClassifier(UniversumSVC(), preprocessor=ImageEncoder()).fit(images, y)
    assert_array_equal(stored(model, tmp_path).score_samples(images), model.score_samples(images))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("rows", "steps"),
    [
        (sparse.csr_matrix(X, dtype="f4"), [MaxAbsScaler()]),
        (X * [np.nan, 1, 1, 1, 1], [StandardScaler(), TablePreprocessor()]),
    ],
    ids=["float32", "an empty column"],
)
def test_a_scaler_is_stored_as_it_is(rows, steps, tmp_path):
    model = make_pipeline(*steps, UniversumSVC()).fit(rows, y)
    assert_array_equal(stored(model, tmp_path).decision_function(rows), model.decision_function(rows))


def test_a_threshold_that_accepts_all_is_stored(tmp_path):
    model = OpenSetClassifier(UniversumSVC()).fit(X, y)
    model.threshold_ = -np.inf
    assert set(stored(model, tmp_path).predict(NEW)) <= set(y)
    with pytest.raises(ValueError, match="must be a number"):
        model.threshold_ = np.nan
