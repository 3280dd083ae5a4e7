"""OpenSetClassifier as its users meet it."""

import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.neighbors import NearestCentroid
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_dataframe_column_names_consistency, check_estimator

from tests.open_set.samples import clusters, strangers
from usvm import OpenSetClassifier, UniversumSVC, UniversumSVCCV, WithUniversum
from usvm.universum import RandomAveraging

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def quick(**settings):
    return OpenSetClassifier(LogisticRegression(), random_state=0, **settings)


def passing(model, rows):
    return np.mean(model.score_samples(rows) >= model.threshold_)


def test_estimator_checks():
    model = OpenSetClassifier(
        UniversumSVC(tol=1e-9), reject_rate=1e-6
    )  # one check wants a class for each row
    with warnings.catch_warnings(action="ignore"):  # of the checks' few rows
        results = check_estimator(model, on_fail=None)
        check_dataframe_column_names_consistency("OpenSetClassifier", model)
    assert {one["check_name"]: one["exception"] for one in results if one["status"] == "failed"} == {}


def test_the_default_names_known_rows_and_turns_away_the_others():
    X, y, U = clusters()
    new, labels, more = clusters(each=200, others=200, seed=1)
    model = OpenSetClassifier(random_state=0).fit(X, y, X_universum=U)
    answers, kept = model.predict(new), model.score_samples(new) >= model.threshold_
    assert isinstance(model.estimator_, UniversumSVCCV)
    assert_array_equal(answers, np.where(kept, model.estimator_.predict(new), -1))
    assert model.reject_interval_[0] < 1 - kept.mean() < model.reject_interval_[1]
    assert passing(model, more) < 0.1
    assert passing(model, strangers()) < 0.2
    assert passing(model, 1e6 * new) == 0
    assert_array_equal(model.decision_function(new), model.estimator_.decision_function(new))
    assert model.score(np.vstack([new, more]), [*labels, *["other"] * 200]) == pytest.approx(
        (np.sum(answers == labels) + 200 * (1 - passing(model, more))) / 800
    )
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict(new), answers)


@pytest.mark.parametrize("classes", [1, 2])
def test_a_universum_near_the_classes_helps(classes):
    X, y, U = clusters(classes, 60, 400, width=30)
    U = U - 2 * np.eye(30)[-1] + 4 * np.eye(30)[0]  # two deviations from class 0
    without = passing(quick(reject_rate=0.1).fit(X, y), U[200:])
    assert passing(quick(reject_rate=0.1).fit(X, y, X_universum=U[:200]), U[200:]) < without - 0.2


def test_one_class_has_no_estimator():
    X, _, U = clusters(1, 40)
    model = OpenSetClassifier().fit(X, ["normal"] * 40, X_universum=U)
    assert model.predict([X.mean(axis=0), U.mean(axis=0)]).tolist() == ["normal", "unknown"]
    assert model.estimator_ is None
    assert not hasattr(model, "decision_function")
    assert not hasattr(model, "predict_proba")


def test_hundreds_of_classes():
    random, y = np.random.default_rng(0), np.arange(1600) % 200
    X = 2 * random.normal(size=(200, 20))[y] + random.normal(size=(1600, 20)) / 2
    model = OpenSetClassifier(NearestCentroid(), reject_rate=0.1).fit(X[:1200], y[:1200])
    assert model.score(X[1200:], y[1200:]) == pytest.approx(0.9, abs=0.05)
    assert passing(model, 2 * random.normal(size=(200, 20))) < 0.02


def test_a_large_universum_is_thinned_and_a_small_one_beside_it_is_not():
    X, y, U = clusters(others=100_000)
    pools = {"many": U, "few": strangers(30), "made": RandomAveraging()}
    model = OpenSetClassifier(UniversumSVC(), random_state=0).fit(X, y, X_universum=pools)
    assert len(model.rejector_.rows) == 60 + 400
    assert_array_equal(model.rejector_.rows[-30:], strangers(30))
    assert passing(model, U[:500]) < 0.05


@pytest.mark.parametrize(
    ("labels", "unknown", "expected"),
    [
        ([3, 5], None, -1),
        ([-1, 1], None, -2),
        ([-7.0, -1.0], None, -8.0),
        (np.array([0, 255], np.uint8), None, -1),
        (np.array([0, 2**63 + 1], np.uint64), None, -1),
        ([False, True], None, "unknown"),
        (["a", "b"], None, "unknown"),
        (["unknown", "unknown_"], None, "unknown__"),
        (np.array(["a", "b"], object), "none of these", "none of these"),
        ([3, 5], "other", "other"),
        ([3, 2**60 + 1], 0.5, 0.5),
        (["a", "b"], 0, 0),
    ],
)
def test_labels_come_back_unharmed(labels, unknown, expected):
    X, y, _ = clusters(2)
    labels = np.asarray(labels)
    model = quick(unknown=unknown).fit(X, labels[y])
    answers = model.predict([*4 * np.eye(5)[:2], np.full(5, 50)]).tolist()
    assert answers == [*labels.tolist(), expected]
    assert list(map(type, answers)) == list(map(type, [*labels.tolist(), expected]))
    assert model.unknown_ == expected


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        *(({"reject_rate": rate}, "between 0 and 1") for rate in (0, 1, 5, -0.1, np.nan, "5%", None)),
        *(({"unknown": label}, "also a class") for label in (1, 1.0, "1")),
        *(({"unknown": label}, "a finite number or a text") for label in ([9], np.nan)),
        ({"preprocessor": "scale"}, "a transformer, 'auto' or None"),
        ({"estimator": StandardScaler()}, "must be a scikit-learn classifier"),
        ({"estimator": UniversumSVC(kernel="precomputed")}, "precomputed"),
    ],
)
def test_wrong_settings_are_named(settings, message):
    X, y, _ = clusters()
    with pytest.raises(ValueError, match=message):
        OpenSetClassifier(**settings).fit(X, y)


def test_too_few_rows_warn_and_none_to_hold_out_are_refused():
    X, y, _ = clusters(2, 10)
    quick(reject_rate=0.05).fit(X[:19], y[:19])
    with pytest.warns(UserWarning, match=r"needs 99 held-out rows, and there are 20\. Expect about 4\.8%"):
        quick(reject_rate=0.01).fit(X, y)
    with pytest.warns(UserWarning, match="there are 120, which are so similar that they count as 20"):
        quick(reject_rate=0.01).fit(np.tile(X, (6, 1)), np.tile(y, 6))
    with pytest.warns(UserWarning, match=r"only one row.* affects 7\."):
        quick().fit(X, [7, *y[1:]])
    with pytest.raises(ValueError, match="at least two groups"):
        quick().fit(X, y, groups=y)


def test_every_way_to_scale_and_to_give_the_universum_agrees():
    X, y, U = clusters()
    X, U, new = (rows * [1, 1, 1, 1000, 1] for rows in (X, U, strangers()))
    scaler, svc = StandardScaler().fit(X), UniversumSVC()
    expected = OpenSetClassifier(svc).fit(scaler.transform(X), y, X_universum=scaler.transform(U))
    grid = GridSearchCV(make_pipeline(StandardScaler(), svc), {"universumsvc__C": [1]}, cv=2)
    search = UniversumSVCCV(Cs=[1], gammas=["scale"], cv=2, preprocessor=StandardScaler())
    for model in (
        OpenSetClassifier(svc, preprocessor=StandardScaler()).fit(X, y, X_universum=U),
        OpenSetClassifier(svc, preprocessor="auto").fit(X, y, X_universum=(U,)),
        OpenSetClassifier(grid).fit(X, y, X_universum={"first": U[:9], "rest": U[9:]}),
        OpenSetClassifier(search).fit(X, y, X_universum=U),
        OpenSetClassifier(FrozenEstimator(search.fit(X, y))).fit(X, y, X_universum=U),
        OpenSetClassifier(WithUniversum(make_pipeline(StandardScaler(), svc), U)).fit(X, y),
        WithUniversum(make_pipeline(StandardScaler(), OpenSetClassifier(svc)), U).fit(X, y),
    ):
        assert_allclose(model.score_samples(new), expected.score_samples(scaler.transform(new)), atol=1e-9)
    assert cross_val_score(WithUniversum(OpenSetClassifier(svc), U), X / X.std(axis=0), y, cv=2).min() > 0.7


def test_with_one_class_the_universum_chooses_the_scaling():
    X, y, U = clusters(1, 60)
    U[:, 0] += 4  # it now differs in the last column alone
    model = OpenSetClassifier(preprocessor="auto")
    for units, scale in (([1000, 1, 1, 1, 1], True), ([1, 0.01, 0.01, 0.01, 1], False)):
        X_wide, U_wide = (np.repeat(rows * units, [1, 10, 10, 10, 1], axis=1) for rows in (X, U))
        assert model.fit(X_wide, y, X_universum=U_wide).preprocessor_.scale is scale


def test_frames_are_matched_by_name_and_may_hold_text():
    X, y, U = clusters()
    X, U = (pd.DataFrame(rows, columns=list("abcde")).assign(site="north") for rows in (X, U))
    model = OpenSetClassifier(UniversumSVC(), preprocessor="auto")
    expected = model.fit(X, y, X_universum=U).score_samples(X)
    pools = {"first": U.iloc[:9, ::-1], "rest": U[9:]}
    assert_allclose(model.fit(X, y, X_universum=pools).score_samples(X), expected)
    assert_allclose(model.score_samples(X.iloc[:, ::-1]), expected)
    with pytest.raises(ValueError, match="feature names"):
        model.predict(X.rename(columns={"a": "z"}))


def test_texts_through_a_preprocessor():
    random = np.random.default_rng(0)

    def texts(topic, count):
        return [" ".join(f"{topic}{word}" for word in random.integers(15, size=6)) for _ in range(count)]

    model = quick(preprocessor=TfidfVectorizer(), reject_rate=0.1)
    model.fit(texts("bank", 20) + texts("rain", 20), ["bank"] * 20 + ["rain"] * 20, X_universum=texts("x", 9))
    assert model.score(texts("bank", 50), ["bank"] * 50) > 0.7
    assert set(model.predict([*texts("zebra", 5), ""])) == {"unknown"}
    assert_allclose(model.predict_proba(texts("rain", 3)).sum(axis=1), 1)


def test_a_class_that_the_estimator_never_names_is_refused():
    X, y = np.random.default_rng(0).normal(size=(30, 2)), np.arange(30) % 3
    with pytest.raises(ValueError, match="weight zero"):
        OpenSetClassifier(UniversumSVC(class_weight={0: 0})).fit(X, y)
